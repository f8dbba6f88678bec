import pLimit from "p-limit";
import { vi } from "vitest";
import { Repository } from "../support/repository.ts";
import { CHANNEL, DEV_A, resource, SRE_GROUP, Team, textOf } from "../support/team.ts";
import { asRelease } from "./releases.ts";

export const DRIFT_CHANNEL = "C0DRIFT";
export const CONVERGE_CHANNEL = "C0CONVERGE";

const INFRA = {
  channels: [CHANNEL],
  approvers: [SRE_GROUP],
  push_fixes: true,
  rules: [
    { match: ["pair", "placed"], approvals: 2 },
    { match: "stack/prod/**", after: "stack/dev/**" },
  ],
  // Every check reminds, so only an acknowledgement keeps this schedule quiet.
  drift: { cron: "*/5 * * * * *", channel: DRIFT_CHANNEL, match: "hotfix", remind_hours: 0.00001 },
};

const PLATFORM = {
  channels: [CONVERGE_CHANNEL],
  approvers: [SRE_GROUP],
  converge: { channel: CONVERGE_CHANNEL, poll_seconds: 2 },
};

/** One data folder, one Slack and one tfchat.yml, on which an old release and today's code take turns. */
export class Installation {
  readonly team: Team;
  readonly #oldBin: string;
  readonly #inTurn = pLimit(1);

  private constructor(team: Team, oldBin: string) {
    this.team = team;
    this.#oldBin = oldBin;
  }

  /** Everything but a bot. Call `team.stop` at the end. */
  static async create(oldBin: string) {
    const team = await Team.create({
      files: (world) => ({
        ...world.root("hotfix", resource("limit")),
        ...world.root("forgotten", resource("queue")),
        ...world.root("renamed", resource("old", "logs")),
        ...world.root("empty"),
        ...world.root("locked"),
        ...world.root("taken"),
        ...world.root("merged"),
        "local/main.tf": resource("kept"),
      }),
      // For the metrics.
      env: { PORT: "0" },
    });
    // Converge plans every root of its repository, so it gets one of its own.
    const platform = new Repository(team.root("dns", resource("zone")));
    team.atEnd(() => platform.remove());
    for (const channel of [DRIFT_CHANNEL, CONVERGE_CHANNEL]) team.slack.setChannel(channel);
    const repos = {
      infra: { ...INFRA, url: team.repository.url },
      platform: { ...PLATFORM, url: platform.url },
    };
    team.configure({ config: { lease_seconds: 10, sweep_seconds: 2, repos } });
    return new Installation(team, oldBin);
  }

  /**
   * Runs the old release for whatever `start` spawns before its first await, such as `team.startBot()`,
   * `team.audit()` or `team.spawn(…)`.
   */
  asOldRelease<T>(start: () => T): T {
    return asRelease(this.#oldBin, start);
  }

  /** Like `team.request`, for callers that work side by side: each must get its own card. */
  request(user: string, text: string) {
    return this.#inTurn(() => this.team.request(user, text));
  }

  /** Like `team.plan`, for callers that work side by side. */
  async plan(text: string, user = DEV_A) {
    const card = await this.request(user, `plan ${text}`);
    await this.team.waitFor(() => !/^\S+ (Queued|Planning)/.test(textOf(card)));
    return card;
  }

  /** Resolves when the running bot has finished this many drift checks since it started. */
  async driftChecks(count: number) {
    const { port } = await this.team.bot.logged("tfchat is ready");
    const finished = /^tfchat_outcomes_total\{outcome="checked",kind="drift"\} (\d+)$/m;
    await vi.waitUntil(
      async () => {
        const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
        return Number(finished.exec(metrics)?.[1]) >= count;
      },
      { timeout: 90_000, interval: 250 },
    );
  }
}
