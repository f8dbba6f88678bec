import { styleText } from "node:util";
import { Refusal } from "../support/errors.ts";
import { ALICE, BOB, INFRA, SETUP } from "./cast.ts";
import type { SampleRepository } from "./sample-repository.ts";
import { labelsOf, textOf, transcript } from "./slack/reading.ts";
import type { SlackStandIn } from "./slack/stand-in.ts";
import type { Message } from "./slack/workspace.ts";
import { STORIES } from "./stories.ts";

const STEP_TIMEOUT_MS = 120_000;

interface Stage {
  slack: SlackStandIn;
  sample: SampleRepository;
  signal: AbortSignal;
}

/** Applies main through the bot, so that the stories have something to change. */
export async function seed(stage: Stage): Promise<void> {
  narrate("Applying the sample's main branch, so that there is something to change…");
  await approve(stage, await plan(stage, SETUP, "plan infra --all"));
  await stage.sample.merge(STORIES.drift.branch);
}

/** Plan, approve, apply and merge, printing the conversation as it goes. */
export async function playPlainChange(stage: Stage): Promise<void> {
  const { slack, sample } = stage;
  const { command, branch } = STORIES.plain;
  narrate(`Alice types: /tf ${command}`);
  const card = await plan(stage, INFRA, command);
  await until(stage, card, () => hasReply(slack, card, "Approve or reject"));
  const printed = slack.thread(card);
  print(slack, [card, ...printed]);

  narrate("Bob presses Approve and confirms.");
  const seen = new Map(printed.map((reply) => [reply, textOf(reply)]));
  await approve(stage, card);
  await until(stage, card, () => hasReply(slack, card, "Applied in"));
  print(slack, [card, ...slack.thread(card).filter((reply) => seen.get(reply) !== textOf(reply))]);

  await sample.merge(branch);
  narrate(`Alice merges ${branch}, which frees aws/dev for everyone else.`);
}

export function narrate(text: string): void {
  console.log(`${styleText("bold", text)}\n`);
}

async function plan(stage: Stage, channel: string, command: string): Promise<Message> {
  const { slack, signal } = stage;
  await slack.command(ALICE, channel, command);
  const card = await slack.waitFor(() => slack.messages(channel)[0], { signal });
  await until(stage, card, () => offers(card, "Approve"));
  return card;
}

async function approve(stage: Stage, card: Message): Promise<void> {
  await stage.slack.click(BOB, card, "Approve");
  await until(stage, card, () => textOf(card).includes("Applied") && !offers(card, "Cancel"));
}

async function until({ slack, signal }: Stage, card: Message, isDone: () => boolean): Promise<void> {
  const hasFailed = () => /failed/i.test(card.text);
  await slack.waitFor(() => hasFailed() || isDone(), { signal, timeoutMs: STEP_TIMEOUT_MS });
  if (hasFailed()) throw new Refusal(`The demo's run failed:\n\n${named(slack, slack.transcript())}`);
}

function hasReply(slack: SlackStandIn, card: Message, text: string): boolean {
  return slack.thread(card).some((reply) => textOf(reply).includes(text));
}

function offers(card: Message, button: string): boolean {
  return labelsOf(card).some((label) => label.startsWith(button));
}

function print(slack: SlackStandIn, messages: Message[]): void {
  console.log(`${named(slack, transcript(messages))}\n`);
}

function named({ workspace }: SlackStandIn, text: string): string {
  return text.replaceAll(/<([@#])(\w+)>/g, (_, sign: string, id: string) => sign + workspace.nameOf(id));
}
