import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadConfig, parseConfig } from "../../src/config/load.ts";
import { rulesFor } from "../../src/config/rules.ts";
import { load, MINIMAL, repoWith } from "./samples.ts";

test("three keys are enough", () => {
  const config = load(MINIMAL);
  expect(config).toMatchObject({
    isolation: "bubblewrap",
    plan_expiry_hours: 24,
    limits: { roots_per_run: 2500 },
  });
  expect(config.repos.infra).toMatchObject({ name: "infra", channels: ["C1"], approvers: ["U1"], rules: [] });
  expect(rulesFor(config.repos.infra, { dir: "aws", workspace: "default" })).toMatchObject({
    approvals: 1,
    self_approval: false,
  });
});

describe("files as people save them", () => {
  const clean = `${MINIMAL}    approvals: 2\n    env:\n      NOTE: |\n        a\n        b\n`;
  test.for([
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["a byte-order mark", `\uFEFF${clean}`],
    ["a byte-order mark before a comment", `\uFEFF# note\r\n${clean}`],
    ["comments in any script", `# 本番環境 🚀\n${clean.replace("C1", "C1 # القناة, канал")}`],
    ["a document marker", `---\n${clean}`],
    ["a quoted number", clean.replace("approvals: 2", 'approvals: "2"')],
    ["lists of one", clean.replace("C1", "[C1]").replace("U1", "\n      - U1")],
    [
      "sections whose lines are all commented out",
      `limits:\n${clean}    rules:\n    # - match: a\n    drift:\n`,
    ],
  ])("%s", ([, text]) => {
    expect(load(text)).toEqual({ ...load(clean), file: expect.anything() });
  });

  test("anchors and merge keys, held under x- keys", () => {
    const { repos } = load(`x-team: &team { channels: C1, approvers: [U1, S2], approvals: 2 }
x-tofu: &tofu { engine: opentofu }
repos:
  a: { <<: *team, url: /a, approvals: 3 }
  b:
    <<: [*team, *tofu]
    url: /b
`);
    expect(repos.a).toMatchObject({ approvers: ["U1", "S2"], approvals: 3 });
    expect(repos.b).toMatchObject({ approvals: 2, engine: "opentofu" });
  });

  test("text that looks like a number or a boolean stays as written", () => {
    const repo = repoWith(
      "version: 1.10",
      "default_branch: 2024.10",
      "workspaces: [007, no]",
      "env: { ID: 012345678901, BIG: 12345678901234567890, E: 1e3, HEX: 0x1F, T: True, D: 2026-01-02 }",
      "backend_config: { encrypt: true, key: 1.0 }",
    );
    expect(repo).toMatchObject({
      version: "1.10",
      default_branch: "2024.10",
      workspaces: ["007", "no"],
      env: {
        ID: "012345678901",
        BIG: "12345678901234567890",
        E: "1e3",
        HEX: "0x1F",
        T: "True",
        D: "2026-01-02",
      },
      backend_config: { encrypt: "true", key: "1.0" },
    });
  });

  test("numbers and booleans in their usual spellings", () => {
    expect(repoWith("plan_timeout_minutes: 0.50", "self_approval: Yes", "push_fixes: off")).toMatchObject({
      plan_timeout_minutes: 0.5,
      self_approval: true,
      push_fixes: false,
    });
  });

  test.for([
    ["./aws/dev/", "aws/dev"],
    ["/aws//dev/**", "aws/dev/**"],
    ["./", "."],
    ["./**/prod/", "**/prod"],
  ])("the glob %s is %s", ([typed, glob]) => {
    const repo = repoWith(
      `rules: [{ match: "${typed}", after: "${typed}" }]`,
      `roots: { ignore: "${typed}" }`,
    );
    expect([repo.rules[0].match, repo.rules[0].after, repo.roots.ignore]).toEqual([[glob], [glob], [glob]]);
  });
});

test.for([
  ["https://github.com/acme/infra.git", "acme/infra"],
  ["https://me:token@github.com/acme/in.fra/", "acme/in.fra"],
  ["git@github.com:acme/infra.git", "acme/infra"],
  ["ssh://git@ssh.github.com:443/acme/infra.git", "acme/infra"],
  ["https://github.acme.example/acme/infra", "acme/infra"],
  ["https://gitlab.example/acme/infra.git", undefined],
  ["https://git.example/github.com/acme/infra.git", undefined],
  ["file:///srv/infra.git", undefined],
])("%s is %s on GitHub", ([url, github]) => {
  expect(load(MINIMAL.replace("/srv/infra", url)).repos.infra).toMatchObject({ url, github });
});

test("local paths are counted from the file, and policies are left to the worker", () => {
  const text = `mounts: ~/.kube\n${MINIMAL.replace("/srv/infra", "../infra")}    policies: policy\n    rules: [{ match: a, mounts: keys }]`;
  const config = parseConfig(text, "/etc/tfchat/tfchat.yml");
  expect(config.mounts).toEqual([join(homedir(), ".kube")]);
  expect(config.repos.infra).toMatchObject({
    url: "/etc/infra",
    policies: ["policy"],
    rules: [{ mounts: ["/etc/tfchat/keys"] }],
  });
});

test("a file is read from disk, and one that is missing or not UTF-8 says so", async () => {
  const dir = await mkdtemp(join(tmpdir(), "tfchat-config-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  const path = join(dir, "tfchat.yml");
  await expect(loadConfig(path)).rejects.toThrow(`There is no ${path}. Write one with tfchat init`);
  await writeFile(path, `\uFEFF${MINIMAL}`, "utf16le");
  await expect(loadConfig(path)).rejects.toThrow("Save it as UTF-8");
  await writeFile(path, `\n${MINIMAL.trim()}\n`.replace("\n", "\n# Zürich\n"), "latin1");
  await expect(loadConfig(path)).rejects.toThrow(/line 2: this is not UTF-8 .* Windows-1252/);
  await writeFile(path, `\uFEFF# Zürich\n${MINIMAL}`);
  expect(await loadConfig(path)).toEqual({ ...load(MINIMAL), file: expect.objectContaining({ path }) });
});
