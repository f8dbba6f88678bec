import type { RepoConfig } from "../../config/schema.ts";
import type { GitHub } from "../../github/github.ts";
import type { Report } from "./report.ts";

const REMEDY = "Set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY.";

export async function checkGitHub(
  report: Report,
  repo: RepoConfig,
  github: GitHub | undefined,
): Promise<void> {
  const slug = repo.github;
  if (!slug) return;
  if (github) {
    await github.connection.call(slug, `read the pull requests of ${slug}`, (octokit, names) =>
      octokit.rest.pulls.list({ ...names, per_page: 1 }),
    );
    return report.ok(`GitHub lets tfchat read the pull requests of ${slug}. Writing was not tried.`);
  }
  const keys = [
    [repo, ...repo.rules].some((layer) => layer.require?.length) && "require",
    repo.autoplan && "autoplan",
    repo.merge_after_apply && "merge_after_apply",
  ].filter(Boolean);
  if (keys.length > 0) report.problem(`Without GitHub, ${keys.join(" and ")} cannot work. ${REMEDY}`);
  else report.skip(`GitHub is not connected, so pull requests get no comments or statuses. ${REMEDY}`);
}
