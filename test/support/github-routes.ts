import type { paths } from "@octokit/openapi-types";
import { pullJson, repositoryJson, rulesJson, userJson, type Some } from "./github-payloads.ts";
import type { HostedRepository, MergeMethod, Pull, Schemas } from "./github-repository.ts";

/** Matches "METHOD /path" of the requests that change something. */
export const WRITES = /^(?!GET)\w+ \/repos/;

export class Rejection extends Error {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, message: string, headers = {}) {
    super(message);
    this.headers = headers;
    this.status = status;
  }
}

export interface Call {
  repo: HostedRepository;
  login: string;
  params: Record<string, string>;
  query: URLSearchParams;
  body: Record<string, string | undefined>;
  /** The asked-for page of a list; also sets the Link header. */
  page: <T>(items: T[]) => T[];
}

type Method = "get" | "post" | "put" | "patch" | "delete";
type Route = { [Path in keyof paths]: `${Uppercase<Method>} ${Path}` }[keyof paths & `/repos/${string}`];
type Json<T> = { content: { "application/json": T } };
type Answers<T> = { responses: { 200: Json<T> } | { 201: Json<T> } };
type Reply<R> = R extends `${infer Verb} ${infer Path extends keyof paths}`
  ? paths[Path] extends Record<Lowercase<Verb>, Answers<infer T>>
    ? Some<T>
    : undefined
  : never;

let lastCommentId = 0;

/** Paths and replies are checked against GitHub's OpenAPI description. */
export const REPOSITORY_ROUTES: { [R in Route]?: (call: Call) => Reply<R> } = {
  "GET /repos/{owner}/{repo}": ({ repo }) => ({
    ...repositoryJson(repo),
    allow_merge_commit: repo.mergeMethods.has("merge"),
    allow_squash_merge: repo.mergeMethods.has("squash"),
    allow_rebase_merge: repo.mergeMethods.has("rebase"),
  }),
  "GET /repos/{owner}/{repo}/git/matching-refs/{ref}": ({ repo, params }) =>
    (repo.git?.git("for-each-ref", "--format=%(refname) %(objectname)") ?? "")
      .split("\n")
      .filter((line) => line.startsWith(`refs/${params.ref}`))
      .map((line) => ({ ref: line.split(" ")[0], object: { sha: line.split(" ")[1] } })),
  "POST /repos/{owner}/{repo}/git/refs": ({ repo, body: { ref = "", sha = "" } }) => {
    if (!hasCommit(repo, sha)) throw new Rejection(422, "Object does not exist");
    repo.git?.git("update-ref", ref, sha);
    return { ref };
  },
  "GET /repos/{owner}/{repo}/actions/runs": ({ repo, query, page }) => {
    const runs = repo.checkRuns
      .filter(({ sha }) => sha === query.get("head_sha"))
      .flatMap(({ workflow, suite }, index) =>
        workflow
          ? [{ check_suite_id: suite ?? index + 1, workflow_id: workflow, event: "pull_request" }]
          : [],
      );
    return { total_count: runs.length, workflow_runs: page(runs) };
  },
  "POST /repos/{owner}/{repo}/pulls": ({ repo, login, body: { head, base, title } }) => {
    if (!head || !base || head === base) throw new Rejection(422, "Validation Failed");
    if (repo.pulls.some((pull) => pull.branch === head && pull.base === base && pull.state === "open"))
      throw new Rejection(422, `A pull request already exists for ${head}.`);
    const pull = repo.openPull(head, { base, author: login, ...(title && { title }) });
    return pullJson(repo, pull) as Some<Schemas["pull-request"]>;
  },
  "GET /repos/{owner}/{repo}/pulls": ({ repo, query, page }) => {
    const state = query.get("state") ?? "open";
    // GitHub ignores the filter unless it has the owner.
    const head = query.get("head")?.includes(":") ? query.get("head") : undefined;
    const pulls = repo.pulls
      .filter((pull) => state === "all" || (pull.state === "open") === (state === "open"))
      .filter(
        (pull) => !head || head === `${pull.fork ? pull.author : repo.slug.split("/")[0]}:${pull.branch}`,
      );
    return page(pulls.toReversed()).map(
      (pull) => pullJson(repo, pull) as Some<Schemas["pull-request-simple"]>,
    );
  },
  "GET /repos/{owner}/{repo}/pulls/{pull_number}": (call) => {
    const pull = pullIn(call);
    const state = pull.state !== "open" || pull.computing-- > 0 ? "unknown" : call.repo.mergeState(pull);
    const json = pullJson(call.repo, pull) as Some<Schemas["pull-request"]>;
    return { ...json, mergeable: state === "unknown" ? null : state !== "dirty", mergeable_state: state };
  },
  "GET /repos/{owner}/{repo}/pulls/{pull_number}/commits": (call) => {
    const { commits, head } = pullIn(call);
    return call.page([...commits, head].slice(0, 250).map((sha) => commitJson(call.repo, sha)));
  },
  "GET /repos/{owner}/{repo}/compare/{basehead}": ({ repo, params: { basehead = "" }, page }) => {
    const [base = "", head = ""] = basehead.split("...");
    const exists = (name: string) => name === repo.defaultBranch || hasCommit(repo, name);
    if (base === head && exists(base)) return { total_commits: 0, commits: [] };
    const git = found(exists(base) && exists(head) ? repo.git : undefined);
    const commits = git.git("rev-list", "--reverse", head, `^${base}`).split("\n").filter(Boolean);
    return { total_commits: commits.length, commits: page(commits).map((sha) => commitJson(repo, sha)) };
  },
  "GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews": (call) =>
    call
      .page(pullIn(call).reviews)
      .map(({ login, state, commit }) => ({ user: userJson(login), state, commit_id: commit })),
  "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge": (call) => {
    const { repo, body } = call;
    const pull = pullIn(call);
    if (pull.state !== "open" || !["clean", "unstable"].includes(repo.mergeState(pull))) {
      throw new Rejection(405, "Pull Request is not mergeable");
    }
    if (body.sha && body.sha !== pull.head) {
      throw new Rejection(409, "Head branch was modified. Review and try the merge again.");
    }
    repo.mergePull(pull, body.merge_method as MergeMethod | undefined);
    return { merged: true, sha: repo.git?.head(pull.base) ?? pull.head };
  },
  "GET /repos/{owner}/{repo}/issues/{issue_number}/comments": (call) => {
    const { number } = pullIn(call);
    const comments = call.page(call.repo.comments.filter(({ pull }) => pull === number));
    return comments.map(({ id, login, body }) => ({ id, body, user: userJson(login) }));
  },
  "POST /repos/{owner}/{repo}/issues/{issue_number}/comments": (call) => {
    const comment = { id: ++lastCommentId, pull: pullIn(call).number, login: call.login, body: textIn(call) };
    call.repo.comments.push(comment);
    return { id: comment.id, body: comment.body };
  },
  "PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}": (call) => {
    const comment = commentIn(call);
    comment.body = textIn(call);
    return { id: comment.id, body: comment.body };
  },
  "DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}": (call) => {
    call.repo.comments.splice(call.repo.comments.indexOf(commentIn(call)), 1);
    return undefined;
  },
  "POST /repos/{owner}/{repo}/statuses/{sha}": ({ repo, params: { sha = "" }, body }) => {
    const { state = "", context = "default", description = "", target_url: url } = body;
    const earlier = repo.statuses.filter((status) => status.sha === sha && status.context === context);
    if (!hasCommit(repo, sha)) throw new Rejection(422, `No commit found for SHA: ${sha}`);
    if (!["error", "failure", "pending", "success"].includes(state))
      throw new Rejection(422, "Invalid state");
    if (Array.from(description).length > 140) throw new Rejection(422, "description is too long");
    if (/[\u{10000}-\u{10ffff}]/u.test(description)) throw new Rejection(422, "No 4-byte Unicode");
    if (earlier.length >= 1000) throw new Rejection(422, "This SHA and context has too many statuses");
    repo.statuses.push({ sha, context, state, description, url });
    return { context, state };
  },
  "GET /repos/{owner}/{repo}/commits/{ref}/statuses": ({ repo, params, page }) =>
    page(repo.statuses.filter(({ sha }) => sha === params.ref).toReversed()).map(({ context, state }) => ({
      context,
      state,
    })),
  "GET /repos/{owner}/{repo}/commits/{ref}/check-runs": ({ repo, params, page }) => {
    const runs = repo.checkRuns.filter(({ sha }) => sha === params.ref);
    const all = runs.map(
      ({ name, conclusion = null, workflow, suite, app = 1 }, index): Some<Schemas["check-run"]> => {
        return {
          id: index + 1,
          name,
          conclusion,
          status: conclusion ? "completed" : "in_progress",
          app: { id: app, slug: workflow ? "github-actions" : "ci" },
          check_suite: { id: suite ?? index + 1 },
        };
      },
    );
    return { total_count: all.length, check_runs: page(all.toReversed()) };
  },
  "GET /repos/{owner}/{repo}/collaborators/{username}/permission": ({ repo, params: { username = "" } }) => {
    if (username.endsWith("[bot]")) throw new Rejection(404, `${username} is not a user`);
    return { permission: repo.writers.has(username) ? "write" : "read" };
  },
  "GET /repos/{owner}/{repo}/branches/{branch}": ({ repo, params }) => {
    const applies = params.branch === repo.defaultBranch && !repo.protection.ruleset;
    const contexts = applies ? repo.protection.checks : [];
    return { name: params.branch, protection: { required_status_checks: { contexts } } };
  },
  "GET /repos/{owner}/{repo}/rules/branches/{branch}": ({ repo, params, page }) =>
    page(params.branch === repo.defaultBranch && repo.protection.ruleset ? rulesJson(repo) : []),
};

export function found<T>(thing: T | undefined): T {
  if (thing === undefined) throw new Rejection(404, "Not Found");
  return thing;
}

function pullIn({ repo, params }: Call): Pull {
  return found(repo.pulls.find(({ number }) => number === Number(params.pull_number ?? params.issue_number)));
}

function commitJson({ commitAuthors }: HostedRepository, sha: string) {
  const login = commitAuthors.get(sha);
  return { sha, author: login === undefined ? null : userJson(login) };
}

function commentIn({ repo, params }: Call) {
  return found(repo.comments.find(({ id }) => id === Number(params.comment_id)));
}

function textIn({ body: { body } }: Call): string {
  if (!body) throw new Rejection(422, "Body cannot be blank");
  if (Array.from(body).length > 65_536) throw new Rejection(422, "Body is too long");
  return body;
}

function hasCommit({ git }: HostedRepository, sha: string): boolean {
  try {
    git?.git("cat-file", "-e", `${sha}^{commit}`);
    return /^(?!0+$)[0-9a-f]{40}$/.test(sha);
  } catch {
    return false;
  }
}
