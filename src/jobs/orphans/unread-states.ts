// Of a root whose state tfchat has never read, nothing would be remembered once its folder is gone.
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Layout } from "../../discovery/layout.ts";
import { isCode } from "../../discovery/names.ts";
import { isExact, labelOf } from "../../discovery/state.ts";
import type { Mirror } from "../../git/mirror.ts";
import type { RootName } from "../../runs/names.ts";
import { mayHaveResources } from "../../runs/retirement.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import { isSameRoot } from "../../runs/state-identity.ts";
import type { StateRecord } from "../../runs/state.ts";
import { findRootsSeen, saveRootsSeen } from "../../store/repositories.ts";
import { readRecord, saveRecord, stateOfRoot } from "../../store/states.ts";
import { rootsGiving } from "../plan/shared-state.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

/** Each takes a search for roots. */
const MOST_DELETIONS = 20;

/** Notes the unread states of the roots that the default branch has lost since `seen`, and returns their records. */
export async function noteDeletedUnread(
  worker: Needs,
  repo: RepoConfig,
  { seen, layout }: { seen: string | undefined; layout: Layout },
  isInDoubt: (root: { dir: string }) => boolean | undefined,
): Promise<RootRecord[]> {
  const { store, repositories } = worker;
  const head = layout.tree.commit;
  if (seen === head) return [];
  const lastWith = new Map<string, Layout>();
  for (const commit of seen ? await commitsWithMore(repositories.mirror(repo), seen, head) : []) {
    const before = await repositories.layout(repo, commit);
    for (const dir of before.variants.keys())
      if (!layout.variants.has(dir) && !lastWith.has(dir)) lastWith.set(dir, before);
  }
  const certain = [...lastWith].filter(([dir]) => !isInDoubt({ dir }));
  return store.transact(async (tx) => {
    const noted: RootRecord[] = [];
    for (const [dir, before] of certain) {
      for (const root of rootsAt(repo, dir)) {
        const record = await readRecord(tx, repo.id, root);
        const state = await stateOfRoot(tx, record);
        const address = addressIn(before, root);
        if (!address || record.foundEmpty || record.handedOver) continue;
        // Another job may have noted it just now.
        if (mayHaveResources(record, state)) noted.push(record);
        // A local state is in the data folder, so one that was never opened does not exist.
        else if (state ? isElsewhere(worker, repo, before, record, state) : address.type !== "local") {
          const unread = {
            ...record,
            stateKey: undefined,
            resourcesAt: undefined,
            unreadState: labelOf(address),
          };
          saveRecord(tx, unread);
          noted.push(unread);
        }
      }
    }
    if (certain.length === lastWith.size && (await findRootsSeen(tx, repo.id)) === seen)
      saveRootsSeen(tx, repo.id, head);
    return noted;
  });
}

/** Whether the code is known to keep the root's state at another address, as when only a branch pointed it at this one. */
export function isElsewhere(
  worker: Needs,
  repo: RepoConfig,
  layout: Layout,
  record: RootRecord,
  state: StateRecord,
): boolean {
  const address = addressIn(layout, record);
  // A record of format version 1 has no address to compare.
  if (!address || !isExact(address) || state.address === undefined) return false;
  return !rootsGiving(worker, repo, layout, state).some((root) => isSameRoot(root, record));
}

function addressIn({ variants }: Layout, { dir, workspace }: RootName) {
  return variants.get(dir)?.find(({ candidate }) => candidate.rules.workspaces.includes(workspace))?.candidate
    .state;
}

/** Newest first, those that may have a root which `head` lacks: the parent of each that deletes code, and `seen`. */
async function commitsWithMore(mirror: Mirror, seen: string, head: string): Promise<string[]> {
  if (!(await mirror.ensure([seen]))) return [];
  const log = ["log", "--first-parent", "-m", "--no-renames", "--diff-filter=D", "--name-only", "-z"];
  const commits = (await mirror.git.text([...log, "--format=%x01%P", `${seen}..${head}`])).split("\u0001");
  const parents = commits.flatMap((commit) => {
    const [ids = "", ...files] = commit.split("\0");
    return files.some((file) => isCode(file.trimStart())) ? ids.split(" ", 1) : [];
  });
  return [...new Set([...parents.slice(0, MOST_DELETIONS), seen])];
}
