import { assertCommitIds } from "./local.ts";
import type { Mirror } from "./mirror.ts";

/** A row of = alone proves nothing: it also underlines headings. */
const MARKER = "^(<{7}|>{7})([[:space:]]|$)";
const PATHS_PER_CALL = 500;

/** Where each conflict left in these text files starts, or ends if its start was removed. */
export async function conflictMarkers(
  mirror: Mirror,
  commit: string,
  paths: string[],
): Promise<{ file: string; line: number }[]> {
  assertCommitIds(commit);
  const conflicts: { file: string; line: number }[] = [];
  for (let at = 0; at < paths.length; at += PATHS_PER_CALL) {
    const args = [
      "grep",
      "-I",
      "-n",
      "-z",
      "-E",
      MARKER,
      commit,
      "--",
      ...paths.slice(at, at + PATHS_PER_CALL),
    ];
    const output = await mirror.git.text(args, { mayDecline: true });
    let openIn: string | undefined;
    for (const [, file = "", line, marker] of output.matchAll(/\w{40}:([^\0]+)\0(\d+)\0([<>])[^\n]*/g)) {
      if (marker === "<" || openIn !== file) conflicts.push({ file, line: Number(line) });
      openIn = marker === "<" ? file : undefined;
    }
  }
  return conflicts;
}
