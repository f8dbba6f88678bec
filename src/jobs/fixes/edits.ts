import type { Mirror } from "../../git/mirror.ts";
import { BranchChanged, commitFiles, patchBetween } from "../../git/push.ts";
import { fixTime } from "../../store/pushes.ts";
import { Refusal } from "../../support/errors.ts";
import { pushCommit, type Push, type PushNeeds } from "../push.ts";

/** A change to a branch's files, which people get as a commit (`pushEdits`) or as a patch. */
export interface Edits {
  /** The commit that it changes. */
  parent: string;
  /** New contents by repository path. */
  files: Record<string, string>;
}

/** A commit that is never pushed. A plan with it as the head tries exactly what would be. */
export function trialCommit(mirror: Mirror, edits: Edits): Promise<string> {
  return commitFiles(mirror, { ...edits, message: "Try a fix" });
}

/** Adds one commit to the branch, and resolves to it. */
export async function pushEdits(
  worker: PushNeeds,
  { files, message, ...push }: Edits & Omit<Push, "commit" | "parent"> & { message: string },
): Promise<string> {
  const { repo, run, branch, parent } = push;
  const mirror = worker.repositories.mirror(repo);
  const again = "Plan or lint it again.";
  if (!(await mirror.ensure([parent])))
    throw new Refusal(`The branch ${branch} no longer has that code, so nothing was pushed. ${again}`);
  // A repeat after a crash makes the same commit, and so finds it on the branch.
  const at = await fixTime(worker.store, run.id);
  const commit = await commitFiles(mirror, { parent, files, message, at });
  if (commit === parent) throw new Refusal("The code has this change already, so nothing was pushed.");
  await pushCommit(worker, { ...push, commit }).catch((error: unknown) => {
    throw error instanceof BranchChanged ? new Refusal(`${error.message} ${again}`) : error;
  });
  return commit;
}

export interface Patch {
  text: string;
  /** The command that takes it. */
  command: string;
  /** Which of the choices it makes. */
  edits: Edits;
}

/**
 * The first of these equivalent edits that shows no secret, with as much context as that allows: masked, a patch would
 * not apply. Providers mark even a placeholder in the code as sensitive, so this is no rare case.
 */
export async function patchOf(
  mirror: Mirror,
  choices: Edits[],
  showsSecret: (patch: string) => boolean,
): Promise<Patch | undefined> {
  for (const context of [3, 1, 0]) {
    for (const edits of choices) {
      const text = await patchBetween(mirror, edits.parent, await trialCommit(mirror, edits), context);
      const command = context > 0 ? "git apply" : "git apply --unidiff-zero";
      if (!showsSecret(text)) return { text, command, edits };
    }
  }
  return undefined;
}
