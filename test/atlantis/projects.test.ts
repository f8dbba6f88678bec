import { describe, expect, test } from "vitest";
import { planning, repositoryWith, ROOT, roots } from "./sample.ts";

const translate = repositoryWith({
  ...roots("cluster", "cluster/dns", "cluster/logs", "live/a", "live/b", "old/x", "old/y", "examples/demo"),
  "live/a/main.tf": `${ROOT}module "queue" {\n  source = "../../modules/queue"\n}\n`,
  "live/b/env/blue.tfvars": "",
  "modules/queue/main.tf": 'resource "terraform_data" "queue" {}\n',
  "shared/names.json": "{}",
  "policy/main.rego": "",
  "scripts/deep/run.sh": "",
});
const withReader = repositoryWith({
  "owner/main.tf": ROOT.replace("{}", '{\n    bucket = "states"\n    key = "owner"\n  }'),
  "reader/main.tf": `${ROOT}data "terraform_remote_state" "owner" {
  backend = "s3"
  config  = { bucket = "states", key = "owner" }
}
`,
});
const withBangs = repositoryWith({ ...roots("!a", "!b/x", "!old", "plain"), "!data/a.txt": "" });
const withUnits = repositoryWith({
  ...roots("dev/net", "dev/app", "prod/net", "prod/app"),
  ...Object.fromEntries(
    ["dev", "prod"].flatMap((stage) => [
      [`${stage}/net/terragrunt.hcl`, ""],
      [`${stage}/app/terragrunt.hcl`, 'dependency "net" {\n  config_path = "../net"\n}\n'],
    ]),
  ),
});
const file = (projects, more = {}) => ({ version: 3, projects, ...more });
const column = ({ roots: found }, key) =>
  Object.fromEntries(Object.entries<any>(found).map(([label, root]) => [label, root[key]]));

describe("folders", () => {
  test("the roots are Atlantis's projects, and a rule stays off the projects beneath its folder", async () => {
    const result = await translate(
      file([
        { dir: "./cluster/", terraform_version: "1.9.8" },
        { dir: "cluster/dns" },
        { dir: "live/*" },
        { dir: "examples/demo" },
        { dir: "gone" },
        { dir: "old/x", branch: "/^release/" },
      ]),
    );
    expect(column(result, "version")).toStrictEqual({
      cluster: "1.9.8",
      "cluster/dns": undefined,
      "examples/demo": undefined,
      "live/a": undefined,
      "live/b": undefined,
    });
    expect(result.repo.roots.ignore).toEqual(["cluster/logs", "old"]);
    expect(result.report).toMatch(/gone has no committed.*old\/x, for pull requests into \/\^release\//s);
  });

  test("a project in a folder that is none stays a root", async () => {
    expect(Object.keys((await translate(file([{ dir: "cluster/dns" }]))).roots)).toEqual(["cluster/dns"]);
  });

  test("without projects, Atlantis's own search counts, with the server's workflow", async () => {
    const server = { workflows: { default: planning({ init: { extra_args: ["-upgrade"] } }, "plan") } };
    const result = await translate(file([], { autodiscover: { ignore_paths: ["old/*", "cluster"] } }), {
      server,
    });
    expect(Object.keys(result.roots)).toEqual(["cluster/dns", "cluster/logs", "live/a", "live/b -w blue"]);
    expect(result.repo.init_args).toEqual(["-upgrade"]);
  });

  test("projects of one folder become workspaces that keep their states, in one rule", async () => {
    const own = (name) => planning({ init: { extra_args: [`-backend-config=${name}.hcl`] } }, "plan");
    const projects = ["a", "b"].flatMap((app) =>
      ["dev", "prod"].map((name) => ({ name: `${app}-${name}`, dir: `live/${app}`, workflow: name })),
    );
    const result = await translate(file(projects, { workflows: { dev: own("dev"), prod: own("prod") } }));
    expect(result.roots["live/b -w prod"]).toMatchObject({ selects: "default", backend: ["prod.hcl"] });
    expect(result.roots["live/a -w dev"]).toMatchObject({ selects: "default", backend: ["dev.hcl"] });
    // A folder that is added to live/ must not get these states.
    expect(result.repo.rules).toMatchObject([{ match: ["live/a", "live/b"] }]);
    expect(result.text).toContain("The project a-prod is live/a -w prod.");
  });

  test("when_modified adds what tfchat does not follow", async () => {
    const when_modified = [
      "*.tf",
      "../../modules/**/*.tf",
      "../../shared/*.json",
      "../../scripts",
      "*.sh",
      "!a.md",
    ];
    const { roots: found, report } = await translate(file([{ dir: "live/a", autoplan: { when_modified } }]));
    expect(found["live/a"].inputs).toEqual(["shared/*.json", "scripts", "./*.sh"]);
    expect(found["live/a"].madeFrom).toEqual(
      expect.arrayContaining(["modules/queue/main.tf", "shared/names.json", "scripts/deep/run.sh"]),
    );
    expect(report).toContain("!a.md");
  });
});

describe("order", () => {
  test("depends_on stays a condition of the apply, and means the one folder", async () => {
    const { roots: found } = await translate(
      file([
        { name: "cluster", dir: "cluster" },
        { dir: "cluster/dns", depends_on: ["cluster"] },
        { dir: "cluster/logs" },
        { name: "dev", dir: "live/a", workspace: "dev" },
        { name: "prod", dir: "live/a", workspace: "prod", depends_on: ["dev"] },
      ]),
    );
    expect(found["cluster/dns"]).toMatchObject({ dependsOn: ["cluster"], after: ["@(cluster)"] });
    expect(found["live/a -w prod"].after_workspace).toEqual(["dev"]);
    expect(found["live/a -w dev"].after_workspace).toEqual([]);
  });

  test("each group follows the one before", async () => {
    const groups = { "old/x": 5, "live/a": undefined, "live/b": 0, "old/y": -1 };
    const projects = Object.entries(groups).map(([dir, execution_order_group]) => ({
      dir,
      execution_order_group,
    }));
    expect(column(await translate(file(projects)), "dependsOn")).toEqual({
      "old/y": [],
      "live/a": ["old/y"],
      "live/b": ["old/y"],
      "old/x": ["live/a", "live/b"],
    });
  });

  test("Atlantis's order wins over a remote state that points the other way", async () => {
    const result = await withReader(
      file([
        { name: "first", dir: "reader" },
        { dir: "owner", depends_on: ["first"] },
      ]),
    );
    expect(column(result, "dependsOn")).toEqual({ reader: [], owner: ["reader"] });
    expect(result.roots.owner.apply_from).toBe("any_branch");
  });

  test("a generated file for Terragrunt needs no rules, and ties no unrelated units together", async () => {
    const groups = { "dev/net": 0, "dev/app": 1, "prod/net": 0, "prod/app": 1 };
    const projects = Object.entries(groups).map(([dir, execution_order_group]) => ({
      dir,
      execution_order_group,
      workspace: dir.replace("/", "_"),
      workflow: "units",
      autoplan: { when_modified: ["*.hcl", "*.tf*"] },
    }));
    const workflows = { units: planning({ run: "terragrunt plan -out $PLANFILE" }) };
    const result = await withUnits(file(projects, { workflows }));
    expect(column(result, "dependsOn")).toEqual({
      "dev/app": ["dev/net"],
      "dev/net": [],
      "prod/app": ["prod/net"],
      "prod/net": [],
    });
    expect(result.repo.rules).toEqual([]);
    expect(result.report).toContain("execution_order_group");
  });

  test("a condition that would make a cycle of folders stops the apply", async () => {
    const result = await translate(
      file([
        { name: "one", dir: "live/a", workspace: "one" },
        { name: "two", dir: "live/b", depends_on: ["one"] },
        { name: "three", dir: "live/a", workspace: "three", depends_on: ["two"] },
      ]),
    );
    expect(Object.values(column(result, "apply_from"))).toEqual(["any_branch", "none", "any_branch"]);
  });
});

describe("requirements", () => {
  const projects = file([{ dir: "live/a" }, { dir: "live/b", apply_requirements: [] }]);
  const strict = { id: "/.*/", apply_requirements: ["approved", "mergeable", "undiverged"] };
  const both = ["pr_approved", "pr_mergeable"];

  test.each([
    ["only where the server allows it", [strict], { "live/a": both, "live/b": both }],
    [
      "where a later entry allows it",
      [strict, { id: "github.com/Acme/infra", allowed_overrides: ["apply_requirements"] }],
      { "live/a": both, "live/b": [] },
    ],
    [
      "never by a later entry's empty list",
      [strict, { id: "github.com/acme/infra", apply_requirements: [] }],
      { "live/a": both, "live/b": both },
    ],
    [
      "never by another repository's entry",
      [strict, { id: "/apps$/", apply_requirements: [], allowed_overrides: ["apply_requirements"] }],
      { "live/a": both, "live/b": both },
    ],
  ])("a project drops the server's %s", async (_name, repos, expected) => {
    const result = await translate(projects, { server: { repos } });
    expect(column(result, "require")).toEqual(expected);
    expect(result.repo).toMatchObject({ require: both, github: "acme/infra", autoplan: true });
  });

  test.each([
    [
      "another forge",
      { origin: "https://gitlab.com/acme/infra.git", server: { repos: [strict] } },
      "Only GitHub",
    ],
    [
      "an entry that may be this one's",
      { origin: "/srv/infra", server: { repos: [{ id: "a/b/c" }] } },
      "a/b/c",
    ],
    [
      "an alias of ssh for the host",
      {
        origin: "git@work:acme/infra.git",
        server: { repos: [{ id: "/.*/" }, { ...strict, id: "/^github.com/acme/" }] },
      },
      "^github.com/acme",
    ],
    [
      "a hook",
      { server: { repos: [{ id: "/.*/", pre_workflow_hooks: [{ run: "./gate" }] }, strict] } },
      "./gate",
    ],
    ["another base branch", { server: { repos: [{ id: "/.*/", branch: "/^live$/" }] } }, "default_branch"],
    [
      "policies that are in no file",
      { server: { repos: [{ id: "/.*/", policy_check: true }] } },
      "policy set",
    ],
  ])("with %s nothing is applied, in production either", async (_name, options, named) => {
    const result = await translate(projects, { ...options, production: ["live/**"] });
    expect(column(result, "apply_from")).toEqual({ "live/a": "none", "live/b": "none" });
    expect(result.report).toContain(named);
    expect(result.text).toContain(named);
  });

  test("a plan that needed a review is neither automatic nor anyone's", async () => {
    const { repo } = await translate(file([{ dir: "live/a", plan_requirements: ["approved"] }]));
    expect(repo).toMatchObject({ planners: ["S1"], require: ["pr_approved"], autoplan: false });
  });

  test("a policy's path counts from the project, and one that is missing is kept and named", async () => {
    const policy_sets = ["../../policy/", "gone"].map((path) => ({ name: path, path, source: "local" }));
    const result = await translate(file([{ dir: "live/a" }]), { server: { policies: { policy_sets } } });
    expect(result.roots["live/a"].policies).toEqual(["policy", "live/a/gone"]);
    expect(result.report).toContain("the policy gone");
  });

  test("another file than the one that the server reads is refused", async () => {
    const server = { repos: [{ id: "/.*/", repo_config_file: "ci/prod.yaml" }] };
    await expect(translate(projects, { server })).rejects.toThrow("ci/prod.yaml");
  });

  test("policies hold unless the server lets a project turn them off", async () => {
    const policies = {
      owners: { users: ["ann"] },
      policy_sets: [{ name: "all", path: "/policy", source: "local" }],
    };
    const own = file([{ dir: "live/a" }, { dir: "live/b", policy_check: false }]);
    const withOverrides = async (allowed_overrides) =>
      column(
        await translate(own, { server: { policies, repos: [{ id: "/.*/", allowed_overrides }] } }),
        "policies",
      );
    expect(await withOverrides([])).toEqual({ "live/a": ["/policy"], "live/b": ["/policy"] });
    expect(await withOverrides(["policy_check"])).toEqual({ "live/a": ["/policy"], "live/b": [] });
  });
});

describe("files as people save them", () => {
  const written = `---
version: 3
automerge: yes
projects:
- &base
  dir: live/a
  terraform_version: 1.10
  workflow:
  apply_requirements: [approved]
- <<: *base
  dir: live/b
`;

  test.each([
    ["plain", written],
    ["with CRLF and a byte-order mark", `\uFEFF${written.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", Buffer.from(`\uFEFF${written}`, "utf16le")],
  ])("%s", async (_name, content) => {
    expect((await translate(content)).repo).toMatchObject({
      version: "1.10.0",
      require: ["pr_approved"],
      merge_after_apply: true,
    });
  });

  test("in Windows-1252, it is refused", async () => {
    const content = Buffer.from(written.replace("live/b", "live/zürich"), "latin1");
    await expect(translate(content)).rejects.toThrow(/line \d+: this is not UTF-8/);
  });

  test.each([
    [
      written.replace("requirements", "requirement"),
      /line 9: projects\[0\].apply_requirement .*apply_requirements/,
    ],
    [written.replace("approved", "aproved"), /line 9: .* must be one of approved/],
    [`${written}- name: lost\n`, /line 12: projects\[2\].dir is required/],
    [`${written}workflows:\n  a:\n    plan:\n      steps: [int]\n`, /line 15: .*int is not a key.*init/],
    ["repos: []\n", /--server-config/],
    ["# Nothing yet.\n", /is empty/],
    ["projects: [{dir: gone}]\n", /No project is left.*gone/s],
  ])("a mistake is named: %#", async (content, message) => {
    await expect(translate(content)).rejects.toThrow(message);
  });
});

test("a ! at the start of a folder's name negates nothing", async () => {
  const { roots: found } = await withBangs({
    version: 3,
    projects: [
      { name: "a", dir: "!a", terraform_version: "1.9.8" },
      { dir: "!b/*", depends_on: ["a"] },
      { dir: "plain", autoplan: { when_modified: ["../!data/*.txt"] } },
    ],
  });
  expect(Object.keys(found)).toEqual(["!a", "!b/x", "plain"]);
  expect(found).toMatchObject({
    "!a": { version: "1.9.8", after: [] },
    "!b/x": { dependsOn: ["!a"], after: ["!a"] },
    plain: { madeFrom: ["!data/a.txt", "plain/main.tf"] },
  });
  expect(found.plain.version).toBeUndefined();
});
