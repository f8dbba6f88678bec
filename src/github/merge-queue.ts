import type { Octokit } from "@octokit/rest";
import { OWN_CONTEXTS, readStatuses, type Check, type OwnContext } from "./checks.ts";
import type { Repo } from "./connection.ts";
import { commitsBetween, type CommitStatus, type GitHub } from "./github.ts";

/** A branch that GitHub makes for one pull request in a merge queue. It also holds those that are ahead. */
export interface MergeGroup {
  head: string;
  base: string;
  pull: number;
}

interface Member {
  pull: number;
  statuses: Check[];
}

const QUEUE_BRANCH = /^refs\/heads\/gh-readonly-queue\/(.+)\/pr-(\d+)(?:-\w+)?$/;

export function isMergeGroup(ref: string): boolean {
  return QUEUE_BRANCH.test(ref);
}

export async function readMergeGroups(octokit: Octokit, repo: Repo): Promise<MergeGroup[]> {
  const refs = await octokit.paginate(octokit.rest.git.listMatchingRefs, {
    ...repo,
    ref: "heads/gh-readonly-queue",
  });
  return refs.flatMap(({ ref, object }) => {
    const [, base, pull] = QUEUE_BRANCH.exec(ref) ?? [];
    return base ? { head: object.sha, base, pull: Number(pull) } : [];
  });
}

/** Gives the group at `head`, or every group, tfchat's statuses. Returns whether there was such a group. */
export async function reportMergeGroups(github: GitHub, slug: string, head?: string): Promise<boolean> {
  const { connection } = github;
  const queue = await connection.call(slug, "read the merge queue", readMergeGroups);
  const groups = queue.filter((group) => head === undefined || group.head === head);
  for (const group of groups) {
    const [members, shown] = await connection.call(
      slug,
      `read the merge group of #${group.pull}`,
      (octokit, repo) =>
        Promise.all([membersOf(octokit, repo, group, queue), readStatuses(octokit, repo, group.head)]),
    );
    for (const context of OWN_CONTEXTS) {
      const status = statusOf(context, members);
      if (stateIn(shown, context) !== (status.state === "success" ? "passed" : "failed"))
        await github.setStatus(slug, group.head, status);
    }
  }
  return groups.length > 0;
}

/** The webhook names only the last, and a queue may merge a whole group on the strength of its last commit. */
async function membersOf(
  octokit: Octokit,
  repo: Repo,
  group: MergeGroup,
  queue: MergeGroup[],
): Promise<Member[]> {
  const commits = await commitsBetween(octokit, repo, `${group.base}...${group.head}`);
  const held = queue.filter((other) => other === group || commits.some(({ sha }) => sha === other.head));
  const members = [];
  for (const { pull } of held) {
    const { data } = await octokit.rest.pulls.get({ ...repo, pull_number: pull });
    members.push({ pull, statuses: await readStatuses(octokit, repo, data.head.sha) });
  }
  return members;
}

function stateIn(statuses: Check[], context: OwnContext): Check["state"] | undefined {
  return statuses.find(({ name }) => name === context)?.state;
}

/** Never pending, which would stall everything behind the group until the queue's time limit. */
function statusOf(context: OwnContext, members: Member[]): CommitStatus {
  const lacking = members.filter(({ statuses }) => stateIn(statuses, context) !== "passed");
  const names = (some: Member[]) => some.map(({ pull }) => `#${pull}`).join(", ");
  return lacking.length > 0
    ? { context, state: "failure", description: `Has not passed on ${names(lacking)}` }
    : { context, state: "success", description: `Passed on ${names(members)}` };
}
