import { closest } from "fastest-levenshtein";

/** A sentence to append to a refusal, with its leading space; empty when there is nothing to suggest. */
export function didYouMean(typed: string, known: readonly string[]): string {
  return known.length === 0 ? "" : ` Did you mean ${closest(typed, known)}?`;
}
