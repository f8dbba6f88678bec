import { findRepo } from "../../config/repos.ts";
import { rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { whyNotPlanner, plannersIn } from "../../jobs/start.ts";
import { bold, code, counted, say, type Phrase } from "../../runs/phrase.ts";
import { DEFAULT_WORKSPACE, rootLabel, type Run } from "../../runs/run.ts";
import type { RunView } from "../../runs/standing.ts";
import { readHistory } from "../../store/audit.ts";
import { keys } from "../../store/keys.ts";
import { saveText } from "../../store/plans.ts";
import { readRoots, unfinishedRuns } from "../../store/runs.ts";
import { heldStates, readRecord, recordsOf } from "../../store/states.ts";
import { readRunView } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import type { Command } from "../grammar/parse.ts";
import { historyLine, holdLines, listing, rootsTable, runLine } from "../messages/answers.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { page, pagesOf } from "../messages/documents.ts";
import { orderOf, rootLine } from "../messages/run-card.ts";
import type { SlackServices } from "../services.ts";
import type { Caller } from "./caller.ts";
import { admitPlanner, denial } from "./requests.ts";

export type CommandOf<Verb> = Extract<Command, { verb: Verb }>;

export const GIT_WAIT_MS = 120_000;
const HOLD_CHECK_WAIT_MS = 3000;
const TERRAFORM_WAIT_MS = 600_000;
const MOST_RUNS_LISTED = 50;

export function reposIn({ config }: SlackServices, channel: string): RepoConfig[] {
  return Object.values(config.repos).filter((repo) => repo.channels.includes(channel));
}

function isVisible(slack: SlackServices, run: Run, channel: string): boolean {
  return (
    slack.config.repos[run.repo] !== undefined &&
    (run.channel === channel || reposIn(slack, channel).some((repo) => repo.name === run.repo))
  );
}

export async function findRun(slack: SlackServices, typed: string, caller: Caller): Promise<Run> {
  const run = await slack.store.read(keys.run(typed.toLowerCase()));
  if (run && isVisible(slack, run, caller.channel)) return run;
  const open = await openRuns(slack, caller);
  throw new Refusal(
    `There is no run ${typed} in this channel.${didYouMean(
      typed,
      open.map(({ id }) => id),
    )} /tf status lists the open ones.`,
  );
}

async function openRuns(slack: SlackServices, { channel }: Caller): Promise<Run[]> {
  return (await unfinishedRuns(slack.store)).filter((run) => isVisible(slack, run, channel));
}

function viewsOf({ store, config }: SlackServices, runs: Run[]): Promise<RunView[]> {
  return Promise.all(runs.slice(0, MOST_RUNS_LISTED).map((run) => readRunView(store, config, run)));
}

export async function status(
  slack: SlackServices,
  caller: Caller,
  command: CommandOf<"status">,
): Promise<Message> {
  if (!command.run) {
    const open = await openRuns(slack, caller);
    return listing([bold("Open runs")], (await viewsOf(slack, open)).map(runLine), {
      total: open.length,
      empty: say`No run is open. Start one with ${code("/tf plan REPO@BRANCH")}.`,
      next: say`${code("/tf status RUN")} shows one run.`,
    });
  }
  const view = await readRunView(slack.store, slack.config, await findRun(slack, command.run, caller));
  const order = orderOf(view);
  return listing(
    runLine(view),
    view.roots.map((root) => rootLine(root, order)),
    { empty: runLine(view), next: say`Its card has the buttons.` },
  );
}

/** `/tf apply`: the cards that wait, since only their buttons apply. */
export async function waitingCards(slack: SlackServices, caller: Caller): Promise<Message> {
  const waiting: Run[] = [];
  for (const run of await openRuns(slack, caller)) {
    const ofRun = await readRoots(slack.store, run);
    if (ofRun.some((root) => root.status === "awaiting approval")) waiting.push(run);
  }
  const title = say`There is no apply command: a plan is applied when its card is approved.`;
  return listing(title, (await viewsOf(slack, waiting)).map(runLine), {
    total: waiting.length,
    empty: say`${title} No plan is waiting. Start with ${code("/tf plan REPO@BRANCH DIR")}.`,
    next: say`Open the card, and have an approver press Approve.`,
  });
}

/** As stored. A hold that has ended shows until a worker has noticed. */
export async function holdsOf({ store }: SlackServices, repo: string): Promise<Phrase[]> {
  return holdLines(repo, (await store.read(keys.locks(repo))) ?? [], await heldStates(store, repo));
}

export async function locks(
  slack: SlackServices,
  { channel }: Caller,
  command: CommandOf<"locks">,
): Promise<Message> {
  const repos = command.repo ? [findRepo(slack.config, command.repo, channel)] : reposIn(slack, channel);
  const holds = repos.map(async ({ name: repo }) => {
    const mayHaveEnded = (await heldStates(slack.store, repo)).some((state) => state.branchHold);
    if (mayHaveEnded)
      await slack.asker.ask("holds", { repo }, { waitMs: HOLD_CHECK_WAIT_MS }).catch(() => {});
    return holdsOf(slack, repo);
  });
  return listing([bold("Locks and holds")], (await Promise.all(holds)).flat(), {
    empty: say`No root is locked or held.`,
    next: say`A branch's hold ends when it is merged. Its holder or an admin can end any with ${code("/tf unlock REPO DIR")}.`,
  });
}

export async function history(
  slack: SlackServices,
  { channel }: Caller,
  { repo: typed, dir, workspace }: CommandOf<"history">,
): Promise<Message> {
  const repo = findRepo(slack.config, typed, channel);
  const entries = (await readHistory(slack.store.redis, repo.name, dir)).filter(
    (entry) => !workspace || (entry.workspace ?? workspace) === workspace,
  );
  const known =
    dir && entries.length === 0 ? (await recordsOf(slack.store, repo.name)).map((record) => record.dir) : [];
  const name = code([repo.name, dir].filter(Boolean).join(" "));
  return listing(say`${bold("History")} of ${name}, newest first`, entries.map(historyLine), {
    empty: say`Nothing has been applied to ${name} through tfchat yet.${dir && !known.includes(dir) ? didYouMean(dir, known) : ""}`,
    next: say`An operator can export the whole log with ${code("tfchat audit")}.`,
  });
}

async function paged({ store }: SlackServices, comment: Phrase, body: string): Promise<Message> {
  const pages = pagesOf(body);
  return page(comment, pages.length > 1 ? await saveText(store, body) : "", pages, 0);
}

export async function roots(
  slack: SlackServices,
  caller: Caller,
  { target }: CommandOf<"roots">,
): Promise<Message> {
  const { store, asker } = slack;
  const repo = findRepo(slack.config, target.repo, caller.channel);
  const listed = await asker.ask("roots", { ...target, repo: repo.name }, { waitMs: GIT_WAIT_MS });
  if (listed.length === 0)
    return sentence(
      say`${code(repo.name)} has no Terraform root. An operator can add one under ${code("roots.add")} in tfchat.yml.`,
    );
  await asker.ask("holds", { repo: repo.name }, { waitMs: HOLD_CHECK_WAIT_MS }).catch(() => {});
  const reader = store.reader();
  const rows = listed.map(async (root) => {
    const { stateKey } = await readRecord(reader, repo.name, root);
    const held = ((await reader.read(keys.locks(repo.name))) ?? []).filter(
      (lock) => lock.dir === root.dir && (lock.workspace ?? root.workspace) === root.workspace,
    );
    return { ...root, locks: held, state: stateKey ? await reader.read(keys.state(stateKey)) : undefined };
  });
  const comment = say`${code(repo.name)} has ${counted(listed.length, "root")}. Plan one with ${code(`/tf plan ${repo.name}@BRANCH DIR`)}.`;
  return paged(slack, comment, rootsTable(await Promise.all(rows)));
}

export async function output(
  slack: SlackServices,
  caller: Caller,
  { repo: typed, dir, name, workspace: named }: CommandOf<"output">,
): Promise<Message> {
  const repo = findRepo(slack.config, typed, caller.channel);
  await admitPlanner(slack, repo, caller);
  const membership = await slack.directory.groupsAmong(plannersIn(repo));
  const refused = whyNotPlanner(repo, dir, caller.user, membership.groups);
  if (refused) throw denial(refused, membership);

  const { workspaces, pool } = rulesFor(repo, dir);
  if (!named && workspaces.length > 1)
    throw new Refusal(`${dir} has the workspaces ${workspaces.join(", ")}. Name one with -w.`);
  const root = { dir, workspace: named ?? workspaces[0] ?? DEFAULT_WORKSPACE };
  const body = await slack.asker.ask(
    "outputs",
    { ...root, repo: repo.name, name },
    { pool, waitMs: TERRAFORM_WAIT_MS },
  );
  const label = code(`${repo.name} ${rootLabel(root)}`);
  return body === ""
    ? sentence(say`${label} has no outputs, apart from any sensitive ones.`)
    : paged(slack, say`Outputs of ${label}. Sensitive ones are never shown.`, body);
}
