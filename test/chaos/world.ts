import { randomUUID } from "node:crypto";
import { RedisServer } from "../support/redis-server.ts";
import { Team } from "../support/team.ts";
import { Fleet } from "./fleet.ts";
import type { Approval } from "./records.ts";
import { Remote } from "./remote.ts";
import { Witness } from "./witness.ts";

export const ROOTS = ["network", "database", "cluster", "storage"];
export const LEASE_SECONDS = 5;

export type World = Awaited<ReturnType<typeof createWorld>>;

/** Everything around the bot, on loopback. The fleet is not started yet. */
export async function createWorld(seed: number) {
  const planted = { CHAOS_PASSWORD: randomUUID(), CHAOS_VENDOR: randomUUID() };
  const witness = await Witness.start(seed);
  const redis = await RedisServer.start();
  const team = await Team.create({
    files: ({ backend }) =>
      Object.fromEntries(ROOTS.map((root) => [`${root}/main.tf`, witness.rootModule(root, backend)])),
    repo: { env: { TF_VAR_password: "${CHAOS_PASSWORD}", VENDOR: "${CHAOS_VENDOR}" } },
    config: { lease_seconds: LEASE_SECONDS, sweep_seconds: 3 },
    env: { ...redis.env, ...planted },
  });
  const fleet = new Fleet(team);
  team.atEnd(() => redis.stop());
  team.atEnd(() => witness.close());
  return {
    seed,
    team,
    redis,
    witness,
    fleet,
    remote: new Remote(team.repository),
    approvals: [] as Approval[],
    secrets: {
      ...planted,
      "the Redis password": redis.password,
      TFCHAT_SECRET_KEY: redis.env.TFCHAT_SECRET_KEY!,
      SLACK_BOT_TOKEN: team.slack.api.botToken,
      SLACK_APP_TOKEN: team.slack.api.appToken,
    },
    async [Symbol.asyncDispose]() {
      await fleet.stop();
      await team.stop();
    },
  };
}
