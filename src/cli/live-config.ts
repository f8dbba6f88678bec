import pLimit from "p-limit";
import type { Environment, Role } from "../config/environment.ts";
import { changedKeys, loadConfig } from "../config/load.ts";
import type { Config, RepoConfig } from "../config/schema.ts";
import { Source } from "../config/source.ts";
import { GitHub } from "../github/github.ts";
import { syncSchedules } from "../jobs/drift/drift.ts";
import { Repositories } from "../jobs/repositories.ts";
import type { Services } from "../requests/services.ts";
import { isInForce, publishConfig } from "../store/config-in-force.ts";
import { identifyRepos, type Histories } from "../store/repositories.ts";
import { unfinishedRuns } from "../store/run-lists.ts";
import { messageOf, Refusal } from "../support/errors.ts";

/** Running parts are built on these. */
const NEED_RESTART = ["isolation", "engine_mirrors", "lease_seconds"];

type Process = Omit<Services, "config"> & { environment: Environment; role: Role };

/** One process's tfchat.yml, from its start through every reload. */
export class LiveConfig {
  /** Each is called after a reload. */
  readonly followers: (() => Promise<unknown>)[] = [];
  readonly #process: Process;
  readonly #oneAtATime = pLimit(1);
  #config: Config;

  private constructor(process: Process, config: Config) {
    this.#process = process;
    this.#config = config;
  }

  static async start(process: Process, loaded: Config): Promise<LiveConfig> {
    const live = new LiveConfig(process, loaded);
    await live.#adopt(loaded, "config changed");
    await live.#follow();
    return live;
  }

  readonly services = (): Services => {
    const { store, redactor, log } = this.#process;
    return { config: this.#config, store, redactor, log };
  };

  /** Never throws: whatever is wrong with the file, the config that the process has stays. */
  reload(): Promise<void> {
    const { log, role, environment } = this.#process;
    return this.#oneAtATime(async () => {
      const before = this.#config;
      try {
        const loaded = await loadConfig(before.file.path, role === "slack" ? undefined : environment.github);
        refuseRestartKeys(before, loaded);
        await this.#adopt(loaded, "config reloaded");
      } catch (error) {
        return log.error(
          { problem: messageOf(error) },
          "refused to reload the config; the old one stays in force",
        );
      }
      await this.#follow().catch((error: unknown) =>
        log.warn({ err: error }, "not all has followed the new config"),
      );
      log.info({ changed: changedKeys(before, this.#config) }, "reloaded the config");
    });
  }

  async #adopt(loaded: Config, event: string): Promise<void> {
    const { store, role } = this.#process;
    const config = await identifyRepos(store, loaded, histories(this.#process));
    if (role !== "worker") await publishConfig(store, config, event);
    store.follow(config);
    this.#config = config;
  }

  async #follow(): Promise<void> {
    const { store, log } = this.#process;
    if (await isInForce(store, this.#config)) await syncSchedules(this.services());
    else log.warn("this worker's tfchat.yml differs from the config in force, so it starts no apply");
    await Promise.all(this.followers.map((follow) => follow()));
    await store.wake((await unfinishedRuns(store)).map((run) => run.id));
  }
}

function refuseRestartKeys(before: Config, after: Config): void {
  const mistakes = changedKeys(before, after)
    .filter((key) => NEED_RESTART.includes(key))
    .map((key) => ({ path: [key], message: "changes only with a restart" }));
  if (mistakes.length > 0) throw new Source(after.file.text, after.file.path).refusal(mistakes);
}

/** The Slack role has no access to git. Once a worker has compared two histories, it finds the answer stored. */
export function histories({
  role,
  environment,
  redactor,
}: Pick<Process, "role" | "environment" | "redactor">): Histories {
  if (role === "slack") {
    return {
      firstCommitsOf: () => Promise.resolve([]),
      firstCommitsAt: () =>
        Promise.resolve("Only a worker can do that, so start or reload one with this file first."),
    };
  }
  const github = GitHub.from(environment.github, redactor);
  const repositories = new Repositories({
    dataDir: environment.dataDir,
    botEnv: environment.variables,
    github,
  });
  const read = new Map<RepoConfig, Promise<string[] | string>>();
  const explain = (error: unknown) => {
    if (error instanceof Refusal) return redactor.scrub(error.message);
    throw error;
  };
  return {
    firstCommitsOf: (id) => repositories.firstCommitsOf(id),
    firstCommitsAt(repo) {
      const commits = read.get(repo) ?? repositories.firstCommitsAt(repo).catch(explain);
      read.set(repo, commits);
      return commits;
    },
  };
}
