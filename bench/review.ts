import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parsePlan } from "../src/review/plan-json.ts";
import { reviewPlan } from "../src/review/review.ts";
import { CHANNEL, DEV_B, resource, SRE_A, textOf, type Team } from "../test/support/team.ts";
import { APPLY, Baseline, CHANGED, PLAN, SHOW } from "./baseline.ts";
import { ACK_MS, PATIENCE_MS, planChange, startTeam } from "./driving.ts";
import { compared, duration, median, megabytes, timed, type Options, type Row } from "./figures.ts";
import { footprintOf, memoryOf, quiet } from "./processes.ts";
import { numbered, putState } from "./samples.ts";

const ROOT = "large";
/** Terraform's time to plan grows with the square of a block's instances, and of the number of blocks. */
const PER_BLOCK = 50;
const ASK_EVERY_MS = 250;
const MOST_MEGABYTES = 400;
/** For ten times the resources. Quadratic work would take a hundred times as long. */
const NEAR_LINEAR = 15;
const PASSWORD = "correct-horse-battery";
const DIFF_MEGABYTES = 60;

export async function* review(options: Options): AsyncGenerator<Row> {
  yield* renames(options);
  const bytes = options.sized(DIFF_MEGABYTES, 2) * 2 ** 20;
  yield await largeDiff("3 values of one line each", 3, () => noise(bytes / 3));
  yield await largeDiff("1,000 values of many lines", 1000, () =>
    noise(bytes / 1000).replaceAll(/.{250}/g, "$&\n"),
  );
}

/** It compresses badly, so the saved plan and the stored diff are large too. */
function noise(length: number): string {
  return randomBytes(Math.ceil(length / 2)).toString("hex");
}

/** A new bot plans, reviews, masks, stores, uploads and applies. Each value ends in a secret. */
async function largeDiff(shape: string, count: number, value: () => string): Promise<Row> {
  const values = Array.from({ length: count }, () => value() + PASSWORD);
  const files = Object.fromEntries(values.map((text, index) => [`${ROOT}/values/${index}.txt`, text]));
  await using team = await startTeam({ files: (made) => ({ ...made.root(ROOT), ...files }) });
  team.repository.commit("large", {
    [`${ROOT}/main.tf`]: `variable "password" {
  default   = "${PASSWORD}"
  sensitive = true
}

resource "terraform_data" "large" {
  count = ${count}
  input = file("values/\${count.index}.txt")
}
`,
  });
  const { card } = await planChange(team, "infra@large", ROOT);
  const { content } = await team.waitFor(() => team.slack.files(card)[0], PATIENCE_MS);
  assert.equal(content.split("(sensitive)").length - 1, count, "The diff is not whole, or not masked");
  await team.press(SRE_A, card, "Approve");
  await team.waitFor(() => textOf(card).startsWith("✅ Applied"), PATIENCE_MS);
  await quiet(team.bot.pid);
  const { total, figure } = footprintOf(team.bot.pid, "VmHWM");
  return {
    measure: `A diff of ${megabytes(content.length / 2 ** 20)} in ${shape}: peak memory from plan to apply`,
    figure,
    target: `≤ ${MOST_MEGABYTES} MB`,
    met: total <= MOST_MEGABYTES,
  };
}

async function* renames({ rounds, sized }: Options): AsyncGenerator<Row> {
  const tenth = sized(1000 / PER_BLOCK) * PER_BLOCK;
  const size = tenth * 10;
  await using bare = new Baseline();
  const stateOf = await stateTemplate(bare);
  const renamedPlan = async (dir: string, count: number) => {
    bare.write({ [`${dir}/main.tf`]: blocks("after", count), [`${dir}/terraform.tfstate`]: stateOf(count) });
    await bare.terraform(dir, PLAN, CHANGED);
    await bare.terraform(dir, SHOW);
    return readFileSync(bare.stdout, "utf8");
  };
  const smallJson = await renamedPlan("small", tenth);
  const largeJson = await renamedPlan(ROOT, size);
  // Untimed, or compiling the code would be charged to whichever size came first.
  analyse(largeJson, size);

  await using team = await startTeam({ files: (made) => made.root(ROOT, blocks("before", size)) });
  await putState(team, ROOT, stateOf(size));
  const list = (): number[] => [];
  const [shows, afterCounts, peaks, acks, small, large] = [list(), list(), list(), list(), list(), list()];
  let reconnections = 0;
  for (let round = 0; round < rounds; round++) {
    shows.push(await timed(() => bare.terraform(ROOT, SHOW)));
    large.push(await timed(() => analyse(largeJson, size)));
    small.push(await timed(() => analyse(smallJson, tenth)));

    if (round > 0) await team.startBot();
    team.repository.commit("rename", { [`${ROOT}/main.tf`]: blocks("after", size) });
    const connected = connections(team);
    const { card, counts, reviewed } = await whileAsking(team, acks, async () => {
      const planned = await planChange(team, "infra@rename", ROOT);
      await team.waitFor(() => team.slack.files(planned.card).length > 0);
      return planned;
    });
    afterCounts.push(reviewed - counts);
    peaks.push(memoryOf(team.bot.pid, "VmHWM"));
    reconnections += connections(team) - connected;

    // Stopping the bot ends the second plan, which checks the moved blocks and would slow the next round.
    await team.press(SRE_A, card, "Reject");
    await team.shows(card, "Rejected");
    await team.bot.stop();
  }

  const measure = `Reviewing ${size} renamed resources`;
  const reviews = afterCounts.map((time) => time - median(shows));
  yield compared(`${measure}: counts → card, less \`show -json\``, reviews, 1, "bare `show -json`", shows);
  yield {
    measure: `${measure}: the bot's peak memory`,
    figure: megabytes(Math.max(...peaks)),
    target: `< ${MOST_MEGABYTES} MB`,
    met: Math.max(...peaks) < MOST_MEGABYTES,
  };
  yield {
    measure: `${measure}: slowest acknowledgement meanwhile`,
    figure: `${duration(Math.max(...acks))}, ${reconnections} reconnections`,
    target: "< 3 s, connection kept",
    met: Math.max(...acks) < ACK_MS && reconnections === 0,
  };
  yield compared(`${measure}: growth of the analysis alone`, large, NEAR_LINEAR, `${tenth} resources`, small);
}

function blocks(prefix: string, count: number): string {
  const block = (name: string, index: number) => `resource "terraform_data" "${name}" {
  count = ${PER_BLOCK}
  input = "item-${index}-\${count.index}"
}
`;
  return numbered(prefix, count / PER_BLOCK)
    .map(block)
    .join("\n");
}

/** Applying thousands of resources takes minutes, so one real instance is copied. */
async function stateTemplate(bare: Baseline): Promise<(count: number) => string> {
  bare.write({ "template/main.tf": resource("template", "PLACEHOLDER") });
  await bare.terraform("template", PLAN, CHANGED);
  await bare.terraform("template", APPLY);
  const state = JSON.parse(readFileSync(join(bare.dir, "template/terraform.tfstate"), "utf8"));
  const [real] = state.resources;
  const instance = (block: number, key: number) => {
    const copy = JSON.parse(
      JSON.stringify(real.instances[0]).replaceAll("PLACEHOLDER", `item-${block}-${key}`),
    );
    return { ...copy, index_key: key, attributes: { ...copy.attributes, id: crypto.randomUUID() } };
  };
  return (count) => {
    const resources = numbered("before", count / PER_BLOCK).map((name, block) => ({
      ...real,
      name,
      instances: Array.from({ length: PER_BLOCK }, (_, key) => instance(block, key)),
    }));
    return JSON.stringify({ ...state, resources });
  };
}

function analyse(json: string, count: number): void {
  const { counts, moves } = reviewPlan(parsePlan(json), {});
  assert.equal(counts.destroy, count);
  assert.ok(moves.length > 0, "The review did not see the rename");
}

/** Pings are answered on the same event loop as commands, so a stall of either shows in these latencies. */
async function whileAsking<T>(team: Team, latencies: number[], work: () => Promise<T>): Promise<T> {
  const done = new AbortController();
  const ask = async () => {
    while (!done.signal.aborted) {
      latencies.push((await team.slack.command(DEV_B, CHANNEL, "help")).latencyMs);
      await sleep(ASK_EVERY_MS);
    }
  };
  const [result] = await Promise.all([work().finally(() => done.abort()), ask()]);
  return result;
}

function connections({ slack }: Team): number {
  return slack.requests.filter(({ method }) => method === "apps.connections.open").length;
}
