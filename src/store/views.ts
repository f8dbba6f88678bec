import { rulesFor } from "../config/rules.ts";
import type { Config, RepoConfig } from "../config/schema.ts";
import { lockCovers } from "../runs/holds.ts";
import { isGroup, type Groups } from "../runs/people.ts";
import type { RootId, RunRoot } from "../runs/root.ts";
import { rootLabel, type Run } from "../runs/run.ts";
import type { RootView, RunView, Standing } from "../runs/standing.ts";
import { isFinal } from "../runs/transitions.ts";
import { Refusal } from "../support/errors.ts";
import { keys } from "./keys.ts";
import { readRoot, readRoots } from "./runs.ts";
import { readRecord } from "./states.ts";
import type { Reader, Store } from "./store.ts";

export function repoOf(config: Config, name: string): RepoConfig {
  const repo = config.repos[name];
  if (!repo) throw new Refusal(`The repository ${name} is no longer in tfchat.yml.`);
  return repo;
}

export function adminsOf(config: Config, repo: RepoConfig): string[] {
  return config.admins ?? repo.approvers;
}

function slackUserOf(config: Config, login: string | undefined): string | undefined {
  return Object.entries(config.github_users).find(
    ([known]) => known.toLowerCase() === login?.toLowerCase(),
  )?.[1];
}

/** Read through a transaction, all of it is part of that transaction's compare-and-set. */
export async function viewOf(reader: Reader, config: Config, run: Run, root: RunRoot): Promise<RootView> {
  const repo = repoOf(config, run.repo);
  const rulesOf = (owner: RepoConfig, dir: string) => {
    const rules = rulesFor(owner, dir);
    return { ...rules, break_glass: [...config.break_glass, ...rules.break_glass] };
  };
  const standing: Standing = {
    rules: [rulesOf(repo, root.dir)],
    admins: adminsOf(config, repo),
    author: slackUserOf(config, run.source?.pull?.author),
    locks: [],
    unprovenGates: [],
  };
  if (isFinal(root) || !root.state) return { run, root, standing };

  const gates = root.plan?.gates ?? [];
  const [state, record, gateRecords, gateRoots] = await Promise.all([
    reader.read(keys.state(root.state.key)),
    readRecord(reader, run.repo, root),
    Promise.all(gates.map((gate) => readRecord(reader, run.repo, gate))),
    Promise.all(
      gates.map(async ({ index }) =>
        index === undefined ? undefined : reader.read(keys.root({ run: run.id, index })),
      ),
    ),
  ]);
  standing.state = state;
  standing.unprovenGates = gates.filter((gate, at) => {
    const sibling = gateRoots[at];
    return !gateRecords[at]?.proven.includes(gate.inputs) || (sibling !== undefined && !isFinal(sibling));
  });
  if (record.acknowledgement && record.acknowledgement.until > reader.now)
    standing.acknowledgement = record.acknowledgement;

  const sharers = [
    { repo: run.repo, dir: root.dir, workspace: root.workspace },
    ...(state?.roots ?? []),
    ...(root.plan?.sharedWith ?? []).map((sharer) => ({ ...sharer, workspace: root.workspace })),
  ];
  const distinct = new Map(sharers.map((sharer) => [`${sharer.repo}:${rootLabel(sharer)}`, sharer]));
  for (const [index, sharer] of [...distinct.values()].entries()) {
    const owner = config.repos[sharer.repo];
    if (owner && index > 0) standing.rules.push(rulesOf(owner, sharer.dir));
    const locks = (await reader.read(keys.locks(sharer.repo))) ?? [];
    standing.locks.push(...locks.filter((lock) => lockCovers(lock, sharer)));
  }
  return { run, root, standing };
}

export async function readRootView(reader: Reader, config: Config, id: RootId): Promise<RootView> {
  const { run, root } = await readRoot(reader, id);
  return viewOf(reader, config, run, root);
}

export async function readRunView(store: Store, config: Config, run: Run): Promise<RunView> {
  const reader = store.reader();
  const roots = await readRoots(store, run);
  return { run, roots: await Promise.all(roots.map((root) => viewOf(reader, config, run, root))) };
}

export function peopleIn({ standing }: RootView): string[] {
  return [
    ...standing.admins,
    ...standing.rules.flatMap((rules) => [...rules.approvers, ...rules.break_glass]),
  ];
}

/** Members as Slack last gave them. Workers have no Slack token, and an apply must not need Slack. */
export async function knownGroups(reader: Reader, people: string[]): Promise<Groups> {
  const ids = [...new Set(people.filter(isGroup))];
  return Object.fromEntries(
    await Promise.all(ids.map(async (id) => [id, (await reader.read(keys.group(id))) ?? []] as const)),
  );
}
