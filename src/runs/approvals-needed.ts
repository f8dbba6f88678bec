// Whose approvals a plan needs: the root's own, and those of each approval rule that it triggers.
import { conditionKey, type ApprovalRule, type Match } from "./approval-rules.ts";
import { operationOf } from "./operations.ts";
import { isAmong, isGroup, type Groups } from "./people.ts";
import type { RootView } from "./policy-context.ts";
import { ownersOf } from "./requesters.ts";
import { currentApprovals, removesAny } from "./root.ts";

export interface TriggeredRule {
  rule: ApprovalRule;
  /** Absent while the plan has yet to be judged by this rule, which holds meanwhile. */
  match?: Match;
}

/** A number of approvals from certain people. One person's approval counts for every quorum that they are in. */
export interface Quorum extends Partial<TriggeredRule> {
  /** An approver must be in each list. Roots that share a state have one each. */
  lists: [string[], ...string[][]];
  needed: number;
}

export function triggeredRules({ root: { plan }, policy }: RootView): TriggeredRule[] {
  if (!plan?.changed) return [];
  return policy.approvalRules
    .map((rule) => ({ rule, match: plan.ruleMatches?.[conditionKey(rule)] }))
    .filter(({ match }) => match?.count !== 0);
}

/** A root without a plan is judged by its request. */
export function ownQuorum({ run, root, policy }: RootView): Quorum {
  const removes = root.plan ? removesAny(root) : operationOf(run).destroys;
  const [own, ...sharers] = policy.rules;
  return {
    lists: [own.approvers, ...sharers.map((rules) => rules.approvers)],
    needed: Math.max(
      ...policy.rules.map((rules) => Math.max(rules.approvals, removes ? rules.destroy_approvals : 0)),
    ),
  };
}

export function ruleQuorums(view: RootView): (Quorum & TriggeredRule)[] {
  return triggeredRules(view).map((one) => ({
    ...one,
    lists: [one.rule.approvers],
    needed: one.rule.approvals,
  }));
}

export function quorumsOf(view: RootView): Quorum[] {
  return [ownQuorum(view), ...ruleQuorums(view)];
}

/** Those who may not approve, because the change is their own. */
export function barredFromApproving(view: RootView): string[] {
  return view.policy.rules.every((rules) => rules.self_approval) ? [] : ownersOf(view);
}

export function isInQuorum(user: string, { lists }: Quorum, groups: Groups): boolean {
  return lists.every((people) => isAmong(user, people, groups));
}

/** Everybody in it who is not barred. Undefined if a group's members are not known. */
export function membersOf(quorum: Quorum, barred: string[], groups: Groups): string[] | undefined {
  if (quorum.lists.flat().some((id) => isGroup(id) && !groups[id])) return undefined;
  return [...new Set(quorum.lists[0].flatMap((id) => groups[id] ?? id))].filter(
    (user) => !barred.includes(user) && isInQuorum(user, quorum, groups),
  );
}

export interface Standing {
  /** Who has approved for it, by today's rules and groups. */
  given: string[];
  missing: number;
  /** The people and groups to ask for the rest. */
  toAsk: string[];
  /** Fewer people may approve than it needs. */
  isOutOfReach: boolean;
}

export function standingOf(view: RootView, quorum: Quorum, groups = view.policy.groups): Standing {
  const barred = barredFromApproving(view);
  const given = currentApprovals(view.root)
    .filter(({ by, how }) => how === "button" && !barred.includes(by) && isInQuorum(by, quorum, groups))
    .map(({ by }) => by);
  const missing = Math.max(0, quorum.needed - given.length);
  const members = membersOf(quorum, barred, groups);
  return {
    given,
    missing,
    toAsk: missing > 0 ? quorum.lists[0].filter((id) => !barred.includes(id) && !given.includes(id)) : [],
    isOutOfReach: members !== undefined && members.length < quorum.needed,
  };
}

/** Those whose approvals the plan lacks. If it lacks none, as when an apply was refused, the root's approvers. */
export function whomToAsk(view: RootView): string[] {
  const needed = quorumsOf(view).flatMap((quorum) => standingOf(view, quorum).toAsk);
  const barred = barredFromApproving(view);
  return [
    ...new Set(
      needed.length > 0 ? needed : view.policy.rules[0].approvers.filter((id) => !barred.includes(id)),
    ),
  ];
}

/** Those of its quorums that this person's approval would bring nearer. */
export function quorumsAwaiting(view: RootView, user: string, groups: Groups): Quorum[] {
  if (barredFromApproving(view).includes(user)) return [];
  return quorumsOf(view).filter((quorum) => {
    const { given, missing } = standingOf(view, quorum, groups);
    return missing > 0 && !given.includes(user) && isInQuorum(user, quorum, groups);
  });
}
