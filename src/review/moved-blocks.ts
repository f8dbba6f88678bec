import type { Move } from "./findings.ts";

/** HCL as `terraform fmt` would leave it. */
export function movedBlocks(moves: Move[]): string {
  return moves.map(({ from, to }) => `moved {\n  from = ${from}\n  to   = ${to}\n}\n`).join("\n");
}
