import { hashOf } from "../support/hash.ts";
import { operationOf } from "./operations.ts";
import type { RootView } from "./policy-context.ts";
import { isIn, type PlanRequest, type RunRoot } from "./root.ts";
import { onDefaultBranch, type Run, type StartedRun } from "./run.ts";
import { isPlanning } from "./transitions.ts";

/** The same root in an earlier run of the same branch. */
export interface EarlierPlan {
  run: StartedRun;
  root: RunRoot;
  /** All that it follows in its run, directly or not. */
  upstream: RunRoot[];
}

/** Everyone who has asked for a plan of this branch and root, the first of them first. */
export function requestersOf({ run, root }: { run: Run; root: RunRoot }): string[] {
  return [...new Set(withRequestOf(run, root.earlierRequests ?? []).map(({ user }) => user))];
}

/** Those whose own change this is: its requesters, then its authors. */
export function ownersOf(view: RootView): string[] {
  const { author, commitAuthors = [] } = view.policy;
  return [...new Set([...requestersOf(view), ...(author ? [author] : []), ...commitAuthors])];
}

/** Asking again keeps a person's place. */
export function withRequestOf(run: Run, requests: PlanRequest[]): PlanRequest[] {
  if (!run.requester) return requests;
  const own = { user: run.requester, at: run.createdAt, options: optionsOf(run) };
  const same = requests.find(({ user, options }) => user === own.user && options === own.options);
  if (!same) return [...requests, own];
  return requests.map((request) => (request === same && same.at < own.at ? own : request));
}

/**
 * The requests that a new run inherits. `earlier` is oldest first, and `mergedAt` is the branch record's.
 * `unstarted` are the requests for this root that ended before they had roots.
 */
export function standingRequests(
  run: StartedRun,
  earlier: EarlierPlan[],
  { mergedAt = -1, planLifeMs }: { mergedAt?: number; planLifeMs: number },
  unstarted: Run[] = [],
): PlanRequest[] {
  const plans = onDefaultBranch(run.source)
    ? earlier.filter((plan) => plan.run.source.head === run.source.head)
    : earlier;
  const hasExpired = ({ run: { createdAt }, root }: EarlierPlan) =>
    !isPlanning(root) && (root.plan?.expiresAt ?? createdAt + planLifeMs) <= run.createdAt;
  const ofPlans = (plans.every(hasExpired) ? [] : plans).reduce<PlanRequest[]>(
    (soFar, plan) => withRequestOf(plan.run, plan.root.earlierRequests ?? soFar),
    [],
  );
  return unstarted
    .filter((other) => other.createdAt + planLifeMs > run.createdAt)
    .reduce((soFar, other) => withRequestOf(other, soFar), ofPlans)
    .filter((request) => request.at > mergedAt && !plans.some((plan) => fulfils(plan, request)));
}

/** A partial plan answers only requests like its own. Otherwise an idle `--target` would clear the list. */
function fulfils({ run, root, upstream }: EarlierPlan, request: PlanRequest): boolean {
  const { coversRoot, destroys } = operationOf(run);
  const isClean =
    root.status === "no changes" &&
    !root.plan.usesMockOutputs &&
    upstream.every((other) => isIn(other, "applied", "no changes"));
  const covers =
    request.options === optionsOf(run) || (coversRoot && (root.status === "applied" || !destroys));
  return request.at <= run.createdAt && covers && (root.status === "applied" || isClean);
}

function optionsOf({ operation, request }: Run): string {
  const targets = request.stateEdit?.addresses ?? request.targets;
  return hashOf([operation, targets.toSorted(), request.replace.toSorted()]).slice(0, 12);
}
