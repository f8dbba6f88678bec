import { DEFAULT_WORKSPACE } from "../runs/names.ts";
import { didYouMean } from "../support/nearest.ts";
import { githubRepositoryIn, ownerAndNameIn } from "./github-url.ts";
import { matchesWorkspace } from "./rules.ts";
import type { Config, RepoConfig } from "./schema.ts";
import type { Mistake } from "./source.ts";

/** What a worker knows of its GitHub. Without it, any host may be an Enterprise Server. */
export interface GitHubHost {
  apiUrl?: string;
}

/** Mistakes that no single value shows. */
export function contradictions(config: Config, host?: GitHubHost): Mistake[] {
  const repos = Object.values(config.repos);
  if (repos.length === 0) return [{ path: ["repos"], message: "must name at least one repository" }];
  // Of all repositories, since they may share their rules through an anchor.
  const workspaces = repos
    .flatMap((repo) => [repo, ...repo.rules])
    .flatMap((layer) => layer.workspaces ?? []);
  return repos.flatMap((repo) =>
    [
      ...sameName(repo, repos),
      ...withoutGitHub(repo, host),
      ...cheaperDestroys(repo),
      ...workspaceMistakes(repo, workspaces),
    ].map(({ path, message }) => ({
      path: ["repos", repo.name, ...path],
      message,
    })),
  );
}

function sameName(repo: RepoConfig, repos: RepoConfig[]): Mistake[] {
  const first = repos.find(({ name }) => name.toLowerCase() === repo.name.toLowerCase()) ?? repo;
  return first === repo ? [] : [{ path: [], message: `differs from ${first.name} only by case. Rename one` }];
}

function withoutGitHub(repo: RepoConfig, host: GitHubHost | undefined): Mistake[] {
  if (repo.github ?? (host ? githubRepositoryIn(repo.url, host.apiUrl) : ownerAndNameIn(repo.url))) return [];
  const paths = [
    ...(repo.require?.length ? [["require"]] : []),
    ...(repo.autoplan ? [["autoplan"]] : []),
    ...(repo.merge_after_apply ? [["merge_after_apply"]] : []),
    ...repo.rules.flatMap((rule, index) => (rule.require?.length ? [["rules", index, "require"]] : [])),
  ];
  const message =
    "needs a GitHub repository, and url does not name one. Add github: owner/name, set GITHUB_API_URL for an Enterprise Server, or remove it";
  return paths.map((path) => ({ path, message }));
}

function cheaperDestroys(repo: RepoConfig): Mistake[] {
  const layers = [repo, ...repo.rules];
  // Which rules meet on one root depends on the repository's content, so only a certain mistake is refused.
  const fewestInherited = Math.min(
    repo.approvals ?? 1,
    ...repo.rules.map((rule) => rule.approvals ?? Infinity),
  );
  return layers.flatMap((layer, index) => {
    const approvals = layer.approvals ?? fewestInherited;
    if ((layer.destroy_approvals ?? approvals) >= approvals) return [];
    const path = index === 0 ? ["destroy_approvals"] : ["rules", index - 1, "destroy_approvals"];
    return [{ path, message: `must be at least approvals, which is ${approvals}` }];
  });
}

/** A mistyped name would leave the workspace that it was meant for without its rule. */
function workspaceMistakes(repo: RepoConfig, listed: string[]): Mistake[] {
  return repo.rules.flatMap(({ workspace: globs, workspaces }, index) => {
    if (!globs) return [];
    if (workspaces) {
      const message = "cannot be set in a rule that has workspace. List them in a rule of their own";
      return [{ path: ["rules", index, "workspaces"], message }];
    }
    if ([DEFAULT_WORKSPACE, ...listed].some((name) => matchesWorkspace(name, globs))) return [];
    const message = `matches nothing that is listed under workspaces.${didYouMean(globs[0] ?? "", listed)}`;
    return [{ path: ["rules", index, "workspace"], message }];
  });
}
