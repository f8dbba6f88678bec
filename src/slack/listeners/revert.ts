import { whyNotRevertible } from "../../runs/reverts.ts";
import type { Run } from "../../runs/run.ts";
import { findRunInThread } from "../../store/deliveries.ts";
import { findRun, readRoots } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { echo } from "../grammar/typography.ts";
import type { SlackServices } from "../services.ts";
import { Denied, type Caller } from "./caller.ts";
import { requestRun } from "./requests.ts";
import { isVisible } from "./visible.ts";

const WHERE = "A run's ID is on its card, and in /tf history.";

/** Without an ID, it means the run in whose thread it is typed. */
export async function revertNamed(
  slack: SlackServices,
  caller: Caller,
  { run: typed, reason }: { run: string | undefined; reason: string | undefined },
): Promise<undefined> {
  const { store, config } = slack;
  const { channel, thread: ts } = caller;
  const id = typed ?? (ts && (await findRunInThread(store, { channel, ts })));
  if (!id) throw new Refusal(`Name the run: /tf revert RUN. ${WHERE}`);
  const run = await findRun(store, id.toLowerCase());
  if (run && isVisible(slack, run, channel)) return requestRevert(slack, caller, run, reason);
  throw new Refusal(
    `There is no run ${echo(id)} in this channel. ${WHERE} Runs are kept for ${config.limits.run_days} days. To undo an older one, git revert its commit on a new branch, and plan that.`,
  );
}

export async function requestRevert(
  slack: SlackServices,
  caller: Caller,
  run: Run,
  reason?: string,
): Promise<undefined> {
  const repo = repoOf(slack.config, run.repo);
  const refusal = whyNotRevertible(run, await readRoots(slack.store, run), repo.name);
  if (refusal) throw new Denied(refusal);
  return requestRun(slack, caller, repo, "plan", { edit: { kind: "revert", run: run.id }, reason });
}
