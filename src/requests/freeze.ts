import { nanoid } from "nanoid";
import { scopeContains } from "../config/freeze-scope.ts";
import type { RepoConfig } from "../config/schema.ts";
import type { Refused } from "../runs/approvals.ts";
import {
  describeFreeze,
  freezeLabel,
  isInForce,
  unfreezeCommand,
  type Freeze,
  type FreezeScope,
  type StoredFreeze,
} from "../runs/freezes.ts";
import { code, listOf, moment, person, say, typed, type Phrase } from "../runs/phrase.ts";
import { announce } from "../store/announcements.ts";
import { audit } from "../store/audit.ts";
import { freezesOn, readStoredFreezes, saveFreezes } from "../store/freezes.ts";
import { unfinishedRuns } from "../store/run-lists.ts";
import type { Transaction } from "../store/transaction.ts";
import { enact, type Acting } from "./enact.ts";

type Answer = { done: Phrase } | Refused;

interface Asked extends FreezeScope {
  user: string;
  /** The channel that reads the answer, and so needs no announcement. */
  answeredIn?: string;
}

/** Every view of a waiting root reads them all. */
const MOST_FREEZES = 50;
const MOST_LISTED = 5;
const DAY_START = say`It ends as that day begins, so the day itself is not frozen. To include it, freeze again with a time, such as 23:59.`;

/** Freezes add up: a new one never shortens or replaces another. `caution` goes into the announcement. */
export function freeze(
  services: Acting,
  repo: RepoConfig,
  asked: Asked & Pick<Freeze, "until" | "reason"> & { caution?: Phrase; endsAtDayStart?: boolean },
): Promise<Answer> {
  const { config } = services;
  const { dir, workspace, user, reason, until, caution, endsAtDayStart } = asked;
  const cautions = [endsAtDayStart && DAY_START, caution].flatMap((one) => (one ? say`\n⚠️ ${one}` : []));
  return change(services, repo, asked, async (tx) => {
    const others = await freezesOn(tx, config, repo.id);
    if (until <= tx.now) return { refused: say`Nothing was frozen: ${moment(until)} has passed.` };
    if (others.length >= MOST_FREEZES)
      return {
        refused: say`${code(repo.name)} has ${MOST_FREEZES} freezes, which is the limit. Lift some, and freeze a folder or a glob instead.`,
      };
    const added = { id: nanoid(10), repo: repo.id, dir, workspace, user, reason, since: tx.now, until };
    saveFreezes(tx, config, [...(await readStoredFreezes(tx)), added]);
    auditFreeze(tx, "frozen", added, user);
    const named = { ...added, repoName: repo.name };
    return {
      done: say`❄️ ${person(user)} froze ${code(freezeLabel(named))} until ${moment(until)}: ${typed(reason)}\nPlans go on and running applies finish. No other apply starts, except by Break glass. An admin can lift it with ${unfreezeCommand(named)}.${cautions}${listed("Also in force:", others)}`,
    };
  });
}

/** Lifts the freezes of just this scope or, if there are none, those that lie within it. */
export function unfreeze(services: Acting, repo: RepoConfig, asked: Asked): Promise<Answer> {
  const { config } = services;
  const { user } = asked;
  return change(services, repo, asked, async (tx) => {
    const all = await freezesOn(tx, config, repo.id);
    const within = all.filter((one) => scopeContains(asked, one));
    const exact = within.filter((one) => scopeContains(one, asked));
    const lifted = exact.length > 0 ? exact : within;
    if (lifted.length === 0) return { refused: whyNoneLifted({ ...asked, repoName: repo.name }, all) };

    const isLifted = ({ id }: StoredFreeze) => lifted.some((one) => one.id === id);
    saveFreezes(
      tx,
      config,
      (await readStoredFreezes(tx)).map((one) =>
        isLifted(one) ? { ...one, until: tx.now, ended: true } : one,
      ),
    );
    for (const one of lifted) auditFreeze(tx, "unfrozen", one, user);
    const names = listOf([...new Set(lifted.map(freezeLabel))].map(code));
    const what = lifted.length === 1 ? "the freeze" : `${lifted.length} freezes`;
    const left = all.filter((one) => !isLifted(one));
    return { done: say`${person(user)} lifted ${what} of ${names}. ${afterwards(repo, left)}` };
  });
}

/** Records and announces the end of each freeze whose time is up. Such a freeze has already stopped counting. */
export async function endFreezes(services: Acting): Promise<void> {
  const { store, config } = services;
  const hasEnded = await store.transact(async (tx) => {
    const all = await readStoredFreezes(tx);
    const due = all.filter((one) => !one.ended && !isInForce(one, tx.now));
    if (due.length === 0) return false;
    saveFreezes(
      tx,
      config,
      all.map((one) => (due.includes(one) ? { ...one, ended: true } : one)),
    );
    for (const one of due) {
      auditFreeze(tx, "freeze ended", one);
      const repo = config.repos[one.repo];
      if (!repo) continue;
      const label = code(freezeLabel({ ...one, repoName: repo.name }));
      const next = afterwards(repo, await freezesOn(tx, config, repo.id));
      const text = say`The freeze of ${label} by ${person(one.user)} ended ${moment(one.until)}. ${next}`;
      await announce(tx, channelsOf(repo), text);
    }
    return true;
  });
  if (hasEnded) await wakeAll(services);
}

async function change(
  services: Acting,
  repo: RepoConfig,
  { answeredIn }: Asked,
  work: (tx: Transaction) => Promise<Answer>,
): Promise<Answer> {
  const elsewhere = channelsOf(repo).filter((channel) => channel !== answeredIn);
  const answer = await enact(
    services,
    async (tx) => {
      const result = await work(tx);
      if ("done" in result) await announce(tx, elsewhere, result.done);
      return result;
    },
    { outcomeOf: (result) => ("done" in result ? { done: result.done, broadcast: true } : {}) },
  );
  if ("done" in answer) await wakeAll(services);
  return answer;
}

/** Of every repository, since a root of one may share the state of another's. Sweeps and polls make up for a failure. */
async function wakeAll({ store, config }: Acting): Promise<void> {
  await store.wake((await unfinishedRuns(store)).map(({ id }) => id));
  for (const { id, converge } of Object.values(config.repos))
    if (converge) await store.queues.add("converge", { repo: id }).catch(() => {});
}

function channelsOf({ channels, converge }: RepoConfig): string[] {
  return [...new Set([...channels, ...(converge ? [converge.channel] : [])])];
}

function auditFreeze(tx: Transaction, event: string, one: StoredFreeze, by?: string): void {
  const { repo, dir, workspace, reason } = one;
  audit(tx, { event, by, repo, dir, workspace, reason, until: new Date(one.until).toISOString() });
}

function afterwards({ converge }: RepoConfig, left: Freeze[]): Phrase {
  const skipped = converge ? " Converge plans again what it skipped, and asks before it applies that." : "";
  const which = left.length > 0 ? "a plan that no other freeze covers" : "a plan that waited";
  return say`Nothing is applied by itself: ${which} needs a press of Approve.${skipped}${listed("Still frozen:", left)}`;
}

function whyNoneLifted(asked: FreezeScope & { repoName: string }, all: Freeze[]): Phrase {
  const label = code(freezeLabel(asked));
  const wider = all.find((one) => scopeContains(one, asked));
  if (wider)
    return say`Nothing was lifted: ${label} is part of a wider freeze, and a freeze is lifted whole. Freeze what must stay frozen, then run ${unfreezeCommand(wider)}.${listed("Still frozen:", all)}`;
  if (all.length === 0) return say`Nothing was lifted: ${code(asked.repoName)} has no freeze.`;
  return say`Nothing was lifted: no freeze is set on just ${label}. Name one as it is listed here.${listed("Still frozen:", all)}`;
}

function listed(title: string, freezes: Freeze[]): Phrase {
  if (freezes.length === 0) return [];
  const shown = freezes.slice(0, MOST_LISTED).flatMap((one) => say`\n• ${describeFreeze(one)}`);
  const more = freezes.length - MOST_LISTED;
  return say`\n${title}${shown}${more > 0 ? say`\n… and ${more} more, which ${code("/tf locks")} lists.` : []}`;
}
