import { expect, test } from "vitest";
import { Refusal } from "../../src/support/errors.ts";
import { load, MINIMAL, repoWith, withKeys } from "./samples.ts";

test.for([
  ["aprovals: 2", "aprovals is not a known key. Did you mean approvals?"],
  ["checks: { tflnit: warn }", "checks.tflnit is not a known key. Did you mean tflint?"],
  ["autoplan: { autors: a }", "autoplan.autors is not a known key. Did you mean authors?"],
  ["admins: U1", "admins belongs at the top of the file."],
  ["rules: [{ match: a, channels: C2 }]", "rules[0].channels belongs to the repository, not to a rule."],
  ["rules: [{ approvals: 2 }]", "rules[0].match is required."],
  ["approvals: 0", "approvals must be at least 1."],
  ["approvals: 1.5", "approvals must be a whole number."],
  ["approvals: two", "approvals must be a number."],
  ["plan_timeout_minutes: 30m", "plan_timeout_minutes must be a number."],
  ["self_approval: maybe", "self_approval must be true or false."],
  ["planners:", "planners has no value."],
  ["drift_channel: #infra", "drift_channel has no value. Give it one, or remove it (a # starts a comment)."],
  ["drift_channel: infra", "drift_channel must be a Slack channel ID"],
  ["planners: [U1, alice]", "planners[1] must be a Slack user ID"],
  ["engine: tofu", "engine must be one of terraform, opentofu."],
  ["version: 1.x", "version must be a version such as"],
  ["env: [A=b]", "env must be a set of key: value lines."],
  ["env: { A: [b] }", "env.A must be a single value."],
  ["backend_config: { key: }", "backend_config.key has no value."],
  ["after: “aws/dev”", "after is in curly quotes"],
  ["after: aws/dev, gcp/dev", "after holds several directories"],
  ["after: ../dev", "after must be counted from the top of the repository"],
  ['after: ["aws/**", "!aws/dev"]', "after[1] cannot start with !"],
  ["after: aws\\dev", "after must separate folders with /"],
  ['drift: { cron: "0 25 * * *", channel: C1 }', "drift.cron must be a cron expression"],
  ['drift: { cron: "0 9 * *", channel: C1 }', "drift.cron must be a cron expression"],
  ['drift: { cron: "0 9 31 2 *", channel: C1 }', "drift.cron must be a cron expression"],
  [
    'drift: [{ cron: "0 9 * * *", channel: C1, timezone: Tokyo }]',
    "drift[0].timezone must be an IANA time zone",
  ],
  ["env: { TF_WORKSPACE: prod }", "env.TF_WORKSPACE cannot be set"],
  ["apply_env: { TF_DATA_DIR: /tmp }", "apply_env.TF_DATA_DIR cannot be set"],
  [`plan_env: { TF_CLI_ARGS_plan: "-no-color '-out'=x" }`, "plan_env.TF_CLI_ARGS_plan cannot hold -out"],
  [`env: { TF_CLI_ARGS: "-var 'a=b" }`, "env.TF_CLI_ARGS has a quote that is not closed."],
  ["plan_args: -parallelism=20 -refresh=false", "plan_args holds several arguments"],
  ["plan_args: —parallelism=20", "plan_args starts with a typographic dash"],
  ["require: pr_approved", "require needs a GitHub repository"],
  ["rules: [{ match: a, require: pr_approved }]", "rules[0].require needs a GitHub repository"],
  ["autoplan: true", "autoplan needs a GitHub repository"],
  ["merge_after_apply: true", "merge_after_apply needs a GitHub repository"],
  [
    "rules: [{ match: a, approvals: 3, destroy_approvals: 2 }]",
    "rules[0].destroy_approvals must be at least approvals",
  ],
])("%s", ([line, message]) => {
  expect(() => repoWith(line)).toThrow(`tfchat.yml, line 6: repos.infra.${message}`);
});

test.for([
  "-auto-approve",
  "-out=x",
  "-chdir=..",
  "-state=x",
  "--target=a.b",
  "-destroy",
  "-json",
  "-lock=false",
])("%s is refused wherever arguments can be given", (argument) => {
  const message = `cannot hold -${/\w[\w-]*/.exec(argument)[0]}:`;
  for (const key of ["init_args", "plan_args", "apply_args"]) {
    expect(() => repoWith(`${key}: [-no-color, "${argument}"]`)).toThrow(`${key}[1] ${message}`);
  }
  for (const name of ["TF_CLI_ARGS", "TF_CLI_ARGS_apply"]) {
    expect(() => repoWith(`env: { ${name}: "-no-color ${argument}" }`)).toThrow(`env.${name} ${message}`);
  }
});

test("arguments that only resemble those are allowed", () => {
  const env = { TF_CLI_ARGS_plan: "-lock-timeout=5m -var 'note=a -destroy b'" };
  const args = ["-backend-config=a.hcl", "-lockfile=readonly", "-var=note=two words"];
  const repo = repoWith(`env: ${JSON.stringify(env)}`, `init_args: ${JSON.stringify(args)}`);
  expect(repo).toMatchObject({ env, init_args: args });
});

test.for([
  ["", "line 1: repos is required."],
  ["repos: {}", "line 1: repos must name at least one repository."],
  ["- a", "line 1: the file must be a set of key: value lines."],
  [MINIMAL.replace("    channels: C1\n", ""), "line 2: repos.infra.channels is required."],
  [MINIMAL.replace("U1", "[]"), "line 5: repos.infra.approvers cannot be empty."],
  [`${MINIMAL}approvals: 2`, "line 6: approvals belongs under a repository"],
  [withKeys("approvers: U2"), "line 6: approvers is already set on line 5."],
  [
    withKeys("approvals: 2", "destroy_approvals: 1"),
    "line 7: repos.infra.destroy_approvals must be at least",
  ],
  [withKeys("rules:", "  - match: **/prod"), "line 7: **/prod names no anchor. Put a glob or cron"],
  [withKeys("approvals:\u00A02"), "line 6: a no-break or full-width space"],
  [withKeys("after: !aws"), "line 6: Unresolved tag: !aws."],
  [withKeys("env: { A: ${B} }"), "put quotes around a value"],
  [`${MINIMAL}\tapprovals: 2`, "line 6: YAML is indented with spaces, not tabs."],
  [`${MINIMAL}---\nadmins: U1`, "line 6: a second YAML document starts here."],
  [`x-a: &a\n  aprovals: 2\n${withKeys("<<: *a")}`, "line 2: repos.infra.aprovals is not a known key."],
  [
    `${MINIMAL}  Infra: { url: /a, channels: C1, approvers: U1 }`,
    "line 6: repos.Infra differs from infra only by case.",
  ],
])("a whole file, case %#", ([text, message]) => {
  expect(() => load(text)).toThrow(Refusal);
  expect(() => load(text)).toThrow(message);
  expect(() => load(`\uFEFF${text.replaceAll("\n", "\r\n")}`)).toThrow(message);
});

test.for(["my infra", "acme/infra", "a@b", "a#1", "..", "-x", "a:b", "ｉｎｆｒａ"])(
  "%s cannot name a repository",
  (name) => {
    expect(() => load(MINIMAL.replace("infra:", `"${name}":`))).toThrow(
      `line 2: repos.${name} cannot name a repository`,
    );
  },
);

test("all mistakes are reported at once, in the file's order, without the values", () => {
  expect(() => repoWith("zzz: 1", "approvals: 0", "env: { TF_WORKSPACE: hunter22 }")).toThrow(
    /^[^\n]+line 6[^\n]+\n[^\n]+line 7[^\n]+\n(?!.*hunter22)[^\n]+line 8[^\n]+$/,
  );
});
