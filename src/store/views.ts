import { effectiveRules } from "../config/effective-rules.ts";
import { scopeCovers } from "../config/freeze-scope.ts";
import { adminsOf, authorsOf } from "../config/people.ts";
import type { Config, RepoConfig } from "../config/schema.ts";
import { opposingHold } from "../runs/blockers.ts";
import { lockCovers } from "../runs/holds.ts";
import type { RootId } from "../runs/names.ts";
import { isGroup, type Groups } from "../runs/people.ts";
import type { Prerequisite } from "../runs/plan.ts";
import {
  peopleIn,
  sharersOf,
  type PolicyContext,
  type RootView,
  type RunView,
} from "../runs/policy-context.ts";
import { isPromoted } from "../runs/promotion.ts";
import { retirementOf } from "../runs/retirement.ts";
import type { RunRoot } from "../runs/root.ts";
import { isStarted, type Run, type StartedRun } from "../runs/run.ts";
import { asOneState } from "../runs/state-identity.ts";
import type { StateRecord } from "../runs/state.ts";
import { isFinal } from "../runs/transitions.ts";
import { Refusal } from "../support/errors.ts";
import { readFreezes } from "./freezes.ts";
import { goneRulesOn } from "./gone-rules.ts";
import { keys } from "./keys.ts";
import { openLoss } from "./loss.ts";
import { findRoot, readRoot, readRoots } from "./runs.ts";
import { findState, findStates, readLocks, readRecord, stateOfRoot } from "./states.ts";
import type { Reader, Store } from "./store.ts";
import { readTasks } from "./tasks.ts";

export function repoOf(config: Config, id: string): RepoConfig {
  const repo = config.repos[id];
  if (!repo)
    throw new Refusal(
      "That repository is no longer in tfchat.yml, or this process has yet to reload that file.",
    );
  return repo;
}

/** Read through a transaction, all of it is part of that transaction's compare-and-set. */
export async function viewOf<Root extends RunRoot>(
  reader: Reader,
  config: Config,
  run: StartedRun,
  root: Root,
): Promise<RootView<Root>> {
  const repo = repoOf(config, run.repo);
  const stateKey = isFinal(root) ? undefined : root.state?.key;
  const [ofRun, state] = await Promise.all([
    readTasks(reader, run.id),
    stateKey === undefined ? undefined : findState(reader, stateKey),
  ]);
  const own = { repo: run.repo, dir: root.dir, workspace: root.workspace };
  const sharers = sharersOf(own, state, root.plan?.sharedWith);
  const rules = effectiveRules(config, repo, own, sharers);
  const policy: PolicyContext = {
    rules: rules.each,
    approvalRules: rules.approval_rules,
    rulesDigest: rules.digest,
    pool: rules.pool,
    sharedWith: rules.sharedWith,
    groups: {},
    admins: adminsOf(config, repo),
    ...authorsOf(config, run.source),
    state,
    locks: [],
    unpromoted: [],
  };
  const view = {
    run,
    repoName: repo.name,
    root,
    policy,
    tasks: ofRun.filter(({ index }) => index === root.index),
  };
  if (stateKey === undefined) return view;

  const aliases = await findStates(reader, root.plan?.aliases);
  const holdsAgainst = (one: StateRecord) => !!opposingHold({ ...view, policy: { ...policy, state: one } });
  policy.state = state && asOneState(state, aliases, root, holdsAgainst);
  const [interrupted] = state?.interruption
    ? []
    : (aliases.find(({ interruption }) => interruption)?.roots ?? []);
  const itsRepo = interrupted && config.repos[interrupted.repo];
  if (interrupted && itsRepo) policy.interruptedAs = { repoName: itsRepo.name, root: interrupted };

  const unlessPromoted = async (prerequisite: Prerequisite) => {
    const { index } = prerequisite;
    const [record, inRun] = await Promise.all([
      readRecord(reader, run.repo, prerequisite),
      index === undefined ? undefined : findRoot(reader, { run: run.id, index }),
    ]);
    if (isPromoted(prerequisite, record, inRun)) return [];
    const isRetired = retirementOf(record, await stateOfRoot(reader, record)) && true;
    return [{ ...prerequisite, isRetired }];
  };
  const [{ revealed, promotedInputs, acknowledgement, appliedCode }, unpromoted, groups, loss, freezes] =
    await Promise.all([
      readRecord(reader, run.repo, root),
      Promise.all((root.plan?.prerequisites ?? []).map(unlessPromoted)),
      root.approvals?.length || policy.approvalRules.length > 0 ? knownGroups(reader, peopleIn(view)) : {},
      openLoss(reader),
      readFreezes(reader, config),
    ]);
  policy.unpromoted = unpromoted.flat();
  if (root.lastCommit) policy.goneRules = await goneRulesOn(reader, config, own, state);
  if (run.revert) policy.defaultInputs = appliedCode?.flatMap(({ defaultInputs }) => defaultInputs ?? []);
  policy.groups = groups;
  policy.hasLostData = loss !== undefined;
  policy.freezes = freezes.filter((freeze) =>
    [own, ...sharers].some((sharer) => sharer.repo === freeze.repo && scopeCovers(freeze, sharer)),
  );
  policy.isRevealed = revealed && promotedInputs.length === 0;
  if (acknowledgement && acknowledgement.until > reader.now) policy.acknowledgement = acknowledgement;
  for (const sharer of [own, ...sharers]) {
    // Nobody could end a lock in a repository that has left tfchat.yml.
    const owner = config.repos[sharer.repo];
    if (owner)
      policy.locks.push(...(await readLocks(reader, owner)).filter((lock) => lockCovers(lock, sharer)));
  }
  return view;
}

export async function readRootView(reader: Reader, config: Config, id: RootId): Promise<RootView> {
  const { run, root } = await readRoot(reader, id);
  return viewOf(reader, config, run, root);
}

export async function readRunView(store: Store, config: Config, run: Run): Promise<RunView> {
  const repoName = config.repos[run.repo]?.name ?? run.repo;
  if (!isStarted(run)) return { run, repoName, roots: [] };
  const reader = store.reader();
  const roots = await readRoots(store, run);
  return { run, repoName, roots: await Promise.all(roots.map((root) => viewOf(reader, config, run, root))) };
}

export function saveGroup(store: Store, id: string, members: string[]): Promise<void> {
  return store.transact((tx) => tx.write(keys.group(id), members));
}

/** Members as Slack last gave them. Workers have no Slack token, and an apply must not need Slack. */
export async function knownGroups(reader: Reader, people: string[]): Promise<Groups> {
  const ids = [...new Set(people.filter(isGroup))];
  const members = await Promise.all(ids.map((id) => reader.read(keys.group(id))));
  return Object.fromEntries(ids.flatMap((id, at) => (members[at] ? [[id, members[at]]] : [])));
}
