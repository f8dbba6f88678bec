import type { Mirror } from "../../git/mirror.ts";
import { commitFiles, patchBetween } from "../../git/push.ts";
import type { Redactor } from "../../support/redact.ts";

/** A change to a branch's files, which people get as a commit (`pushFiles`) or as a patch. */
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

/** Undefined if it would show a secret: with that masked, it would no longer apply. */
export async function patchOf(mirror: Mirror, edits: Edits, redactor: Redactor): Promise<string | undefined> {
  const commit = await trialCommit(mirror, edits);
  // `git apply` wants at least one line of context.
  for (const context of [3, 1]) {
    const patch = await patchBetween(mirror, edits.parent, commit, context);
    if (redactor.scrub(patch) === patch) return patch;
  }
  return undefined;
}
