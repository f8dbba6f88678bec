// A commit that no remote has reaches other workers as a pack.
import { assertCommitIds } from "./local.ts";
import type { Mirror } from "./mirror.ts";

/** All that `commit` has and `parent` has not. */
export async function packOf({ git }: Mirror, commit: string, parent: string): Promise<Buffer> {
  assertCommitIds(commit, parent);
  const input = `${commit}\n^${parent}\n`;
  return (await git.run(["pack-objects", "--revs", "--stdout", "--quiet"], { input })).stdout;
}

export async function unpack({ git }: Mirror, pack: Buffer): Promise<void> {
  await git.run(["unpack-objects", "-q"], { input: pack });
}
