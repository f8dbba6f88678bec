import { describeLoss, describeRisks, MOST_NAMED } from "../../review/wording.ts";
import { bold, counted, inert, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts, type Plan } from "../../runs/plan.ts";
import { changeLines } from "../../runs/shown-changes.ts";
import { context, preformatted, section, sections, type Blocks } from "./blocks.ts";

export type Tense = "future" | "past";

export function lossPhrases({ losses = [] }: Plan, tense: Tense): Phrase[] {
  return losses.map((loss) => describeLoss(loss, tense));
}

export function riskPhrases({ risks = [], riskCount }: Plan): Phrase[] {
  return describeRisks(risks, risks.length === riskCount).map(
    ({ kind, names, message }) => say`${bold(kind)} ${names}: ${inert(message)}`,
  );
}

export function riskNote({ riskKinds = [] }: Plan): Phrase {
  return riskKinds.length > 0 ? [`🚨 ${riskKinds.join(", ")}`] : [];
}

export function lossBlocks(plan: Plan, room: number, tense: Tense): Blocks {
  const { destroy = 0, replace = 0, forget = 0 } = plan.totals;
  const verbs = tense === "past" ? ["destroyed", "replaced", "forgot"] : ["destroys", "replaces", "forgets"];
  const lost = [destroy, replace, forget]
    .map((count, index) => ({ count, verb: verbs[index] }))
    .filter(({ count }) => count > 0)
    .map(({ count, verb }, index) => `${verb} ${index === 0 ? counted(count, "resource") : count}`);
  if (lost.length === 0) return [];
  const shown = lossPhrases(plan, tense).slice(0, Math.ceil(room / 2));
  return sections([
    say`⚠️ ${bold(`This plan ${new Intl.ListFormat("en-GB").format(lost)}`)}`,
    ...shown,
    ...(shown.length < (plan.lossCount ?? 0) ? [say`… and more, among the changes below.`] : []),
  ]);
}

export function riskBlocks(plan: Plan, room: number): Blocks {
  const { risks = [], riskCount } = plan;
  if (riskCount === undefined)
    return [context(say`An earlier version of tfchat made this plan, and looked for no risks.`)];
  if (riskCount === 0) return [];
  const all = riskPhrases(plan);
  const shown = all.slice(0, Math.max(room, MOST_NAMED));
  const isCut = shown.length < all.length || risks.length < riskCount;
  return sections([
    say`🚨 ${bold(counted(riskCount, "risk"))}${isCut ? ", all listed in the thread" : ""}`,
    ...shown,
  ]);
}

export function changeBlocks(plan: Plan, room: number, tense: Tense): Blocks {
  const { output = 0 } = plan.totals;
  return [
    section(
      say`${bold(describeCounts(plan.counts, tense))}${output > 0 ? `, ${counted(output, "output change")}` : ""}`,
    ),
    preformatted(changeLines(plan, room).join("\n")),
  ];
}
