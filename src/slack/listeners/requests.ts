import { approversIn, plannersIn } from "../../config/people.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { createRun, type RunFields } from "../../requests/start.ts";
import type { RootName } from "../../runs/names.ts";
import type { Operation } from "../../runs/operations.ts";
import { whyNotAdmitted } from "../../runs/people.ts";
import { onDefaultBranch, type Request, type Run } from "../../runs/run.ts";
import type { SlackServices } from "../services.ts";
import { denial, type Caller } from "./caller.ts";

export async function admitPlanner(
  { directory }: SlackServices,
  repo: RepoConfig,
  { user }: Caller,
): Promise<void> {
  const planners = plannersIn(repo);
  const membership = await directory.groupsAmong(planners);
  const refused = whyNotAdmitted(repo, planners, user, membership.groups);
  if (refused) throw denial(refused, membership);
}

export async function requestRun(
  slack: SlackServices,
  caller: Caller,
  repo: RepoConfig,
  kind: Operation["kind"],
  request: RunFields["request"],
  replans?: Run["replans"],
): Promise<undefined> {
  await admitPlanner(slack, repo, caller);
  if (kind === "plan") await slack.directory.refresh(approversIn(repo));
  const { user: requester, channel, thread, responseUrl } = caller;
  await createRun(slack, {
    kind,
    trigger: "person",
    repo: repo.id,
    channel,
    thread,
    requester,
    responseUrl,
    request: { ...request, reason: request.reason && slack.redactor.scrub(request.reason) },
    replans,
  });
}

/** The same request at the branch's present head, for all of a run or for some of its roots. */
export function repeated(run: Run, roots?: RootName[]): Partial<Request> {
  const request = { ...run.request, branch: onDefaultBranch(run.source) ? undefined : run.request.branch };
  return roots
    ? { ...request, dirs: [], all: false, roots: roots.map(({ dir, workspace }) => ({ dir, workspace })) }
    : request;
}
