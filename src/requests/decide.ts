import { shownToken } from "../runs/approvals.ts";
import { decide, DECISIONS, PLAN_CHANGED, type Decision, type DecisionName } from "../runs/decisions.ts";
import { say, type Phrase } from "../runs/phrase.ts";
import type { RootView } from "../runs/policy-context.ts";
import type { RunRoot } from "../runs/root.ts";
import { readRoot, readRun, rootIds, saveRoot } from "../store/runs.ts";
import { addTask } from "../store/tasks.ts";
import { viewOf } from "../store/views.ts";
import { enact, type Acting } from "./enact.ts";

/** One root, or each root of the run that `concerns` picks. */
export interface Scope {
  run: string;
  index: number | undefined;
  concerns: (root: RunRoot) => boolean;
}

export interface Taken {
  /** The roots that the decision was about. */
  count: number;
  refusals: [RootView, Phrase][];
}

/** Stores one person's decision on all its roots in one step. `summary` words a decision that some roots refused. */
export function takeDecision(
  services: Acting,
  name: DecisionName,
  { run: id, index, concerns }: Scope,
  decision: Decision,
  summary: (taken: Taken) => Phrase | undefined,
): Promise<Taken | { refused: Phrase }> {
  const { user: by, reason, shown } = decision;
  const forAll = index === undefined;
  return enact<Taken | { refused: Phrase }>(
    services,
    async (tx) => {
      const ids = forAll ? rootIds(await readRun(tx, id)) : [{ run: id, index }];
      const all = await Promise.all(ids.map((one) => readRoot(tx, one)));
      const chosen = forAll ? all.filter(({ root }) => concerns(root)) : all;
      if (chosen.length === 0) return { refused: say`No root of this run is open to that any more.` };
      if (forAll && shown !== undefined && shown !== shownToken(all.map(({ root }) => root)))
        return { refused: PLAN_CHANGED };

      const views = await Promise.all(chosen.map(({ run, root }) => viewOf(tx, services.config, run, root)));
      const refusals: Taken["refusals"] = [];
      for (const view of views) {
        const decided = decide(name, view, { ...decision, forAll, shown: forAll ? undefined : shown });
        if ("refused" in decided) {
          refusals.push([view, decided.refused]);
          continue;
        }
        if ("task" in decided) await addTask(tx, id, { job: decided.task, index: view.root.index, by });
        await saveRoot(tx, "task" in decided ? view.root : decided, {
          event: DECISIONS[name].event,
          by,
          ...(reason && { reason }),
        });
      }
      return { count: views.length, refusals };
    },
    { reserve: id, outcomeOf: (taken) => ({ done: "refused" in taken ? undefined : summary(taken) }) },
  );
}
