import type { Octokit } from "@octokit/rest";
import { OWN_CONTEXTS, readStatuses, type OwnContext } from "./checks.ts";
import type { Ask, Repo } from "./connection.ts";
import { commitsBetween, type CommitStatus, type GitHub } from "./github.ts";
import { pullRequestSchema, type PullRequest } from "./pull-request.ts";
import { isTransient } from "./unavailable.ts";

/** A branch that GitHub makes for one pull request in a merge queue. It also holds those that are ahead. */
export interface MergeGroup {
  head: string;
  base: string;
  /** The head of the base, or of the group ahead. */
  parent: string | undefined;
  pull: number;
}

interface Member {
  pull: number;
  passed: OwnContext[];
}

/** The statuses that no longer hold for a pull request, whatever GitHub shows. */
type Lost = (pull: PullRequest) => Promise<OwnContext[]>;

const QUEUE_BRANCH = /^refs\/heads\/gh-readonly-queue\/(.+)\/pr-(\d+)(?:-(\w+))?$/;

export function isMergeGroup(ref: string): boolean {
  return QUEUE_BRANCH.test(ref);
}

export async function readMergeGroups(octokit: Octokit, repo: Repo): Promise<MergeGroup[]> {
  const refs = await octokit.paginate(octokit.rest.git.listMatchingRefs, {
    ...repo,
    ref: "heads/gh-readonly-queue",
  });
  return refs.flatMap(({ ref, object }) => {
    const [, base, pull, parent] = QUEUE_BRANCH.exec(ref) ?? [];
    return base ? { head: object.sha, base, parent, pull: Number(pull) } : [];
  });
}

const QUEUE_ENTRY = `query ($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) {
    pullRequest(number: $number) { mergeQueueEntry { headCommit { oid } } }
  }
}`;

/** A branch's name is no proof: whoever may push could give it to any commit, and so get that commit a pass. */
export async function queuedHead(octokit: Octokit, repo: Repo, number: number): Promise<string | undefined> {
  const { repository } = await octokit.graphql<{
    repository: { pullRequest: { mergeQueueEntry: { headCommit: { oid: string } | null } | null } };
  }>(QUEUE_ENTRY, { ...repo, number });
  return repository.pullRequest.mergeQueueEntry?.headCommit?.oid;
}

/** Gives every group tfchat's statuses. True if they all had the right ones already, so a write is always checked. */
export async function reportMergeGroups(github: GitHub, slug: string, lost: Lost): Promise<boolean> {
  const { connection } = github;
  const queue = await connection.call(slug, "read the merge queue", readMergeGroups);
  const known = new Map<number, Member>();
  let isSettled = true;

  async function report(group: MergeGroup): Promise<void> {
    const read = <T>(ask: Ask<T>) => connection.call(slug, `read the merge group of #${group.pull}`, ask);
    const [pulls, shown] = await read((octokit, repo) =>
      Promise.all([pullsIn(octokit, repo, group, queue), readStatuses(octokit, repo, group.head)]),
    );
    if (!pulls) return void (isSettled = false);
    const members: Member[] = [];
    for (const pull of pulls) {
      const member =
        known.get(pull) ?? (await read((octokit, repo) => readMember(octokit, repo, pull, lost)));
      known.set(pull, member);
      members.push(member);
    }
    const unsent = OWN_CONTEXTS.map((context) => statusOf(context, members)).filter(({ context, state }) => {
      const wanted = state === "success" ? "passed" : "failed";
      return !shown.some((check) => check.name === context && check.state === wanted);
    });
    if (unsent.length === 0) return;
    isSettled = false;
    if ((await read((octokit, repo) => queuedHead(octokit, repo, group.pull))) !== group.head) return;
    for (const status of unsent) await github.setStatus(slug, group.head, status);
  }

  // A group may vanish at any moment, and must not hold up the others.
  let refusal: Error | undefined;
  for (const group of queue) {
    await report(group).catch((error: Error) => {
      if (isTransient(error)) throw error;
      refusal = error;
    });
  }
  if (refusal) throw refusal;
  return isSettled;
}

/**
 * A queue may merge a whole group on the strength of its last commit, and its branch names only the last pull
 * request. Undefined if it is built on a group that GitHub does not list.
 */
async function pullsIn(
  octokit: Octokit,
  repo: Repo,
  group: MergeGroup,
  queue: MergeGroup[],
): Promise<number[] | undefined> {
  const commits = await commitsBetween(octokit, repo, `${group.base}...${group.head}`);
  const isUnmerged = (commit: string | undefined) => commits.some(({ sha }) => sha === commit);
  const held = queue.filter((other) => other === group || isUnmerged(other.head));
  const hasGap = held.some(({ parent }) => isUnmerged(parent) && !held.some(({ head }) => head === parent));
  return hasGap ? undefined : held.map(({ pull }) => pull);
}

async function readMember(octokit: Octokit, repo: Repo, number: number, lost: Lost): Promise<Member> {
  const pull = pullRequestSchema.parse((await octokit.rest.pulls.get({ ...repo, pull_number: number })).data);
  const [shown, gone] = await Promise.all([readStatuses(octokit, repo, pull.head), lost(pull)]);
  const passed = OWN_CONTEXTS.filter(
    (context) =>
      !gone.includes(context) && shown.some(({ name, state }) => name === context && state === "passed"),
  );
  return { pull: number, passed };
}

/** Never pending, which would stall everything behind the group until the queue's time limit. */
function statusOf(context: OwnContext, members: Member[]): CommitStatus {
  const lacking = members.filter(({ passed }) => !passed.includes(context));
  const names = (some: Member[]) => some.map(({ pull }) => `#${pull}`).join(", ");
  return lacking.length > 0
    ? { context, state: "failure", description: `Has not passed on ${names(lacking)}` }
    : { context, state: "success", description: `Passed on ${names(members)}` };
}
