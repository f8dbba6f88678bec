import type { HostedRepository, MergeGroup, Pull, Schemas } from "./github-repository.ts";

/** Fewer fields than GitHub sends, but none that it does not. */
export type Some<T> = T extends (infer Item)[]
  ? Some<Item>[]
  : T extends object
    ? { [Key in keyof T]?: Some<T[Key]> }
    : T;

export function userJson(login: string) {
  return { login, type: login.endsWith("[bot]") ? "Bot" : "User" } satisfies Some<Schemas["simple-user"]>;
}

export function repositoryJson(repo: HostedRepository) {
  const json = { id: repo.id, full_name: repo.slug, default_branch: repo.defaultBranch };
  return json satisfies Some<Schemas["repository"]>;
}

export function pullJson(repo: HostedRepository, pull: Pull) {
  const base = repositoryJson(repo);
  const fork = { ...base, id: -repo.id, full_name: `${pull.author}/fork` };
  const json = {
    number: pull.number,
    html_url: `https://github.example/${repo.slug}/pull/${pull.number}`,
    title: pull.title,
    state: pull.state === "open" ? "open" : "closed",
    draft: pull.draft,
    merged_at: pull.state === "merged" ? "2026-01-01T00:00:00Z" : null,
    user: userJson(pull.author),
    head: { ref: pull.branch, sha: pull.head, repo: pull.fork ? fork : base },
    base: { ref: pull.base, repo: base },
  } satisfies Some<Schemas["pull-request-simple"]>;
  return pull.fork === "deleted" ? { ...json, head: { ...json.head, repo: null } } : json;
}

export function rulesJson({ protection }: HostedRepository): Some<Schemas["repository-rule-detailed"]>[] {
  return [
    {
      type: "required_status_checks",
      parameters: { required_status_checks: protection.checks.map((context) => ({ context })) },
    },
    {
      type: "pull_request",
      parameters: {
        required_approving_review_count: protection.approvals,
        required_review_thread_resolution: protection.resolvedThreads,
      },
    },
  ];
}

/** The GraphQL answer. Its decision and rule reflect classic protection only, as GitHub's may. */
export function reviewGateJson(repo: HostedRepository, pull: Pull) {
  const { approvals, resolvedThreads, ruleset } = repo.protection;
  const decision = repo.lacksReviews(pull) ? "REVIEW_REQUIRED" : "APPROVED";
  return {
    reviewDecision: approvals > 0 && !ruleset ? decision : null,
    baseRef: { refUpdateRule: ruleset ? null : { requiresConversationResolution: resolvedThreads } },
    reviewThreads: {
      nodes: Array.from({ length: pull.openThreads }, () => ({ isResolved: false })),
      pageInfo: { hasNextPage: false },
    },
  };
}

export interface Webhook {
  event: string;
  payload: object;
}

/** Without a head, the branch was deleted. */
export function pushWebhook(repo: HostedRepository, branch: string, head: string | undefined): Webhook {
  const payload = {
    ref: `refs/heads/${branch}`,
    after: head ?? "0".repeat(40),
    deleted: head === undefined,
    repository: repositoryJson(repo),
  } satisfies Some<Schemas["webhook-push"]>;
  return { event: "push", payload };
}

export function pullWebhook(repo: HostedRepository, pull: Pull, action: string): Webhook {
  const current = repo.pulls.find(({ number }) => number === pull.number) ?? pull;
  const payload = { action, pull_request: pullJson(repo, current), repository: repositoryJson(repo) };
  return { event: "pull_request", payload };
}

export function reviewWebhook(repo: HostedRepository, pull: Pull): Webhook {
  return { ...pullWebhook(repo, pull, "submitted"), event: "pull_request_review" };
}

export function statusWebhook(repo: HostedRepository, pull: Pull, context: string): Webhook {
  const payload = {
    sha: pull.head,
    context,
    branches: [{ name: pull.branch, commit: { sha: pull.head } }],
    repository: repositoryJson(repo),
  } satisfies Some<Schemas["webhook-status"]>;
  return { event: "status", payload };
}

export function checkRunWebhook(repo: HostedRepository, pull: Pull): Webhook {
  const payload = {
    action: "completed",
    check_run: { head_sha: pull.head, check_suite: { head_branch: pull.branch } },
    repository: repositoryJson(repo),
  } satisfies Some<Schemas["webhook-check-run-completed"]>;
  return { event: "check_run", payload };
}

export function mergeGroupWebhook(repo: HostedRepository, { ref, head, parent, base }: MergeGroup): Webhook {
  const payload = {
    action: "checks_requested",
    merge_group: { head_ref: ref, head_sha: head, base_ref: `refs/heads/${base}`, base_sha: parent },
    repository: repositoryJson(repo),
  } satisfies Some<Schemas["webhook-merge-group-checks-requested"]>;
  return { event: "merge_group", payload };
}
