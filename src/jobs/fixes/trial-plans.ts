import { plannersIn } from "../../config/people.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import type { Mirror } from "../../git/mirror.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { whyNotPlanner } from "../../runs/people.ts";
import type { PlannedRoot } from "../../runs/root.ts";
import type { StartedRun } from "../../runs/run.ts";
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

  constructor(worker: TrialNeeds, run: StartedRun, root: PlannedRoot, redactor: Redactor) {
    this.#worker = worker;
    this.#run = run;
    this.redactor = redactor;
    this.code = codeOf(worker, run, { dir: root.dir, workspace: root.workspace }, root.plan.base);
    this.mirror = worker.repositories.mirror(this.code.repo);
  }

  layout(): Promise<Layout> {
    return this.#worker.repositories.layout(this.code.repo, this.code.base, this.code.head);
  }

  isOwn(root: RootName): boolean {
    return root.dir === this.code.root.dir && root.workspace === this.code.root.workspace;
  }

  /** Every root and workspace that is made from one of these files. */
  async usersOf(paths: string[]): Promise<RootName[]> {
    const layout = await this.layout();
    return layout.roots
      .flatMap(({ dir }) => rootsAt(this.code.repo, dir))
      .filter((root) => rootIn(layout, root)?.files.some((file) => paths.includes(file)));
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
        return read(await folder.showJson());
      });
    } catch (error) {
      if (this.isOwn(root)) throw error;
      throw new Refusal(
        `${rootLabel(root)} uses that code too, and could not be planned: ${messageOf(error)}`,
      );
    }
  }
}
