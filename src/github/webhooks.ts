import { verify } from "@octokit/webhooks-methods";
import { z } from "zod";
import { isOwnContext } from "./checks.ts";
import { pullRequestSchema, type PullRequest } from "./pull-request.ts";

type PullAction = "opened" | "updated" | "closed" | "merged";

export type GitHubEvent =
  /** `head` is undefined when the branch was deleted. */
  | { kind: "push"; slug: string; branch: string; head: string | undefined }
  | { kind: "pull"; slug: string; action: PullAction; pull: PullRequest }
  /** A review, a check or someone else's status changed. */
  | { kind: "review"; slug: string; branch: string };

const BRANCHES = "refs/heads/";
const PULL_ACTIONS = new Map<string, PullAction>([
  ["opened", "opened"],
  ["reopened", "opened"],
  ["ready_for_review", "opened"],
  ["synchronize", "updated"],
  ["closed", "closed"],
]);

const inRepository = z.object({ repository: z.object({ full_name: z.string() }) });
const suite = z.object({ head_branch: z.string().nullable() });

const push = inRepository
  .extend({ ref: z.string().startsWith(BRANCHES), after: z.string(), deleted: z.boolean().optional() })
  .transform(({ repository, ref, after, deleted }): GitHubEvent => ({
    kind: "push",
    slug: repository.full_name,
    branch: ref.slice(BRANCHES.length),
    head: deleted ? undefined : after,
  }));

const pullRequest = inRepository
  .extend({
    action: z.string(),
    pull_request: pullRequestSchema,
    changes: z.object({ base: z.unknown().optional() }).optional(),
  })
  .transform(({ repository, action: sent, pull_request: pull, changes }): GitHubEvent | undefined => {
    const action = changes?.base ? "updated" : PULL_ACTIONS.get(sent);
    if (!action) return undefined;
    const isMerge = action === "closed" && pull.state === "merged";
    return { kind: "pull", slug: repository.full_name, action: isMerge ? "merged" : action, pull };
  });

const review = inRepository
  .extend({ pull_request: z.object({ head: z.object({ ref: z.string() }) }) })
  .transform((sent) => reviewEvent(sent, sent.pull_request.head.ref));

const checkRun = inRepository
  .extend({ check_run: z.object({ check_suite: suite }) })
  .transform((sent) => reviewEvent(sent, sent.check_run.check_suite.head_branch));

const checkSuite = inRepository
  .extend({ check_suite: suite })
  .transform((sent) => reviewEvent(sent, sent.check_suite.head_branch));

const status = inRepository
  .extend({
    sha: z.string(),
    context: z.string().refine((context) => !isOwnContext(context)),
    // Every branch that contains the commit, not only those that end in it.
    branches: z.array(z.object({ name: z.string(), commit: z.object({ sha: z.string().nullable() }) })),
  })
  .transform((sent) => reviewEvent(sent, sent.branches.find(({ commit }) => commit.sha === sent.sha)?.name));

const EVENTS = new Map<string | undefined, z.ZodType<GitHubEvent | undefined>>([
  ["push", push],
  ["pull_request", pullRequest],
  ["pull_request_review", review],
  ["check_run", checkRun],
  ["check_suite", checkSuite],
  ["status", status],
]);

/** `signature` and `event` are the X-Hub-Signature-256 and X-GitHub-Event headers; `body` is as it was sent. */
export async function readWebhook(o: {
  secret: string;
  signature: string | undefined;
  event: string | undefined;
  body: string;
}): Promise<GitHubEvent | "ignored" | "unsigned"> {
  if (!o.secret || !o.signature || !o.body || !(await verify(o.secret, o.body, o.signature)))
    return "unsigned";
  return EVENTS.get(o.event)?.safeParse(payloadOf(o.body)).data ?? "ignored";
}

/** A repository's webhook is sent as a form unless its content type was changed to JSON. */
function payloadOf(body: string): unknown {
  try {
    return JSON.parse(body.startsWith("payload=") ? (new URLSearchParams(body).get("payload") ?? "") : body);
  } catch {
    return undefined;
  }
}

function reviewEvent(
  { repository }: z.output<typeof inRepository>,
  branch: string | null | undefined,
): GitHubEvent | undefined {
  return branch ? { kind: "review", slug: repository.full_name, branch } : undefined;
}
