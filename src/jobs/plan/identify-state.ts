import { rootsAt } from "../../config/rules.ts";
import { rootIn, type RootDefinition } from "../../discovery/layout.ts";
import { listed } from "../../review/findings.ts";
import { withSharer } from "../../runs/holds.ts";
import { rootLabel } from "../../runs/names.ts";
import type { Plan } from "../../runs/plan.ts";
import {
  afterSighting,
  bindsRoot,
  compareStates,
  isSameRoot,
  isUnchanged,
} from "../../runs/state-identity.ts";
import type { Sharer, StateRecord } from "../../runs/state.ts";
import {
  findState,
  readRecord,
  readState,
  saveChanged,
  statesHeldForBranches,
  statesOfLineage,
} from "../../store/states.ts";
import type { RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { StateReader, type Commits, type StateSnapshot } from "./read-states.ts";
import { rootsGiving } from "./shared-state.ts";

/** What is known of a state beyond the spelling of its address. */
export interface Identity {
  /** Other addresses that lead to it, or cannot be shown not to. */
  aliases: StateRecord[];
  /** Roots that may have it, but whose lineage is unknown and whose states cannot be read. */
  unread: Sharer[];
  warnings: string[];
}

export const BY_ADDRESS_ALONE: Identity = { aliases: [], unread: [], warnings: [] };

/**
 * Finds the other addresses of a plan's state. It reads no state unless another address has the plan's lineage, or
 * the address is new. The root's folder must have been released, since a read may need that very folder.
 */
export async function identifyState(
  worker: WorkerServices,
  code: RootCode,
  plan: Pick<Plan, "stateKey" | "lineage" | "isNewAddress">,
  signal: AbortSignal,
): Promise<Identity> {
  if (!plan.lineage) return BY_ADDRESS_ALONE;
  const own = { repo: code.repo.id, dir: code.root.dir, workspace: code.root.workspace };
  const reader = new StateReader(worker, signal);
  try {
    const unread = plan.isNewAddress ? await learnLineages(worker, reader, code, plan.stateKey) : [];
    const identity: Identity = {
      aliases: [],
      unread: unread.filter((root) => !isSameRoot(root, own)),
      warnings: [],
    };
    const doubted = identity.unread.map(rootLabel);
    const copies: string[] = [];
    const {
      repo,
      branch,
      base,
      head,
      root: { lastCommit },
    } = code;
    const layout = await worker.repositories.layout(repo, base);
    const others = (await statesOfLineage(worker.store, plan.lineage))
      .filter(({ key }) => key !== plan.stateKey)
      .map((state) => rootsGiving(worker, repo, layout, state).reduce(withRoot, state))
      .filter((state) => bindsRoot(state, own));
    const readOurs = () => reader.read(own, { branch, base: lastCommit ?? base, head: lastCommit ?? head });
    const before = others.length > 0 ? await readOurs() : undefined;
    const theirs: (StateSnapshot | undefined)[] = [];
    for (const state of others) theirs.push(before && (await readAt(reader, state)));
    const after = before && theirs.some((it) => it && !isUnchanged(before, it)) ? await readOurs() : before;

    for (const [index, state] of others.entries()) {
      const verdict = compareStates(before, theirs[index], after);
      const name = listed(state.roots.map(rootLabel));
      if (verdict === "same" || verdict === "unknown") identity.aliases.push(state);
      if (verdict === "unknown") doubted.push(name);
      if (verdict === "copy") copies.push(name);
    }
    if (doubted.length > 0)
      identity.warnings.push(
        `This may be the state of ${listed(doubted)}, since one of the two could not be read. The rules of both apply.`,
      );
    if (copies.length > 0)
      identity.warnings.push(
        `This state and that of ${listed(copies)} have one lineage but differ, so one is a copy. Both may manage the same objects.`,
      );
    return identity;
  } finally {
    await reader.close();
  }
}

/** Reads the state that the default branch gives a root, and notes it. Returns its key, if it could be read. */
export async function locateOnDefaultBranch(
  worker: WorkerServices,
  { repo, root: { dir, workspace } }: RootCode,
  signal: AbortSignal,
): Promise<string | undefined> {
  const root = { repo: repo.id, dir, workspace };
  const reader = new StateReader(worker, signal);
  const snapshot = await reader.read(root).finally(() => reader.close());
  if (snapshot) await remember(worker, root, snapshot);
  return snapshot?.stateKey;
}

/** Tries each commit at which a root of the state may point at it: the held one, the default branch, the last applied. */
async function readAt(
  reader: StateReader,
  { key, roots, branchHold: hold, matchesCommit, lastApply }: StateRecord,
): Promise<StateSnapshot | undefined> {
  for (const root of roots) {
    const codes: (Commits | undefined)[] = [
      ...(hold?.repo === root.repo ? [{ branch: hold.branch, base: hold.head, head: hold.head }] : []),
      undefined,
      ...(matchesCommit?.repo === root.repo && lastApply
        ? [{ ...matchesCommit, branch: lastApply.branch }]
        : []),
    ];
    for (const code of codes) {
      const snapshot = await reader.read(root, code);
      if (snapshot?.stateKey === key) return snapshot;
    }
  }
  return undefined;
}

/**
 * A branch could respell the address of a state that tfchat has never read, so this reads those of the repository
 * that use the same kind of backend. Returns the roots whose states could not be read.
 */
async function learnLineages(
  worker: WorkerServices,
  reader: StateReader,
  code: RootCode,
  stateKey: string,
): Promise<Sharer[]> {
  const { store, repositories } = worker;
  const {
    repo,
    base,
    head,
    root: { lastCommit },
  } = code;
  const [layout, merged] = [
    await repositories.layout(repo, base),
    await repositories.layout(repo, lastCommit ?? base, lastCommit ?? head),
  ];
  const type = backendTypeOf(rootIn(merged, code.root));
  const sharers = rootsGiving(worker, repo, layout, await readState(store, { key: stateKey, label: "" }));
  const unread: Sharer[] = [];

  for (const name of layout.roots.flatMap(({ dir }) => rootsAt(repo, dir))) {
    const root = { ...name, repo: repo.id };
    const theirs = backendTypeOf(rootIn(layout, name));
    const mayMatch = !type || !theirs || theirs === type;
    if (!mayMatch || sharers.some((sharer) => isSameRoot(sharer, root))) continue;
    const record = await readRecord(store, repo.id, name);
    const known = record.stateKey === undefined ? undefined : await findState(store, record.stateKey);
    if (known?.lineage && known.roots.some((other) => isSameRoot(other, root))) continue;
    const snapshot = await reader.read(root);
    if (snapshot) await remember(worker, root, snapshot);
    else unread.push(root);
  }
  for (const state of await statesHeldForBranches(store, repo.id)) {
    const [root] = state.lineage || state.key === stateKey ? [] : state.roots;
    const snapshot = root && (await readAt(reader, state));
    if (snapshot) await remember(worker, root, snapshot);
  }
  return unread;
}

/** Undefined for a Terragrunt unit whose backend only its init reveals. */
function backendTypeOf(root: RootDefinition | undefined): string | undefined {
  return root?.backend?.type ?? (root?.kind === "terragrunt" ? undefined : "local");
}

function withRoot(state: StateRecord, root: Sharer): StateRecord {
  return withSharer(state, root, root);
}

function remember({ store }: WorkerServices, root: Sharer, snapshot: StateSnapshot): Promise<void> {
  return store.transact(async (tx) => {
    const before = {
      state: await readState(tx, { key: snapshot.stateKey, label: "" }),
      record: await readRecord(tx, root.repo, root),
    };
    const { state, record } = afterSighting(before, snapshot, false);
    saveChanged(tx, before, {
      state: withRoot(state, root),
      record: { ...record, stateKey: record.stateKey ?? state.key },
    });
  });
}
