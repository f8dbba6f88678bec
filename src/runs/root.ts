import { z } from "zod";
import { countsSchema, type Counts } from "../review/changes.ts";
import { hashOf } from "../support/hash.ts";
import { rootIdSchema, rootNameSchema } from "./names.ts";
import { phraseSchema } from "./phrase.ts";
import { changeToken, checkSchema, planSchema, type Plan } from "./plan.ts";
import { stepResultSchema } from "./steps.ts";

const passedRuleSchema = z.object({ rule: z.string(), approvers: z.array(z.string()) });
export type PassedRule = z.output<typeof passedRuleSchema>;
export const passedRulesSchema = z.array(passedRuleSchema);

const passedFreezeSchema = z.object({ scope: z.string(), by: z.string(), reason: z.string() });
export type PassedFreeze = z.output<typeof passedFreezeSchema>;
export const passedFreezesSchema = z.array(passedFreezeSchema);

const approvalSchema = z.object({
  /** A Slack user, or the name of the converge rule. */
  by: z.string(),
  how: z.enum(["button", "break-glass", "converge"]),
  change: z.string(),
  /** The approval rules that Break glass passed: at the click, and then at the apply. */
  passed: passedRulesSchema.optional(),
  /** The freezes that were in force when the glass was broken. */
  passedFreezes: passedFreezesSchema.optional(),
  /** The IDs of the freezes that it was given in spite of, or after. */
  freezes: z.array(z.string()).optional(),
});
export type Approval = z.output<typeof approvalSchema>;

/** A person's request for a plan of a root, which keeps them from approving the later plans of that branch. */
const planRequestSchema = z.object({
  user: z.string(),
  /** When their latest such run was made. */
  at: z.number(),
  /** A digest of its targets and other flags. */
  options: z.string(),
});
export type PlanRequest = z.output<typeof planRequestSchema>;

const stepSchema = z.object({
  address: z.string(),
  action: z.string(),
  status: z.enum(["running", "done", "failed", "unknown", "not started"]),
  seconds: z.number(),
});
export type Step = z.output<typeof stepSchema>;

const progressSchema = z.object({
  done: z.number(),
  /** The steps most worth showing: failed and running ones first. */
  steps: z.array(stepSchema),
  omitted: z.number(),
});
export type Progress = z.output<typeof progressSchema>;

const applySchema = z.object({
  id: z.string(),
  startedAt: z.number(),
  endedAt: z.number().optional(),
  progress: progressSchema,
  /** What the engine and the state show to have been done. Absent when a failed apply finished nothing. */
  counts: countsSchema.optional(),
  /** What went wrong although the plan was applied. */
  warning: phraseSchema.optional(),
  /** The operator's steps before and after it. */
  steps: z.array(stepResultSchema).optional(),
  /** The names of its after_apply steps, until they have reported. */
  awaitedSteps: z.array(z.string()).optional(),
  /** Whether the end of the process is on record. A lost worker leaves it open. */
  recorded: z.boolean().optional(),
  cancelledBy: z.string().optional(),
  /** It failed before it changed any resource, or the state. */
  touchedNothing: z.boolean().optional(),
  /** The code that the state was known to be made from until then. */
  before: z.object({ repo: z.string(), base: z.string(), head: z.string() }).optional(),
  /** The default branch's head at the start, if it had moved since the plan without affecting the root. */
  latestBase: z.string().optional(),
  /** Who gets the branch's hold. */
  holder: z.string().optional(),
  /** When its worker was first found gone. */
  missingSince: z.number().optional(),
});
export type Apply = z.output<typeof applySchema>;

/** One reply in the run's thread. */
const noteSchema = z.object({
  text: phraseSchema,
  /** Preformatted text below the sentence. */
  detail: z.string().optional(),
  /** Show this plan's diff, findings and checks. */
  plan: z.string().optional(),
  /** Show this stored text, which may be too long to keep on the root. */
  attachment: z.string().optional(),
  /** The end of a file's name, if the attachment must be uploaded however short it is. */
  file: z.string().optional(),
  offer: z.literal("plan-default-branch").optional(),
  /** Reports the end of an apply. */
  isResult: z.boolean().optional(),
  /** Show it in the channel too. */
  broadcast: z.boolean().optional(),
  /** Tells apart notes that are meant to repeat. */
  at: z.number().optional(),
});
export type Note = z.output<typeof noteSchema>;

/** What came of writing the fix for a plan's shifts and missing moves, and of a second plan with it. */
const verificationSchema = z.object({
  plan: z.string(),
  /** The number of moved blocks. */
  blocks: z.number(),
  /** Why it could not be checked. */
  error: z.string().optional(),
  /** What people must edit before a shift can be fixed. */
  obstacles: z.array(z.string()).optional(),
  /** The files that change to for_each, and how many other roots are made from them. */
  edited: z.array(z.string()).optional(),
  others: z.number().optional(),
  /** What the second plan destroys: how many, and the first few. */
  destroy: z.number().optional(),
  lost: z.array(z.string()).optional(),
  verified: z.boolean().optional(),
  /** Why the second plan does not verify it. */
  doubt: z.string().optional(),
  /** The stored files of a verified fix, and the same as a patch. */
  files: z.string().optional(),
  patch: z.string().optional(),
});
export type Verification = z.output<typeof verificationSchema>;

const common = z.object({
  ...rootIdSchema.shape,
  ...rootNameSchema.shape,
  /** Why the root was picked. */
  reason: z.string(),
  /** It was asked for by itself, or the branch changes its own folder. So it is planned even if it is retired. */
  singledOut: z.boolean().optional(),
  /** For an orphan, the last commit of the default branch that had it. Its code is taken from there. */
  lastCommit: z.string().optional(),
  /** The requests from before this run that still stood when it began, oldest first. */
  earlierRequests: z.array(planRequestSchema).optional(),

  /** Indexes of the roots in this run that apply first. */
  upstream: z.array(z.number()),
  /** The upstream applies that had ended when the latest plan began. */
  plannedAfter: z.array(z.string()),
  /** The rules for which it was last planned again. A worker with other rules must not make that repeat. */
  replannedFor: z.string().optional(),
  /** The inputs that a freeze kept converge from applying. It asks for them at later heads too. */
  frozenInputs: z.string().optional(),
  since: z.number(),
  /** Why the root is in this status, where the status does not say it. */
  why: phraseSchema.optional(),
  /** What the person who rejected or cancelled it gave as the reason. */
  stopReason: z.string().optional(),
  /** It has a card of its own, although its run is too large to post them all. */
  opened: z.boolean().optional(),
  notes: z.array(noteSchema),
});

const emptyAtFirst = <T extends z.ZodType>(item: T) => z.array(item).default(() => []);
const state = z.object({ key: z.string(), label: z.string(), local: z.boolean() });
const planned = z.object({ state, plan: planSchema, verification: verificationSchema.optional() });
const approved = z.object({
  approvals: emptyAtFirst(approvalSchema),
  /** The hold that its holder or an admin gave up to this plan. */
  takesOver: z.string().optional(),
});
const decided = approved.extend({
  /** Held commits that the run's branch contains. */
  contains: emptyAtFirst(z.string()),
  skipsPromotion: z.boolean().optional(),
  /** GitHub requirements that were not met when last asked. */
  unmet: emptyAtFirst(z.string()),
  /** Converge does not approve again before this time. */
  retryAt: z.number().optional(),
});

/** A root that is planned again keeps its plan and what was decided on it, in case the new one is the same. */
const planning = common.extend({
  ...planned.partial().shape,
  ...decided.shape,
  /** Starts of the current plan, to bound retries after a crash. */
  attempts: z.number().default(0),
  /** It was not approved when this began, so only a press of Approve can make it so. */
  awaitsApproval: z.boolean().optional(),
  /** The superseded plan of the same branch and root. */
  previousPlan: z.object({ id: z.string(), inputs: z.string() }).optional(),
});
const waiting = common.extend({ ...planned.shape, ...decided.shape });
const locking = waiting.extend({
  applyAttempts: z.number().default(0),
  /** A worker that left the apply alone, because its config is not the one in force. */
  declinedBy: z.string().optional(),
});
const ended = common.extend({
  ...planned.shape,
  ...approved.shape,
  apply: applySchema,
  /** A later apply took its hold over or rolled it back, so what it applied may be gone. */
  displaced: z.boolean().optional(),
  /** Terraform's own lock, which the apply met. */
  stateLock: z.object({ id: z.string(), who: z.string(), created: z.string() }).optional(),
});
const stopped = common.extend(planned.partial().shape);

/** What a root has in each status. */
export const FIELDS = {
  queued: planning,
  planning: planning.extend({
    earlyCounts: countsSchema.pick({ add: true, change: true, destroy: true }).optional(),
  }),
  "no changes": common.extend(planned.shape),
  "plan failed": common.extend({
    state: state.optional(),
    error: z.string().optional(),
    /** Its Terragrunt configuration ignores that error. The roots that follow it go on. */
    ignored: z.boolean().optional(),
  }),
  /** With a drift check's plan, or with what lint found. */
  checked: stopped.extend({
    lint: z.object({ checks: z.array(checkSchema), fixes: z.string().optional() }).optional(),
  }),
  "awaiting approval": waiting,
  approved: waiting,
  "waiting for lock": locking,
  applying: locking.extend({ apply: applySchema }),
  applied: ended,
  "apply failed": ended,
  interrupted: ended,
  "not applied": ended,
  rejected: stopped.extend({ rejectedBy: z.string() }),
  cancelled: stopped.extend({ cancelledBy: z.string().optional() }),
  stale: stopped,
  superseded: stopped,
  expired: stopped,
  /** If it is `excluded`, by its own Terragrunt configuration or as `retired`, the roots that follow it go on. */
  skipped: stopped.extend({
    excluded: z.boolean().optional(),
    retired: z.boolean().optional(),
    /** The IDs of the freezes for which converge skipped it. */
    frozenBy: z.array(z.string()).optional(),
  }),
};

export type Status = keyof typeof FIELDS;
type Fields<S extends Status> = z.output<(typeof FIELDS)[S]>;
type AnyField = { [S in Status]: keyof Fields<S> }[Status];

/** A field of other statuses reads as undefined, so code that only looks need not ask for the status first. */
export type RootIn<S extends Status> = S extends Status
  ? { status: S } & Fields<S> & { [Name in Exclude<AnyField, keyof Fields<S>>]?: undefined }
  : never;

export type RunRoot = RootIn<Status>;
/** Has a plan that may yet be applied. */
export type WaitingRoot = RootIn<"awaiting approval" | "approved" | "waiting for lock">;
/** Its apply has begun, and its end may not be on record yet. */
export type ApplyingRoot = RootIn<"applying" | "interrupted">;
export type PlannedRoot = Extract<RunRoot, { plan: Plan }>;

const variants = Object.entries(FIELDS).map(([status, fields]) =>
  z.object({ ...fields.shape, status: z.literal(status) }),
);
export const rootSchema = z.discriminatedUnion(
  "status",
  variants as [(typeof variants)[number]],
) as unknown as z.ZodType<RunRoot>;

export function queuedRoot(fields: Omit<z.input<typeof common>, "plannedAfter" | "notes">): RootIn<"queued"> {
  return { ...planning.parse({ ...fields, plannedAfter: [], notes: [] }), status: "queued" };
}

export function isIn<S extends Status>(root: RunRoot, ...statuses: S[]): root is RootIn<S> {
  return (statuses as Status[]).includes(root.status);
}

/** The same note twice in a row says nothing new, and a retry loop would flood the thread with it. */
export function withNote<Root extends { notes: Note[] }>(root: Root, note: Note): Root {
  return hashOf(root.notes.at(-1)) === hashOf(note) ? root : { ...root, notes: [...root.notes, note] };
}

/** The approvals that were given to the change which the root's present plan makes. */
export function currentApprovals({ plan, approvals = [] }: Pick<RunRoot, "plan" | "approvals">): Approval[] {
  const token = plan && changeToken(plan);
  return approvals.filter((approval) => approval.change === token);
}

/** What an applied root did, or what any other would do. */
export function countsOf({ status, apply, plan }: RunRoot): Counts | undefined {
  return status === "applied" ? apply.counts : plan?.counts;
}

export function totalOf(roots: RunRoot[]): Counts {
  const total: Counts = { add: 0, change: 0, destroy: 0, move: 0, import: 0, forget: 0 };
  for (const root of roots)
    for (const name of countsSchema.keyof().options) {
      const count = countsOf(root)?.[name];
      if (count) total[name] = (total[name] ?? 0) + count;
    }
  return total;
}

/** A forgotten resource is as lost to Terraform as a destroyed one. */
export function removesAny({ plan }: RunRoot): boolean {
  return plan !== undefined && (plan.counts.destroy > 0 || plan.counts.forget > 0);
}

/** Why a plan without changes does not show that the root matches its code. */
export function whyUnproven({ status, plan }: RunRoot): "mock outputs" | "no match" | undefined {
  if (status !== "no changes") return undefined;
  return plan?.usesMockOutputs ? "mock outputs" : plan?.unmatched && "no match";
}
