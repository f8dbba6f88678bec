import type { RepoConfig } from "../../config/schema.ts";
import { createRun, type RunFields } from "../../jobs/create-run.ts";
import { plannersIn } from "../../jobs/start.ts";
import { isAmong } from "../../runs/people.ts";
import { listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { onDefaultBranch, type Request, type RootName, type Run } from "../../runs/run.ts";
import type { Membership } from "../directory.ts";
import type { SlackServices } from "../services.ts";
import { Denied, type Caller } from "./caller.ts";

/** Says so when a refusal may come from a group that could not be read, not from the rules. */
export function denial(why: Phrase, { unread }: Membership): Denied {
  if (unread.length === 0) return new Denied(why);
  return new Denied(
    say`${why} Slack did not list the members of ${listOf(unread.map(person))}, so they could not be counted. Try again.`,
  );
}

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
