import { rootsAt, rulesFor, type RootRules } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { ruleLabel } from "../../runs/approval-rules.ts";
import { isGroup, type Groups } from "../../runs/people.ts";
import { counted } from "../../runs/phrase.ts";
import { rootsBy, someOf, type Report } from "./report.ts";

interface Finding {
  level: "ok" | "skip" | "warn" | "problem";
  text: string;
}

/** Where the roots are not known, each rule's globs stand for them. */
export function checkApprovals(
  report: Report,
  repo: RepoConfig,
  roots: { dir: string }[] | undefined,
  groups: Groups,
): void {
  const dirs = roots?.map(({ dir }) => dir) ?? ["**", ...new Set(repo.rules.flatMap((rule) => rule.match))];
  const names = dirs.flatMap((dir) => rootsAt(repo, dir));
  for (const [{ level, text }, found] of rootsBy(names, (name) => findingsOn(rulesFor(repo, name), groups)))
    report[level](`Approvals in ${someOf(found)}: ${text}`);
}

function findingsOn(rules: RootRules, groups: Groups): Finding[] {
  const key = rules.destroy_approvals > rules.approvals ? "destroy_approvals" : "approvals";
  const ofRules = rules.approval_rules.map((rule) => {
    const { level, text } = judge(
      rules,
      { people: rule.approvers, key: "approvals", needed: rule.approvals },
      groups,
    );
    return { level, text: `for the approval rule "${ruleLabel(rule)}", ${text}` };
  });
  return [judge(rules, { people: rules.approvers, key, needed: rules[key] }, groups), ...ofRules];
}

function judge(
  rules: RootRules,
  { people, key, needed }: { people: string[]; key: string; needed: number },
  groups: Groups,
): Finding {
  const approvers = membersOf(people, groups);
  if (!approvers) return { level: "skip", text: "they cannot be counted without the user groups' members." };
  const sum = `${key} is ${needed}, with ${counted(approvers.size, "approver")}`;
  if (approvers.size < needed)
    return { level: "problem", text: `${sum}, so it can never be reached. Add approvers, or lower ${key}.` };
  if (approvers.size > needed || rules.self_approval) return { level: "ok", text: `${sum}.` };

  const planners = rules.planners && membersOf(rules.planners, groups);
  const onlyApproversPlan = planners !== undefined && [...planners].every((user) => approvers.has(user));
  return {
    level: onlyApproversPlan ? "problem" : "warn",
    text: `${sum}. The requester never counts, so ${onlyApproversPlan ? "no plan" : "no approver's own plan"} can reach it. Add an approver, or set self_approval: true.`,
  };
}

/** Undefined if a group's members are not known. */
function membersOf(people: string[], groups: Groups): Set<string> | undefined {
  if (people.some((id) => isGroup(id) && !groups[id])) return undefined;
  return new Set(people.flatMap((id) => groups[id] ?? id));
}
