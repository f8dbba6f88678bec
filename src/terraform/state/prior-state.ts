import type { RealObject } from "../../review/objects.ts";
import { readSkeleton } from "../../support/large-json.ts";
import { startOf, zipEntries } from "../../support/zip.ts";
import { statesIn, type StateFile } from "./state-file.ts";

/** The state that a plan was made on. */
export interface PriorState {
  lineage: string | undefined;
  isEmpty: boolean;
  objects: RealObject[];
}

export function asPriorState({ lineage, instances, objects }: StateFile): PriorState {
  return { lineage, isEmpty: instances.size === 0, objects };
}

/** A saved plan is a zip file that holds the state, unless OpenTofu has encrypted it. */
export async function priorStateIn(plan: Uint8Array): Promise<PriorState | undefined> {
  try {
    const files = await zipEntries(plan);
    // The first has been refreshed and has the imports. The second is as it was read, but has no lineage.
    const refreshed = files.get("tfstate");
    const asRead = files.get("tfstate-prev") ?? refreshed;
    if (!refreshed || !asRead) return undefined;
    const lineage = /"lineage": ?"([^"]*)"/.exec(await startOf(refreshed))?.[1];
    const { text, parse } = await readSkeleton(asRead.chunks());
    const [state] = statesIn(text, parse);
    return state && lineage !== undefined
      ? asPriorState({ ...state, lineage: lineage || undefined })
      : undefined;
  } catch {
    return undefined;
  }
}
