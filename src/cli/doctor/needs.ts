import { join } from "node:path";
import semver from "semver";
import which from "which";
import type { Environment } from "../../config/environment.ts";
import { rulesFor } from "../../config/rules.ts";
import type { Config, RepoConfig } from "../../config/schema.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { PROGRAMS, TITLES, type EngineName } from "../../runs/engines.ts";
import { ReleaseSite } from "../../terraform/engines/engine-releases.ts";
import { Engines } from "../../terraform/engines/engines.ts";
import { engineEnv, expandReferences } from "../../terraform/sandbox/environment.ts";
import { parseConstraint } from "../../discovery/version-constraint.ts";
import { rootsBy, someOf, type Report } from "./report.ts";
import type { FoundRoot } from "./repository.ts";
import { stepPrograms } from "./step-programs.ts";

const SILENCE_MS = 15_000;

interface Worker {
  repo: RepoConfig;
  roots: FoundRoot[];
  config: Config;
  environment: Environment;
}

/** What the roots of this worker's pools need of it: engines, other programs and variables. */
export async function checkNeeds(report: Report, worker: Worker): Promise<void> {
  const { repo, roots, config, environment } = worker;
  const { variables: env, dataDir, pools } = environment;
  const served = roots
    .map((root) => ({ dir: root.dir, workspace: root.workspace, root, rules: rulesFor(repo, root) }))
    .filter(({ rules }) => pools.includes(rules.pool));
  type Served = (typeof served)[number];
  const needing = <T>(needsOf: (one: Served) => T[]) => rootsBy(served, needsOf);

  const engines = new Engines({ dir: join(dataDir, "engines"), env, mirrors: config.engine_mirrors });
  const wanted = needing(({ root }) => [{ name: root.engine, constraint: root.version?.constraint }]);
  for (const [{ name, constraint }, dirs] of wanted) {
    await report.attempt(
      async () => {
        const installed = await engines.installed(name, constraint);
        const version = installed?.version ?? (await releaseFor(name, constraint, worker));
        report.ok(
          `${TITLES[name]} ${version} ${installed ? "runs" : "will be downloaded for"} ${someOf(dirs)}.`,
        );
      },
      (error) =>
        `No installed ${TITLES[name]} matches "${constraint ?? "latest"}", for ${someOf(dirs)}. ${messageOf(error)} Check the version, put a matching ${PROGRAMS[name]} on PATH, or set engine_mirrors.`,
    );
  }

  for (const [program, dirs] of needing(({ root, rules }) => [
    ...(root.kind === "terragrunt" ? ["terragrunt"] : []),
    ...(rules.checks.tflint === "off" ? [] : ["tflint"]),
    ...(rules.checks.policies !== "off" && rules.policies.length > 0 ? ["conftest"] : []),
  ])) {
    if (await which(program, { path: env.PATH, nothrow: true })) report.ok(`Found ${program}.`);
    else report.problem(`Did not find ${program}, for ${someOf(dirs)}. Install it on the bot's PATH.`);
  }

  for (const [{ step, program, path, isGuess }, dirs] of needing(({ rules }) => stepPrograms(rules))) {
    await report.attempt(async () => {
      const searched = path === undefined ? env.PATH : expandReferences(path, env, "PATH").value;
      const missing = `Did not find ${program}, for the step ${step} of ${someOf(dirs)}. Install it on the bot's PATH.`;
      if (await which(program, { path: searched, nothrow: true }))
        report.ok(`Found ${program}, for the step ${step}.`);
      else if (isGuess) report.warn(missing);
      else report.problem(missing);
    });
  }

  const unusableVariables = ({ rules }: Served) =>
    (["plan", "apply"] as const).flatMap((phase) => {
      try {
        engineEnv({ botEnv: env, rules, phase });
        return [];
      } catch (error) {
        return [messageOf(error)];
      }
    });
  for (const [why, dirs] of needing(unusableVariables)) report.problem(`For ${someOf(dirs)}: ${why}`);
}

async function releaseFor(
  name: EngineName,
  constraint: string | undefined,
  { config, environment }: Worker,
): Promise<string> {
  const mirror = config.engine_mirrors[name];
  const site = new ReleaseSite(name, { mirror, env: environment.variables, silenceMs: SILENCE_MS });
  const { allows } = parseConstraint(constraint ?? "latest");
  const [version] = semver.rsort((await site.versions()).filter(allows));
  if (!version) throw new Refusal("No release matches it either.");
  return version;
}
