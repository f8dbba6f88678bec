import { expect, test } from "vitest";
import { startOnGitHub } from "../support/github-team.ts";
import { step, waitAt } from "../support/steps.ts";
import { ADMIN, CHANNEL, DEV_A, labelsOf, resource, runIdOf, SRE_A, Team, textOf } from "../support/team.ts";

const READS =
  'resource "terraform_data" "a" {\n  input = file("made.txt")\n\n  provisioner "local-exec" {\n    command = "test -s made.txt"\n  }\n}\n';

test("a push during before_apply applies nothing, and Cancel stops a step", async () => {
  await using team = await Team.create();
  const [planning, applying] = [await team.gate(), await team.gate()];
  const steps = {
    before_plan: [step("wait", waitAt(planning))],
    before_apply: [step("wait", waitAt(applying))],
  };
  team.configure({ repo: { steps } });
  await team.startBot();
  team.repository.commit("work", { "aws/dev/main.tf": resource("a") });

  const first = await team.request(DEV_A, "plan infra@work aws/dev");
  await planning.reached();
  await team.press(DEV_A, first, "Cancel");
  await planning.deserted();
  await team.shows(first, /Cancelled/);
  planning.open();

  const second = await team.plan(DEV_A, "infra@work aws/dev");
  await team.press(SRE_A, second, "Approve");
  await applying.reached();
  await team.ask(DEV_A, `cancel ${runIdOf(second)}`);
  await applying.deserted();
  await team.shows(second, /Cancelled/);

  const third = await team.plan(DEV_A, "infra@work aws/dev");
  await team.press(SRE_A, third, "Approve");
  await applying.reached(2);
  team.repository.commit("work", { "aws/dev/b.tf": resource("b") });
  applying.open();
  await team.shows(third, /^⌛ Stale/);
  expect(team.inState("aws/dev")).toEqual([]);
});

test("steps come from a root that shares the state, and from a reloaded config", async () => {
  const strict = {
    before_init: [step("make", "echo x >made.txt")],
    after_plan: [step("strict", "echo seen")],
  };
  await using team = await Team.start({
    files: (made) => made.root("prod"),
    repo: { rules: [{ match: "prod", steps: strict }] },
  });
  team.repository.commit("work", { "copy/backend.tf": team.backend.block("prod"), "copy/main.tf": READS });
  const card = await team.plan(DEV_A, "infra@work copy");
  expect(textOf(card)).toMatch(/strict passed\s+seen/);
  expect(labelsOf(card)).toContain("Approve");

  await team.reconfigure({ repo: { steps: { after_plan: [{ name: "new", run: "no-such-scanner" }] } } });
  await team.shows(card, /new could not run/);
  expect(labelsOf(card)).not.toContain("Approve");
  const doctor = team.spawn(["doctor", "--config", team.configPath]);
  expect(await doctor.exited).toBe(1);
  expect(doctor.output).toContain("Did not find no-such-scanner, for the step new");
});

test("a unit's files travel, a step may write the backend's settings, and lint runs no step", async () => {
  await using team = await Team.create({
    files: (made) => ({
      ...made.root("unit", READS),
      "unit/terragrunt.hcl": 'inputs = read_terragrunt_config("made.hcl").locals\n',
      "app/main.tf": `terraform {\n  backend "http" {}\n}\n\n${resource("a")}`,
      ...made.root("broken"),
    }),
  });
  const address = team.backend.address("app");
  const rules = [
    {
      match: "unit",
      steps: {
        before_init: [step("a", "echo 'locals {}' >made.hcl")],
        before_plan: [step("b", "echo $$ >made.txt")],
      },
    },
    {
      match: "app",
      backend_config: "made.hcl",
      var_files: "made.tfvars",
      steps: { before_init: [step("a", `echo 'address = "${address}"' >made.hcl; touch made.tfvars`)] },
    },
    { match: "broken", steps: { before_init: [step("fetch", "echo no such key; exit 1")] } },
  ];
  team.configure({ repo: { rules } });
  await team.startBot();
  for (const dir of ["unit", "app"]) {
    await team.apply(await team.plan(DEV_A, `infra ${dir}`));
    expect(team.inState(dir)).toEqual(["terraform_data.a"]);
  }
  expect(textOf(await team.plan(DEV_A, "infra broken"))).toMatch(
    /The before_init step fetch failed[^]*no such key/,
  );
  await team.shows(await team.request(DEV_A, "lint infra broken"), /validate/);
  await team.shows(await team.request(DEV_A, "drift infra broken"), /fetch failed/);
});

test("a worker that dies in after_apply leaves the result, and does not run the step again", async () => {
  await using team = await Team.create();
  const [applying, after] = [await team.gate(), await team.gate()];
  const steps = {
    before_apply: [step("sign in", 'echo PASS=apply-password >"$TFCHAT_ENV"')],
    after_apply: [step("notify", `test $PASS = apply-password && ${waitAt(after)}`)],
  };
  team.configure({ repo: { steps } });
  await team.startBot();
  team.repository.commit("work", { "aws/dev/main.tf": applying.resource("a") });
  const card = await team.plan(DEV_A, "infra@work aws/dev");
  await team.press(SRE_A, card, "Approve");
  await applying.reached();
  await team.bot.stop("SIGKILL");
  await team.startBot();
  applying.open();

  await after.reached();
  await team.shows(card, /^✅ Applied[^]*No result yet from notify/);
  await team.bot.stop("SIGKILL");
  await team.startBot();
  await team.shows(card, /^✅ Applied[^]*notify could not run: it may not have finished/);
  expect(after.arrivals).toBe(1);
});

test("a pull request shows the reports of a run with several roots, also without a sandbox", async () => {
  const results = [{ ruleId: "R1", level: "error", message: { text: "@all it is open" } }];
  const sarif = JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: {} }, results }] });
  const cost = JSON.stringify({ currency: "USD", diffTotalMonthlyCost: "-3" });
  const { team, github, hosted } = await startOnGitHub({
    files: (made) => ({ ...made.root("web"), ...made.root("db"), ...made.root("idle") }),
    config: { isolation: "none" },
    repo: {
      steps: {
        after_plan: [step("cost", `test "$TFCHAT_PULL" -gt 0 && echo '${cost}'`, { report: "infracost" })],
      },
      rules: [
        { match: "db", steps: { after_plan: [step("scan", `echo '${sarif}'`, { report: "sarif" })] } },
        { match: "idle", steps: { before_plan: [step("warm", "echo cold; exit 1", { level: "warn" })] } },
        {
          match: "web",
          steps: {
            before_plan: [step("make", "echo x >made.txt")],
            before_apply: [step("meddle", 'test "$TFCHAT_PULL" -gt 0 && rm made.txt')],
            after_apply: [step("tell", 'echo "pull $TFCHAT_PULL"')],
          },
        },
      ],
    },
  });
  await using _ = team;
  team.repository.commit("work", { "web/main.tf": READS, "db/main.tf": resource("a"), "idle/main.tf": "\n" });
  const pull = hosted.openPull("work");
  const card = await team.plan(DEV_A, `infra#${pull.number}`);
  await team.shows(card, /scan blocks: 1 error/);
  await team.said(card, /warm warns: exit status 1[^]*cold/);
  const comment = () => hosted.comments[0]?.body ?? "";
  await github.until(() => comment().includes("`cost` in `web` passed") && comment().includes("`scan`"));
  expect(comment()).toContain("`scan` in `db` **blocks**: 1 error\n  - `error: R1 @all it is open`");
  expect(comment()).toContain("`-$3.00` a month");
  await github.until(() => hosted.status(pull.head, "tfchat/plan")?.state === "failure");

  await team.apply(await team.said(card, /Awaiting approval.* web\n/));
  await team.said(card, `pull ${pull.number}`);
  expect([team.inState("web"), team.inState("db")]).toEqual([["terraform_data.a"], []]);
});

test("converge, drift, outputs, a fix's second plan and Force-unlock sign in by a step", async () => {
  const signIn = step(
    "sign in",
    `printf 'TF_HTTP_USERNAME=%s\\nTF_HTTP_PASSWORD=from-a-step\\n' $ROLE >"$TFCHAT_ENV"`,
  );
  const main = (name) =>
    `resource "terraform_data" "${name}" {\n  input = file("made.txt")\n}\n\noutput "size" {\n  value = "large"\n}\n`;
  await using team = await Team.create({ files: (made) => made.root("app") });
  team.backend.logins = { "reader:from-a-step": "read", "writer:from-a-step": "write" };
  const steps = {
    before_init: [signIn],
    before_plan: [step("make", "echo x >made.txt")],
    after_plan: [step("gate", '! grep -q forbidden "$TFCHAT_PLAN_JSON"')],
    before_apply: [signIn],
  };
  const converge = { channel: CHANNEL, poll_seconds: 1, apply: "safe" };
  team.configure({ repo: { steps, converge, plan_env: { ROLE: "reader" }, apply_env: { ROLE: "writer" } } });
  await team.startBot();

  const merge = (name) =>
    team.cardAfter(async () => team.repository.commit("main", { "app/main.tf": main(name) }));
  const merged = await merge("forbidden");
  await team.shows(merged, "gate blocks");
  expect(team.inState("app")).toEqual([]);
  team.repository.commit("main", { "app/main.tf": main("old") });
  await team.waitFor(() => team.slack.messages().some((message) => textOf(message).startsWith("✅ Applied")));
  expect(team.inState("app")).toEqual(["terraform_data.old"]);

  await team.shows(await team.request(DEV_A, "drift infra app"), /No drift/i);
  expect(JSON.stringify(await team.ask(SRE_A, "output infra app"))).toContain("large");

  team.repository.commit("rename", { "app/main.tf": main("new") });
  await team.shows(await team.plan(DEV_A, "infra@rename app"), "Verified by a second plan");

  team.repository.commit("more", { "app/b.tf": resource("b") });
  const card = await team.plan(DEV_A, "infra@more app");
  const lock = team.backend.holdLock("app");
  await team.press(SRE_A, card, "Approve");
  await team.said(card, `state lock ${lock.ID} is held`);
  await team.press(ADMIN, card, "Force-unlock");
  await team.said(card, "force-unlocked");
  expect(team.backend.locks.has("app")).toBe(false);
});

test("what after_plan leaves under .terraform does not reach the apply", async () => {
  const main =
    'resource "terraform_data" "a" {\n  provisioner "local-exec" {\n    command = "! find .. | grep /late$"\n  }\n}\n';
  const leave = "mkdir -p .terraform ../lib/.terraform; touch .terraform/late ../lib/.terraform/late";
  await using team = await Team.start({
    files: (made) => ({ ...made.root("app", main), "lib/a.txt": "" }),
    repo: { steps: { after_plan: [step("leave", leave)] } },
  });
  const card = await team.plan(DEV_A, "infra app");
  await team.press(SRE_A, card, "Approve");
  await team.shows(card, /^(✅|❌)/);
  expect(textOf(card)).toMatch(/^✅/);
});
