import { expect, test } from "vitest";
import { planning, repositoryWith, roots } from "../atlantis/sample.ts";

const translate = repositoryWith({
  ...roots("app", "unit"),
  "app/env/prod.tfvars": "",
  "unit/terragrunt.hcl": "",
  "keyed/main.tf": "",
  "keyed/terragrunt.hcl": 'include {\n  path = "../keys.hcl"\n}\n',
  "keys.hcl": 'inputs = { key = "${get_env("WORKSPACE", "dev")}/${get_env("REGION", "")}" }\n',
  "per-pull/main.tf": "",
  "per-pull/terragrunt.hcl": 'inputs = { key = get_env("PULL_NUM", "") }\n',
});

async function translated(workflow, project = {}) {
  const projects = [{ name: "shop", dir: "app", workflow: "own", ...project }];
  const { roots: found, report } = await translate({ version: 3, projects, workflows: { own: workflow } });
  return { root: Object.values(found)[0], report };
}
const init = (...extra_args) => ({ init: { extra_args } });
const plan = (...extra_args) => ({ plan: { extra_args } });
const env = (name, source) => ({ env: { name, ...source } });
const terragrunt = (flags = "") => planning({ run: `terragrunt plan ${flags} -out $PLANFILE` });
const prod = { workspace: "prod" };

test.each([
  ["the workspace's var file", {}, prod, { selects: "prod", var_files: ["env/prod.tfvars"] }],
  ["no var file where there is none", {}, { workspace: "dev" }, { selects: "dev", var_files: [] }],
  [
    "the workspace's var file last",
    planning("init", plan("-var-file", "a.tfvars", "-var", "size=1", "--var-file=$DIR/b.tfvars")),
    prod,
    {
      var_files: ["a.tfvars"],
      plan_args: ["-var=size=1", "-var-file=b.tfvars", "-var-file=env/prod.tfvars"],
    },
  ],
  [
    "arguments that were quoted for a shell",
    planning(
      init('-backend-config="key=$WORKSPACE/a b"', "-backend-config c.hcl -upgrade"),
      plan("-var 'a=$b'"),
    ),
    {},
    { backend: ["key=default/a b", "c.hcl"], init_args: ["-upgrade"], plan_args: ["-var=a=$b"] },
  ],
  [
    "arguments that are passed whole",
    planning("init", plan('-var=tags={"a": "b"}', "-var", "owner=Site Team")),
    {},
    { plan_args: ['-var=tags={"a": "b"}', "-var=owner=Site Team"] },
  ],
  [
    "a key that an env step builds",
    planning(
      env("KEY", { command: 'echo "${BASE_REPO_NAME}/$REPO_REL_DIR/$PROJECT_NAME"' }),
      init("-backend-config=key=$KEY", "-backend-config=bucket=$BUCKET"),
      "plan",
    ),
    {},
    { backend: ["key=infra/app/shop", "bucket=${BUCKET}"] },
  ],
  [
    "a key with a variable that extra_args never had",
    planning(init("-backend-config=key=a$PROJECT_NAME"), "plan"),
    {},
    { backend: ["key=a"] },
  ],
  [
    "a variable from the server",
    planning("init", plan("-var", "token=$TOKEN")),
    prod,
    { var_files: [], plan_env: { TF_CLI_ARGS_plan: "'-var=token=${TOKEN}' '-var-file=env/prod.tfvars'" } },
  ],
  [
    "a plan by hand, which selects no workspace and adds no file",
    planning(
      { run: "rm -rf .terraform" },
      { run: "terraform init -backend-config=$WORKSPACE.hcl >/dev/null" },
      {
        run: "terraform plan -input=false \\\n  -out $PLANFILE $COMMENT_ARGS",
      },
    ),
    prod,
    { selects: "default", backend: ["prod.hcl"], var_files: [], plan_args: [] },
  ],
  [
    "a workspace that is selected by hand",
    planning({
      run: "tofu init\n# Once.\ntofu workspace select $PROJECT_NAME || tofu workspace new $PROJECT_NAME\ntofu plan",
    }),
    {},
    { selects: "shop", engine: "opentofu" },
  ],
  [
    "the built-in plan, which selects the project's own",
    planning("init", { run: "terraform workspace select other" }, "plan"),
    {},
    { selects: "default" },
  ],
  [
    "TF_WORKSPACE",
    planning(env("TF_WORKSPACE", { value: "blue" }), { run: "terraform plan" }),
    {},
    { selects: "blue" },
  ],
  [
    "each stage's variables",
    {
      ...planning(env("A", { value: "${1} ${B}" }), env("AWS_PROFILE", { value: "read" }), "init", "plan"),
      apply: { steps: [env("A", { value: "${1} ${B}" }), env("AWS_PROFILE", { value: "write" }), "apply"] },
    },
    {},
    { env: { A: "${1} $${B}" }, plan_env: { AWS_PROFILE: "read" }, apply_env: { AWS_PROFILE: "write" } },
  ],
  [
    "an apply's arguments, without the variables that its plan holds",
    {
      ...planning(init("-lock=false"), plan("-var-file", "a.tfvars")),
      apply: {
        steps: [{ apply: { extra_args: ["-var-file", "a.tfvars", "-parallelism", "2"] } }, { run: "./tell" }],
      },
    },
    {},
    { init_args: [], apply_args: ["-parallelism=2"] },
  ],
  [
    "a check of the format",
    planning({ run: "terraform fmt -check" }, "init", "plan"),
    {},
    { checks: { fmt: "block" } },
  ],
  [
    "a version",
    {},
    { terraform_version: "v1.10", terraform_distribution: "opentofu" },
    { version: "1.10.0", engine: "opentofu" },
  ],
  [
    "Terragrunt",
    {
      ...planning(
        env("TG_TF_PATH", {
          command: 'echo "${ATLANTIS_TERRAFORM_DISTRIBUTION}${ATLANTIS_TERRAFORM_VERSION}"',
        }),
        {
          run: {
            command: `terragrunt plan $(printf '%s' $COMMENT_ARGS | sed 's/,/ /g') -out $PLANFILE`,
            output: "hide",
          },
        },
        { run: "terragrunt show -json $PLANFILE > $SHOWFILE" },
      ),
      apply: { steps: [{ run: "terragrunt apply $PLANFILE" }] },
    },
    { dir: "unit", workspace: "unit" },
    { selects: "default", plan_env: {}, plan_args: [], apply_args: [] },
  ],
  [
    "Terragrunt's own flags",
    terragrunt("--terragrunt-log-level error -parallelism=3 --non-interactive"),
    { dir: "unit" },
    { plan_args: ["-parallelism=3"] },
  ],
  [
    "a variable of Atlantis that a unit reads",
    terragrunt(),
    { dir: "keyed", ...prod },
    { env: { WORKSPACE: "prod" } },
  ],
])("translates %s", async (_name, workflow, project, settings) => {
  expect((await translated(workflow, project)).root).toMatchObject({ ...settings, apply_from: "any_branch" });
});

test.each([
  ["a pipe", planning({ run: "terraform plan | tfmask" }), {}, "| tfmask"],
  ["a condition", planning({ run: "if true; then\nterraform plan\nfi" }), {}, "if true; then terraform"],
  ["a stage that never applies", { apply: { steps: [] } }, {}, "never applies"],
  [
    "a state for each pull request",
    planning({ run: "terraform init -backend-config=key=$PULL_NUM" }, "plan"),
    {},
    "key=…",
  ],
  [
    "a workspace for each",
    planning({ run: "terraform workspace new pr$PULL_NUM && terraform plan" }),
    {},
    "pr…",
  ],
  ["a key from a command", planning(init("-backend-config=key=$(basename $DIR)"), "plan"), {}, "key=…"],
  ["a target", planning("init", plan("-target", "module.a")), {}, "-target=module.a"],
  ["a workspace that tfchat cannot name", {}, { workspace: "a@b" }, "a@b"],
  ["a workflow that only the server has", {}, { workflow: "theirs" }, "--server-config"],
  ["Terraform in a unit", {}, { dir: "unit" }, "terragrunt.hcl"],
  ["a flag that changes what Terragrunt runs", terragrunt("--source ../other"), { dir: "unit" }, "--source"],
  ["a unit that reads the pull request's number", terragrunt(), { dir: "per-pull" }, "PULL_NUM"],
])("lists %s, and lets nothing be applied", async (_name, workflow, project, named) => {
  const { root, report } = await translated(workflow, project);
  expect(root).toMatchObject({ apply_from: "none" });
  expect(report.split("\n\n")[0]).toContain(named);
});

test("a command before a pipe keeps its state", async () => {
  const { root } = await translated(
    planning({ run: "terraform init -backend-config=key=a | tee log" }, "plan"),
  );
  expect(root).toMatchObject({ backend: ["key=a"], apply_from: "none" });
});

test("a step that is not needed is named, and stops nothing", async () => {
  const { root, report } = await translated(planning({ run: "rm -f tfplan && echo hello" }, "init", "plan"));
  expect(root).toMatchObject({ apply_from: "any_branch" });
  expect(report).toMatch(/Left out.*\n- `rm -f tfplan`\n- `echo hello`/);
});

test.each([
  [2, "key=default"],
  [3, "key=$WORKSPACE"],
])("version %i of the file gives the backend %s", async (version, item) => {
  const own = planning({ run: "terraform init -backend-config='key=$WORKSPACE'" }, "plan");
  const result = await translate({
    version,
    projects: [{ dir: "app", workflow: "own" }],
    workflows: { own },
  });
  expect(result.roots.app.backend).toEqual([item]);
});

test.each([
  ["terraform workspace select $WORKSPACE || true\nterraform plan"],
  [
    "if true; then\n  terraform workspace select $WORKSPACE\nfi\nterraform plan -out $PLANFILE 2>&1 | tee log",
  ],
  ['echo "$(date)" > log; terraform workspace select $WORKSPACE && terraform plan'],
])("a script that is read only in part keeps its workspace: %s", async (run) => {
  const { root } = await translated(planning({ run }, { run: "terraform plan -out $PLANFILE" }), prod);
  expect(root).toMatchObject({ selects: "prod", apply_from: "none" });
});

test("a workspace that only a script could have selected is named as a guess", async () => {
  const { root, report } = await translated(planning({ run: "./plan.sh" }), prod);
  expect(root).toMatchObject({ selects: "prod", apply_from: "none" });
  expect(report).toContain("terraform_workspace: default");
});

test("what a script exports holds for the rest of that script", async () => {
  const run = "export TF_WORKSPACE=$WORKSPACE AWS_PROFILE=live\nterraform init\nterraform plan";
  expect((await translated(planning({ run }), prod)).root).toMatchObject({
    selects: "prod",
    plan_env: { AWS_PROFILE: "live" },
    apply_from: "any_branch",
  });
  const apart = planning({ run: "export TF_WORKSPACE=$WORKSPACE" }, { run: "terraform plan" });
  expect((await translated(apart, prod)).root).toMatchObject({ selects: "default" });
  const reused = planning({ run: "export KEY=a; terraform init -backend-config=key=$KEY" }, "plan");
  expect((await translated(reused)).root).toMatchObject({ apply_from: "none" });
});

test("the server's workflow is not replaced by one of its name that the repository may not define", async () => {
  const entry = { id: "/.*/", allowed_overrides: ["workflow"] };
  const keyed = (key) => ({ own: planning(init(`-backend-config=key=${key}`), "plan") });
  const file = { version: 3, projects: [{ dir: "app", workflow: "own" }], workflows: keyed("repository") };
  const backend = async (more) =>
    (await translate(file, { server: { repos: [{ ...entry, ...more }], workflows: keyed("server") } })).roots
      .app.backend;
  expect(await backend({})).toEqual(["key=server"]);
  expect(await backend({ allow_custom_workflows: true })).toEqual(["key=repository"]);
});
