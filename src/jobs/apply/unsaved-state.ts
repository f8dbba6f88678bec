import { hostname } from "node:os";
import { unlockCommand } from "../../runs/blockers.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import type { ApplyingRoot } from "../../runs/root.ts";
import type { UnsavedState } from "../../terraform/apply/rescue.ts";

/** What survives of a state that could not be written, and what to do with it. */
export function describeUnsavedState(repoName: string, root: ApplyingRoot, unsaved: UnsavedState): Phrase {
  const { rescued, output, pieces, local } = unsaved;
  const worker = say`the worker ${code(hostname())}`;
  const unlock = unlockCommand({ repoName, root });
  if (local?.holds === "the rescued state")
    return say`Terraform could not write the local state, as happens on a full disk. tfchat has put the whole new state in its place, so nothing is lost. Check the disk of ${worker}, then run ${unlock} and plan again.`;

  const engine = root.plan.engine.name === "opentofu" ? "tofu" : "terraform";
  const restore = (path: string) =>
    local
      ? say`Make room there, copy it over ${code(local.file)}, and only then run ${unlock}.`
      : say`In an initialised checkout of the root, push it with ${code(`${engine} state push ${path}`)} and only then run ${unlock}.`;
  if (rescued)
    return say`The state could not be written. It is saved on ${worker} at ${code(rescued)}. ${restore(rescued)}`;
  if (output)
    return say`The state could not be written. Terraform printed it, and that output is saved on ${worker} at ${code(output)}. Save the ${code("state")} of its line "Emergency state dump" as a file. ${restore("FILE")}`;

  const inPieces =
    pieces.length > 0 ? say` Only its beginning does, on ${worker} at ${listOf(pieces.map(code))}.` : [];
  return say`The state could not be written, and no whole copy of the new state survives.${inPieces} ${whatRemains(local)} Import or delete what exists and is not in the state, and only then run ${unlock}.`;
}

function whatRemains(local: UnsavedState["local"]): Phrase {
  if (!local) return say`The backend has an earlier state, which may lack what this apply did.`;
  const file = code(local.file);
  if (local.holds === "untouched")
    return say`${file} holds an earlier state, which may lack what this apply did.`;
  if (local.holds === "the earlier state")
    return say`${file} was cut off, so tfchat has put it back as it was before the apply. It has nothing of what this apply did.`;
  return local.copy
    ? say`${file} is cut off. Make room, and copy the state from before the apply over it, from ${code(local.copy)}.`
    : say`${file} is cut off. Empty it, as it was before the apply.`;
}
