import { plannersIn } from "../../config/people.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import type { Mirror } from "../../git/mirror.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { whyNotPlanner } from "../../runs/people.ts";
import type { PlannedRoot } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
import { isWaiting } from "../../runs/transitions.ts";
import { readRoot } from "../../store/runs.ts";
import { knownGroups } from "../../store/views.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import type { RootFolder } from "../../terraform/root-folder.ts";
import { codeOf, withRoot, type RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";

export type TrialNeeds = Pick<
  WorkerServices,
  "config" | "store" | "dataDir" | "botEnv" | "repositories" | "workbench" | "github" | "stopping" | "pools"
>;

/** Each costs two plans. */
const MOST_OTHER_ROOTS = 20;

export const WHOLE_PLAN = { targets: [], replace: [], destroy: false };

/** Plans of edited code, in scratch copies, on behalf of one root's plan. None of them is ever applied. */
export class TrialPlans {
  readonly code: RootCode;
  readonly mirror: Mirror;
  readonly redactor: Redactor;
  readonly #worker: TrialNeeds;
  readonly #run: StartedRun;
  readonly #root: PlannedRoot;

  constructor(worker: TrialNeeds, run: StartedRun, root: PlannedRoot, redactor: Redactor) {
    this.#worker = worker;
    this.#run = run;
    this.#root = root;
    this.redactor = redactor;
    this.code = codeOf(worker, run, { dir: root.dir, workspace: root.workspace }, root.plan.base);
    this.mirror = worker.repositories.mirror(this.code.repo);
  }

  layout(base = this.code.base): Promise<Layout> {
    return this.#worker.repositories.layout(this.code.repo, base, this.code.head);
  }

  isOwn(root: RootName): boolean {
    return root.dir === this.code.root.dir && root.workspace === this.code.root.workspace;
  }

  /** Every root and workspace that is made from one of these files. */
  async usersOf(paths: string[], base?: string): Promise<RootName[]> {
    const layout = await this.layout(base);
    return layout.roots
      .flatMap(({ dir }) => rootsAt(this.code.repo, dir))
      .filter((root) => rootIn(layout, root)?.files.some((file) => paths.includes(file)));
  }

  /** One of them, a new one too, whose code the default branch has changed since the plan. */
  async userChangedSince(paths: string[]): Promise<RootName | undefined> {
    const { base } = await this.mirror.fetch();
    if (base === this.code.base) return undefined;
    const [then, now] = [await this.layout(), await this.layout(base)];
    const changed = await this.mirror.changedFiles(then.tree.commit, now.tree.commit);
    const users = await this.usersOf(paths, base);
    return users.find((root) =>
      [then, now].some((layout) => rootIn(layout, root)?.files.some((file) => changed.includes(file))),
    );
  }

  /** Refuses if one of them may not be planned here. */
  async otherUsersOf(paths: string[]): Promise<RootName[]> {
    const { repo } = this.code;
    const others = (await this.usersOf(paths)).filter((root) => !this.isOwn(root));
    if (others.length > MOST_OTHER_ROOTS)
      throw new Refusal(
        `${others.length} other roots use that code, and tfchat plans at most ${MOST_OTHER_ROOTS} for a fix.`,
      );
    const groups = await knownGroups(this.#worker.store, plannersIn(repo));
    const { requester } = this.#run;
    for (const root of others) {
      const rules = rulesFor(repo, root);
      // A plan runs the branch's code with that root's credentials.
      if (requester && whyNotPlanner(rules, requester, groups))
        throw new Refusal(`${rootLabel(root)} uses that code too, and the requester may not plan it.`);
      if (!this.#worker.pools.includes(rules.pool))
        throw new Refusal(
          `${rootLabel(root)} uses that code too, and only the pool ${rules.pool} can plan it.`,
        );
    }
    return others;
  }

  /** Plans a root with `head` in place of the branch's own, and lends `read` the plan's JSON. */
  async plan<T>(
    root: RootName,
    head: string,
    options: Parameters<RootFolder["plan"]>[0],
    read: (jsonPath: string) => Promise<T>,
  ): Promise<T> {
    // A fix may take dozens of plans, each of which keeps other people's waiting.
    const { root: current } = await readRoot(this.#worker.store.reader(), this.#root);
    if (!isWaiting(current) || current.plan.id !== this.#root.plan.id)
      throw new Refusal("The plan has moved on.");
    const opening = {
      phase: "plan",
      scratch: true,
      redactor: this.redactor,
      signal: this.#worker.stopping,
    } as const;
    try {
      return await withRoot(this.#worker, { ...this.code, root, head }, opening, async ({ folder }) => {
        const { usesMockOutputs } = await folder.plan(options);
        if (usesMockOutputs && !this.isOwn(root)) throw new Refusal("Its plan rests on mock outputs.");
        return read(await folder.saved.showJson());
      });
    } catch (error) {
      if (this.isOwn(root)) throw error;
      throw new Refusal(
        `${rootLabel(root)} uses that code too, and could not be planned: ${messageOf(error)}`,
      );
    }
  }
}
