import { z } from "zod";
import { bytesOf, startOf, zipEntries } from "../../support/zip.ts";
import type { Sizes } from "./room.ts";

export const planFactsSchema = z.object({
  /** Of the state that it was made on. */
  serial: z.number().optional(),
  /** Its code may call `nonsensitive`, the one way for a secret to leave no marked copy in the state. */
  mayUnmark: z.boolean(),
});
export type PlanFacts = z.output<typeof planFactsSchema>;

/** A saved plan is a zip file with its state and its code, unless OpenTofu has encrypted it. */
export async function factsOf(plan: Uint8Array): Promise<PlanFacts> {
  try {
    const files = await zipEntries(plan);
    const state = files.get("tfstate");
    const serial = state && /"serial": ?(\d+)/.exec(await startOf(state))?.[1];
    let mayUnmark = false;
    for (const [name, file] of files)
      mayUnmark ||= name.startsWith("tfconfig/") && (await bytesOf(file)).includes("nonsensitive");
    return { serial: serial === undefined ? undefined : Number(serial), mayUnmark };
  } catch {
    return { mayUnmark: true };
  }
}

/** Generous, since the plan lacks the values that only the apply learns. */
export async function sizesOf(plan: Uint8Array): Promise<Sizes> {
  let files;
  try {
    files = await zipEntries(plan);
  } catch {
    // An encrypted plan shows only its size, which is that of compressed text.
    return { state: 20 * plan.length, output: 20 * plan.length };
  }
  const changes = files.get("tfplan")?.size ?? 0;
  return { state: (files.get("tfstate")?.size ?? 0) + 3 * changes, output: 4 * changes };
}
