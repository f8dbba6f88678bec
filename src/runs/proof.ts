const PROVEN_INPUTS_KEPT = 30;

/** Adds inputs to those that earn a root credit for promotion. */
export function withProof(proven: string[], inputs: string): string[] {
  return [...proven.filter((known) => known !== inputs), inputs].slice(-PROVEN_INPUTS_KEPT);
}
