import { Dice } from "./dice.ts";
import { GUARDED, ORDERED, PAIRS } from "./world.ts";

const TWISTS = [
  "none",
  "none",
  "two approvers at once",
  "push before the approval",
  "merge before the approval",
  "push after the approval",
  "merge after the approval",
  "cancel after the approval",
  "asked twice",
  "approved by the wrong people",
  "provisioner fails",
  "autoplan",
] as const;

export interface Request {
  repo: string;
  roots: string[];
  branch: string;
  /** Each request has its own two people, which tells whose a private reply is. All are approvers. */
  user: string;
  canceller: string;
  twist: (typeof TWISTS)[number] | "check fails at first";
  hasPull: boolean;
}

/** For each pair of roots, rounds of one or two requests. Two share a root and are approved together, so they race for its lock. */
export function planRounds(seed: number, count: number): Request[][][] {
  const dice = new Dice(seed, "requests");
  const twists = dice.deal(TWISTS);
  const rounds = PAIRS.map((): Request[][] => []);
  for (let made = 0, turn = 0; made < count; turn++) {
    const { repo, roots: pair } = PAIRS[turn % PAIRS.length]!;
    const root = dice.pick(pair);
    const length = Math.min(dice.pick([1, 2, 2]), count - made);
    const round = Array.from({ length }, (_, place): Request => {
      const number = String(++made).padStart(4, "0");
      const dealt = twists.next().value;
      const twist = dealt === "none" && repo === GUARDED ? "check fails at first" : dealt;
      // Two requests for both roots could each hold one, which only a person can resolve.
      const roots = place === 0 && dice.between(1, 4) === 1 ? pair : [root];
      // The statuses of a pull request would rightly wait for a downstream root that nobody plans.
      const mayHavePull = roots.join() !== ORDERED.upstream;
      return {
        repo,
        roots,
        branch: `change-${number}`,
        user: `U0ASK${number}`,
        canceller: `U0END${number}`,
        twist,
        hasPull: repo === GUARDED || twist === "autoplan" || (dice.between(1, 4) === 1 && mayHavePull),
      };
    });
    rounds[turn % PAIRS.length]!.push(round);
  }
  return rounds;
}
