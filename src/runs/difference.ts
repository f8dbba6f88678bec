import { code, listOf, say, type Phrase } from "./phrase.ts";
import type { Difference } from "./plan.ts";

export function describeDifference(
  { added, removed, altered, newFindings, newRisks }: Difference,
  inputsDiffer: boolean,
): Phrase {
  const lists = {
    "Now also changes": added,
    "No longer changes": removed,
    "Changes differently": altered,
    "New findings": newFindings,
    "New risks": newRisks,
  };
  const parts = Object.entries(lists).flatMap(([title, items]) =>
    items.length > 0 ? say` ${title}: ${listOf(items.map(code), 5)}.` : [],
  );
  if (parts.length > 0) return say`It differs from the previous plan.${parts}`;
  return inputsDiffer
    ? say`The changes look the same as in the previous plan, but the code behind them differs.`
    : say`The changes are the same as in the previous plan.`;
}
