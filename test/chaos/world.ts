import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Webhook } from "../support/github-payloads.ts";
import { GitHubStandIn } from "../support/github-stand-in.ts";
import { RedisServer } from "../support/redis-server.ts";
import { Team } from "../support/team.ts";
import { Fleet } from "./fleet.ts";
import type { Approval, Command, FailedCheck, Restriction } from "./records.ts";
import { Remote } from "./remote.ts";
import { Witness } from "./witness.ts";

/** People work in all pairs at once. A request changes one root of a pair, or both. */
export const PAIRS = [
  ["network", "cluster"],
  ["database", "backups"],
  ["storage", "queue"],
  ["dns", "mail"],
];
/** These are applied only from a pull request whose checks have passed. */
export const GUARDED = PAIRS[1]!;
/** This author's pull requests are planned unasked. */
export const AUTOPLANNED = "robot";
export const LEASE_SECONDS = 5;

export type World = Awaited<ReturnType<typeof createWorld>>;

/** Everything around the bot, on loopback. The fleet is not started yet. */
export async function createWorld(seed: number) {
  const planted = { CHAOS_PASSWORD: randomUUID(), CHAOS_VENDOR: randomUUID() };
  const witness = await Witness.start(seed);
  const redis = await RedisServer.start();
  const github = await GitHubStandIn.start();
  const env = { TF_VAR_password: "${CHAOS_PASSWORD}", VENDOR: "${CHAOS_VENDOR}" };
  const team = await Team.create({
    files: ({ backend }) =>
      Object.fromEntries(PAIRS.flat().map((root) => [`${root}/main.tf`, witness.rootModule(root, backend)])),
    repo: {
      env,
      github: "acme/infra",
      autoplan: { authors: [AUTOPLANNED] },
      // A root with a provisioner would otherwise be affected by the stamps of every other.
      inputs: ["./*.stamp"],
      rules: [
        { match: "cluster", depends_on: "network" },
        ...GUARDED.map((match) => ({ match, require: ["checks_passed"] })),
      ],
    },
    config: { lease_seconds: LEASE_SECONDS, sweep_seconds: 3 },
    env: { ...redis.env, ...github.env("app"), PORT: "0", ...planted },
  });
  const hosted = github.addRepository("acme/infra", team.repository);
  const fleet = new Fleet(team);
  team.atEnd(() => redis.stop());
  team.atEnd(() => github.stop());
  team.atEnd(() => witness.close());
  return {
    seed,
    team,
    redis,
    github,
    hosted,
    witness,
    fleet,
    remote: new Remote(team.repository, hosted),
    /** The roots' variables, which a reload changes. */
    env: env as Record<string, string>,
    approvals: [] as Approval[],
    commands: [] as Command[],
    restrictions: [] as Restriction[],
    failedChecks: [] as FailedCheck[],
    events: new EventEmitter<{ acknowledged: [] }>(),
    secrets: {
      ...planted,
      "the Redis password": redis.password,
      TFCHAT_SECRET_KEY: redis.env.TFCHAT_SECRET_KEY!,
      SLACK_BOT_TOKEN: team.slack.api.botToken,
      SLACK_APP_TOKEN: team.slack.api.appToken,
      GITHUB_WEBHOOK_SECRET: github.webhookSecret,
    },
    /** Resolves with whether the bot took it. GitHub itself sends no webhook twice. */
    async send(webhook: Webhook) {
      const url = `http://127.0.0.1:${fleet.webhookPort}/github/events`;
      return (await github.sendWebhook(url, webhook).catch(() => undefined))?.status === 202;
    },
    async [Symbol.asyncDispose]() {
      await fleet.stop();
      await team.stop();
    },
  };
}
