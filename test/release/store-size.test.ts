import { expect, test } from "vitest";
import { RedisServer } from "../support/redis-server.ts";
import { DEV_A, resource, runIdOf, Team, textOf } from "../support/team.ts";

const ROOTS = Array.from({ length: 50 }, (_, at) => `clean/root-${at}`);
const BRANCHES = ["one", "two", "three", "four", "five"];
const PATIENCE_MS = 300_000;

/** 11 MB of diff, half of it hashes, which no compression shrinks by much. */
const large = (seed: number) => `resource "terraform_data" "policy" {
  count = 130
  input = join("\\n", [for line in range(600) : "allow principal \${line} to read the objects of the bucket named \${sha256("${seed}-\${count.index}-\${line}")}"])
}
`;

/** Bytes and keys, of those that match. */
const SIZE = `local bytes, names = 0, redis.call("KEYS", ARGV[1])
for _, name in ipairs(names) do bytes = bytes + redis.call("MEMORY", "USAGE", name, "SAMPLES", 0) end
return { bytes, #names }`;

test(
  "what large plans, clean drift checks and deleted branches leave in Redis",
  { timeout: 900_000 },
  async () => {
    await using redis = await RedisServer.start();
    await using team = await Team.start({
      env: redis.env,
      files: (world) => Object.assign(world.root("large"), ...ROOTS.map((dir) => world.root(dir))),
    });
    const sizeOf = async (keys: string) => {
      const [bytes, count] = (await redis.command("EVAL", SIZE, "0", `tfchat:${keys}`))
        .split("\n")
        .map(Number);
      return { bytes: bytes!, count: count! };
    };
    const finish = async (command: string, end: RegExp) => {
      await expect.poll(() => team.slack.sockets.connections, { timeout: PATIENCE_MS }).toBeGreaterThan(0);
      const card = await team.request(DEV_A, command);
      await team.waitFor(() => end.test(textOf(card)), PATIENCE_MS);
      return card;
    };

    for (const name of BRANCHES) {
      team.repository.commit(name, team.root(`new/${name}`, resource(name)));
      const card = await finish(`plan infra@${name} new/${name}`, /Awaiting approval/);
      await team.ask(DEV_A, `cancel ${runIdOf(card)}`);
      team.repository.deleteBranch(name);
    }

    const logged = async () => ({
      ...(await sizeOf("audit")),
      count: Number(await redis.command("XLEN", "tfchat:audit")),
    });
    const before = await logged();
    await finish("drift infra clean/*", /No drift/);
    const after = await logged();
    const audit = { bytes: after.bytes - before.bytes, count: after.count - before.count };
    const records = await sizeOf("record:infra:new*");
    const states = (await sizeOf("state:*")).count - ROOTS.length;

    for (const seed of [1, 2, 3, 4]) {
      team.repository.commit("large", { "large/main.tf": large(seed) });
      await finish("plan infra@large large", /Awaiting approval/);
    }
    const plans = {
      all: await sizeOf("vault:*"),
      forAMonth: await sizeOf("vault:detail-*"),
      diffs: await sizeOf("vault:diff-*"),
      bundles: await sizeOf("vault:bundle-*"),
    };

    console.log(JSON.stringify({ audit, records, states, plans }));
    expect([audit.count, records.count, states, plans.bundles.count]).toEqual([2, 0, 0, 1]);
    expect(plans.forAMonth.bytes).toBeLessThan(1_000_000);
  },
);
