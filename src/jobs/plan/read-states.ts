import { rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Sharer } from "../../runs/state.ts";
import { Asker, GIT_WAIT_MS, type Answer, type Question } from "../../store/questions.ts";
import { stateAt } from "../../store/state-addresses.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { withRoot } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { resolveSource } from "../start/source.ts";

export type Commits = Question<"state">["code"];
export type StateSnapshot = NonNullable<Answer<"state">>;

/** Reads the state that a root points at, with the credentials of its plans. */
export async function pullSnapshot(
  worker: WorkerServices,
  { code, withObjects, ...root }: Question<"state">,
  signal: AbortSignal,
): Promise<StateSnapshot | null> {
  const { store } = worker;
  const redactor = worker.redactor.child();
  try {
    const repo = repoOf(worker.config, root.repo);
    const opening = { phase: "plan", redactor, signal } as const;
    return await withRoot(worker, { ...code, repo, root }, opening, async ({ folder, init }) => {
      if (!init.state) return null;
      const { lineage, serial, digest, instances, objects } = await folder.state.pull();
      const { key } = await stateAt(store, init.state, root, { onDefaultBranch: false });
      return {
        stateKey: key,
        lineage,
        serial,
        digest: store.vault.blind(digest()),
        isEmpty: instances.size === 0,
        objects: withObjects
          ? objects.map(({ block, identity, scope }) => ({
              block: redactor.scrubAddress(block),
              identity: store.vault.blind(identity),
              scope: Object.fromEntries(
                Object.entries(scope).map(([name, it]) => [name, store.vault.blind(it)]),
              ),
            }))
          : undefined,
      };
    });
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof Refusal)) throw error;
    worker.log.warn({ ...root, cause: redactor.scrub(error.message) }, "could not read a root's state");
    return null;
  }
}

/** Reads each state in its own root's pool, since only that pool may have its credentials. */
export class StateReader {
  readonly #worker: WorkerServices;
  readonly #signal: AbortSignal;
  readonly #withObjects: boolean;
  readonly #silentPools = new Set<string>();
  readonly #defaultBranches = new Map<string, Promise<Commits | undefined>>();
  #asker: Asker | undefined;

  constructor(worker: WorkerServices, signal: AbortSignal, { withObjects = false } = {}) {
    this.#withObjects = withObjects;
    this.#worker = worker;
    this.#signal = signal;
  }

  /** Without `commits`, the root is taken from its default branch as that is now. */
  async read(name: Sharer, commits?: Commits): Promise<StateSnapshot | undefined> {
    const { config, pools, store } = this.#worker;
    const repo = config.repos[name.repo];
    const code = repo && (commits ?? (await this.#defaultBranchOf(repo)));
    if (!repo || !code) return undefined;
    const root = { ...name, code, withObjects: this.#withObjects };
    const { pool } = rulesFor(repo, root);
    if (pools.includes(pool)) return (await pullSnapshot(this.#worker, root, this.#signal)) ?? undefined;
    this.#signal.throwIfAborted();
    if (this.#silentPools.has(pool)) return undefined;
    try {
      this.#asker ??= new Asker(store);
      return (await this.#asker.ask("state", root, { pool, waitMs: GIT_WAIT_MS })) ?? undefined;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#silentPools.add(pool);
      return undefined;
    }
  }

  async close(): Promise<void> {
    await this.#asker?.close();
  }

  #defaultBranchOf(repo: RepoConfig): Promise<Commits | undefined> {
    const found =
      this.#defaultBranches.get(repo.id) ??
      resolveSource(this.#worker, repo, {}).catch((error: unknown) => {
        if (error instanceof Refusal) return undefined;
        throw error;
      });
    this.#defaultBranches.set(repo.id, found);
    return found;
  }
}
