import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { execaNode } from "execa";
import { SlackStandIn } from "../src/demo/slack/stand-in.ts";
import { CHANNEL, DEV_A, type Team } from "../test/support/team.ts";
import { ACK_MS, cardsSince, ends, isUnderWay, requestPlan, startTeam, thenQuiet } from "./driving.ts";
import { alternately, duration, percentile, type Options, type Row } from "./figures.ts";
import { numbered, roots } from "./samples.ts";

const BUSY = ["busy/a", "busy/b"];
const LINKS = 300;
const SPIN_UP_MS = 1500;
const DRAIN_MS = 120_000;

/** Both apps are measured while the bot's two plan slots compute. */
export async function* burst({ rounds, sized }: Options): AsyncGenerator<Row> {
  const dirs = numbered("live/r", sized(20));
  const commands = Array.from(
    { length: sized(200) },
    (_, index) => `plan infra ${dirs[index % dirs.length]}`,
  );
  await using team = await startTeam({
    files: (made) => ({ ...roots(made, dirs), ...roots(made, BUSY, longPlan()) }),
  });
  await using empty = await startEmptyApp();
  const send = async (slack: SlackStandIn) => {
    const acks = await Promise.all(commands.map((text) => slack.command(DEV_A, CHANNEL, text)));
    return acks.map(({ latencyMs }) => latencyMs);
  };

  const [acks, emptyAcks]: [number[], number[]] = [[], []];
  let lost = 0;
  for (let round = 0; round < rounds; round++) {
    const busy = await Promise.all(BUSY.map((dir) => requestPlan(team, "infra", dir)));
    const allBusy = () => busy.every((card) => card.text.includes("Planning"));
    await team.waitFor(allBusy);
    await sleep(SPIN_UP_MS);
    const start = team.slack.workspace.messages.length;
    await alternately(round, [
      async () => emptyAcks.push(...(await thenQuiet(team, send(empty.slack)))),
      async () => {
        acks.push(...(await send(team.slack)));
        // What the bot does after acknowledging must not be charged to the empty app.
        await thenQuiet(
          team,
          team.waitFor(() => cardsSince(team, start).length >= commands.length).catch(() => {}),
        );
      },
    ]);
    assert.ok(allBusy(), "The workers did not stay busy");
    for (const card of busy) await team.press(DEV_A, card, "Cancel");
    for (const card of busy) await ends(team, card, /Cancelled/);
    lost += commands.length - (await thenQuiet(team, served(team, start, commands.length)));
  }

  yield {
    measure: `Acknowledging ${commands.length} commands at once, all workers busy`,
    figure: `${latencies(acks)}, ${lost} lost`,
    baseline: `empty Bolt app: ${latencies(emptyAcks)}`,
    target: "all < 3 s, none lost",
    met: Math.max(...acks) < ACK_MS && lost === 0,
  };
}

/** Keeps a core at work for minutes. As a chain it can be cancelled at once, which a large count cannot. */
function longPlan(): string {
  const link = (index: number) => `resource "terraform_data" "link${index}" {
  count      = 1
  input      = length([for a in range(200 + count.index) : [for b in range(1000) : a * b]])
  depends_on = [${index > 0 ? `terraform_data.link${index - 1}` : ""}]
}
`;
  return Array.from({ length: LINKS }, (_, index) => link(index)).join("");
}

/** How many commands were planned, or replaced by a later one for the same root. */
async function served(team: Team, start: number, expected: number): Promise<number> {
  const ended = () => cardsSince(team, start).filter((card) => !isUnderWay(card));
  await team.waitFor(() => ended().length >= expected, DRAIN_MS).catch(() => {});
  return ended().filter((card) => /No changes|Superseded/.test(card.text)).length;
}

function latencies(times: number[]): string {
  const at = (share: number) => duration(percentile(times, share));
  return `p50 ${at(0.5)}, p99 ${at(0.99)}, most ${at(1)}`;
}

async function startEmptyApp() {
  const slack = await SlackStandIn.start({ users: { [DEV_A]: {} }, channels: { [CHANNEL]: {} } });
  const app = execaNode(new URL("empty-app.ts", import.meta.url), {
    env: slack.env(),
    extendEnv: false,
    stderr: "inherit",
    reject: false,
  });
  const stop = async () => {
    app.kill();
    await app;
    await slack.stop();
  };
  await slack
    .waitFor(() => slack.sockets.connections > 0)
    .catch(async (error: unknown) => {
      await stop();
      throw error;
    });
  return { slack, [Symbol.asyncDispose]: stop };
}
