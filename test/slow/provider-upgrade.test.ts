import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bareLock, LOCK, requiring } from "../support/bare-lock.ts";
import { OTHER_PLATFORM, OWN_PLATFORM, startProviderMirror } from "../support/provider-mirror.ts";
import { installedProviders } from "../support/providers.ts";
import { DEV_A, labelsOf, Team, textOf } from "../support/team.ts";

const THING = 'resource "null_resource" "a" {}\n';

test("a stale lock file is upgraded from its card and applied, and the default branch gets only a preview", async () => {
  const dir = mkdtempSync(join(tmpdir(), "tfchat-upgrade-"));
  const mirror = await startProviderMirror(dir, { null: ["3.1.0"] });
  const platforms = [OWN_PLATFORM, OTHER_PLATFORM];
  const [before, after] = [requiring({ null: "~> 3.1" }), requiring({ null: "~> 3.2" })];
  const old = await bareLock(dir, mirror, { code: before, platforms });
  mirror.releases.null.push("3.2.0", "4.0.0");
  await using team = await Team.start({
    env: mirror.env,
    files: (t) => ({ ...t.root("app", before + THING), [`app/${LOCK}`]: old }),
    repo: { push_fixes: true, platforms, mounts: [installedProviders()] },
  });
  team.atEnd(() => rmSync(dir, { recursive: true }));
  team.atEnd(mirror.close);
  const { repository } = team;
  const main = repository.head();

  const preview = await team.request(DEV_A, "upgrade infra");
  await team.shows(preview, /^👀 Preview/);
  expect(textOf(preview)).toContain("Provider hashicorp/null 3.1.0 → 3.2.0");
  expect(textOf(preview)).toContain("1 to add");
  expect(labelsOf(preview)).toEqual([]);
  await team.said(preview, "Nothing was pushed: tfchat never pushes to the default branch.");
  await team.said(preview, "git apply upgrade.patch");
  expect(repository.head()).toBe(main);
  expect(team.inState("app")).toEqual([]);

  mirror.releases.null.push("3.3.0");
  const parent = repository.commit("bump", { "app/main.tf": after + THING });
  const failed = await team.plan(DEV_A, "infra@bump");
  expect(textOf(failed)).toMatch(/^❌ Plan failed[^]*\/tf upgrade infra@bump app/);
  const card = await team.cardAfter(() => team.press(DEV_A, failed, "Upgrade providers"));
  await team.shows(card, /Awaiting approval[^]*Provider hashicorp\/null 3\.1\.0 → 3\.3\.0/);
  const pushed = repository.head("bump");
  await team.said(card, `Pushed ${pushed.slice(0, 7)} to bump`);
  expect(repository.git("rev-parse", `${pushed}^`)).toBe(parent);
  expect(repository.git("diff", "--name-only", parent, pushed)).toBe(`app/${LOCK}`);
  expect(repository.read("bump", `app/${LOCK}`)).toBe(
    await bareLock(dir, mirror, { code: after, lock: old, platforms }),
  );
  await team.apply(card);
  expect(team.inState("app")).toEqual(["null_resource.a"]);

  const again = await team.request(DEV_A, "init -upgrade infra@bump app");
  await team.shows(again, /^➖ Nothing to change[^]*Nothing to upgrade in app/);
  expect(repository.head("bump")).toBe(pushed);
  expect((await team.audit()).filter(({ event }) => event === "pushed")).toMatchObject([
    { by: DEV_A, branch: "bump", head: pushed, reason: "upgrade" },
  ]);

  // The provider store remembers 3.2.0 as the newest that fits the default branch.
  const newer = await team.said(await team.request(DEV_A, "upgrade infra"), "The commit renews");
  expect(textOf(newer)).toContain("hashicorp/null 3.1.0 → 3.3.0");
  expect(team.slack.api.rejections).toEqual([]);
});
