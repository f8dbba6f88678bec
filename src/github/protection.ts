import type { Octokit } from "@octokit/rest";
import { messageOf } from "../support/errors.ts";
import type { Repo } from "./connection.ts";
import { undefinedIfMissing } from "./unavailable.ts";

/** What a branch's protection and rulesets ask for, as far as can be read without being an administrator. */
export interface Protection {
  checks: string[];
  approvals: number;
  resolvedThreads: boolean;
}

export async function readProtection(octokit: Octokit, repo: Repo, branch: string): Promise<Protection> {
  const [classic, rules = []] = await Promise.all([
    octokit.rest.repos.getBranch({ ...repo, branch }).catch(undefinedIfMissing),
    octokit.paginate(octokit.rest.repos.getBranchRules, { ...repo, branch, per_page: 100 }).catch(noRulesets),
  ]);
  const ruledChecks = rules.flatMap((rule) =>
    rule.type === "required_status_checks" ? (rule.parameters?.required_status_checks ?? []) : [],
  );
  const reviewRules = rules.flatMap((rule) => (rule.type === "pull_request" ? (rule.parameters ?? []) : []));
  const classicChecks = classic?.data.protection.required_status_checks?.contexts ?? [];
  return {
    checks: [...new Set([...classicChecks, ...ruledChecks.map(({ context }) => context)])],
    approvals: Math.max(0, ...reviewRules.map((rule) => rule.required_approving_review_count)),
    resolvedThreads: reviewRules.some((rule) => rule.required_review_thread_resolution),
  };
}

/** Older Enterprise Servers have no rulesets, nor do private repositories on the free plan. */
function noRulesets(error: unknown): undefined {
  return messageOf(error).includes("Upgrade to GitHub") ? undefined : undefinedIfMissing(error);
}

const REVIEW_GATE = `query ($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) {
    pullRequest(number: $number) {
      reviewDecision
      baseRef { refUpdateRule { requiresConversationResolution } }
      reviewThreads(first: 100) { nodes { isResolved } pageInfo { hasNextPage } }
    }
  }
}`;

interface ReviewGate {
  reviewDecision: "APPROVED" | "CHANGES_REQUESTED" | "REVIEW_REQUIRED" | null;
  baseRef: { refUpdateRule: { requiresConversationResolution: boolean } | null } | null;
  reviewThreads: { nodes: { isResolved: boolean }[]; pageInfo: { hasNextPage: boolean } };
}

/** Only GraphQL tells whether the required reviews, code owners' included, are in. */
export async function readReviewGate(octokit: Octokit, repo: Repo, number: number) {
  const answer = await octokit.graphql<{ repository: { pullRequest: ReviewGate } }>(REVIEW_GATE, {
    ...repo,
    number,
  });
  const { reviewDecision, baseRef, reviewThreads } = answer.repository.pullRequest;
  return {
    awaitsReview: reviewDecision !== null && reviewDecision !== "APPROVED",
    needsResolvedThreads: baseRef?.refUpdateRule?.requiresConversationResolution ?? false,
    mayHaveOpenThreads:
      reviewThreads.pageInfo.hasNextPage || reviewThreads.nodes.some(({ isResolved }) => !isResolved),
  };
}
