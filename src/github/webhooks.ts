import { verify } from "@octokit/webhooks-methods";
import { z } from "zod";
import { isOwnContext } from "./checks.ts";
import { isMergeGroup } from "./merge-queue.ts";
import { pullRequestSchema, type PullRequest } from "./pull-request.ts";

type PullAction = "opened" | "updated" | "closed" | "merged";

type Change =
  /** `head` is undefined when the branch was deleted. */
  | { kind: "push"; branch: string; head: string | undefined }
  | { kind: "pull"; action: PullAction; pull: PullRequest }
  /** A review, a check or someone else's status changed. */
  | { kind: "review"; branch: string }
  | { kind: "merge group"; head: string };

/** `gitHubId` stays when the repository is renamed. */
export type GitHubEvent = Change & { slug: string; gitHubId?: number };

const BRANCHES = "refs/heads/";
const PULL_ACTIONS = new Map<string, PullAction>([
  ["opened", "opened"],
  ["reopened", "opened"],
  ["ready_for_review", "opened"],
  ["synchronize", "updated"],
  ["closed", "closed"],
]);

const inRepository = z.object({ repository: z.object({ id: z.number().optional(), full_name: z.string() }) });
const suite = z.object({ head_branch: z.string().nullable() });

const push = z
  .object({ ref: z.string().startsWith(BRANCHES), after: z.string(), deleted: z.boolean().optional() })
  .transform(({ ref, after, deleted }): Change | undefined => {
    if (isMergeGroup(ref)) return deleted ? undefined : { kind: "merge group", head: after };
    return { kind: "push", branch: ref.slice(BRANCHES.length), head: deleted ? undefined : after };
  });

const mergeGroup = z
  .object({ action: z.literal("checks_requested"), merge_group: z.object({ head_sha: z.string() }) })
  .transform((sent): Change => ({ kind: "merge group", head: sent.merge_group.head_sha }));

const pullRequest = z
  .object({
    action: z.string(),
    pull_request: pullRequestSchema,
    changes: z.object({ base: z.unknown().optional() }).optional(),
  })
  .transform(({ action: sent, pull_request: pull, changes }): Change | undefined => {
    const action = changes?.base ? "updated" : PULL_ACTIONS.get(sent);
    if (!action) return undefined;
    const isMerge = action === "closed" && pull.state === "merged";
    return { kind: "pull", action: isMerge ? "merged" : action, pull };
  });

const review = z
  .object({ pull_request: z.object({ head: z.object({ ref: z.string() }) }) })
  .transform((sent) => reviewOf(sent.pull_request.head.ref));

const checkRun = z
  .object({ check_run: z.object({ check_suite: suite }) })
  .transform((sent) => reviewOf(sent.check_run.check_suite.head_branch));

const checkSuite = z
  .object({ check_suite: suite })
  .transform((sent) => reviewOf(sent.check_suite.head_branch));

const status = z
  .object({
    sha: z.string(),
    context: z.string().refine((context) => !isOwnContext(context)),
    // Every branch that contains the commit, not only those that end in it.
    branches: z.array(z.object({ name: z.string(), commit: z.object({ sha: z.string().nullable() }) })),
  })
  .transform((sent) => reviewOf(sent.branches.find(({ commit }) => commit.sha === sent.sha)?.name));

const EVENTS = new Map<string | undefined, z.ZodType<Change | undefined>>([
  ["push", push],
  ["pull_request", pullRequest],
  ["pull_request_review", review],
  ["check_run", checkRun],
  ["check_suite", checkSuite],
  ["status", status],
  ["merge_group", mergeGroup],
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
  const payload = payloadOf(o.body);
  const change = EVENTS.get(o.event)?.safeParse(payload).data;
  const repository = inRepository.safeParse(payload).data?.repository;
  return change && repository
    ? { ...change, slug: repository.full_name, gitHubId: repository.id }
    : "ignored";
}

/** A repository's webhook is sent as a form unless its content type was changed to JSON. */
function payloadOf(body: string): unknown {
  try {
    return JSON.parse(body.startsWith("payload=") ? (new URLSearchParams(body).get("payload") ?? "") : body);
  } catch {
    return undefined;
  }
}

function reviewOf(branch: string | null | undefined): Change | undefined {
  return branch ? { kind: "review", branch } : undefined;
}
