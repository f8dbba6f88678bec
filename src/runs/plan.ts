import { z } from "zod";
import { changeGroupSchema } from "../review/change-groups.ts";
import {
  actionSchema,
  changeSchema,
  countsSchema,
  outputChangeSchema,
  type Counts,
} from "../review/changes.ts";
import { checkBlockSchema } from "../review/check-blocks.ts";
import { driftedResourceSchema } from "../review/drift.ts";
import { findingSchema, moveSchema } from "../review/findings.ts";
import { lossSchema } from "../review/losses.ts";
import { riskKindSchema, riskSchema } from "../review/risks/risk.ts";
import { unmatchedSchema } from "../review/unmatched.ts";
import { hashOf } from "../support/hash.ts";
import { ruleMatchesSchema } from "./approval-rules.ts";
import { rootNameSchema } from "./names.ts";
import { sharerSchema } from "./state.ts";
import { stepResultSchema } from "./steps.ts";
import { versionChangeSchema } from "./versions.ts";
import { whySchema } from "./why.ts";

export const checkSchema = z.object({
  name: z.string(),
  status: z.enum(["passed", "failed", "error"]),
  blocks: z.boolean(),
  problems: z.array(
    z.object({ message: z.string(), file: z.string().optional(), line: z.number().optional() }),
  ),
});
export type Check = z.output<typeof checkSchema>;

/** The `check` blocks of a plan that did not pass. */
export const checkBlocksSchema = z.object({
  /** Failed ones first. */
  shown: z.array(checkBlockSchema),
  failed: z.number(),
  unknown: z.number(),
  /** Whether `shown` leaves out a block, or the end of a message. */
  cut: z.boolean(),
  /** Of which blocks they are. Messages do not count, since they may hold a date or a measurement. */
  digest: z.string(),
});
export type CheckBlocks = z.output<typeof checkBlocksSchema>;

/** A root that must be promoted with these inputs before this one is applied. */
const prerequisiteSchema = rootNameSchema.extend({
  inputs: z.string(),
  /** Its place in the same run, where it may still have something to apply whatever its credit. */
  index: z.number().optional(),
});
export type Prerequisite = z.output<typeof prerequisiteSchema>;

/** A rule of tfchat.yml: the globs by which it matched a root, and a digest of what it set. */
export const ruleMarkSchema = z.object({ name: z.string(), settings: z.string() });
export type RuleMark = z.output<typeof ruleMarkSchema>;

const comparisonSchema = z.object({
  /** A digest of those other plans. */
  with: z.string(),
  /** The roots that had no plan to compare with. */
  without: z.array(z.string()),
  /** A digest of the addresses that other roots want to keep, and the stored text with the whole findings. */
  found: z.object({ addresses: z.string(), count: z.number(), text: z.string() }).optional(),
});
export type Comparison = z.output<typeof comparisonSchema>;

/** What decisions and cards need of a plan. Its lists are cut short; `PlanDetail` has them whole. */
export const planSchema = z.object({
  id: z.string(),
  base: z.string(),
  head: z.string(),
  engine: z.object({ name: z.string(), version: z.string() }),
  stateKey: z.string(),
  lineage: z.string().optional(),
  /** Of the state that a state edit is bound to. */
  serial: z.number().optional(),
  /** The state's address, if it had no resources. */
  emptyState: z.string().optional(),
  /** The root came to its address with this change, so roots whose states were never read may have it too. */
  isNewAddress: z.boolean().optional(),
  /** The keys of other addresses that lead to the same state, or may. Their holds and lock queues count too. */
  aliases: z.array(z.string()).optional(),
  /** Absent until its destroys are compared with the other plans of its run. */
  comparison: comparisonSchema.optional(),
  /** The state's apply counter when planning began. */
  applies: z.number(),
  inputs: z.string(),
  /** Its `inputs`, and its prerequisites', are hashes as an earlier release made them. */
  hasEarlierInputs: z.boolean().optional(),
  fingerprint: z.string(),
  /** Whether there is anything to apply. */
  changed: z.boolean(),
  /** Of the saved bundle. A drift check, or a plan without changes, has none. */
  digest: z.string().optional(),
  expiresAt: z.number(),
  counts: countsSchema,
  totals: z.partialRecord(z.enum([...actionSchema.options, "output"]), z.number()),
  /** The first destroys and replacements. A plan of version 0.1 has the first of every action, and no groups. */
  changes: z.array(changeSchema),
  groups: z.array(changeGroupSchema).optional(),
  /** Of all its groups and outputs, by which roots with the same changes are known. */
  groupsDigest: z.string().optional(),
  losses: z.array(lossSchema).optional(),
  lossCount: z.number().optional(),
  outputs: z.array(outputChangeSchema),
  findings: z.array(findingSchema),
  findingCount: z.number(),
  /** Kinds of finding, those cut from `findings` included. */
  findingKinds: z.array(findingSchema.shape.kind),
  /** All three are absent from a plan of version 0.1, which looked for no risks. */
  risks: z.array(riskSchema).optional(),
  riskCount: z.number().optional(),
  /** Kinds of risk, those cut from `risks` included. */
  riskKinds: z.array(riskKindSchema).optional(),
  /** What the whole plan triggers of the approval rules that it was made under. */
  ruleMatches: ruleMatchesSchema.optional(),
  moveCount: z.number(),
  /** False when nothing is known of the code that the state was made from. */
  knowsBefore: z.boolean(),
  drift: z.object({ resources: z.array(driftedResourceSchema), total: z.number() }),
  unapplied: z.object({ addresses: z.array(z.string()), total: z.number() }),
  checks: z.array(checkSchema),
  /** The operator's steps, up to after_plan. */
  steps: z.array(stepResultSchema).optional(),
  /** Absent when every `check` block passed. */
  checkBlocks: checkBlocksSchema.optional(),
  warnings: z.array(z.string()),
  /** Only in a run of several roots, where an address may be meant for another. */
  unmatched: z.array(unmatchedSchema).optional(),
  why: whySchema.optional(),
  /** Whole, and on a plan without changes too. Absent where the code before the change is not known. */
  versions: z.array(versionChangeSchema).optional(),
  usesMockOutputs: z.boolean(),
  /** Variable files that seem to be for this root, and that no plan is given. */
  unusedVarFiles: z.array(z.string()).optional(),
  prerequisites: z.array(prerequisiteSchema),
  /** What the default branch says of the other roots at this state. The state's record knows of the rest. */
  sharedWith: z.array(sharerSchema),
  /** The digest of the effective rules that it was made under. Version 0.1 kept none. */
  rules: z.string().optional(),
  /** The rules of tfchat.yml that matched the root. */
  ruleMarks: z.array(ruleMarkSchema).optional(),
});
export type Plan = z.output<typeof planSchema>;

export const planDetailSchema = z.object({
  diff: z.string(),
  /** Of the whole diff, if that is long. Then `diff` is only its ends. */
  diffLines: z.number().optional(),
  changes: z.array(changeSchema),
  outputs: z.array(outputChangeSchema),
  digests: z.record(z.string(), z.string()),
  findings: z.array(findingSchema),
  risks: z.array(riskSchema).optional(),
  moves: z.array(moveSchema),
  checks: z.array(checkSchema),
  checkBlocks: z.array(checkBlockSchema).optional(),
  /** What the operator's steps printed. */
  stepOutput: z.string().optional(),
});
export type PlanDetail = z.output<typeof planDetailSchema>;

/** What an approval is given to. Two plans with one token make the same change from the same code. */
export function changeToken(plan: Plan): string {
  return hashOf([plan.stateKey, plan.inputs, plan.fingerprint, plan.engine]).slice(0, 32);
}

export interface Difference {
  added: string[];
  removed: string[];
  altered: string[];
  newFindings: string[];
  newRisks: string[];
}

export function differenceBetween(before: PlanDetail, after: PlanDetail): Difference {
  const findingKeys = ({ findings }: PlanDetail) =>
    findings.flatMap(({ kind, addresses }) => addresses.map((address) => `${kind}: ${address}`));
  const known = new Set(findingKeys(before));
  const knownRisks = new Set(before.risks?.map(hashOf));
  const newRisks = after.risks?.filter((risk) => !knownRisks.has(hashOf(risk))) ?? [];
  const addresses = Object.keys(after.digests);
  return {
    added: addresses.filter((address) => !(address in before.digests)),
    removed: Object.keys(before.digests).filter((address) => !(address in after.digests)),
    altered: addresses.filter((at) => at in before.digests && before.digests[at] !== after.digests[at]),
    newFindings: findingKeys(after).filter((key) => !known.has(key)),
    newRisks: [...new Set(newRisks.map(({ kind, address }) => `${kind}: ${address}`))],
  };
}

const COUNT_WORDS = {
  add: ["to add", "added"],
  change: ["to change", "changed"],
  destroy: ["to destroy", "destroyed"],
  move: ["to move", "moved"],
  import: ["to import", "imported"],
  forget: ["to forget", "forgotten"],
  refresh: ["to refresh", "refreshed"],
  untaint: ["to untaint", "untainted"],
} as const;

/** Terraform's three counts always, and the others when they are not zero. */
export function describeCounts(counts: Partial<Counts>, tense: "future" | "past" = "future"): string {
  return (Object.keys(COUNT_WORDS) as (keyof Counts)[])
    .filter((name, index) => index < 3 || counts[name])
    .map((name) => `${counts[name] ?? 0} ${COUNT_WORDS[name][tense === "past" ? 1 : 0]}`)
    .join(", ");
}

export function describeProblem({ message, file, line }: Check["problems"][number]): string {
  return file ? `${file}${line ? `:${line}` : ""}: ${message}` : message;
}

export function describeProblems(checks: Check[]): string {
  return checks
    .flatMap(({ name, problems }) => problems.map((problem) => `${name}: ${describeProblem(problem)}`))
    .join("\n");
}
