import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { GitHubStandIn } from "../support/github-stand-in.ts";
import { startMoto } from "../support/moto.ts";
import { CHANNEL, DEV_A, labelsOf, SRE_GROUP, Team } from "../support/team.ts";

const ATLANTIS = `version: 3
projects:
  - { name: network, dir: network, autoplan: { when_modified: ["*.tf", "../shared/*.json"] } }
  - { name: dns, dir: network/dns, workflow: by-hand, workspace: live, depends_on: [network] }
  - { dir: app, workspace: staging }
  - { dir: app, workspace: production, workflow: sized, apply_requirements: [approved] }
  - { name: api-dev, dir: api, workflow: own-backend }
  - { name: api-prod, dir: api, workflow: own-backend, depends_on: [api-dev] }
  - { dir: scanned, workflow: scan }
  - { dir: piped, workflow: piped }
workflows:
  sized:
    plan:
      steps:
        - init
        - plan:
            extra_args: ["-var 'size=overridden'", -var, owner=$TEAM_NAME, -lock=false]
  by-hand:
    plan:
      steps:
        - run: terraform init -input=false
        - run: terraform plan -var "size=$WORKSPACE" -out $PLANFILE
    apply:
      steps:
        - run: terraform apply $PLANFILE
  scan:
    plan:
      steps:
        - env: { name: TF_VAR_size, command: printf 'size-of-%s' $REPO_REL_DIR }
        - multienv: printf 'TF_VAR_owner="one, another",UNUSED=something'
        - init
        - plan
        - run: terraform show -json $PLANFILE > plan.json && terraform version
        - run: sh scan.sh
  piped:
    plan:
      steps: [init, { run: terraform plan -out $PLANFILE | tee log }]
`;

const SERVER = `repos:
  - id: /.*/
    allowed_overrides: [workflow, apply_requirements]
    allow_custom_workflows: true
workflows:
  own-backend:
    plan:
      steps:
        - run: rm -rf .terraform
        - env: { name: NAME, command: echo $PROJECT_NAME }
        - init:
            extra_args: ['-backend-config="key=$NAME.tfstate"']
        - plan:
            extra_args: [-var-file, $NAME.tfvars]
`;

const MAIN = `variable "size" {
  default = "unset"
}
variable "owner" {
  default = "nobody"
}
resource "terraform_data" "main" {
  input = "\${var.size} \${var.owner} \${terraform.workspace}"
}
`;

/** What Atlantis runs for each project: its init's arguments, the workspace that it selects, and its plan's. */
const COMMANDS: [string, string[], string | undefined, string[]][] = [
  ["network", [], undefined, []],
  ["network/dns", [], undefined, ["-var", "size=live"]],
  ["app", [], "staging", ["-var-file", "env/staging.tfvars"]],
  [
    "app",
    [],
    "production",
    [
      "-var",
      "size=overridden",
      "-var",
      "owner=platform team",
      "-lock=false",
      "-var-file",
      "env/production.tfvars",
    ],
  ],
  ["api", ["-backend-config=key=api-dev.tfstate"], undefined, ["-var-file", "api-dev.tfvars"]],
  ["api", ["-backend-config=key=api-prod.tfstate"], undefined, ["-var-file", "api-prod.tfvars"]],
  ["scanned", [], undefined, ["-var", "size=size-of-scanned", "-var", "owner=one, another"]],
  ["piped", [], undefined, []],
];

test("what Atlantis applied plans no changes after the translation, and its gates still hold", async () => {
  const moto = await startMoto();
  onTestFinished(() => moto.stop());
  await moto.createBucket("states");
  const github = await GitHubStandIn.start();
  onTestFinished(() => github.stop());
  const code = ["network", "network/dns", "app", "api", "scanned", "piped", "sandbox"].flatMap((dir) => [
    [`${dir}/backend.tf`, moto.backend("states", `${dir}.tfstate`)],
    [`${dir}/main.tf`, MAIN],
  ]);
  const sizes = [
    "app/env/staging",
    "app/env/production",
    "network/dns/env/live",
    "api/api-dev",
    "api/api-prod",
  ];
  await using team = await Team.create({
    files: () => ({
      ...Object.fromEntries([...code, ...sizes.map((file) => [`${file}.tfvars`, `size = "${file}"\n`])]),
      "shared/names.json": "{}\n",
      "scanned/scan.sh":
        'cmp plan.json "$SHOWFILE" && grep -q terraform_data.more plan.json && echo "Refused in $WORKSPACE" && exit 1\nexit 0\n',
      "atlantis.yaml": ATLANTIS,
    }),
    env: { ...moto.env, ...github.env("token"), TEAM_NAME: "platform team" },
  });
  const hosted = github.addRepository("acme/infra", team.repository);
  const clone = join(team.dir, "infra");
  await execa("git", ["clone", team.repository.url, clone]);
  await execa("git", ["remote", "set-url", "origin", "https://github.com/acme/infra.git"], { cwd: clone });

  for (const [index, [dir, init, workspace, plan]] of COMMANDS.entries()) {
    const env = { ...team.env(), TF_DATA_DIR: join(team.dir, `atlantis-${index}`) };
    const terraform = (...args: string[]) =>
      execa("terraform", args, { cwd: join(clone, dir), env, extendEnv: false });
    const planFile = join(team.dir, "atlantis.tfplan");
    await terraform("init", "-input=false", "-upgrade", ...init);
    if (workspace) await terraform("workspace", "new", workspace);
    await terraform("plan", "-input=false", "-refresh", "-out", planFile, ...plan);
    await terraform("apply", "-input=false", planFile);
  }

  writeFileSync(join(team.dir, "repos.yaml"), SERVER);
  const translated = join(team.dir, "translated.yml");
  const init = team.spawn([
    ..."init --from-atlantis infra/atlantis.yaml --server-config repos.yaml --yes".split(" "),
    `--channel=${CHANNEL}`,
    `--approvers=${SRE_GROUP}`,
    `--config=${translated}`,
  ]);
  expect({ code: await init.exited, output: init.output }).toMatchObject({ code: 0 });
  expect(init.output).toMatch(/\| tee log`\s+In piped\./);
  // Only the remote differs from what was written, since it is on this disk.
  const local = `url: ${team.repository.url}\n    github: acme/infra`;
  writeFileSync(team.configPath, readFileSync(translated, "utf8").replace(/url: .*/, local));
  await team.startBot();

  const all = await team.plan(DEV_A, "infra **");
  await team.shows(all, /^✅ No changes/);
  await team.shows(all, "8 roots");

  const change = (dir: string) => ({ [`${dir}/more.tf`]: 'resource "terraform_data" "more" {}\n' });
  team.repository.commit("more", {
    ...change("scanned"),
    ...change("piped"),
    ...change("app"),
    ...change("api"),
  });
  const { number } = hosted.openPull("more");
  const scanned = await team.plan(DEV_A, `infra#${number} scanned`);
  await team.shows(scanned, /Blocked by .*scan\.sh/);
  await team.shows(scanned, "Refused in default");
  await team.shows(await team.plan(DEV_A, `infra#${number} piped`), "planned but never applied");
  expect(labelsOf(scanned)).not.toContainEqual(expect.stringMatching(/^Approve/));
  await team.shows(
    await team.plan(DEV_A, `infra#${number} app -w production`),
    /approv\w+ .*GitHub|GitHub is asked/s,
  );
  await team.shows(await team.plan(DEV_A, `infra#${number} api -w prod`), /Waits for `?api -w dev/);
}, 600_000);
