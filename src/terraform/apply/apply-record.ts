import { z } from "zod";
import { stepSchema } from "../../config/steps.ts";
import { invocationSchema, mountsSchema } from "../sandbox/sandbox.ts";
import { localCopySchema } from "../state/local-copy.ts";
import { stateCommandsSchema } from "../state/pull-state.ts";
import { stepPlaceSchema } from "../step-site.ts";
import { planFactsSchema } from "./saved-plan.ts";
import { pushedEditSchema } from "./state-push.ts";

const variables = z.record(z.string(), z.string());

const common = z.object({
  id: z.string(),
  folder: z.string(),
  workingDir: z.string(),
  /** Of the upstream units too. */
  initialised: z.array(z.string()),
  /** The environment is built again from these, so that the worker's secrets are not written down. */
  rules: z.object({ env: variables, plan_env: variables, apply_env: variables }),
  mounts: mountsSchema,
  backendSecrets: z.array(z.string()),
});

const current = common.extend({
  /** Run through Terragrunt. */
  wrapped: z.boolean(),
  /** Terragrunt may start the engine again after a failure. */
  retries: z.boolean().optional(),
  stateCommands: stateCommandsSchema,
  plan: planFactsSchema,
  /** Set if the process pushes an edited state, and applies no plan. */
  edit: pushedEditSchema.optional(),
  localState: localCopySchema.optional(),
  /** What before_apply steps have set. Reading the state afterwards may need them, and they cannot be had again. */
  variables: variables.optional(),
  afterwards: stepPlaceSchema.extend({ steps: z.array(stepSchema) }).optional(),
});

/** All that a restarted worker needs to see an apply through. */
export type ApplyRecord = z.output<typeof current>;

/** For an apply that runs across the upgrade from format version 1. */
const fromVersion1 = common
  .extend({ outputCommand: invocationSchema })
  .transform(({ outputCommand: { args, ...command }, ...record }): ApplyRecord => {
    const pull = args.toSpliced(args.indexOf("output"), 3, "state", "pull");
    return {
      ...record,
      wrapped: command.file === "terragrunt",
      plan: { mayUnmark: true },
      stateCommands: { pull: [{ ...command, args: pull }] },
    };
  });

export const applyRecordSchema = z.union([current, fromVersion1]);
