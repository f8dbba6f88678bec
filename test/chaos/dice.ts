import { createHash } from "node:crypto";

/** Seeded choices. Each actor has dice of its own, so that timing does not change what it chooses. */
export class Dice {
  readonly #name: string;
  #throws = 0;

  constructor(...name: (string | number)[]) {
    this.#name = name.join();
  }

  /** A whole number, both ends included. */
  between(least: number, most: number): number {
    const digest = createHash("sha256")
      .update(`${this.#name}:${this.#throws++}`)
      .digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }

  /** Deals every item once in random order, then starts again: even a short run meets each kind. */
  *deal<T>(items: readonly T[]): Generator<T, never> {
    for (;;) {
      const left = [...items];
      while (left.length > 0) yield left.splice(this.between(0, left.length - 1), 1)[0]!;
    }
  }
}
