// `terraform init -migrate-state` gives the copy a new lineage and leaves the old state, and so does an import.
// Then only the objects themselves show that a deleted root's resources live on.
import { rootsAt } from "../../config/rules.ts";
import { inputsOf } from "../../discovery/inputs.ts";
import { rootIn } from "../../discovery/layout.ts";
import { listed } from "../../review/findings.ts";
import { isSameObject } from "../../review/objects.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";
import type { RootCode } from "../open-root.ts";
import { resembles } from "../plan/empty-state-facts.ts";
import { StateReader } from "../plan/read-states.ts";
import type { WorkerServices } from "../services.ts";

/** Refuses if a living root has one of the orphan's objects. Returns the roots that might, but could not be read. */
export async function refuseSharedObjects(
  worker: WorkerServices,
  code: RootCode,
  lastCommit: string,
  signal: AbortSignal,
): Promise<RootName[]> {
  const { repo, branch, base, root } = code;
  const suspects = await suspectsFor(worker, code, lastCommit);
  if (suspects.length === 0) return [];
  const reader = new StateReader(worker, signal, { withObjects: true });
  const objectsOf = async ({ dir, workspace }: RootName, commit: string) =>
    (await reader.read({ repo: repo.id, dir, workspace }, { branch, base: commit, head: commit }))?.objects;
  try {
    const own = await objectsOf(root, lastCommit);
    if (!own) throw new Refusal(`The state of ${rootLabel(root)} could not be read, to rule out a move.`);
    const unread: RootName[] = [];
    for (const { name, looksMoved } of suspects) {
      const theirs = await objectsOf(name, base);
      if (!theirs && looksMoved) {
        throw new Refusal(
          `${rootLabel(root)} may have moved to ${rootLabel(name)}, whose state could not be read. Mend that root first.`,
        );
      }
      if (!theirs) unread.push(name);
      const shared = own.filter((one) => theirs?.some((other) => isSameObject(one, other)));
      const blocks = [...new Set(shared.map(({ block }) => block))];
      if (blocks.length === 0) continue;
      throw new Refusal(
        `${rootLabel(root)} is not destroyed: ${listed(blocks)} ${blocks.length > 1 ? "are" : "is"} in the state of ${rootLabel(name)} too. ` +
          "Have the orphan forget what the other root manages, with /tf state rm, and plan this again.",
      );
    }
    return unread;
  } finally {
    await reader.close();
  }
}

/** Reading a state takes an init, so only these are read: roots built like the orphan, or changed since it went. */
async function suspectsFor(
  { repositories }: WorkerServices,
  { repo, base, root }: RootCode,
  lastCommit: string,
) {
  const [then, now] = [await repositories.layout(repo, lastCommit), await repositories.layout(repo, base)];
  const old = rootIn(then, root);
  return now.roots
    .flatMap(({ dir }) => rootsAt(repo, dir))
    .flatMap((name) => {
      const living = rootIn(now, name);
      const isAlike = old !== undefined && living !== undefined && resembles(old, living);
      const isNew = !then.variants.has(name.dir);
      const hasChanged = inputsOf(then, repo, name) !== inputsOf(now, repo, name);
      // Broken code does not show what it declares.
      const looksMoved = isNew && (isAlike || living?.error !== undefined);
      return isAlike || hasChanged ? [{ name, looksMoved }] : [];
    });
}
