import { scopeCovers } from "../../config/freeze-scope.ts";
import { plannersIn } from "../../config/people.ts";
import { findRepo } from "../../config/repos.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { lockCovers } from "../../runs/holds.ts";
import { DEFAULT_WORKSPACE, rootLabel, type RootName } from "../../runs/names.ts";
import { orderOf } from "../../runs/order.ts";
import { whyNotPlanner } from "../../runs/people.ts";
import { bold, code, counted, say, type Phrase } from "../../runs/phrase.ts";
import type { RunView } from "../../runs/policy-context.ts";
import { retirementOf } from "../../runs/retirement.ts";
import type { Run } from "../../runs/run.ts";
import { freezesOn } from "../../store/freezes.ts";
import { saveText } from "../../store/plans.ts";
import { GIT_WAIT_MS } from "../../store/questions.ts";
import { readRoots } from "../../store/runs.ts";
import { findState, readLocks, readRecord, recordsOf } from "../../store/states.ts";
import { readRunView } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import type { Command } from "../grammar/parse.ts";
import { listing, runLine } from "../messages/answers.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { page, pagesOf } from "../messages/documents.ts";
import { rootLine } from "../messages/root-lines.ts";
import { orphansList, rootsTable, skippedList } from "../messages/roots-table.ts";
import type { SlackServices } from "../services.ts";
import { denial, type Caller } from "./caller.ts";
import { checkHolds, holdsOf } from "./holds.ts";
import { admitPlanner } from "./requests.ts";
import { noneHere, openRuns, reposIn, visibleRun } from "./visible.ts";

export type CommandOf<Verb> = Extract<Command, { verb: Verb }>;

const HOLD_CHECK_WAIT_MS = 3000;
export const TERRAFORM_WAIT_MS = 600_000;
const MOST_RUNS_LISTED = 50;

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
    const none = say`No run is open. Start one with ${code("/tf plan REPO@BRANCH")}.`;
    if (open.length === 0) return sentence(await noneHere(slack, caller, none));
    return listing([bold("Open runs")], (await viewsOf(slack, open)).map(runLine), {
      total: open.length,
      next: say`${code("/tf status RUN")} shows one run.`,
    });
  }
  const view = await readRunView(slack.store, slack.config, await visibleRun(slack, command.run, caller));
  if (view.roots.length === 0) return sentence(runLine(view));
  const order = orderOf(view);
  return listing(
    runLine(view),
    view.roots.map((root) => rootLine(root, order)),
    { next: say`Its card has the buttons.` },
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
  const none = say`No plan is waiting. Start with ${code("/tf plan REPO@BRANCH DIR")}.`;
  if (waiting.length === 0) return sentence(say`${title} ${await noneHere(slack, caller, none)}`);
  return listing(title, (await viewsOf(slack, waiting)).map(runLine), {
    total: waiting.length,
    next: say`Open the card, and have an approver press Approve.`,
  });
}

export async function locks(
  slack: SlackServices,
  caller: Caller,
  command: CommandOf<"locks">,
): Promise<Message> {
  const { channel } = caller;
  const repos = command.repo ? [findRepo(slack.config, command.repo, channel)] : reposIn(slack, channel);
  const holds = repos.map(async (repo) => {
    await checkHolds(slack, repo.id, HOLD_CHECK_WAIT_MS);
    return holdsOf(slack, repo);
  });
  const held = (await Promise.all(holds)).flat();
  const none = say`No root is locked or held.`;
  if (held.length === 0) return sentence(command.repo ? none : await noneHere(slack, caller, none));
  return listing([bold("Locks and holds")], held, {
    next: say`A branch's hold ends when it is merged. Its holder or an admin can end it with ${code("/tf unlock REPO DIR --hold")}, and any other without that flag. An admin can lift a freeze with ${code("/tf unfreeze")}.`,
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
  const { roots: listed, skipped } = await asker.ask(
    "roots",
    { ...target, repo: repo.id },
    { waitMs: GIT_WAIT_MS },
  );
  const orphans = (await recordsOf(store, repo.id)).filter(
    (record) => record.orphan && !listed.some((root) => rootLabel(root) === rootLabel(record)),
  );
  const rest = [orphansList(repo.name, orphans), skippedList(skipped)].filter(Boolean).join("\n\n");
  if (listed.length === 0) {
    const none = say`${code(repo.name)} has no Terraform root. An operator can add one under ${code("roots.add")} in tfchat.yml.`;
    return rest === "" ? sentence(none) : paged(slack, none, rest);
  }
  await checkHolds(slack, repo.id, HOLD_CHECK_WAIT_MS);
  const reader = store.reader();
  const freezes = await freezesOn(reader, slack.config, repo.id);
  const rows = listed.map(async (root) => {
    const record = await readRecord(reader, repo.id, root);
    const state = record.stateKey ? await findState(reader, record.stateKey) : undefined;
    const held = (await readLocks(reader, repo)).filter((lock) => lockCovers(lock, root));
    const isFrozen = freezes.some((freeze) => scopeCovers(freeze, root));
    return {
      ...root,
      isFrozen,
      locks: held,
      state,
      retired: retirementOf(record, state),
    };
  });
  const comment = say`${code(repo.name)} has ${counted(listed.length, "root")}${orphans.length > 0 ? ` and ${counted(orphans.length, "orphan")}` : ""}. Plan one with ${code(`/tf plan ${repo.name}@BRANCH DIR`)}.`;
  return paged(slack, comment, `${rootsTable(await Promise.all(rows))}\n\n${rest}`.trimEnd());
}

export function oneRootAt(repo: RepoConfig, dir: string, named: string | undefined): RootName {
  const workspaces = rootsAt(repo, dir).map(({ workspace }) => workspace);
  if (!named && workspaces.length > 1)
    throw new Refusal(`${dir} has the workspaces ${workspaces.join(", ")}. Name one with -w.`);
  return { dir, workspace: named ?? workspaces[0] ?? DEFAULT_WORKSPACE };
}

export async function output(
  slack: SlackServices,
  caller: Caller,
  { repo: typed, dir, name, workspace: named }: CommandOf<"output">,
): Promise<Message> {
  const repo = findRepo(slack.config, typed, caller.channel);
  await admitPlanner(slack, repo, caller);
  const root = oneRootAt(repo, dir, named);
  const rules = rulesFor(repo, root);
  const membership = await slack.directory.groupsAmong(plannersIn(repo));
  const refused = whyNotPlanner(rules, caller.user, membership.groups);
  if (refused) throw denial(refused, membership);

  const body = await slack.asker.ask(
    "outputs",
    { ...root, repo: repo.id, name },
    { pool: rules.pool, waitMs: TERRAFORM_WAIT_MS },
  );
  const label = code(`${repo.name} ${rootLabel(root)}`);
  return body === ""
    ? sentence(say`${label} has no outputs, apart from any sensitive ones.`)
    : paged(slack, say`Outputs of ${label}. Sensitive ones are never shown.`, body);
}
