import { groupBy } from "../review/groups.ts";
import type { Risk } from "../review/risks/risk.ts";
import { describeLoss, describeRisks, type Words } from "../review/wording.ts";
import type { Plan } from "../runs/plan.ts";
import { changeLines, FULL_ROOM } from "../runs/shown-changes.ts";
import { code, codeBlock, prose } from "./markdown.ts";

export interface ChangingRoot {
  label: string;
  plan?: Plan;
  isApplied?: boolean;
  /** All of them, where the plan's own list is cut short. */
  risks?: Risk[];
}

const MOST_ROOTS_NAMED = 10;

export function lossItems(roots: ChangingRoot[]): string[] {
  return saidOnce(roots, ({ plan, isApplied }) => {
    const { losses = [], lossCount = 0 } = plan ?? {};
    const said = losses.map((loss) => marked(describeLoss(loss, isApplied ? "past" : "future")));
    return losses.length < lossCount ? [...said, "… and more, among the changes below."] : said;
  });
}

export function riskItems(roots: ChangingRoot[]): string[] {
  return saidOnce(roots, ({ plan, risks = plan?.risks ?? [] }) =>
    describeRisks(risks, risks.length === plan?.riskCount).map(
      ({ kind, names, message }) => `**${kind}** ${marked(names)}: ${prose(message)}`,
    ),
  );
}

/** The card's lines, once for the roots that share them. */
export function changeItems(roots: ChangingRoot[]): string[] {
  const changing = roots.flatMap(({ label, plan }) => (plan?.changed ? { label, plan } : []));
  const sets = groupBy(changing, ({ plan }) => plan.groupsDigest ?? plan.id);
  return Array.from(sets.values(), (set) => {
    const lines = changeLines(set[0]!.plan, FULL_ROOM);
    return `In ${namesOf(set)}:\n\n${codeBlock(lines.join("\n"), "text")}`;
  });
}

function marked(words: Words): string {
  return words.map((part) => (typeof part === "string" ? part : code(part.code))).join("");
}

function namesOf(roots: { label: string }[]): string {
  const more = roots.length - MOST_ROOTS_NAMED;
  const names = roots.slice(0, MOST_ROOTS_NAMED).map(({ label }) => code(label));
  return names.join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function saidOnce(roots: ChangingRoot[], read: (root: ChangingRoot) => string[]): string[] {
  const said = roots.flatMap((root) => read(root).map((text) => ({ label: root.label, text })));
  return Array.from(
    groupBy(said, ({ text }) => text),
    ([text, like]) => `- In ${namesOf(like)}: ${text}`,
  );
}
