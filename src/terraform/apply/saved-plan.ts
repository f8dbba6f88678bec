import { strFromU8, unzipSync } from "fflate";
import { z } from "zod";
import type { Sizes } from "./room.ts";

export const planFactsSchema = z.object({
  /** Of the state that it was made on. */
  serial: z.number().optional(),
  /** Its code may call `nonsensitive`, the one way for a secret to leave no marked copy in the state. */
  mayUnmark: z.boolean(),
});
export type PlanFacts = z.output<typeof planFactsSchema>;

/** A saved plan is a zip file with its state and its code, unless OpenTofu has encrypted it. */
export function factsOf(plan: Uint8Array): PlanFacts {
  try {
    const { tfstate, ...code } = unzipSync(plan, {
      filter: ({ name }) => name === "tfstate" || name.startsWith("tfconfig/"),
    });
    const serial = tfstate && /"serial": ?(\d+)/.exec(strFromU8(tfstate.subarray(0, 200)))?.[1];
    return {
      serial: serial === undefined ? undefined : Number(serial),
      mayUnmark: Object.values(code).some((file) => strFromU8(file).includes("nonsensitive")),
    };
  } catch {
    return { mayUnmark: true };
  }
}

/** Generous, since the plan lacks the values that only the apply learns. */
export function sizesOf(plan: Uint8Array): Sizes {
  const unpacked = new Map<string, number>();
  try {
    unzipSync(plan, { filter: ({ name, originalSize }) => !unpacked.set(name, originalSize) });
  } catch {
    // An encrypted plan shows only its size, which is that of compressed text.
    return { state: 20 * plan.length, output: 20 * plan.length };
  }
  const changes = unpacked.get("tfplan") ?? 0;
  return { state: (unpacked.get("tfstate") ?? 0) + 3 * changes, output: 4 * changes };
}
