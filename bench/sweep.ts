import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { RedisServer } from "../test/support/redis-server.ts";
import { DEV_A, resource, textOf, type Team } from "../test/support/team.ts";
import { APPLY, Baseline, CHANGED, INIT, PLAN } from "./baseline.ts";
import { isUnderWay, PATIENCE_MS, startTeam, thenQuiet } from "./driving.ts";
import { alternately, compared, timed, type Options, type Row } from "./figures.ts";
import { numbered, padding, putState, roots } from "./samples.ts";

const MAIN = resource("network") + resource("cluster") + resource("database");

export async function* sweep(options: Options): AsyncGenerator<Row> {
  await using bare = new Baseline();
  bare.write({ "template/main.tf": MAIN });
  await bare.terraform("template", PLAN, CHANGED);
  await bare.terraform("template", APPLY);
  const state = readFileSync(join(bare.dir, "template/terraform.tfstate"), "utf8");

  const { count, times } = yield* onOneWorker(options, bare, state);
  const time = await onTwoWorkers(options, count * 10, state);
  const measure = `Warm drift sweep of ${count * 10} roots over two workers`;
  yield compared(measure, [time], 11, `sweep of ${count}`, times);
}

async function* onOneWorker({ rounds, sized }: Options, bare: Baseline, state: string) {
  const few = numbered("live/few/r", sized(20, 2));
  const all = [...few, ...numbered("live/more/r", few.length * 9)];
  await using team = await startTeam({
    files: (made) => ({ ...padding(sized(5000)), ...roots(made, all, MAIN) }),
  });
  for (const dir of all) await putState(team, dir, state);

  await bare.git(".", "clone", team.repository.url, "clone");
  const input = all.join("\n");
  const inEveryRoot = (args: string[]) =>
    bare.run("clone", "xargs", ["-P2", "-I{}", "terraform", "-chdir={}", ...args], { input });
  await inEveryRoot(INIT);
  await check(team, "live/**", all.length);

  const [large, small, plans]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < rounds; round++) {
    const checkNewCommit = (glob: string, count: number) => {
      team.repository.commit("main", { "NOTES.md": `${round} ${glob}\n` });
      return check(team, glob, count);
    };
    await alternately(round, [
      async () => large.push(await checkNewCommit("live/**", all.length)),
      async () => plans.push(await timed(() => inEveryRoot(PLAN))),
      async () => small.push(await checkNewCommit("live/few/**", few.length)),
    ]);
  }

  const measure = `Warm drift sweep of ${all.length} roots`;
  yield compared(measure, large, 1.5, "bare `plan` under `xargs -P2`", plans);
  yield compared(`${measure}, growth`, large, 11, `sweep of ${few.length}`, small);
  return { count: all.length, times: large };
}

/** One round, since it takes minutes. */
async function onTwoWorkers({ sized }: Options, count: number, state: string): Promise<number> {
  const all = numbered("live/r", count);
  await using redis = await RedisServer.start();
  await using team = await startTeam({
    env: redis.env,
    files: (made) => ({ ...padding(sized(5000)), ...roots(made, all, MAIN) }),
  });
  for (const dir of all) await putState(team, dir, state);
  await check(team, "live/**", count);
  // After some sweeps, each worker has met every root. The copy saves running those.
  cpSync(join(team.dir, "bot/snapshots"), join(team.dir, "second/snapshots"), { recursive: true });
  const second = await team.startBot({ name: "second", role: "worker" });
  await check(team, "live/r00*", Math.min(count, 10));

  team.repository.commit("main", { "NOTES.md": "A new commit\n" });
  const linesBefore = second.lines.length;
  const time = await check(team, "live/**", count);
  const share = second.lines.slice(linesBefore).filter((line) => line.includes('"msg":"no changes"'));
  assert.ok(share.length > count / 4, `The second worker checked ${share.length} of ${count} roots`);
  return time;
}

function check(team: Team, glob: string, count: number): Promise<number> {
  const clean = new RegExp(`No drift.* ${count} clean`);
  return thenQuiet(
    team,
    timed(async () => {
      const card = await team.request(DEV_A, `drift infra ${glob}`);
      await team.waitFor(() => !isUnderWay(card), PATIENCE_MS + count * 1000);
      assert.match(textOf(card), clean);
    }),
  );
}
