import type { RepoConfig } from "../../config/schema.ts";
import { createRun, type RunFields } from "../../jobs/create-run.ts";
import { plannersIn } from "../../jobs/people.ts";
import { isAmong } from "../../runs/people.ts";
import { listOf, person, say } from "../../runs/phrase.ts";
import { onDefaultBranch, type Request, type RootName, type Run } from "../../runs/run.ts";
import type { SlackServices } from "../services.ts";
import { denial, type Caller } from "./caller.ts";

/** Lets in whoever may plan some root of the repository. A worker then decides root by root. */
export async function admitPlanner(
  { directory }: SlackServices,
  repo: RepoConfig,
  { user }: Caller,
): Promise<void> {
  const planners = plannersIn(repo);
  const membership = await directory.groupsAmong(planners);
  if (repo.planners && !isAmong(user, planners, membership.groups)) {
    throw denial(
      say`You are not a planner of ${repo.name}. Only ${listOf([...new Set(planners)].map(person))} may use it.`,
      membership,
    );
  }
}

export async function requestRun(
  slack: SlackServices,
  caller: Caller,
  repo: RepoConfig,
  kind: Run["kind"],
  request: RunFields["request"],
): Promise<undefined> {
  await admitPlanner(slack, repo, caller);
  const { user: requester, channel, thread, responseUrl } = caller;
  await createRun(slack, {
    kind,
    trigger: "person",
    repo: repo.name,
    channel,
    thread,
    requester,
    responseUrl,
    request,
  });
}

/** The same request at the branch's present head, for all of a run or for some of its roots. */
export function repeated(run: Run, roots?: RootName[]): Partial<Request> {
  const request = { ...run.request, branch: onDefaultBranch(run.source) ? undefined : run.request.branch };
  return roots
    ? { ...request, dirs: [], all: false, roots: roots.map(({ dir, workspace }) => ({ dir, workspace })) }
    : request;
}
