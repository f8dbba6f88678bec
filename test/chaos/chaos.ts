import { setMaxListeners } from "node:events";
import { SRE_A, SRE_B, SRE_GROUP } from "../support/team.ts";
import { allCards, liveCards } from "./cards.ts";
import { check } from "./check.ts";
import { causeFaults } from "./faults.ts";
import type { Records } from "./records.ts";
import { planRounds, playRound } from "./requests.ts";
import { createWorld, ROOTS } from "./world.ts";

/** A round that takes this long is stuck. It ends the run, and its cards are reported as unfinished. */
const ROUND_MS = 300_000;

export interface ChaosOptions {
  seed: number;
  requests: number;
  signal?: AbortSignal;
  onProgress?: (finished: number) => void;
}

/** Plays the requests while faults strike, then judges what was recorded. */
export async function chaos({ seed, requests, signal, onProgress }: ChaosOptions) {
  await using world = await createWorld(seed);
  const { team, fleet } = world;
  const rounds = planRounds(seed, requests);
  const requesters = rounds.flat().map(({ user }) => user);
  const approvers = [SRE_A, SRE_B, ...requesters];
  for (const user of requesters) team.slack.setUser(user);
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
  const playRoot = async (root: string) => {
    for (const round of rounds.filter(([first]) => first?.root === root)) {
      asked.push(...round.map(({ branch }) => branch));
      const stuck = setTimeout(end, ROUND_MS);
      await playRound(world, round, over.signal).finally(() => clearTimeout(stuck));
      finished += round.length;
      onProgress?.(finished);
    }
  };
  const striking = causeFaults(world, faults, over.signal).catch(fail);
  await Promise.all(ROOTS.map((root) => playRoot(root).catch(fail)));
  end();
  await striking;

  const cards = liveCards(team.slack);
  const records: Records = {
    approvers,
    requests: asked,
    applies: world.witness.applies(team.backend),
    approvals: world.approvals,
    pushes: world.remote.pushes,
    cards: cards.map(({ run, branch, status, buttons }) => ({ run, branch, status, buttons })),
    crashes: fleet.crashes,
    secrets: world.secrets,
    texts: {
      ...fleet.logs,
      "slack-requests.log": team.slack.requests.map(({ method, body }) => `${method} ${body}`).join("\n"),
      "slack-conversation.log": team.slack.transcript(),
    },
  };
  const cutShort = finished < requests ? [`after ${finished} of ${requests} requests`, ...errors] : errors;
  return {
    violations: [
      ...check(records),
      ...cutShort.map((cause) => ({ rule: "cut short", detail: String(cause) })),
    ],
    records,
    faults,
    repeatedCards: allCards(team.slack).length - cards.length,
  };
}
