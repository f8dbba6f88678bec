import { triggeredRules } from "../runs/approvals-needed.ts";
import { peopleIn } from "../runs/policy-context.ts";
import { isStarted } from "../runs/run.ts";
import { isWaiting } from "../runs/transitions.ts";
import { unfinishedRuns } from "../store/run-lists.ts";
import { readRoots } from "../store/runs.ts";
import { viewOf } from "../store/views.ts";
import type { SlackServices } from "./services.ts";

/** Someone may leave a group while the plan that they approved waits its turn, and workers cannot ask Slack. */
export async function refreshGroups({ store, config, directory }: SlackServices): Promise<void> {
  const reader = store.reader();
  const people: string[] = [];
  for (const run of (await unfinishedRuns(store))
    .filter(isStarted)
    .filter(({ repo }) => repo in config.repos)) {
    for (const root of await readRoots(store, run)) {
      if (!isWaiting(root) || (root.approvals.length === 0 && !root.plan.ruleMatches)) continue;
      const view = await viewOf(reader, config, run, root);
      // A card says when too few are left for a rule.
      if (root.approvals.length > 0 || triggeredRules(view).length > 0) people.push(...peopleIn(view));
    }
  }
  await directory.groupsAmong(people, 0);
}
