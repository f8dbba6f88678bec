import { expect, onTestFinished, test } from "vitest";
import { withMovedBlocks } from "../../src/checks/fixes.ts";
import { Repository } from "../support/repository.ts";

test("moved blocks join moved.tf, unless that would conflict, be ignored or damage it", async () => {
  const repo = new Repository({
    "kept/moved.tf": "# Earlier\n",
    "edited/moved.tf": "# Earlier\n",
    "linked/moved.tf": { symlink: "../kept/moved.tf" },
    "shadowed/moved.tofu": "",
    "latin/moved.tf": Buffer.from("# café\n", "latin1"),
  });
  onTestFinished(() => repo.remove());
  repo.commit("work", { "README.md": "Work\n" });
  repo.commit("main", { "edited/moved.tf": "# Earlier\n# Later\n", "added/moved.tf": "# New\n" });
  const mirror = repo.mirror();
  const { base, head } = await mirror.fetch({ branch: "work" });
  const [branch, merged] = [
    await mirror.tree(head),
    await mirror.tree((await mirror.merge(base, head)).commit),
  ];
  const filesFor = (dir) => withMovedBlocks(branch, merged, dir, "BLOCKS\n");

  expect(await filesFor("kept")).toEqual({ "kept/moved.tf": "# Earlier\n\nBLOCKS\n" });
  for (const dir of ["edited", "added", "linked", "shadowed", "latin"])
    expect(await filesFor(dir)).toEqual({ [`${dir}/moved-${head.slice(0, 7)}.tf`]: "BLOCKS\n" });
});
