// A request that names a folder which is no longer a root.
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Layout } from "../../discovery/layout.ts";
import { isWithin, tidy } from "../../discovery/names.ts";
import { statesLeftBy } from "../../discovery/selection.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { plainText } from "../../runs/phrase.ts";
import { describeGoneRules, describeOrphan, mayHaveResources } from "../../runs/retirement.ts";
import { onDefaultBranch, type Run, type Source } from "../../runs/run.ts";
import { goneRulesOn } from "../../store/gone-rules.ts";
import { readRecord, recordsOf, stateOfRoot } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import type { WorkerServices } from "../services.ts";
import { describeHeirs, heirsOf } from "./heirs.ts";
import { knownCommits, lastLayoutWith } from "./last-commit.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "botEnv" | "repositories">;

interface Asked {
  run: Run;
  source: Source;
  /** Of the code that the run is for. */
  layout: Layout;
}

/** The deleted roots that a destroy names, each with the last code that had it. Any other run that names an orphan is refused. */
export async function namedOrphans(
  worker: Needs,
  repo: RepoConfig,
  { run, source, layout }: Asked,
): Promise<Map<string, Layout>> {
  const { request } = run;
  const dirs = (request.roots?.map(({ dir }) => dir) ?? request.dirs).map(tidy);
  const found = new Map<string, Layout>();
  for (const dir of new Set(dirs)) {
    if (layout.variants.has(dir) || /^(\/|\.\.(\/|$))/.test(dir)) continue;
    const records = await recordsOf(worker.store, repo.id, dir);
    const hasRootsBeneath = layout.roots.some((root) => isWithin(root.dir, dir));
    if (!operationOf(run).destroys) {
      const record = records.find(({ orphan }) => orphan);
      if (!record?.orphan || hasRootsBeneath) continue;
      throw new Refusal(`${dir} is orphaned. ${plainText(describeOrphan(repo.name, record, record.orphan))}`);
    }

    const states = await Promise.all(records.map((record) => stateOfRoot(worker.store, record)));
    const known = records.flatMap((record, at) => knownCommits(record, states[at]));
    const { base } = source;
    const onDefault = await worker.repositories.layout(repo, base);
    const last = onDefault.variants.has(dir)
      ? onDefault
      : await lastLayoutWith(worker, repo, { dir, base, known });
    if (!last) continue;
    if (!onDefaultBranch(source)) {
      const remedy = request.stateEdit
        ? "To edit its state, leave out the branch."
        : `To destroy it, leave out the branch: /tf plan ${repo.name} ${dir} --destroy`;
      throw new Refusal(`${source.branch} has no root ${dir}. ${remedy}`);
    }
    const listed = rootsAt(repo, dir);
    const isAsked = ({ workspace }: RootName) =>
      request.roots?.some((root) => root.dir === dir && root.workspace === workspace) ??
      workspace === (request.workspace ?? workspace);
    // The destroy of the listed workspaces alone would be taken for the end of the whole folder.
    const unlisted = records.find(
      (record, at) =>
        isAsked(record) &&
        mayHaveResources(record, states[at]) &&
        !listed.some(({ workspace }) => workspace === record.workspace),
    );
    if (unlisted) {
      throw new Refusal(
        `tfchat.yml no longer lists the workspace ${unlisted.workspace} of ${dir}. An operator must restore the rule that did before it can be destroyed.`,
      );
    }
    for (const root of listed.filter(isAsked)) await refuseUnlessOrphan(worker, repo, root, layout);
    if (statesLeftBy(dir, last, layout).length === 0)
      throw new Refusal(
        `${dir} is no orphan: it moved, and another root has its state. Nothing was planned.`,
      );
    await worker.repositories.mirror(repo).keep(last.tree.commit);
    found.set(dir, last);
  }
  return found;
}

/** A job would refuse it too, but would suggest another workspace. */
export async function refuseUnlisted({ store }: Needs, repo: RepoConfig, roots: RootName[]): Promise<void> {
  const root = roots.find(
    ({ dir, workspace }) => !rootsAt(repo, dir).some((it) => it.workspace === workspace),
  );
  if (!root) return;
  const { resourcesAt } = await readRecord(store, repo.id, root);
  const remedy = resourcesAt
    ? "Its state is left. An operator must list it under workspaces again before it can be destroyed."
    : "/tf roots lists the roots and the orphans.";
  throw new Refusal(`tfchat.yml lists no workspace ${root.workspace} for ${root.dir}. ${remedy}`);
}

async function refuseUnlessOrphan(worker: Needs, repo: RepoConfig, root: RootName, layout: Layout) {
  const record = await readRecord(worker.store, repo.id, root);
  const state = await stateOfRoot(worker.store, record);
  const heirs = state ? await heirsOf(worker, repo, layout, state) : [];
  if (heirs.length > 0) throw new Refusal(describeHeirs(root, heirs));
  if (record.handedOver)
    throw new Refusal(
      `${rootLabel(root)} is no orphan: its state went to another root. Nothing was planned.`,
    );
  const gone = await goneRulesOn(worker.store, worker.config, { ...root, repo: repo.id }, state);
  if (gone.length === 0) return;
  throw new Refusal(
    `${plainText(describeGoneRules(root, gone))} An operator must restore that before ${rootLabel(root)} can be destroyed.`,
  );
}
