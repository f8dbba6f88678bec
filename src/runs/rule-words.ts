// How cards, replies and the pull request's comment word approval rules.
import { ruleLabel, type ApprovalRule, type Match, type Trigger } from "./approval-rules.ts";
import { ruleQuorums, standingOf, type Standing } from "./approvals-needed.ts";
import { bold, code, counted, listOf, person, say, type Phrase } from "./phrase.ts";
import type { RootView } from "./policy-context.ts";
import { currentApprovals, type PassedRule } from "./root.ts";
import { isWaiting } from "./transitions.ts";

const LONGEST = 200;

export interface RuleReport {
  label: string;
  /** What triggered it. */
  cause: Phrase;
  /** Who has approved for it, and who is still needed. */
  state: Phrase;
  isOpen: boolean;
}

const short = (text: string) =>
  text.length > LONGEST ? `${text.slice(0, LONGEST).replace(/[\uD800-\uDBFF]$/, "")}…` : text;

export function ruleName(label: string): Phrase {
  return [code(short(label))];
}

/** Each rule that a waiting plan triggers. For a plan that is past waiting, those that Break glass passed. */
export function ruleReports(view: RootView, mostTriggers = 3): RuleReport[] {
  const glass = currentApprovals(view.root).findLast(({ how }) => how === "break-glass");
  const passedBy = glass && say`${bold("Passed by Break glass")} of ${person(glass.by)}.`;
  if (!isWaiting(view.root)) {
    const passed = (view.root.apply && glass?.passed) || [];
    return passed.map(({ rule }) => ({ label: rule, cause: [], state: passedBy ?? [], isOpen: false }));
  }
  return ruleQuorums(view).map((quorum) => {
    const standing = standingOf(view, quorum);
    const passed = standing.missing > 0 && view.root.status !== "awaiting approval" && passedBy;
    return {
      label: ruleLabel(quorum.rule),
      cause: causeOf(quorum.match, mostTriggers),
      state: passed || stateOf(quorum.rule, standing),
      isOpen: standing.missing > 0 && !passed,
    };
  });
}

function causeOf(match: Match | undefined, most: number): Phrase {
  if (!match) return say`The plan is older than this rule, which holds until the root is planned again.`;
  const shown = match.shown.slice(0, most);
  const more = match.count > shown.length ? ` and ${match.count - shown.length} more` : "";
  return say`Triggered by ${listOf(shown.map(describeTrigger))}${more}.`;
}

function describeTrigger({ address, action, risks = [] }: Trigger): Phrase {
  return say`${code(short(address))} (${[action ?? [], risks].flat().join(", ")})`;
}

function stateOf(
  { approvers, approvals }: ApprovalRule,
  { given, missing, toAsk, isOutOfReach }: Standing,
): Phrase {
  const approved = say`Approved by ${listOf(given.map(person))}.`;
  if (missing === 0) return approved;
  if (isOutOfReach)
    return say`${bold("Nobody can satisfy this rule")}: it needs ${counted(approvals, "approval")} from ${listOf(approvers.map(person))}, and too few of them may approve this change. An operator can add approvers to it.`;
  const needs = say`Needs ${counted(missing, given.length > 0 ? "more approval" : "approval")} from ${listOf(toAsk.map(person))}.`;
  return given.length > 0 ? say`${needs} ${approved}` : needs;
}

export function describePassed(passed: PassedRule[]): Phrase {
  const named = passed.map(
    ({ rule, approvers }) => say`${ruleName(rule)} (${listOf(approvers.map(person))})`,
  );
  return say`It passes the approval ${passed.length > 1 ? "rules" : "rule"} ${listOf(named)}.`;
}
