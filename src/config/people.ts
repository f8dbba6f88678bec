import type { Source } from "../runs/run.ts";
import type { Config, RepoConfig } from "./schema.ts";

export function adminsOf(config: Config, repo: RepoConfig): string[] {
  return config.admins ?? repo.approvers;
}

/** Of any root of the repository. */
export function plannersIn(repo: RepoConfig): string[] {
  return [repo, ...repo.rules].flatMap((layer) => layer.planners ?? []);
}

/** Of any root, and of any approval rule. */
export function approversIn(repo: RepoConfig): string[] {
  return [repo, ...repo.rules]
    .flatMap((layer) => [layer, ...(layer.approval_rules ?? [])])
    .flatMap(({ approvers }) => approvers ?? []);
}

/** Those of a branch's authors whom `github_users` maps. */
export function authorsOf(config: Config, { pull, commitAuthors = [] }: Source) {
  return {
    author: slackUserOf(config, pull?.author),
    commitAuthors: commitAuthors.flatMap((login) => slackUserOf(config, login) ?? []),
  };
}

function slackUserOf(config: Config, login: string | undefined): string | undefined {
  return Object.entries(config.github_users).find(
    ([known]) => known.toLowerCase() === login?.toLowerCase(),
  )?.[1];
}
