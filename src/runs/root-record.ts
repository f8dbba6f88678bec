import { z } from "zod";
import { rootNameSchema } from "./names.ts";
import { checkBlocksSchema, planSchema, ruleMarkSchema } from "./plan.ts";
import { branchHoldSchema, stateRecordSchema } from "./state.ts";

const driftKindSchema = z.enum([
  "outside",
  "unapplied",
  "edited",
  "ahead",
  "unmerged",
  "checks",
  "failed",
  "orphaned",
]);
export type DriftKind = z.output<typeof driftKindSchema>;

const driftSummarySchema = z.object({ kinds: z.array(driftKindSchema), digest: z.string() });

/** How a root differs from the default branch, whoever asked and wherever it was reported. */
const driftSchema = driftSummarySchema.extend({
  since: z.number(),
  /** The latest runs whose reports show it, oldest first. */
  reports: z.array(z.string()),
  /** What each channel last heard. It decides only when to post there. */
  told: z.record(z.string(), driftSummarySchema.extend({ reportedAt: z.number() })),
});
export type Drift = z.output<typeof driftSchema>;

const acknowledgementSchema = z.object({
  by: z.string(),
  reason: z.string(),
  until: z.number(),
  digest: z.string(),
});
export type Acknowledgement = z.output<typeof acknowledgementSchema>;

/** A root that the default branch no longer has, and whose state may still hold resources. */
const orphanSchema = z.object({
  /** The state's address. */
  state: z.string(),
  /** The last commit that had its folder. Absent if the folder is there, and only its workspace left tfchat.yml. */
  commit: z.string().optional(),
  /** The default branch's head, from which that commit was looked for. */
  base: z.string().optional(),
});
export type Orphan = z.output<typeof orphanSchema>;

const driftFindingSchema = z.object({
  kinds: z.array(driftKindSchema),
  digest: z.string(),
  outside: planSchema.shape.drift.optional(),
  unapplied: planSchema.shape.unapplied.optional(),
  checkBlocks: checkBlocksSchema.optional(),
  /** The branch that the root is ahead by, or that was unlocked unmerged. */
  hold: branchHoldSchema.optional(),
  editedBy: stateRecordSchema.shape.editedBy,
  /** What reconciling would destroy or replace. */
  destroys: planSchema.shape.unapplied.optional(),
  error: z.string().optional(),
  orphan: orphanSchema.optional(),
});
export type DriftFinding = z.output<typeof driftFindingSchema>;

/** A root's line in a drift report. */
export const driftEntrySchema = driftFindingSchema.extend({
  ...rootNameSchema.shape,
  channel: z.string(),
  news: z.enum(["new", "changed", "reminder", "persists", "resolved", "acknowledged"]),
  since: z.number(),
  resolvedAt: z.number().optional(),
  /** It silences the entry only if their digests are equal. */
  acknowledgement: acknowledgementSchema.optional(),
});
export type DriftEntry = z.output<typeof driftEntrySchema>;

/** What is remembered of a root between runs. */
export const rootRecordSchema = rootNameSchema.extend({
  repo: z.string(),
  stateKey: z.string().optional(),
  /** The key of the state in which it last had resources. It stays when the root turns to an empty one. */
  resourcesAt: z.string().optional(),
  /** Inputs with which the root had a full apply or a clean plan: credit for promotion. */
  promotedInputs: z.array(z.string()),
  /** Of its latest applies, for a revert. Only a whole apply from the default branch has `defaultInputs`. */
  appliedCode: z.array(z.object({ head: z.string(), defaultInputs: z.string().optional() })).optional(),
  /** Converge found it through an upgrade or a change of `roots`, and not through a merge. */
  revealed: z.boolean().optional(),
  /** The rules of tfchat.yml that matched it at its last apply, or else when it was first found clean. */
  appliedUnder: z.array(ruleMarkSchema).optional(),
  /** The default branch did not have it when last looked at. */
  isDeleted: z.boolean().optional(),
  orphan: orphanSchema.optional(),
  /** When it was deleted, another root had its state. What becomes of that state is no longer its affair. */
  handedOver: z.boolean().optional(),
  /** Its state's address as its code gives it, if a branch deleted it before tfchat had read that state. */
  unreadState: z.string().optional(),
  /** Since it was deleted, a plan to destroy it found nothing. */
  foundEmpty: z.boolean().optional(),
  /** When `drift` was last found or ruled out. Older evidence does not change it. */
  comparedAt: z.number().optional(),
  drift: driftSchema.optional(),
  /** Drift that has ended, until that has been told. */
  resolved: driftSummarySchema
    .extend({
      since: z.number(),
      at: z.number().optional(),
      /** Whether a report has counted it. */
      counted: z.boolean(),
      /** The channels that heard of the drift, and not yet of its end. */
      untold: z.array(z.string()),
    })
    .optional(),
  acknowledgement: acknowledgementSchema.optional(),
});
export type RootRecord = z.output<typeof rootRecordSchema>;
