import { plannersIn } from "../../config/people.ts";
import { DEFAULT_POOL, rulesFor } from "../../config/rules.ts";
import { rootLabel } from "../../runs/names.ts";
import { whyNotPlanner } from "../../runs/people.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { isStarting } from "../../runs/run.ts";
import { readRun, saveRun } from "../../store/runs.ts";
import { knownGroups } from "../../store/views.ts";
import type { WorkerServices } from "../services.ts";
import type { Asked } from "./author.ts";
import { authorOf } from "./authors.ts";

/** Hands the run to the pool of its roots, or says why not. */
export async function beginEdit(worker: WorkerServices, asked: Asked): Promise<Phrase | undefined> {
  const { store } = worker;
  const { run, repo, source, edit: request } = asked;
  const roots = await authorOf(request).roots(worker, asked);
  const groups = await knownGroups(store, plannersIn(repo));
  for (const root of roots) {
    const refusal = run.requester && whyNotPlanner(rulesFor(repo, root), run.requester, groups);
    if (refusal) return say`Nothing was changed. ${code(rootLabel(root))}: ${refusal}`;
  }
  const pools = [...new Set(roots.map((root) => rulesFor(repo, root).pool))];
  // A revert is written by git alone, which any worker can do.
  if (pools.length > 1 && request.kind !== "revert")
    return say`These roots are in several pools (${listOf(pools.map(code))}), and one worker writes the commit. Name the roots of one pool at a time.`;
  await store.transact(async (tx) => {
    const current = await readRun(tx, run.id);
    if (!isStarting(current) || current.edit) return;
    const edit = { stage: "writing", request, source, roots, pool: pools[0] ?? DEFAULT_POOL } as const;
    saveRun(tx, { ...current, edit, startAttempts: 0 });
  });
  return undefined;
}
