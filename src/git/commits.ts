import { assertCommitIds } from "./local.ts";
import type { Mirror } from "./mirror.ts";

export interface Commit {
  id: string;
  author: string;
  subject: string;
}

/** Those that `head` has and none of `without` has, newest first and without merges. `paths` narrows them. */
export async function commitsOf(
  { git }: Mirror,
  { head, without, paths = [], most }: { head: string; without: string[]; paths?: string[]; most: number },
): Promise<Commit[]> {
  assertCommitIds(head, ...without);
  const names = paths.filter((path) => !path.includes("\n"));
  const input = [head, ...without.map((commit) => `^${commit}`), "--", ...names, ""].join("\n");
  const args = ["log", "-z", "--no-merges", `--max-count=${most}`, "--format=%H%n%an%n%s", "--stdin"];
  return (await git.list(args, { input })).map((record) => {
    const [id = "", author = "", subject = ""] = record.split("\n");
    return { id, author, subject };
  });
}
