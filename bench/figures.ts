export interface Options {
  rounds: number;
  /** Scales a size that the targets name, down to no less than `least`. */
  sized: (full: number, least?: number) => number;
}

export interface Row {
  measure: string;
  figure: string;
  baseline?: string;
  ratio?: number;
  target?: string;
  met?: boolean;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]!;
}

export function median(values: number[]): number {
  const upper = values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
  return (percentile(values, 0.5) + upper) / 2;
}

export function duration(ms: number): string {
  return Math.abs(ms) < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

/** The median, with the range that says how far to trust it. */
export function spread(times: number[]): string {
  const range =
    times.length > 1 ? ` (${duration(Math.min(...times))} to ${duration(Math.max(...times))})` : "";
  return duration(median(times)) + range;
}

export function megabytes(amount: number): string {
  return `${Math.round(amount)} MB`;
}

export function stopwatch(): () => number {
  const started = performance.now();
  return () => performance.now() - started;
}

export async function timed(work: () => unknown): Promise<number> {
  const elapsed = stopwatch();
  await work();
  return elapsed();
}

/** Runs the steps one after another, backwards in every other round, so that none always goes first. */
export async function alternately(round: number, steps: (() => Promise<unknown>)[]): Promise<void> {
  for (const step of round % 2 === 0 ? steps : steps.toReversed()) await step();
}

export function compared(
  measure: string,
  times: number[],
  most: number,
  name: string,
  baseline: number[],
): Row {
  const ratio = median(times) / median(baseline);
  return {
    measure,
    figure: spread(times),
    baseline: `${name}: ${spread(baseline)}`,
    ratio,
    target: `≤ ${most.toFixed(2)} ×`,
    met: ratio <= most,
  };
}
