import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Webhook } from "../support/github-payloads.ts";
import { GitHubStandIn } from "../support/github-stand-in.ts";
import { RedisServer } from "../support/redis-server.ts";
import { Repository } from "../support/repository.ts";
import { CHANNEL, SRE_GROUP, Team } from "../support/team.ts";
import { Fleet } from "./fleet.ts";
import type { Approval, Command, FailedCheck, Restriction } from "./records.ts";
import { Remote } from "./remote.ts";
import { Witness } from "./witness.ts";

/**
 * People work in all pairs of roots at once, and a request changes one root of a pair, or both. Two pairs share a
 * repository, so that unrelated merges get in their way. More would spend the run on planning again.
 */
export const PAIRS = [
  { repo: "infra", roots: ["network", "cluster"] },
  { repo: "data", roots: ["database", "backups"] },
  { repo: "infra", roots: ["storage", "queue"] },
  { repo: "edge", roots: ["dns", "mail"] },
  { repo: "apps", roots: ["web", "api"] },
  { repo: "tools", roots: ["builds", "alerts"] },
];
/** Its roots are applied only from a pull request whose checks have passed. */
export const GUARDED = "data";
export const ORDERED = { upstream: "network", downstream: "cluster" };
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
  const team = await Team.create({
    env: { ...redis.env, ...github.env("app"), PORT: "0", ...planted },
  });
  const remotes = new Map<string, Remote>();
  for (const name of new Set(PAIRS.map(({ repo }) => repo))) {
    const roots = PAIRS.filter(({ repo }) => repo === name).flatMap((pair) => pair.roots);
    const files = roots.map((root) => [`${root}/main.tf`, witness.rootModule(root, team.backend)]);
    const repository = new Repository(Object.fromEntries(files));
    team.atEnd(() => repository.remove());
    remotes.set(name, new Remote(repository, github.addRepository(`acme/${name}`, repository)));
  }
  const env: Record<string, string> = { TF_VAR_password: "${CHAOS_PASSWORD}", VENDOR: "${CHAOS_VENDOR}" };
  const configure = (approvers = [SRE_GROUP]) => {
    const repos = [...remotes].map(([name, { url }]) => [
      name,
      {
        url,
        github: `acme/${name}`,
        channels: [CHANNEL],
        approvers,
        env,
        autoplan: { authors: [AUTOPLANNED] },
        // A root with a provisioner would otherwise be affected by the stamps of every other.
        inputs: ["./*.stamp"],
        ...(name === GUARDED && { require: ["checks_passed"] }),
        ...(name === "infra" && { rules: [{ match: ORDERED.downstream, depends_on: ORDERED.upstream }] }),
      },
    ]);
    team.configure({
      config: { lease_seconds: LEASE_SECONDS, sweep_seconds: 3, repos: Object.fromEntries(repos) },
    });
  };
  configure();
  const fleet = new Fleet(team);
  team.atEnd(() => redis.stop());
  team.atEnd(() => github.stop());
  team.atEnd(() => witness.close());
  return {
    seed,
    team,
    redis,
    github,
    witness,
    fleet,
    remotes,
    /** Writes tfchat.yml. */
    configure,
    /** The roots' variables, which a reload changes. */
    env,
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
