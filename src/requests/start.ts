import { customAlphabet } from "nanoid";
import { FULL_PLAN, operationFor, type Operation } from "../runs/operations.ts";
import type { Request, Run } from "../runs/run.ts";
import { addRun, hasFewerQueuedRuns } from "../store/run-lists.ts";
import { Refusal } from "../support/errors.ts";
import { enact, type Acting } from "./enact.ts";
import type { Services } from "./services.ts";

/** People type these, so they have one case and no look-alike characters. */
const newRunId = customAlphabet("abcdefghjkmnpqrstuvwxyz23456789", 8);

export type RunFields = Pick<
  Run,
  "trigger" | "repo" | "channel" | "thread" | "requester" | "responseUrl" | "schedule" | "replans"
> & {
  kind: Operation["kind"];
  request: Partial<Request>;
};

export function newRun({ kind, ...fields }: RunFields): Run {
  const request = { ...FULL_PLAN, dirs: [], all: false, ...fields.request };
  return {
    ...fields,
    request,
    operation: operationFor(kind, request),
    id: newRunId(),
    createdAt: Date.now(),
    startAttempts: 0,
    rootCount: 0,
    orphanedRoots: [],
  };
}

export async function createRun(services: Acting & Pick<Services, "log">, fields: RunFields): Promise<Run> {
  const { config, log } = services;
  const limit = config.limits.queued_runs_per_user;
  const run = newRun(fields);
  await enact(services, async (tx) => {
    if (run.requester && !(await hasFewerQueuedRuns(tx, run.requester, limit))) {
      throw new Refusal(
        `You have reached the limit of ${limit} queued runs. Wait for one, or cancel one: /tf status lists them.`,
      );
    }
    addRun(tx, run);
  });
  log.info(
    { run: run.id, kind: fields.kind, repo: config.repos[run.repo]?.name, requester: run.requester },
    "run requested",
  );
  return run;
}
