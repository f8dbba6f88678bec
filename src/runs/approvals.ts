import { hashOf } from "../support/hash.ts";
import { ruleLabel } from "./approval-rules.ts";
import {
  barredFromApproving,
  isInQuorum,
  membersOf,
  quorumsOf,
  ruleQuorums,
  standingOf,
} from "./approvals-needed.ts";
import { blockersOf, blockerText } from "./blockers.ts";
import { convergeRule } from "./converge.ts";
import { freezesAnswered } from "./freezes.ts";
import { isAmong, type Groups } from "./people.ts";
import { rootLabel } from "./names.ts";
import { code, counted, listOf, person, say, type Phrase } from "./phrase.ts";
import { changeToken } from "./plan.ts";
import { isViewIn, type RootView } from "./policy-context.ts";
import { requestersOf } from "./requesters.ts";
import { currentApprovals, isIn, type Approval, type PassedRule, type RunRoot } from "./root.ts";
import { ruleName } from "./rule-words.ts";
import { moveTo } from "./transitions.ts";

export interface Refused {
  refused: Phrase;
}

/** Each set of rules' approvers, less those who may not approve their own change. */
export function eligibleApprovers(view: RootView): string[][] {
  const barred = barredFromApproving(view);
  return view.policy.rules.map(({ approvers }) => approvers.filter((id) => !barred.includes(id)));
}

/** Refuses a request for somebody else's change from an approver whom that change cannot do without. */
export function whyNotSecondRequester(
  view: RootView,
  groups: Groups,
  mayPlan: (user: string) => boolean,
): Phrase | undefined {
  const { run, root } = view;
  const { requester } = run;
  const barred = barredFromApproving({ ...view, run: { ...run, requester: undefined } });
  const first = barred.find(mayPlan);
  if (!requester || !first || barred.includes(requester) || mayBreakGlass(view, requester, groups))
    return undefined;
  // Nobody approves such a plan anyway.
  if (blockersOf(view).some(({ kind }) => kind === "apply-from")) return undefined;

  const short = quorumsOf(view).find((quorum) => {
    const left = membersOf(quorum, barred, groups);
    // A rule that is newer than the plan may well not be about it.
    return left?.length === quorum.needed && left.includes(requester) && (!quorum.rule || quorum.match);
  });
  if (!short) return undefined;
  const who = short.rule ? say`The approval rule ${ruleName(ruleLabel(short.rule))}` : "It";
  return say`This request would leave too few approvers for ${code(rootLabel(root))}. ${who} needs ${counted(short.needed, "approval")}, and nobody who has asked for a plan of this change, or wrote it, may give one. ${person(first)} should ask for the plan, so that ${person(requester)} can approve it.`;
}

function whyOwnChange(view: RootView, user: string): Phrase {
  if (user === view.run.requester)
    return say`You asked for this plan, so you cannot approve your own change. Ask a teammate.`;
  if (requestersOf(view).includes(user))
    return say`You asked for an earlier plan of this branch and root, so you cannot approve your own change. Ask a teammate.`;
  return user === view.policy.author
    ? say`You are the author of this pull request, so a teammate must approve it.`
    : say`You are the author of a commit on this branch, so a teammate must approve it.`;
}

export function whyNotApprover(view: RootView, user: string, groups: Groups): Phrase | undefined {
  const { policy } = view;
  if (barredFromApproving(view).includes(user)) return whyOwnChange(view, user);
  const closed = policy.rules.find((rules) => !isAmong(user, rules.approvers, groups));
  const ofRules = ruleQuorums(view);
  if (!closed || ofRules.some((quorum) => isInQuorum(user, quorum, groups))) return undefined;
  const others = [...new Set(ofRules.flatMap(({ rule }) => rule.approvers))].map(person);
  return say`You are not an approver of this root. Only ${listOf(closed.approvers.map(person))} may approve it${others.length > 0 ? say`, and ${listOf(others)} for its approval rules` : []}.`;
}

function mayBreakGlass({ policy }: RootView, user: string, groups: Groups): boolean {
  return policy.rules.every((rules) => isAmong(user, rules.break_glass, groups));
}

/** Judged by today's rules and groups, not those of the moment of each click. */
export function countingApprovals(view: RootView, groups: Groups): Approval[] {
  return currentApprovals(view.root).filter(({ by, how }) => {
    if (how === "converge") return convergeRule(view) !== undefined;
    return how === "break-glass" ? mayBreakGlass(view, by, groups) : !whyNotApprover(view, by, groups);
  });
}

export function isApproved(view: RootView, groups: Groups): boolean {
  return (
    countingApprovals(view, groups).some(({ how }) => how !== "button") ||
    quorumsOf(view).every((quorum) => standingOf(view, quorum, groups).missing === 0)
  );
}

/** The approval rules that still lack approvals, if there are any. */
export function unmetRules(view: RootView, groups: Groups): PassedRule[] | undefined {
  const unmet = ruleQuorums(view)
    .filter((quorum) => standingOf(view, quorum, groups).missing > 0)
    .map(({ rule }) => ({ rule: ruleLabel(rule), approvers: rule.approvers }));
  return unmet.length > 0 ? unmet : undefined;
}

/** What an apply goes on record with. The rules may have changed since the glass was broken. */
export function approvalsAtApply(view: RootView): Approval[] {
  const { groups } = view.policy;
  return countingApprovals(view, groups).map((approval) =>
    approval.how === "break-glass" ? { ...approval, passed: unmetRules(view, groups) } : approval,
  );
}

/** Binds a button to what its card showed: the change, and the findings beside it. */
export function shownToken(roots: RunRoot[]): string {
  const shown = roots.map(
    ({ plan }) => plan && [changeToken(plan), plan.findings, plan.findingCount, ...(plan.risks ?? [])],
  );
  return hashOf(shown).slice(0, 20);
}

/** Giving up a hold is about that hold as well as the plan. */
export function takeOverToken({ root, policy }: RootView): string {
  return shownToken([root]) + hashOf(policy.state?.branchHold?.id).slice(0, 20);
}

export function notOpen({ root }: RootView): Refused {
  const ending = isIn(root, "no changes", "plan failed", "apply failed", "not applied");
  return {
    refused: say`This plan is not awaiting approval: ${ending ? `it ended as "${root.status}"` : `it is already ${root.status}`}.`,
  };
}

export function approve(
  view: RootView,
  { by, how }: Pick<Approval, "by" | "how">,
  groups: Groups,
): RunRoot | Refused {
  if (!isViewIn(view, "awaiting approval")) return notOpen(view);
  const { root } = view;
  const blockers = blockersOf(view).filter(({ button }) => button !== how);
  const refused =
    (how === "button" ? whyNotApprover(view, by, groups) : undefined) ??
    (how === "break-glass" && !mayBreakGlass(view, by, groups)
      ? say`You are not listed under break_glass for this root.`
      : undefined) ??
    (blockers.length > 0 ? blockerText(blockers) : undefined);
  if (refused) return { refused };

  const earlier = currentApprovals(root);
  const repeated = earlier.some((approval) => approval.by === by && approval.how === how);
  const passed = how === "break-glass" ? unmetRules(view, groups) : undefined;
  const given = {
    by,
    how,
    change: changeToken(root.plan),
    ...(passed && { passed }),
    ...freezesAnswered(view, how),
  };
  const approvals = repeated
    ? earlier.map((one) => (one.by === by && one.how === how ? given : one))
    : [...earlier, given];
  const next = { ...root, approvals, why: undefined };
  if (isApproved({ ...view, root: next }, groups)) return moveTo(next, "approved");
  return repeated ? { refused: say`You have already approved this plan. It needs another approver.` } : next;
}
