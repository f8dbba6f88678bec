import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bareLock, LOCK, requiring } from "../support/bare-lock.ts";
import { OTHER_PLATFORM, OWN_PLATFORM, startProviderMirror } from "../support/provider-mirror.ts";
import { installedProviders } from "../support/providers.ts";
import { DEV_A, DEV_B, labelsOf, Team, textOf } from "../support/team.ts";

const platforms = [OWN_PLATFORM, OTHER_PLATFORM];
const CODE = `${requiring({ null: "~> 3.1" })}resource "null_resource" "a" {}\n`;
const PINNED = requiring({ null: "3.1.0" });
const dir = mkdtempSync(join(tmpdir(), "tfchat-upgrade-"));
let team, mirror, old, pinned, foreign, renewed;

beforeAll(async () => {
  mirror = await startProviderMirror(dir, { null: ["3.1.0"], random: ["3.0.0"] });
  old = await bareLock(dir, mirror, { code: CODE, platforms });
  pinned = await bareLock(dir, mirror, { code: PINNED, platforms });
  const own = await bareLock(dir, mirror, { code: PINNED, platforms: [OWN_PLATFORM] });
  foreign = pinned.replace(/ +"h1:.*\n/g, (line) => (own.includes(line) ? "" : line));
  mirror.releases.null.push("3.2.0", "4.0.0");
  renewed = await bareLock(dir, mirror, { code: CODE, lock: old, platforms });
  team = await Team.start({
    env: mirror.env,
    files: (t) => {
      const root = (name, code, lock) => ({
        ...t.root(name, code),
        ...(lock && { [`${name}/${LOCK}`]: lock }),
      });
      return {
        ...root("mixed/plain", CODE, old),
        ...root("mixed/crlf", CODE, old.replaceAll("\n", "\r\n")),
        ...root("mixed/pinned", PINNED, pinned),
        ...root("mixed/unlocked", CODE),
        ...root("mixed/forbidden", requiring({ random: ">= 3" })),
        ...root("mixed/tofu", CODE, old),
        "mixed/unit/terragrunt.hcl": 'terraform {\n  source = "../../modules/thing"\n}\n',
        [`mixed/unit/${LOCK}`]: old,
        "modules/thing/main.tf": CODE,
        ...root("linked/a", CODE, { symlink: "../shared.lock.hcl" }),
        ...root("linked/b", CODE, { symlink: "../shared.lock.hcl" }),
        "linked/shared.lock.hcl": old,
        "spaces/main.tf": CODE,
        [`spaces/${LOCK}`]: old,
        ...root("stale/checksum", PINNED, foreign),
        ...root("stale/readonly", CODE, "# empty\n"),
        ...root("stale/tofu", requiring({ null: "~> 3.2" }), old.replace("terraform.io", "opentofu.org")),
      };
    },
    repo: {
      push_fixes: true,
      platforms,
      mounts: [installedProviders()],
      allowed_providers: ["hashicorp/null"],
      rules: [
        { match: "*/tofu", engine: "opentofu" },
        { match: "stale/readonly", init_args: ["-lockfile=readonly"] },
        { match: "spaces", workspaces: ["dev", "prod"], planners: [DEV_A] },
        { match: "spaces", workspace: "prod", push_fixes: false },
      ],
    },
  });
}, 240_000);
afterAll(async () => {
  await team?.stop();
  mirror.close();
  rmSync(dir, { recursive: true });
});

const branch = (name) => team.repository.commit(name, { "NOTES.md": name });
const changed = (name, from) => team.repository.git("diff", "--name-only", from, name).split("\n");
async function upgrade(text, user = DEV_A) {
  const card = await team.request(user, `upgrade ${text}`);
  await team.waitFor(() => !/^\S+ (Queued|Preparing|Planning)/.test(textOf(card)), 200_000);
  return card;
}

test("each kind of root gets the lock file of the bare engine, and one that fails spares the others", async () => {
  const parent = branch("mixed");
  const card = await upgrade("infra@mixed mixed/*");
  expect(textOf(card)).toMatch(/^📋 Awaiting approval.*5 roots/);
  expect(textOf(card)).toMatch(/Not upgraded: mixed\/forbidden.*allowed_providers/);
  expect(mirror.requested.join()).not.toContain("random");
  const names = ["crlf", "plain", "tofu", "unit", "unlocked"];
  expect(changed("mixed", parent)).toEqual(names.map((name) => `mixed/${name}/${LOCK}`));
  const lockOf = (name) => team.repository.read("mixed", `mixed/${name}/${LOCK}`);
  for (const name of ["plain", "unit", "unlocked"]) expect(lockOf(name)).toBe(renewed);
  expect(lockOf("crlf")).toBe(renewed.replaceAll("\n", "\r\n"));
  expect(lockOf("tofu")).toBe(
    await bareLock(dir, mirror, { code: CODE, lock: old, platforms, engine: "tofu" }),
  );
  const said = textOf(await team.said(card, "Pushed "));
  expect(said).toContain("hashicorp/null 3.1.0 → 3.2.0 in mixed/crlf, mixed/plain, mixed/tofu, mixed/unit");
  expect(said).toContain("hashicorp/null is now locked, at 3.2.0 in mixed/unlocked");
  expect(said).toContain("Nothing to upgrade in mixed/pinned.");
}, 300_000);

test("a linked lock file is renewed where it lies, and only for all its roots at once", async () => {
  const parent = branch("linked");
  expect(textOf(await upgrade("infra@linked linked/a"))).toMatch(
    /^❌ Could not upgrade[^]*also serves linked\/b/,
  );
  expect(textOf(await upgrade("infra@linked linked/*"))).toMatch(/Awaiting approval.*2 roots/);
  expect(changed("linked", parent)).toEqual(["linked/shared.lock.hcl"]);
  expect(team.repository.read("linked", "linked/shared.lock.hcl")).toBe(renewed);
}, 300_000);

test("a workspace without push_fixes makes its folder's upgrade a patch that git takes", async () => {
  const parent = branch("spaces");
  expect(textOf(await upgrade("infra@spaces spaces", DEV_B))).toMatch(
    /Could not upgrade[^]*may plan this root/,
  );
  const card = await upgrade("infra@spaces spaces -w dev");
  expect(textOf(card)).toMatch(/^👀 Preview[^]*also serves spaces -w prod/);
  await team.said(card, "does not set push_fixes: true for spaces");
  expect(team.repository.head("spaces")).toBe(parent);
  const { file } = await team.said(card, "git apply upgrade.patch");
  const cwd = join(dir, "clone");
  await execa`git clone --branch spaces ${team.repository.url} ${cwd}`;
  writeFileSync(join(cwd, file.name), file.content);
  await execa({ cwd })`git apply ${file.name}`;
  expect((await execa({ cwd, stripFinalNewline: false })`cat spaces/${LOCK}`).stdout).toBe(renewed);
}, 300_000);

test("each way in which a lock file is stale offers the upgrade, which mends it", async () => {
  branch("stale");
  const failed = await team.plan(DEV_A, "infra@stale stale/*");
  expect(textOf(failed)).toContain("3 plan failed");
  for (const name of ["checksum", "readonly", "tofu"])
    expect(labelsOf(await team.said(failed, `/tf upgrade infra@stale stale/${name}`))).toContain(
      "Upgrade providers",
    );
  const card = await team.cardAfter(() => team.press(DEV_A, failed, "Upgrade providers"));
  await team.shows(card, /^📋 Awaiting approval[^]*2 unchanged/);
  expect(team.repository.read("stale", `stale/checksum/${LOCK}`)).toBe(pinned);
  expect(team.repository.read("stale", `stale/readonly/${LOCK}`)).toBe(renewed);
  await team.said(card, "stays at 3.1.0, with more checksums in stale/checksum");
  expect(team.slack.api.rejections).toEqual([]);
}, 300_000);
