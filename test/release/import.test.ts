import { afterAll, beforeAll, expect, test } from "vitest";
import { askImport } from "../support/imports.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, labelsOf, Team, textOf } from "../support/team.ts";

const data = (name, body = "") => `resource "terraform_data" "${name}" {\n${body}}\n`;
const RANDOM = 'terraform {\n  required_providers {\n    random = { source = "hashicorp/random" }\n  }\n}\n';
const unit = (team, dir, source = "") => ({
  [`${dir}/terragrunt.hcl`]: `${source}generate "backend" {\n  path      = "generated.tf"\n  if_exists = "overwrite"\n  contents  = ${JSON.stringify(team.backend.block(dir))}\n}\n`,
});

let team: Team;
beforeAll(async () => {
  team = await Team.create({
    files: (team) => ({
      ...team.root(
        "keys",
        `${data("set", '  for_each = toset(["a b"])\n')}\nmodule "m" {\n  source = "../modules/m"\n}\n`,
      ),
      "modules/m/main.tf": data("x"),
      "modules/m/imports.tf": data("y"),
      ...team.root("plain"),
      ...team.root("barred"),
      ...team.root("random", RANDOM),
      ...team.root("moving", data("before")),
      "tofu/main.tofu": team.backend.block("tofu"),
      "json/backend.tf": team.backend.block("json"),
      "json/main.tf.json": JSON.stringify({ resource: { terraform_data: { it: {} } } }),
      "spaces/main.tf": `terraform {\n  backend "local" {}\n}\n`,
      "files/main.tf": `terraform {\n  backend "http" {}\n}\n\nvariable "env" {}\n`,
      "blind/main.tf": `terraform {\n  backend "http" {}\n}\n`,
      "files/dev.tfvars": 'env = "d"\n',
      "files/prod.tfvars": 'env = "p"\n',
      ...unit(team, "unit", 'terraform {\n  source = "../modules//m"\n}\n\n'),
      ...unit(team, "bare"),
      "bare/main.tf": "",
    }),
  });
  const separate = (dir) => ({
    match: dir,
    workspaces: ["dev", "prod"],
    terraform_workspace: "default",
    backend_config: { address: `${team.backend.address(dir)}-{workspace}` },
  });
  const rules = [
    { match: "barred", push_fixes: false },
    { match: "spaces", workspaces: ["dev", "prod"] },
    { ...separate("files"), var_files: ["{workspace}.tfvars"] },
    separate("blind"),
  ];
  team.configure({ repo: { push_fixes: true, rules } });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
});
afterAll(() => team.stop());

const branched = (dir, files = {}) => team.repository.commit(dir, { "README.md": `${dir}\n`, ...files });
const imported = (dir, words) => askImport(team, `infra@${dir} ${dir} ${words}`);
const written = (dir, from) =>
  team.repository.git("diff", "--name-only", from, dir).split("\n").filter(Boolean);

test.each([
  ["tofu", "terraform_data.it", ["generated.tofu", "imports.tofu"]],
  ["json", "terraform_data.it", ["imports.tf"]],
  ["bare", "terraform_data.it", [/generated-\w+\.tf/, "imports.tf"]],
  ["unit", "terraform_data.it", [/generated-\w+\.tf/, /imports-\w+\.tf/]],
])("%s takes %s", async (dir, address, names) => {
  const from = branched(dir);
  const card = await imported(dir, `${address} the-id`);
  expect(textOf(card)).toContain("1 to import");
  expect(written(dir, from)).toEqual(names.map((name) => expect.stringMatching(name)));
  await team.apply(card);
  expect(team.inState(dir)).toContain(address);
  expect(textOf(await team.plan(DEV_A, `infra@${dir} ${dir}`))).toContain("No changes");
  expect(textOf(await imported(dir, `${address} the-id`))).toContain(`in the state of ${dir} already`);
});

test("an address with a key or in a module gets only the block, and must be in the code", async () => {
  const from = branched("keys");
  for (const address of [
    'terraform_data.set["c"]',
    "terraform_data.set",
    "module.m.terraform_data.z",
    "module.n.terraform_data.x",
  ])
    expect.soft(textOf(await imported("keys", `${address} id`))).toContain(`has no instance ${address}.`);
  expect(textOf(await imported("keys", "terraform_data.sat[0] id"))).toContain(
    "Did you mean terraform_data.set?",
  );
  expect(written("keys", from)).toEqual([]);

  await imported("keys", "terraform_data.set[“a b”] one");
  expect(textOf(await imported("keys", "module.m.terraform_data.x two"))).toContain("2 to import");
  expect(textOf(await imported("keys", "module.m.terraform_data.x three"))).toContain(
    "has another import block",
  );
  expect(written("keys", from)).toEqual(["keys/imports.tf"]);
});

test.each(["spaces", "files"])("each workspace of %s gets only its own object", async (dir) => {
  branched(dir);
  expect(textOf(await imported(dir, "terraform_data.it p"))).toContain("Choose with -w: dev");
  await team.apply(await imported(dir, "terraform_data.it p -w prod"));
  expect(textOf(await team.plan(DEV_A, `infra@${dir} ${dir} -w dev`))).toContain("No changes");
  expect(textOf(await imported(dir, "terraform_data.it p -w prod"))).toContain("already");

  team.repository.commit(dir, { [`${dir}/both.tf`]: data("both") });
  await imported(dir, "terraform_data.both one -w prod");
  const card = await imported(dir, "terraform_data.both two -w dev");
  expect(textOf(card)).toContain("1 to import");
  expect(textOf(card)).not.toContain("Not formatted");
  expect(team.repository.read(dir, `${dir}/imports.tf`)).toMatch(/\{ "d(ev)?" = "two", "p(rod)?" = "one" \}/);
});

test("workspaces that the code cannot tell apart are refused", async () => {
  branched("blind");
  expect(textOf(await imported("blind", "terraform_data.it id -w dev"))).toContain(
    "each would import the object",
  );
});

test("without push_fixes there is a patch and a preview", async () => {
  const from = branched("barred");
  const card = await imported("barred", "terraform_data.it id");
  await team.said(card, "push_fixes: true");
  expect(labelsOf(card)).not.toContain("Approve");
  expect(team.repository.head("barred")).toBe(from);
});

test("a block that was written by hand gets its code, and a missing provider is named", async () => {
  const from = branched("plain", { "plain/main.tf": 'import {\n  to = terraform_data.it\n  id = "x"\n}\n' });
  expect(textOf(await imported("plain", "aws_s3_bucket.it x"))).toContain("needs the provider aws");
  expect(textOf(await imported("plain", "terraform_data.it x"))).toContain("1 to import");
  expect(written("plain", from)).toEqual(["plain/generated.tf"]);
});

test("an ID that is the object's secret is not written, and neither is a mistyped type", async () => {
  const from = branched("random");
  expect(textOf(await imported("random", "random_password.it correct-horse"))).toContain(
    "That ID is a secret",
  );
  expect(textOf(await imported("random", "random_strang.it x"))).toMatch(/Could not import[^]*random_strang/);
  expect(team.repository.head("random")).toBe(from);
  expect(team.slack.transcript() + JSON.stringify(await team.audit())).not.toContain("correct-horse");
});

test("a pending move does not stand in the way", async () => {
  await team.apply(await team.plan(DEV_A, "infra moving"));
  const move = "moved {\n  from = terraform_data.before\n  to   = terraform_data.after\n}\n";
  branched("moving", { "moving/main.tf": `${data("after")}\n${move}` });
  expect(textOf(await imported("moving", "terraform_data.it id"))).toContain("1 to import");
});
