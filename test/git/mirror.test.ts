import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { checkout } from "../../src/git/checkout.ts";
import { conflictMarkers } from "../../src/git/conflict-markers.ts";
import { pushFiles, repository } from "./setup.ts";

afterEach(() => vi.useRealTimers());

describe("fetch", () => {
  test("follows pushes, force-pushes and deletion", async () => {
    const repo = repository();
    const mirror = repo.mirror();
    const base = repo.head();
    expect(await mirror.fetch()).toEqual({ defaultBranch: "main", base, head: base });
    const first = repo.commit("work", { a: "1" });
    expect((await mirror.fetch({ branch: "work" })).head).toBe(first);
    const second = repo.forcePush("work", { a: "2" });
    repo.openPull(7, "work");
    repo.deleteBranch("work");
    expect((await mirror.fetch({ branch: "work" })).head).toBeUndefined();
    expect((await mirror.fetch({ pull: 7 })).head).toBe(second);
    expect((await mirror.fetch({ pull: 8 })).head).toBeUndefined();
    expect(await (await mirror.tree(second)).read(["a"])).toEqual(new Map([["a", "2"]]));
  });

  test("takes branch names literally, in either Unicode form, and never a tag", async () => {
    const repo = repository();
    const mirror = repo.mirror();
    const head = repo.commit("work", { a: "1" });
    const names = ["feature/a@b", "-x", "a;b$(c)", "機能/データ".normalize("NFD"), "バグ".normalize("NFC")];
    for (const name of names) repo.git("update-ref", `refs/heads/${name}`, head);
    repo.git("update-ref", "refs/tags/work", repo.head());
    repo.git("update-ref", "refs/tags/v1", head);
    for (const branch of ["work", ...names, "機能/データ".normalize("NFC"), "バグ".normalize("NFD")]) {
      expect({ branch, ...(await mirror.fetch({ branch })) }).toMatchObject({ branch, head });
    }
    for (const branch of ["v1", "wor*", "a@b", "work:main", "HEAD", ""]) {
      expect({ branch, ...(await mirror.fetch({ branch })) }).toMatchObject({ branch, head: undefined });
    }
    expect(new Set(await mirror.branches())).toEqual(new Set(["main", "work", ...names]));
  });

  test("notices a new default branch, and says what to set when there is none", async () => {
    const repo = repository();
    const mirror = repo.mirror();
    await mirror.fetch();
    repo.git("branch", "trunk", "main");
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk");
    expect((await mirror.fetch()).defaultBranch).toBe("trunk");
    repo.deleteBranch("trunk");
    await expect(mirror.fetch()).rejects.toThrow("Set default_branch");
    expect((await repo.mirror({ defaultBranch: "main" }).fetch()).base).toBe(repo.head());
    await expect(repo.mirror({ defaultBranch: "master" }).fetch()).rejects.toThrow("no branch master");
    repo.deleteBranch("main");
    await expect(mirror.fetch()).rejects.toThrow("no branches yet");
  });

  test("rival workers share a folder from its creation on, beside a collection", async () => {
    const repo = repository();
    const dir = join(repo.dir, "shared.git");
    const rivals = Array.from({ length: 8 }, () => repo.mirror({ dir }));
    for (const round of ["1", "2"]) {
      const head = repo.commit("work", { work: round });
      const base = repo.commit("main", { main: round });
      const jobs = rivals.map(async (mirror) => {
        expect(await mirror.fetch({ branch: "work" })).toMatchObject({ base, head });
        await mirror.keep(head);
        const { commit } = await mirror.merge(base, head);
        return [...(await (await mirror.tree(commit)).read(["work", "main"])).values()];
      });
      const [contents] = await Promise.all([
        Promise.all(jobs),
        rivals[0].collect([], 14),
        rivals[1].collect([], 14),
      ]);
      expect(contents).toEqual(rivals.map(() => [round, round]));
    }
  });

  test("starts again when its folder is deleted", async () => {
    const repo = repository();
    const mirror = repo.mirror();
    const { base } = await mirror.fetch();
    rmSync(mirror.git.dir, { recursive: true });
    await mirror.fetch();
    expect([...(await mirror.tree(base)).entries.keys()]).toEqual(["README.md"]);
  });
});

describe("merge", () => {
  test("gives git's own tree, as one commit on every mirror", async () => {
    const repo = repository({ "old.tf": "a\nb\nc\nd\ne\n" });
    const head = repo.commit("work", { "old.tf": null, "new.tf": "a\nb\nc\nd\ne\n" });
    const base = repo.commit("main", { "old.tf": "a\nb\nc\nd\nE\n" });
    const [mirror, other] = [repo.mirror(), repo.mirror()];
    await mirror.fetch({ branch: "work" });
    expect(await other.ensure([base, head])).toBe(true);
    const { commit } = await mirror.merge(base, head);
    expect(await other.merge(base, head)).toEqual({ commit });
    expect(await mirror.changedFiles(base, commit)).toEqual(["new.tf", "old.tf"]);
    expect([await mirror.isAncestor(head, commit), await mirror.isAncestor(head, base)]).toEqual([
      true,
      false,
    ]);

    const merged = repo.merge("work");
    await mirror.fetch();
    expect(await mirror.changedFiles(commit, merged)).toEqual([]);
    expect(await mirror.merge(merged, head)).toEqual({ commit: merged });
  });

  test("refuses unrelated history, and does not take an unknown commit for a conflict", async () => {
    const repo = repository();
    const orphan = repo.git("commit-tree", "-m", "Orphan", "main^{tree}");
    repo.git("branch", "orphan", orphan);
    const mirror = repo.mirror();
    const { base } = await mirror.fetch({ branch: "orphan" });
    await expect(mirror.merge(base, orphan)).rejects.toThrow("shares no history");
    await expect(mirror.merge(base, "1".repeat(40))).rejects.toThrow("1".repeat(40));
    await expect(mirror.isAncestor("1".repeat(40), base)).rejects.toThrow("1".repeat(40));
    await expect(mirror.tree("--help")).rejects.toThrow("Not a full commit ID");
  });

  test("lists conflicts, and runs nothing, whatever the operator's config and the attributes say", async () => {
    const repo = repository({ ".gitattributes": "*.tf merge=mine filter=mine\n", "設定 a.tf": "0\n" });
    const home = join(repo.dir, "home");
    const ran = join(repo.dir, "ran");
    mkdirSync(join(home, "hooks"), { recursive: true });
    for (const hook of ["reference-transaction", "post-checkout", "post-index-change", "pre-push"]) {
      writeFileSync(join(home, "hooks", hook), `#!/bin/sh\ntouch ${ran}\n`, { mode: 0o755 });
    }
    writeFileSync(
      join(home, ".gitconfig"),
      `[includeIf "gitdir:**/mirror-*"]\npath = mine\n[url "${repo.url}"]\ninsteadOf = company:infra\n`,
    );
    writeFileSync(
      join(home, "mine"),
      `[core]\nhooksPath = ${home}/hooks\n[merge]\ndefault = union\n[commit]\ngpgSign = true\n` +
        `[merge "mine"]\ndriver = touch ${ran}\n[filter "mine"]\nsmudge = touch ${ran}\n`,
    );
    const head = repo.commit("work", { "設定 a.tf": "1\n" });
    const base = repo.commit("main", { "設定 a.tf": "2\n" });
    const mirror = repo.mirror({ url: "company:infra", env: { PATH: process.env.PATH, HOME: home } });
    await mirror.fetch({ branch: "work" });
    expect(await mirror.merge(base, head)).toEqual({ conflicts: ["設定 a.tf"] });
    await checkout(mirror, {
      commit: head,
      dir: join(home, "tree"),
      indexFile: join(home, "index"),
      spare: [],
    });
    await pushFiles(mirror, { branch: "work", parent: head, files: { "b.tf": "" }, message: "Add b" });
    expect(existsSync(ran)).toBe(false);
  });
});

test("a tree lists modes and reads many files at once", async () => {
  const repo = repository({
    "a/日本語\t.tf": "名前 = 1\n",
    empty: "",
    link: { symlink: "../outside" },
    run: { executable: "#!/bin/sh\n" },
    vendor: { submodule: "1".repeat(40) },
  });
  const mirror = repo.mirror();
  const tree = await mirror.tree((await mirror.fetch()).base);
  expect([...tree.entries.values()].map(({ mode }) => mode).join()).toBe(
    "100644,100644,120000,100755,160000",
  );
  expect(Object.fromEntries(await tree.read([...tree.entries.keys(), "absent"]))).toEqual({
    "a/日本語\t.tf": "名前 = 1\n",
    empty: "",
    link: "../outside",
    run: "#!/bin/sh\n",
  });
  expect(await mirror.tree(tree.commit)).toBe(tree);
});

test("collect drops only old refs that nobody asked to keep", async () => {
  const repo = repository();
  const mirror = repo.mirror();
  const [held, late, released] = ["held", "late", "released"].map((name) =>
    repo.commit(name, { [name]: "" }),
  );
  await mirror.ensure([held, late, released]);
  const { base } = await mirror.fetch();
  await mirror.keep(held);
  await mirror.keep(released);
  const referenced = async () => new Set(await mirror.git.list(["for-each-ref", "--format=%(objectname)"]));
  const days = (count) => vi.setSystemTime(Date.now() + count * 86_400_000);

  days(3);
  await mirror.keep(late);
  await mirror.collect([held], 14);
  expect(await referenced()).toEqual(new Set([base, held, late]));
  days(3);
  await mirror.collect([late, "1".repeat(40)], 14);
  expect(await referenced()).toEqual(new Set([base, late]));
});

test("conflict markers are found once per conflict, in the named text files only", async () => {
  const conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> work\n";
  const repo = repository({
    "[a].tf": `# x\n${conflict}${conflict}`,
    "a.tf": conflict,
    "half.tpl": "a\r\n>>>>>>>\r\n",
    "README.md": "Heading\n=======\n>>>>>>>> quoted\n",
    "zip.bin": `\0\n${conflict}`,
  });
  const mirror = repo.mirror();
  const { base } = await mirror.fetch();
  expect(await conflictMarkers(mirror, base, ["[a].tf", "half.tpl", "README.md", "zip.bin", "gone"])).toEqual(
    [
      { file: "[a].tf", line: 2 },
      { file: "[a].tf", line: 7 },
      { file: "half.tpl", line: 2 },
    ],
  );
  expect(await conflictMarkers(mirror, base, ["README.md"])).toEqual([]);
  expect(await conflictMarkers(mirror, base, [])).toEqual([]);
});
