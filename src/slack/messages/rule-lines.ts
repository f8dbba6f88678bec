import { quorumsAwaiting } from "../../runs/approvals-needed.ts";
import { rootLabel } from "../../runs/names.ts";
import type { Groups } from "../../runs/people.ts";
import { code, counted, listOf, plainText, say, type Phrase } from "../../runs/phrase.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { ruleName, ruleReports, type RuleReport } from "../../runs/rule-words.ts";
import { joined, sections, type Blocks } from "./blocks.ts";

/** The approval rules of these roots, open ones first. A rule that stands alike in several roots is one line. */
function ruleLines(views: RootView[], room: number): Phrase[] {
  const alike = new Map<string, { report: RuleReport; roots: Phrase }>();
  for (const view of views)
    for (const report of ruleReports(view, room < 10 ? 1 : 3)) {
      const key = `${report.label}\n${plainText(report.state)}`;
      const entry = alike.get(key) ?? { report, roots: [] };
      entry.roots.push(code(rootLabel(view.root)));
      alike.set(key, entry);
    }
  const all = [...alike.values()].toSorted((a, b) => Number(b.report.isOpen) - Number(a.report.isOpen));
  const shown = all.slice(0, room).map(({ report: { label, cause, state, isOpen }, roots }) => {
    const where = views.length > 1 ? say` in ${listOf(roots, 3)}` : [];
    const whose = roots.length > 1 && cause.length > 0 ? say`In ${roots.slice(0, 1)}: ` : [];
    return joined(
      [say`${isOpen ? "🔒" : "🔓"} Rule ${ruleName(label)}${where}.`, say`${whose}${cause}`, state],
      " ",
    );
  });
  return all.length > room ? [...shown, say`… and ${counted(all.length - room, "more rule")}.`] : shown;
}

export function ruleBlocks(views: RootView[], room: number): Blocks {
  return sections(ruleLines(views, room));
}

/** For App Home: the rules that wait for this person. */
export function rulesAwaiting(views: RootView[], user: string, groups: Groups): Phrase[] {
  return ruleLines(
    views.map((view) => {
      const awaiting = quorumsAwaiting(view, user, groups).flatMap(({ rule }) => rule ?? []);
      return { ...view, policy: { ...view.policy, groups, approvalRules: awaiting } };
    }),
    3,
  );
}
