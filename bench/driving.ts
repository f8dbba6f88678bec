import assert from "node:assert/strict";
import type { Message } from "../src/demo/slack/workspace.ts";
import type { Files } from "../test/support/repository.ts";
import { CHANNEL, DEV_A, labelsOf, Team, textOf, type TeamOptions } from "../test/support/team.ts";
import { stopwatch } from "./figures.ts";
import { quiet } from "./processes.ts";

export const PATIENCE_MS = 600_000;
/** Slack's limit for an acknowledgement. */
export const ACK_MS = 3000;

const UNDER_WAY = /^\S+ \*?(Queued|Planning|Checking|Approved|Waiting|Applying)/;
const OPTIONAL_CHECKS_OFF = { fmt: "off", tflint: "off", lock_file: "off", pinning: "off" };

/** Starts a bot, and proves by a plan that Terraform cannot see the bot's config file. */
export async function startTeam(options: TeamOptions & { files: (team: Team) => Files }): Promise<Team> {
  const probe = ({ configPath }: Team) =>
    `resource "terraform_data" "unconfined" {\n  count = fileexists("${configPath}") ? 1 : 0\n}\n`;
  const team = await Team.start({
    ...options,
    files: (made) => ({ ...options.files(made), ...made.root("probe", probe(made)) }),
    repo: { checks: OPTIONAL_CHECKS_OFF },
    config: { isolation: "bubblewrap", concurrency: { plans: 2 } },
  });
  try {
    await plan(team, "infra", "probe", /No changes/);
    return team;
  } catch (error) {
    await team.stop();
    throw new Error("Could not confirm that isolation is on", { cause: error });
  }
}

export function isUnderWay(card: Message): boolean {
  return UNDER_WAY.test(card.text);
}

export function cardsSince(team: Team, start: number): Message[] {
  return team.slack.workspace.messages
    .slice(start)
    .filter((message) => !message.threadTs && !message.visibleTo);
}

/** Types a plan command. Several may be under way at once, if their directories differ. */
export async function requestPlan(team: Team, target: string, dir: string): Promise<Message> {
  const start = team.slack.workspace.messages.length;
  await team.slack.command(DEV_A, CHANNEL, `plan ${target} ${dir}`);
  return team.waitFor(() => cardsSince(team, start).find((card) => card.text.includes(dir)));
}

/** Waits for the card to come to rest. A run that ends in any other way than `expected` yields no figure. */
export async function ends(team: Team, card: Message, expected: RegExp): Promise<void> {
  await team.waitFor(() => !isUnderWay(card), PATIENCE_MS);
  assert.match(textOf(card), expected);
}

/** Resolves with the time from the command to the final card. */
export async function plan(team: Team, target: string, dir: string, expected: RegExp): Promise<number> {
  const elapsed = stopwatch();
  await ends(team, await requestPlan(team, target, dir), expected);
  return elapsed();
}

/** Resolves with the times from the command to the counts, and to the card with Approve. */
export async function planChange(team: Team, target: string, dir: string) {
  const elapsed = stopwatch();
  const card = await requestPlan(team, target, dir);
  await team.waitFor(() => /\d to add/.test(textOf(card)) || !isUnderWay(card), PATIENCE_MS);
  const counts = elapsed();
  await ends(team, card, /Awaiting approval/);
  const reviewed = elapsed();
  assert.ok(labelsOf(card).includes("Approve"), textOf(card));
  return { card, counts, reviewed };
}

export async function thenQuiet<T>(team: Team, work: Promise<T>): Promise<T> {
  const result = await work;
  await quiet(team.bot.pid);
  return result;
}
