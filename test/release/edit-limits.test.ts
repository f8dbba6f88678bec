// What an upgrade or an import must leave alone, and what must not stand in its way.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { LOCK } from "../support/bare-lock.ts";
import { askImport } from "../support/imports.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, DEV_B, Team, textOf } from "../support/team.ts";

const CODE = 'resource "null_resource" "a" {}\n';
const HEADER =
  '# This file is maintained automatically by "terraform init".\n# Manual edits may be lost in future updates.\n';
const STAGE = 'variable "stage" {\n  default   = "production"\n  sensitive = true\n}\n';
const dir = mkdtempSync(join(tmpdir(), "tfchat-edit-limits-"));
let team: Team;

beforeAll(async () => {
  team = await Team.start({
    env: { TF_CLI_CONFIG_FILE: providerConfig(dir, []) },
    files: (t) => ({
      ...t.root("old/gone", CODE),
      ...t.root("old/live", CODE),
      "spaces/main.tf": CODE,
      ...t.root("production", STAGE),
      ...t.root("twice"),
      ...t.root("unused"),
      [`unused/${LOCK}`]: `${HEADER}\nprovider "registry.terraform.io/hashicorp/null" {\n  version = "3.1.0"\n}\n`,
    }),
    repo: {
      push_fixes: true,
      rules: [
        { match: "spaces", workspaces: ["dev", "prod"] },
        { match: "spaces", workspace: "prod", planners: [DEV_B] },
      ],
    },
  });
});
afterAll(async () => {
  await team.stop();
  rmSync(dir, { recursive: true });
});

const branch = (name) => team.repository.commit(name, { "NOTES.md": name });
async function upgrade(text) {
  const card = await team.request(DEV_A, `upgrade ${text}`);
  await team.waitFor(() => !/^\S+ (Queued|Preparing|Planning)/.test(textOf(card)));
  return card;
}

test("a retired root is upgraded only when it is named", async () => {
  await team.apply(await team.plan(DEV_A, "infra old/gone"));
  await team.apply(await team.plan(DEV_A, "infra old/gone --destroy"));
  const parent = branch("old");
  const card = await upgrade("infra@old old/*");
  expect(team.repository.git("diff", "--name-only", parent, "old")).toBe(`old/live/${LOCK}`);
  expect(textOf(card)).toContain("Retired, and upgraded only when named: old/gone");
  expect(textOf(await upgrade("infra@old old/gone"))).toContain("1 to add");
});

test("a lock file is not pushed for a workspace that the requester may not plan", async () => {
  const parent = branch("spaces");
  const card = await upgrade("infra@spaces spaces -w dev");
  expect(team.repository.head("spaces")).toBe(parent);
  await team.said(card, /Nothing was pushed: .*spaces -w prod.*may plan this root/);
});

test("a lock file loses its last provider", async () => {
  branch("unused");
  await upgrade("infra@unused unused");
  expect(team.repository.read("unused", `unused/${LOCK}`)).toBe(HEADER);
});

test("a sensitive value that equals the folder's name stops no import", async () => {
  branch("named");
  expect(textOf(await askImport(team, "infra@named production terraform_data.it x"))).toContain(
    "1 to import",
  );
});

test("an object is not imported to two addresses of one branch", async () => {
  branch("twice");
  await askImport(team, "infra@twice twice terraform_data.tpyo same");
  const head = team.repository.head("twice");
  expect(textOf(await askImport(team, "infra@twice twice terraform_data.typo same"))).toContain(
    "imports that object already, as terraform_data.tpyo",
  );
  expect(team.repository.head("twice")).toBe(head);
});
