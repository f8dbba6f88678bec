// Each kind of call that a repository's config leads to, made so that it changes nothing.
import type { Octokit } from "@octokit/rest";
import { readChecks, readStatuses, readWorkflows } from "./checks.ts";
import type { Ask, Repo } from "./connection.ts";
import type { RepoConfig } from "../config/schema.ts";
import { commitsBetween } from "./github.ts";
import { queuedHead, readMergeGroups } from "./merge-queue.ts";
import { readProtection, readReviewGate } from "./protection.ts";
import { statusOf, undefinedIfMissing } from "./unavailable.ts";

export interface Trial {
  /** Completes "Could not …". */
  action: string;
  /** What needs it. */
  feature: string;
  /** Undefined if it needs a pull request, and there is none. */
  ask: Ask<unknown> | undefined;
  /** What follows if it is refused, where tfchat can do without. */
  otherwise?: string;
}

export interface Sample {
  defaultBranch: string;
  pull: { number: number; author: string } | undefined;
  mapsAuthors: boolean;
}

/** No commit has it, so GitHub checks the permission and then finds nothing to write to. */
const NO_COMMIT = "0".repeat(40);

export function trialsFor(config: RepoConfig, { defaultBranch, pull, mapsAuthors }: Sample): Trial[] {
  const layers = [config, ...config.rules];
  const required = new Set(layers.flatMap((layer) => layer.require ?? []));
  const requiring = (...rules: string[]) =>
    [...required].filter((rule) => rules.includes(rule)).join(" and ");
  const pushing = (["push_fixes", "push_reverts"] as const).filter((key) =>
    layers.some((layer) => layer[key]),
  );
  const writesContents = [
    config.merge_after_apply && "merge_after_apply",
    // Over SSH, a push does not use these credentials.
    ...(/^https?:/.test(config.url) ? pushing : []),
  ];
  const trials: Trial[] = [
    {
      action: "set commit statuses",
      feature: "tfchat/plan and tfchat/apply",
      ask: (octokit, repo) =>
        refusedAsInvalid(
          octokit.rest.repos.createCommitStatus({
            ...repo,
            sha: NO_COMMIT,
            state: "pending",
            context: "tfchat/doctor",
          }),
        ),
    },
    {
      action: "comment on pull requests",
      feature: "the plan's comment",
      ask: (octokit, repo) => comment(octokit, repo, pull?.number),
    },
    {
      action: "read the merge queue",
      feature: "merge queues",
      ask: (octokit, repo) =>
        Promise.all([
          readMergeGroups(octokit, repo),
          readStatuses(octokit, repo, defaultBranch),
          pull && queuedHead(octokit, repo, pull.number),
        ]),
      otherwise: "A merge queue that requires tfchat's statuses would stall.",
    },
    {
      action: "compare commits",
      feature: mapsAuthors ? "github_users" : "",
      ask: (octokit, repo) => commitsBetween(octokit, repo, `${defaultBranch}...${defaultBranch}`),
    },
    {
      action: "read checks",
      feature: requiring("checks_passed", "pr_mergeable"),
      ask: (octokit, repo) => readChecks(octokit, repo, defaultBranch),
    },
    {
      action: "read workflow runs",
      feature: requiring("checks_passed", "pr_mergeable"),
      ask: (octokit, repo) => readWorkflows(octokit, repo, NO_COMMIT),
      otherwise:
        "A failed or cancelled job then counts until it is re-run, even if a later start of its workflow passed.",
    },
    {
      action: "read branch rules",
      feature: requiring("checks_passed", "pr_mergeable"),
      ask: (octokit, repo) => readProtection(octokit, repo, defaultBranch),
    },
    {
      action: "read reviews",
      feature: requiring("pr_approved", "pr_mergeable"),
      ask:
        pull &&
        ((octokit, repo) =>
          Promise.all([
            octokit.rest.pulls.listReviews({ ...repo, pull_number: pull.number, per_page: 1 }),
            octokit.rest.repos
              .getCollaboratorPermissionLevel({ ...repo, username: pull.author })
              .catch(undefinedIfMissing),
          ])),
    },
    {
      action: "read review decisions",
      feature: requiring("pr_mergeable"),
      ask: pull && ((octokit, repo) => readReviewGate(octokit, repo, pull.number)),
    },
    {
      action: "open pull requests",
      feature: pushing.includes("push_reverts") ? "push_reverts" : "",
      ask: openPull,
    },
    {
      action: "write contents",
      feature: writesContents.filter(Boolean).join(" and "),
      ask: (octokit, repo) =>
        refusedAsInvalid(
          octokit.rest.git.createRef({ ...repo, ref: "refs/heads/tfchat-doctor", sha: NO_COMMIT }),
        ),
    },
  ];
  return trials.filter(({ feature }) => feature !== "");
}

/** A blank comment is invalid. So is a pull request without branches, which takes the same permission. */
async function comment(octokit: Octokit, repo: Repo, number: number | undefined): Promise<void> {
  const { issues } = octokit.rest;
  if (number === undefined) return openPull(octokit, repo);
  await issues.listComments({ ...repo, issue_number: number, per_page: 1 });
  await refusedAsInvalid(issues.createComment({ ...repo, issue_number: number, body: "" }));
}

function openPull(octokit: Octokit, repo: Repo): Promise<void> {
  return refusedAsInvalid(octokit.rest.pulls.create({ ...repo, title: "", head: "", base: "" }));
}

async function refusedAsInvalid(write: Promise<unknown>): Promise<void> {
  await write.catch((error: unknown) => {
    if (statusOf(error) !== 422) throw error;
  });
}
