import { examineEnvironment, type Environment, type Role } from "../../config/environment.ts";
import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/schema.ts";
import { GitHub } from "../../github/github.ts";
import type { Groups } from "../../runs/people.ts";
import { counted } from "../../runs/phrase.ts";
import { createLog } from "../../support/log.ts";
import { Redactor } from "../../support/redact.ts";
import { checkApprovals } from "./approvals.ts";
import { checkGitHub } from "./github.ts";
import { checkDataFolder, checkIsolation, checkPrograms } from "./machine.ts";
import { checkNeeds } from "./needs.ts";
import { Report } from "./report.ts";
import { checkGlobs, checkWorkspaces, readRoots } from "./repository.ts";
import { checkSlack } from "./slack.ts";
import { checkStore } from "./store.ts";

/** Checks what `tfchat start` with the same options would need. It only reads, so a bot may be running. */
export async function doctorCommand({ config: path, role }: { config: string; role: Role }): Promise<void> {
  const { environment, mistakes } = examineEnvironment(process.env, role, path);
  const redactor = new Redactor().add(environment.secrets);
  const log = createLog(redactor, "silent");
  const report = new Report(redactor);
  // A mistyped API URL counts as unset, and its token must not go to the default host instead.
  const isSound = (prefix: string) => !mistakes.some((mistake) => mistake.startsWith(prefix));

  report.heading("Settings");
  const config = await report.attempt(() =>
    loadConfig(path, role === "slack" ? undefined : environment.github),
  );
  if (config) report.ok(`${path} is valid.`);
  for (const mistake of mistakes) report.problem(mistake);
  if (mistakes.length === 0) report.ok("The environment variables are valid.");

  report.heading("This machine");
  await report.attempt(() => checkPrograms(report, environment, role));
  if (role !== "slack") {
    await report.attempt(() => checkDataFolder(report, environment));
    await report.attempt(() => checkIsolation(report, environment, config, path));
  }

  report.heading("Store");
  let isConnected = false;
  if (isSound("REDIS_"))
    isConnected =
      (await report.attempt(() => checkStore(report, environment, config, role, { log, redactor }))) ?? false;
  else report.skip("Correct REDIS_URL first.");

  report.heading("Slack");
  let groups: Groups = {};
  if (role === "worker") report.skip("A worker does not talk to Slack.");
  else if (isSound("SLACK_"))
    groups = await checkSlack(report, environment.slack, config, { log, isConnected });
  else report.skip("Correct the SLACK_ variables first.");

  const github = isSound("GITHUB_") ? GitHub.from(environment.github, redactor) : undefined;
  if (config) await checkRepositories(report, config, { environment, role, github, groups });

  const found = `${counted(report.problems, "problem")} and ${counted(report.warnings, "warning")}.`;
  const next = report.problems > 0 ? "Mend each problem, and run tfchat doctor again." : "tfchat can start.";
  const skipped =
    report.skipped > 0 ? ` Not checked: ${counted(report.skipped, "item")} marked skipped.` : "";
  console.log(`\n${found} ${next}${skipped}`);
  if (report.problems > 0) process.exitCode = 1;
}

async function checkRepositories(
  report: Report,
  config: Config,
  known: { environment: Environment; role: Role; github: GitHub | undefined; groups: Groups },
): Promise<void> {
  const { environment, role, github, groups } = known;
  for (const repo of Object.values(config.repos)) {
    report.heading(`Repository ${repo.name}`);
    if (repo.autoplan && role !== "worker" && !environment.github.webhookSecret) {
      report.problem(
        "autoplan needs GitHub's webhooks. Set GITHUB_WEBHOOK_SECRET, and send them to /github/events.",
      );
    }
    if (role === "slack") {
      report.skip("Git, GitHub and engines are the workers' part. Run tfchat doctor --role worker on one.");
      checkApprovals(report, repo, undefined, groups);
      continue;
    }
    await report.attempt(() =>
      checkGitHub(report, repo, github, Object.keys(config.github_users).length > 0),
    );
    const roots = await readRoots(report, repo, environment, github);
    if (roots) {
      checkGlobs(report, repo, roots);
      checkWorkspaces(report, repo, roots);
      await checkNeeds(report, { repo, roots, config, environment });
    }
    checkApprovals(report, repo, roots, groups);
  }
}
