import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import which from "which";
import { repository } from "./setup.ts";

test("a download and a merge that lose their object folder to a collection are made again", async () => {
  const repo = repository();
  const head = repo.commit("work", { work: "1" });
  const base = repo.commit("main", { main: "1" });
  // The race lasts microseconds, so this git loses it once in each command that writes objects.
  const bin = join(repo.dir, "bin");
  mkdirSync(bin);
  const script = `#!/bin/sh
for word in "$@"; do
  case $word in fetch | merge-tree)
    if mkdir "${bin}/lost-$word" 2>/dev/null; then
      echo "error: unable to create temporary file: No such file or directory" >&2
      exit 128
    fi
  esac
done
exec "${which.sync("git")}" "$@"
`;
  writeFileSync(join(bin, "git"), script, { mode: 0o755 });
  const mirror = repo.mirror({ env: { PATH: `${bin}:${process.env.PATH}` } });

  expect(await mirror.fetch({ branch: "work" })).toMatchObject({ base, head });
  const { commit } = await mirror.merge(base, head);
  expect([...(await mirror.tree(commit)).entries.keys()]).toEqual(["README.md", "main", "work"]);
  expect(["fetch", "merge-tree"].map((word) => existsSync(join(bin, `lost-${word}`)))).toEqual([true, true]);
});
