import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { planning, repositoryWith, roots } from "./sample.ts";

const translate = repositoryWith({
  ...roots("app", "other"),
  "app/lint.sh":
    '# terraform plan comes later\n. ../tools/common.sh\necho "terraform plan of $PROJECT_NAME"\n',
  "tools/common.sh": 'echo "$HEAD_COMMIT $LINT_TOKEN"\n',
  "tools/deploy.py": 'subprocess.run(["terraform", "-chdir=.", "apply"])\n',
  "tools/comment.sh": "gh pr comment $PULL_NUM --body $USER_NAME\n",
});

async function translated(workflow, project = {}) {
  const projects = [{ name: "shop", dir: "app", workflow: "own", ...project }];
  const { roots: found, report } = await translate({ version: 3, projects, workflows: { own: workflow } });
  const [root] = Object.values(found);
  return { root, report, steps: Object.values(root.steps).flat() };
}

const dir = realpathSync(mkdtempSync(join(tmpdir(), "steps-")));
afterAll(() => rmSync(dir, { recursive: true }));
writeFileSync(join(dir, "plan.json"), '{"planned":1}');

/** Runs a step with what tfchat gives it. */
async function run({ run: [file, ...args] }) {
  const TFCHAT_ENV = join(dir, "env");
  writeFileSync(TFCHAT_ENV, "");
  const env = {
    PATH: process.env.PATH,
    TFCHAT_ENV,
    TFCHAT_DIR: "app",
    TFCHAT_WORKSPACE: "prod",
    TFCHAT_BRANCH: "feature",
    TFCHAT_HEAD: "abcdef123",
    TFCHAT_PULL: "7",
    TFCHAT_PULL_URL: "https://hub.test/7",
    TFCHAT_PULL_AUTHOR: "dev",
    TFCHAT_PLAN_JSON: join(dir, "plan.json"),
  };
  const { exitCode, all } = await execa(file, args, {
    cwd: dir,
    env,
    extendEnv: false,
    reject: false,
    stdin: "ignore",
    all: true,
  });
  return { exitCode, output: all, set: readFileSync(TFCHAT_ENV, "utf8") };
}
const afterPlan = (...steps) => planning("init", "plan", ...steps);

test("each script becomes a step of the phase in which it ran", async () => {
  const { root, report } = await translated({
    ...planning(
      { run: "make-vars > a.auto.tfvars" },
      "init",
      { run: "tflint --init && tflint" },
      "plan",
      { run: "checkov -d ." },
      { run: "checkov -d .." },
    ),
    policy_check: { steps: ["show", { run: "cnspec scan terraform plan $SHOWFILE" }] },
    apply: {
      steps: [
        { env: { name: "AWS_PROFILE", command: "pick" } },
        { run: "gate" },
        "apply",
        { run: 'curl -d "terraform apply done" $HOOK' },
      ],
    },
  });
  expect(Object.values(root.steps).map((steps) => steps.map(({ name }) => name))).toEqual([
    ["make-vars"],
    ["tflint"],
    ["checkov", "checkov 2", "cnspec"],
    ["set AWS_PROFILE", "gate"],
    ["script"],
  ]);
  expect(root.steps.after_plan[0]).toMatchObject({ run: ["sh", "-c", "checkov -d ."], level: "block" });
  expect(root).toMatchObject({ apply_from: "any_branch", plan_env: {}, apply_env: { HOOK: "${HOOK}" } });
  expect(report).toContain("as on the Atlantis server: HOOK.");
});

test.each([
  [
    "printf '%s ' $WORKSPACE $REPO_REL_DIR $PROJECT_NAME $BASE_REPO_NAME $HEAD_BRANCH_NAME$COMMENT_ARGS",
    "prod app shop infra feature ",
  ],
  ['printf %s "${DIR}"', dir],
  ["printf '%s ' $PULL_NUM $PULL_URL $PULL_AUTHOR", "7 https://hub.test/7 dev "],
  ["printf %s ${HEAD_COMMIT:0:7}", "abcdef1"],
  ["cat $SHOWFILE", '{"planned":1}'],
  ["terraform show -json $PLANFILE | tr 1 2", '{"planned":2}'],
  ['terraform show -json "$PLANFILE" > $SHOWFILE && cat $SHOWFILE', '{"planned":1}'],
  ["tofu show -no-color -json $PLANFILE > $PLANFILE.json; cat ${PLANFILE}.json", '{"planned":1}'],
  [{ command: "printf %s $0-$WORKSPACE", shell: "bash", shellArgs: "-e -c" }, "bash-prod"],
  [{ command: "console.log(process.env.WORKSPACE)", shell: process.execPath, shellArgs: ["-e"] }, "prod"],
  [{ command: "printf quiet", output: "hide" }, ""],
  [{ command: "printf loud; exit 3", output: ["strip_refreshing", "hide"] }, "loud", 3],
  [{ command: "printf secret; exit 3", output: [{ filter_regex: "secret" }] }, "", 3],
])("the step for %j runs as it did", async (script, output, exitCode = 0) => {
  const { steps } = await translated(afterPlan({ run: script }), { workspace: "prod" });
  expect(await run(steps[0])).toMatchObject({ output, exitCode });
});

test("a value that is set after the plan reaches the steps, and not the engine", async () => {
  const value = `it's "$HOME" \`id\` \\`;
  const { steps, root } = await translated(
    afterPlan({ env: { name: "NOTE", value } }, { run: "printenv NOTE" }),
  );
  expect((await run(steps[0])).output).toBe(value);
  expect({ ...root.env, ...root.plan_env }).toEqual({});
});

test.each([
  [{ env: { name: "TF_VAR_a", command: 'printf "%s\\n" "a=$WORKSPACE b"' } }, "TF_VAR_a=a=prod b\n"],
  [{ env: { name: "TOP", command: "echo ${DIR%/*}", shell: "bash" } }, `TOP=${join(dir, "..")}\n`],
  [{ multienv: String.raw`printf '%s\n' 'A=1=2,B="x,\"y\"",C=,'"D='z, z'"` }, 'A=1=2\nB=x,"y"\nC=\nD=z, z\n'],
  [{ multienv: { command: "true", output: "hide" } }, ""],
  [{ env: { name: "A", command: "printf a; false" } }, "", 1],
  [{ env: { name: "A", command: "printf 'a\\nB=b'" } }, "", 1],
  [{ multienv: "printf A=1; false" }, "", 1],
  [{ multienv: "printf 'no pairs'" }, "", 1],
])("%j sets %j", async (step, set, exitCode = 0) => {
  const { steps, root } = await translated(planning(step, "init", "plan"), { workspace: "prod" });
  expect(await run(steps[0])).toMatchObject({ set, exitCode });
  expect(root).toMatchObject({ apply_from: "any_branch", plan_env: {} });
});

test("the repository's scripts are read for the variables that they need", async () => {
  const { steps, report } = await translated(afterPlan({ run: "bash $DIR/lint.sh" }));
  expect(steps[0].run[2]).toBe(
    'export HEAD_COMMIT="$TFCHAT_HEAD" PROJECT_NAME="shop" DIR="$PWD"\nbash $DIR/lint.sh',
  );
  expect(report).toContain("$LINT_TOKEN for run");
  expect(report).toContain("a branch's own app/lint.sh, tools/common.sh");
});

test("a file that is named after the pull request serves the steps after the plan", async () => {
  const { steps, root, report } = await translated(
    afterPlan(
      { env: { name: "OUT", command: 'echo "/tmp/$BASE_REPO_NAME-$PULL_NUM.json"' } },
      { run: "scan $OUT" },
    ),
  );
  expect([steps.length, root.apply_from]).toEqual([2, "any_branch"]);
  expect((await run(steps[0])).set).toBe("OUT=/tmp/infra-7.json\n");
  expect(report).toContain("empty without a pull request");
});

const applying = (...steps) => ({ apply: { steps } });
test.each([
  [afterPlan({ run: "terraform plan -out $PLANFILE && checkov -d ." }), "calls the engine"],
  [
    afterPlan({ run: "aws-vault exec p -- /bin/terraform1.9.8 -chdir=. \\\n plan | tee log" }),
    "calls the engine",
  ],
  [afterPlan({ run: 'echo "$(terraform$ATLANTIS_TERRAFORM_VERSION plan)"' }), "calls the engine"],
  [applying({ run: "sh -c 'terragrunt run --all -- apply'" }, "apply"), "calls the engine"],
  [afterPlan({ run: 'if true; then "$TF" apply -auto-approve; fi' }), "calls the engine"],
  [afterPlan({ run: "make -s plan" }), "calls the engine"],
  [afterPlan({ run: "terraform state rm a.b || true" }), "changes the state"],
  [afterPlan({ env: { name: "OUT", command: "tofu plan" } }), "It plans or applies"],
  [applying({ run: "python3 ../tools/deploy.py" }, "apply"), "Its script (tools/deploy.py) plans or applies"],
  [applying({ run: "deploy" }), "so this one may"],
  [afterPlan({ run: "tfmask < $PLANFILE" }), "$PLANFILE, which a step would lack"],
  [
    planning({ plan: { extra_args: "-out=mine" } }, { run: "gzip ./mine" }),
    "$PLANFILE, which a step would lack",
  ],
  [planning({ run: "checkov -f $SHOWFILE" }, "plan"), "There is no plan yet"],
  [afterPlan({ run: "../tools/comment.sh" }), "needs $USER_NAME, which a step would lack"],
  [
    afterPlan({ env: { name: "OUT", command: "echo $USER_NAME" } }, { run: "touch $OUT" }),
    "$OUT, which a step would lack",
  ],
  [planning({ env: { name: "PATH", command: "tools" } }, "plan"), "the env step for PATH"],
  [applying({ env: { name: "TF_LOG", command: "level" } }, "apply"), "the env step for TF_LOG"],
  [planning({ run: "ssh -f -N -L 1:db:1 bastion" }, "plan"), "ends with the step"],
  [planning({ env: { name: "TF_WORKSPACE", command: "pick" } }, { run: "terraform plan" }), "the workspace"],
])("%j is listed, and is no step", async (workflow, reason) => {
  const { steps, root, report } = await translated(workflow);
  expect(steps).toEqual([]);
  expect(root.apply_from).toBe("none");
  expect(report.split("\n\n")[0]).toContain(reason);
});

test.each([
  [planning({ multienv: "envs" }, { init: { extra_args: "-backend-config=key=$KEY" } }, "plan"), {}, "key=…"],
  [
    planning({ env: { name: "TF_VAR_stage", command: "echo pr$PULL_NUM" } }, "plan"),
    {},
    "$PULL_NUM before the plan",
  ],
  [
    afterPlan({ run: "cp $SHOWFILE /tmp/plan.json" }, { run: "checkov -f /tmp/plan.json" }),
    {},
    "/tmp of its own",
  ],
  [
    afterPlan(
      { env: { name: "OUT", command: "echo /tmp/$PULL_NUM" } },
      { run: "cost >$OUT" },
      { run: "gate $OUT" },
    ),
    {},
    "/tmp of its own",
  ],
  [
    planning({ env: { name: "KUBECONFIG", value: "/tmp/kube" } }, { run: "login >$KUBECONFIG" }, "plan"),
    {},
    "/tmp of its own",
  ],
  [planning({ run: "cp backend-$WORKSPACE.tf.in backend.tf" }, "plan"), {}, "a change of the backend"],
  [{ policy_check: { steps: [{ run: "opa eval" }] } }, { custom_policy_check: true }, "exit status"],
])("%j gets its step, and still lets nothing be applied", async (workflow, project, reason) => {
  const { steps, root, report } = await translated(workflow, project);
  expect([steps.length > 0, root.apply_from]).toEqual([true, "none"]);
  expect(report.split("\n\n")[0]).toContain(reason);
});

test("a project gets only the steps of its own workflow, with the workspace that Atlantis gave it", async () => {
  const { roots: found } = await translate({
    version: 3,
    projects: [
      { name: "blue", dir: "app", workflow: "scanned" },
      { name: "green", dir: "app" },
      { dir: "other" },
    ],
    workflows: { scanned: afterPlan({ run: "printenv WORKSPACE" }) },
  });
  const scanned = Object.entries(found).filter(([, root]) => root.steps.after_plan.length > 0);
  expect(scanned.map(([label]) => label)).toEqual(["app -w blue"]);
  expect((await run(scanned[0][1].steps.after_plan[0])).output).toBe("default");
});
