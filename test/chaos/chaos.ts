import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { SRE_A, SRE_B, SRE_GROUP } from "../support/team.ts";
import { readCards, type ShownCard } from "./cards.ts";
import { check, outstanding } from "./check.ts";
import { causeFaults } from "./faults.ts";
import type { Records } from "./records.ts";
import { playRound, reaches } from "./requester.ts";
import { planRounds, type Request } from "./rounds.ts";
import { createWorld, type World } from "./world.ts";

/** A round that takes this long is stuck. It ends the run, and its cards are reported as unfinished. */
const ROUND_MS = 600_000;
/** How long the bot has, after the last fault, to finish what it owes. */
const SETTLE_MS = 90_000;

export interface ChaosOptions {
  seed: number;
  requests: number;
  /** By name. The seed chooses those that follow. */
  firstFaults?: string[];
  signal?: AbortSignal;
  onProgress?: (finished: number) => void;
}

/** Plays the requests while faults strike, then judges what was recorded. */
export async function chaos({ seed, requests, firstFaults = [], signal, onProgress }: ChaosOptions) {
  await using world = await createWorld(seed);
  const { team, fleet } = world;
  const rounds = planRounds(seed, requests);
  const people = rounds.flat(2).flatMap(({ user, canceller }) => [user, canceller]);
  const approvers = [SRE_A, SRE_B, ...people];
  for (const user of people) team.slack.setUser(user);
  team.slack.setGroup(SRE_GROUP, approvers);
  await fleet.startAll();

  const over = new AbortController();
  const end = () => over.abort();
  setMaxListeners(0, over.signal);
  signal?.addEventListener("abort", end);
  const errors: unknown[] = [];
  const fail = (error: Error) => {
    if (error.name !== "AbortError") errors.push(error);
    end();
  };

  const faults: string[] = [];
  const asked: string[] = [];
  let finished = 0;
  const playPair = async (ofPair: Request[][]) => {
    for (const round of ofPair) {
      asked.push(...round.map(({ branch }) => branch));
      const stuck = setTimeout(end, ROUND_MS);
      await playRound(world, round, over.signal).finally(() => clearTimeout(stuck));
      finished += round.length;
      onProgress?.(finished);
    }
  };
  const striking = causeFaults(world, firstFaults, faults, over.signal).catch(fail);
  await Promise.all(rounds.map((ofPair) => playPair(ofPair).catch(fail)));
  end();
  await striking;

  const record = () => ({ ...observe(world), approvers, requests: asked });
  const deadline = Date.now() + (finished === requests ? SETTLE_MS : 0);
  while (Date.now() < deadline && outstanding({ ...record(), texts: {} }).length > 0) {
    await rejectLateCards(world);
    await sleep(1000);
  }

  const records: Records = { ...record(), texts: textsOf(world) };
  const cutShort = finished < requests ? [`after ${finished} of ${requests} requests`, ...errors] : errors;
  return {
    violations: [
      ...check(records),
      ...cutShort.map((cause) => ({ rule: "cut short", detail: String(cause) })),
    ],
    records,
    faults,
  };
}

/** A command that was never acknowledged may still be carried out, after its author has finished. */
async function rejectLateCards({ team: { slack } }: World) {
  for (const { buttons, message } of readCards(slack).live) {
    if (buttons.includes("Reject")) await reaches(slack.click(SRE_A, message, "Reject"));
  }
}

function observe({ team, witness, remotes, fleet, ...world }: World) {
  const { approvals, commands, restrictions, failedChecks, secrets } = world;
  const { live, dead } = readCards(team.slack);
  const brief = ({ message: _message, text: _text, bases: _bases, ...card }: ShownCard) => card;
  return {
    approvals,
    commands,
    restrictions,
    failedChecks,
    secrets,
    replies: team.slack.workspace.messages.flatMap(
      ({ visibleTo, text }) => visibleTo ?? /^<@(\w+)> unlocked/.exec(text)?.[1] ?? [],
    ),
    applies: witness.applies(team.backend),
    pushes: [...remotes.values()].flatMap(({ pushes }) => pushes).toSorted((a, b) => a.at - b.at),
    pulls: [...remotes.values()].flatMap(({ pullRequests }) => pullRequests),
    cards: live.map(brief),
    deadCards: dead.map(brief),
    crashes: fleet.crashes,
  };
}

function textsOf({ fleet, remotes, team: { slack } }: World) {
  return {
    ...fleet.logs,
    "slack-requests.log": slack.requests.map(({ method, body }) => `${method} ${body}`).join("\n"),
    "slack-conversation.log": slack.transcript(),
    "github.log": JSON.stringify(
      [...remotes.values()].map(({ hosted }) => [hosted.comments, hosted.statuses]),
      undefined,
      2,
    ),
  };
}
