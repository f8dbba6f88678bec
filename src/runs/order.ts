import { code, say, type Phrase } from "./phrase.ts";
import type { RunRoot } from "./root.ts";
import { rootLabel } from "./run.ts";
import { isFinal, isStoppable } from "./transitions.ts";

/** Where each root of a run stands towards the roots that apply before it. */
export class Order {
  readonly #roots: RunRoot[];
  readonly #settled = new Map<number, boolean>();

  constructor(roots: RunRoot[]) {
    this.#roots = roots;
  }

  pendingUpstream(root: RunRoot): RunRoot[] {
    return this.#upstream(root).filter((upstream) => !this.isSettled(upstream));
  }

  /** Final, and no upstream apply can reopen it. */
  isSettled(root: RunRoot): boolean {
    let settled = this.#settled.get(root.index);
    if (settled === undefined) {
      const reopens = root.status === "no changes" || root.status === "plan failed";
      settled =
        isFinal(root) && !(reopens && (this.pendingUpstream(root).length > 0 || this.needsReplan(root)));
      this.#settled.set(root.index, settled);
    }
    return settled;
  }

  needsReplan(root: RunRoot): boolean {
    const planned = ["no changes", "plan failed", "awaiting approval", "approved"].includes(root.status);
    return (
      planned &&
      this.pendingUpstream(root).length === 0 &&
      !this.#brokenUpstream(root) &&
      upstreamApplies(this.#upstream(root)).some((id) => !root.plannedAfter.includes(id))
    );
  }

  whySkipped(root: RunRoot): Phrase | undefined {
    const broken = isStoppable(root) ? this.#brokenUpstream(root) : undefined;
    return broken && say`It depends on ${code(rootLabel(broken))}, which ended as "${broken.status}".`;
  }

  #brokenUpstream(root: RunRoot): RunRoot | undefined {
    for (const upstream of this.#upstream(root).filter((candidate) => this.isSettled(candidate))) {
      if (upstream.status !== "applied" && upstream.status !== "no changes") return upstream;
    }
    return undefined;
  }

  #upstream(root: RunRoot): RunRoot[] {
    return root.upstream.flatMap((index) => this.#roots[index] ?? []);
  }
}

export function upstreamApplies(upstream: RunRoot[]): string[] {
  return upstream.flatMap(({ status, apply }) => (status === "applied" && apply ? [apply.id] : []));
}
