import { z } from "zod";
import { zipEntries } from "../../support/zip.ts";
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
    const files = zipEntries(plan);
    const serial = /"serial": ?(\d+)/.exec(files.get("tfstate")?.start(200) ?? "")?.[1];
    return {
      serial: serial === undefined ? undefined : Number(serial),
      mayUnmark: [...files].some(
        ([name, file]) => name.startsWith("tfconfig/") && file.whole().includes("nonsensitive"),
      ),
    };
  } catch {
    return { mayUnmark: true };
  }
}

/** Generous, since the plan lacks the values that only the apply learns. */
export function sizesOf(plan: Uint8Array): Sizes {
  let files;
  try {
    files = zipEntries(plan);
  } catch {
    // An encrypted plan shows only its size, which is that of compressed text.
    return { state: 20 * plan.length, output: 20 * plan.length };
  }
  const changes = files.get("tfplan")?.size ?? 0;
  return { state: (files.get("tfstate")?.size ?? 0) + 3 * changes, output: 4 * changes };
}
