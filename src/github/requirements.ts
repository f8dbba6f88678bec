import { setTimeout as sleep } from "node:timers/promises";
import type { Octokit } from "@octokit/rest";
import type { RootRules } from "../config/rules.ts";
import { messageOf } from "../support/errors.ts";
import { checkProblems, isOwnContext, readChecks, withRequired } from "./checks.ts";
import type { Repo } from "./connection.ts";
import type { GitHub } from "./github.ts";
import { readProtection, readReviewGate } from "./protection.ts";
import { pullRequestSchema, type PullRequest } from "./pull-request.ts";
import { readReviews } from "./reviews.ts";

export interface Requirements {
  slug: string | undefined;
  pull: number | undefined;
  head: string;
  require: RootRules["require"];
  /** As tfchat has it, since tfchat.yml may name another than GitHub's. */
  defaultBranch: string;
}

interface Subject {
  octokit: Octokit;
  repo: Repo;
  pull: PullRequest;
  /** GitHub's `mergeable_state`. */
  mergeState: string;
}

/** A pull request's head lags behind a push, and whether it can be merged is worked out when that is first asked. */
const POLLS = 3;
const RULES = { pr_approved: unapproved, pr_mergeable: unmergeable, checks_passed: unchecked };

/** A sentence for each thing that is in the way. No answer from GitHub is one of them. */
export async function unmetRequirements(github: GitHub | undefined, wanted: Requirements): Promise<string[]> {
  const { slug, require } = wanted;
  if (require.length === 0) return [];
  const needs = `This root requires ${require.join(", ")}`;
  if (!github) return [`${needs}, but tfchat has no GitHub token or App. Set GITHUB_TOKEN or GITHUB_APP_ID.`];
  if (!slug) return [`${needs}, but the repository is not on GitHub. Set its github key in tfchat.yml.`];
  if (wanted.pull === undefined && require.some((rule) => rule !== "checks_passed")) {
    return [`${needs}, but the branch has no open pull request. Open one.`];
  }
  try {
    return await github.connection.call(slug, `check ${require.join(", ")}`, (octokit, repo) =>
      problems(octokit, repo, wanted, github.connection.patience.backoff),
    );
  } catch (error) {
    return [messageOf(error)];
  }
}

async function problems(
  octokit: Octokit,
  repo: Repo,
  wanted: Requirements,
  backoff: number,
): Promise<string[]> {
  const { pull: number, head, require, defaultBranch } = wanted;
  if (number === undefined) return unchecked({ octokit, repo, pull: { head, baseBranch: defaultBranch } });

  const read = async () => (await octokit.rest.pulls.get({ ...repo, pull_number: number })).data;
  let data = await read();
  for (let poll = 0; poll < POLLS && data.state === "open"; poll++) {
    const isComputing = require.includes("pr_mergeable") && mergeStateOf(data) === "unknown";
    if (data.head.sha === head && !isComputing) break;
    await sleep(backoff * 2 ** poll);
    data = await read();
  }
  const pull = pullRequestSchema.parse(data);
  if (pull.state === "closed") return [`Pull request #${number} was closed without merging.`];
  if (pull.head !== head) {
    return [`Pull request #${number} is at ${pull.head.slice(0, 7)}, not ${head.slice(0, 7)}. Plan again.`];
  }
  // Against another base, reviewers see only a part of what would be applied.
  if (pull.baseBranch !== defaultBranch && require.some((rule) => rule !== "checks_passed")) {
    return [`Pull request #${number} goes into ${pull.baseBranch}. Change its base to ${defaultBranch}.`];
  }
  const subject = { octokit, repo, pull, mergeState: mergeStateOf(data) };
  const found = await Promise.all(require.map((rule) => RULES[rule](subject)));
  return [...new Set(found.flat())];
}

function mergeStateOf(data: { mergeable: boolean | null; mergeable_state: string }): string {
  if (data.mergeable === null) return "unknown";
  return data.mergeable ? data.mergeable_state : "dirty";
}

async function unapproved({ octokit, repo, pull }: Subject): Promise<string[]> {
  const { approved, stale, changesRequested } = await readReviews(octokit, repo, pull);
  const name = `Pull request #${pull.number}`;
  if (changesRequested.length > 0)
    return [`${name} has changes requested by ${changesRequested.join(", ")}.`];
  if (approved.length > 0) return [];
  if (stale.length > 0)
    return [`${name} was approved by ${stale.join(", ")} before its last push. Ask again.`];
  return [`${name} needs an approving review from someone with write access.`];
}

async function unchecked({
  octokit,
  repo,
  pull,
}: Pick<Subject, "octokit" | "repo"> & { pull: Pick<PullRequest, "head" | "baseBranch"> }): Promise<
  string[]
> {
  const [checks, protection] = await Promise.all([
    readChecks(octokit, repo, pull.head),
    readProtection(octokit, repo, pull.baseBranch),
  ]);
  return checkProblems(withRequired(checks, protection.checks));
}

async function unmergeable(subject: Subject): Promise<string[]> {
  const { pull, mergeState } = subject;
  const name = `Pull request #${pull.number}`;
  if (pull.state === "merged") return [];
  if (pull.draft) return [`${name} is a draft. Mark it ready for review.`];
  switch (mergeState) {
    // "unstable" means that only checks which are not required have not passed.
    case "clean":
    case "has_hooks":
    case "unstable":
      return [];
    case "dirty":
      return [`${name} conflicts with ${pull.baseBranch}.`];
    case "behind":
      return [`${name} must be brought up to date with ${pull.baseBranch}.`];
    case "blocked":
      return blockers(subject);
    default:
      return [`GitHub has not yet worked out whether #${pull.number} can be merged. Try again shortly.`];
  }
}

/** GitHub does not say what blocks a merge, and a required tfchat/apply must not block its own apply. */
async function blockers({ octokit, repo, pull }: Subject): Promise<string[]> {
  const name = `Pull request #${pull.number}`;
  const [checks, protection, gate] = await Promise.all([
    readChecks(octokit, repo, pull.head),
    readProtection(octokit, repo, pull.baseBranch),
    readReviewGate(octokit, repo, pull.number),
  ]);
  const required = withRequired(checks, protection.checks).filter((one) =>
    protection.checks.includes(one.name),
  );
  const found = checkProblems(required);

  const reviews = protection.approvals > 0 ? await readReviews(octokit, repo, pull) : undefined;
  const isShort =
    reviews && (reviews.approved.length < protection.approvals || reviews.changesRequested.length > 0);
  if (gate.awaitsReview || isShort) found.push(`${name} lacks the reviews that ${pull.baseBranch} requires.`);
  if (gate.mayHaveOpenThreads && (gate.needsResolvedThreads || protection.resolvedThreads)) {
    found.push(`${name} has conversations to resolve.`);
  }
  const waitsForUs = required.some((one) => isOwnContext(one.name) && one.state !== "passed");
  return found.length > 0 || waitsForUs ? found : [`${name} is blocked by the rules of ${pull.baseBranch}.`];
}
