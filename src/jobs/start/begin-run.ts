import { authorsOf } from "../../config/people.ts";
import { coversDir, rulesFor } from "../../config/rules.ts";
import type { Config, RepoConfig } from "../../config/schema.ts";
import { whyNotSecondRequester } from "../../runs/approvals.ts";
import { isDone } from "../../runs/branch.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { whyNotPlanner, type Groups } from "../../runs/people.ts";
import type { Phrase } from "../../runs/phrase.ts";
import { peopleIn } from "../../runs/policy-context.ts";
import { requestersOf } from "../../runs/requesters.ts";
import { queuedRoot, type RootIn, type RunRoot } from "../../runs/root.ts";
import { onDefaultBranch, type Run, type Source, type StartedRun } from "../../runs/run.ts";
import { stop } from "../../runs/transitions.ts";
import { findRevert } from "../../store/reverts.ts";
import { addRoot, saveRoot, saveRun } from "../../store/runs.ts";
import type { Transaction } from "../../store/transaction.ts";
import { knownGroups, viewOf } from "../../store/views.ts";
import { HOUR_MS } from "../../support/time.ts";
import { noteUnread } from "../orphans/left-by-branch.ts";
import { joinBranch, placeInBranch, replacePressedCard, type Joining } from "./join-branch.ts";
import type { Selection } from "./select-roots.ts";

interface Beginning {
  config: Config;
  repo: RepoConfig;
  source: Source;
  selection: Selection;
  /** Those of the planners. */
  groups: Groups;
  /** For the branch's record, if its last run is found to have been merged. */
  mergedAt?: number;
}

/** Stores a run's source and queues its roots, but for those that its requester may not plan. */
export async function beginRun(tx: Transaction, request: Run, beginning: Beginning): Promise<void> {
  const { config, repo, source, selection, groups, mergedAt } = beginning;
  const run = {
    ...request,
    source,
    revert: onDefaultBranch(source) ? undefined : await findRevert(tx, request.repo, source.head),
    rootCount: selection.roots.length,
    orphanedRoots: selection.orphanedRoots,
    unclaimed: selection.unclaimed,
  };
  const roots = rootsFor(
    run,
    selection,
    new Map(selection.roots.map((root, index) => [rootLabel(root), index])),
  );
  const whyNotAllowed = (root: RunRoot, { requester } = request) =>
    requester ? whyNotPlanner(rulesFor(repo, root), requester, groups) : undefined;
  // Such a request counts if it would be taken now.
  const admits = async (other: Run, one: Joining) =>
    asksFor(other.request, one.root) &&
    !whyNotAllowed(one.root, other) &&
    !(await whyTooFewApprovers(tx, { ...run, requester: other.requester }, one, beginning));
  const { applies } = operationOf(run);
  const joining = await placeInBranch(
    tx,
    run,
    applies ? roots.filter((root) => !whyNotAllowed(root)) : [],
    {
      mergedAt,
      planLifeMs: config.plan_expiry_hours * HOUR_MS,
    },
    admits,
  );
  for (const one of joining) {
    const refusal = await whyTooFewApprovers(tx, run, one, beginning);
    if (refusal) return saveRun(tx, { ...request, refusal });
  }

  saveRun(tx, run);
  const joined = new Map(joining.map(({ root }) => [root.index, root]));
  for (const root of roots) {
    addRoot(tx, joined.get(root.index) ?? root);
    const refusal = whyNotAllowed(root);
    if (refusal) await saveRoot(tx, stop(root, "skipped", refusal));
  }
  if (!applies) return;
  await noteUnread(tx, repo, selection.orphanedRoots);
  await joinBranch(tx, run, joining, selection, mergedAt);
  await replacePressedCard(tx, run, (root) => !whyNotAllowed(root));
}

function asksFor({ roots, dirs, workspace }: Run["request"], root: RunRoot): boolean {
  if (roots) return roots.some((named) => rootLabel(named) === rootLabel(root));
  const isNamed = dirs.length === 0 || dirs.includes(".") || coversDir(root.dir, dirs);
  return isNamed && root.workspace === (workspace ?? root.workspace);
}

/** The branch's last plan says which state the root has, and whether it destroys. */
async function whyTooFewApprovers(
  tx: Transaction,
  run: StartedRun,
  { root, earlier }: Joining,
  { config, repo, groups }: Beginning,
): Promise<Phrase | undefined> {
  const { author, commitAuthors } = authorsOf(config, run.source);
  const isAlone = requestersOf({ run, root }).length === 1 && !author && commitAuthors.length === 0;
  if (!run.requester || isAlone) return undefined;
  const last = earlier.findLast((other) => other.run.operation === run.operation && other.root.plan);
  const { plan, state } = last && !isDone(last.root) ? last.root : {};
  const mayPlan = (user: string) => !whyNotPlanner(rulesFor(repo, root), user, groups);
  const judge = async (planned: typeof root) => {
    const view = await viewOf(tx, config, run, planned);
    return whyNotSecondRequester(view, await knownGroups(tx, peopleIn(view)), mayPlan);
  };
  // A new head may or may not still do what that plan did.
  const isOutdated = plan !== undefined && plan.head !== run.source.head;
  return (await judge({ ...root, plan, state })) ?? (isOutdated ? judge(root) : undefined);
}

/** `indexOf` gives each root's place in the run, by its label. */
export function rootsFor(run: Run, selection: Selection, indexOf: Map<string, number>): RootIn<"queued">[] {
  return selection.roots.map(({ upstream, ...root }) =>
    queuedRoot({
      ...root,
      run: run.id,
      index: indexOf.get(rootLabel(root)) ?? 0,

      upstream: upstream.flatMap((name) => indexOf.get(rootLabel(name)) ?? []),
      since: Date.now(),
    }),
  );
}
