import { z } from "zod";
import { rootIdSchema, rootNameSchema } from "./names.ts";
import { runLinkSchema } from "./phrase.ts";

/** Who is behind an apply, or waits for one. A converge or autoplan run has no requester. */
const actorSchema = rootIdSchema.extend({
  user: z.string().optional(),
  branch: z.string(),
  thread: runLinkSchema,
  since: z.number(),
});
export type Actor = z.output<typeof actorSchema>;

/** With the ID of its apply. */
const applierSchema = actorSchema.extend({ id: z.string() });
export type Applier = z.output<typeof applierSchema>;

export const branchHoldSchema = applierSchema.extend({
  repo: z.string(),
  head: z.string(),
  inputs: z.string(),
  seenHead: z.string().optional(),
  pull: z.number().optional(),
  remindedAt: z.number().optional(),
});
export type BranchHold = z.output<typeof branchHoldSchema>;

export const directoryLockSchema = z.object({
  /** The name that it has now. It is not stored. */
  repo: z.string(),
  dir: z.string(),
  /** Absent: every workspace. */
  workspace: z.string().optional(),
  user: z.string(),
  reason: z.string().optional(),
  since: z.number(),
});
export type DirectoryLock = z.output<typeof directoryLockSchema>;

/** A root that points at a state. A former one did, but no longer does on the default branch. */
export const sharerSchema = rootNameSchema.extend({ repo: z.string(), former: z.boolean().optional() });
export type Sharer = z.output<typeof sharerSchema>;

/** All that is known of one address of a Terraform state, whichever roots point at it. */
export const stateRecordSchema = z.object({
  key: z.string(),
  label: z.string(),
  /** The key of the address that it is the record of. Format version 1 kept none, and read some addresses otherwise. */
  address: z.string().optional(),
  /** As last seen. Other addresses with the same one are this state too, or copies of it. */
  lineage: z.string().optional(),
  /** An apply of tfchat's began it, so it is no other root's state under a new address. */
  madeByTfchat: z.boolean().optional(),
  roots: z.array(rootNameSchema.extend({ repo: z.string() })),
  /** Moves when an apply starts and when it ends. */
  applies: z.number(),
  /** First come, first served. The first has the lock. */
  queue: z.array(actorSchema),
  /** Never expires: a detached Terraform outlives its worker's lease. */
  applying: applierSchema.optional(),
  branchHold: branchHoldSchema.optional(),
  /** A hold that was unlocked while its branch was unmerged, for as long as that branch's work may be in the state. */
  unlockedHold: branchHoldSchema.optional(),
  interruption: applierSchema
    .extend({
      /** What the loss of a worker replaced, for a late result that shows that nothing was changed. */
      before: z
        .object({ branchHold: branchHoldSchema.optional(), needsPerson: z.boolean().optional() })
        .optional(),
    })
    .optional(),
  lastApply: actorSchema.extend({ outcome: z.string() }).optional(),
  /** Of the last apply that may have changed it, or else of the first plan that found it clean. */
  engine: z.string().optional(),
  /** The code that the state is known to be made from. */
  matchesCommit: z.object({ repo: z.string(), base: z.string(), head: z.string() }).optional(),
  /** Who destroyed all of it, unless it has been applied since. */
  retired: actorSchema.optional(),
  /** Who last refreshed or edited it, unless it has matched its code since. */
  editedBy: actorSchema.optional(),
  /** After an unlock, an interruption, a change left halfway or one of the state alone, converge may not decide alone. */
  needsPerson: z.boolean().optional(),
});
export type StateRecord = z.output<typeof stateRecordSchema>;
