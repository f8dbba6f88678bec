import type { RepoConfig } from "../../config/schema.ts";
import type { GitHub } from "../../github/github.ts";
import { trialsFor } from "../../github/trials.ts";
import { isTransient } from "../../github/unavailable.ts";
import { messageOf } from "../../support/errors.ts";
import type { Report } from "./report.ts";

const REMEDY = "Set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY.";

export async function checkGitHub(
  report: Report,
  repo: RepoConfig,
  github: GitHub | undefined,
  mapsAuthors: boolean,
): Promise<void> {
  const slug = github ? github.slugOf(repo) : repo.github;
  if (!slug) return;
  if (github) return tryCalls(report, { ...repo, github: slug }, github, mapsAuthors);
  const keys = [
    [repo, ...repo.rules].some((layer) => layer.require?.length) && "require",
    repo.autoplan && "autoplan",
    repo.merge_after_apply && "merge_after_apply",
  ].filter(Boolean);
  if (keys.length > 0) report.problem(`Without GitHub, ${keys.join(" and ")} cannot work. ${REMEDY}`);
  else report.skip(`GitHub is not connected, so pull requests get no comments or statuses. ${REMEDY}`);
}

async function tryCalls(
  report: Report,
  repo: RepoConfig & { github: string },
  { connection }: GitHub,
  mapsAuthors: boolean,
): Promise<void> {
  const slug = repo.github;
  const [{ data: hosted }, { data: pulls }] = await connection.call(
    slug,
    `read the pull requests of ${slug}`,
    (octokit, names) =>
      Promise.all([
        octokit.rest.repos.get(names),
        octokit.rest.pulls.list({ ...names, state: "all", per_page: 1 }),
      ]),
  );
  report.ok(`GitHub lets tfchat read the pull requests of ${slug}.`);
  if (hosted.full_name.toLowerCase() !== slug.toLowerCase()) {
    report.warn(
      `${slug} is now ${hosted.full_name}. tfchat follows it until another repository takes the old name, so correct tfchat.yml.`,
    );
  }
  const methods = {
    merge: hosted.allow_merge_commit,
    squash: hosted.allow_squash_merge,
    rebase: hosted.allow_rebase_merge,
  };
  if (repo.merge_after_apply && methods[repo.merge_method] === false)
    report.problem(
      `${slug} does not allow merge_method: ${repo.merge_method}. Choose another, or allow it on GitHub.`,
    );

  const pull = pulls[0] && { number: pulls[0].number, author: pulls[0].user?.login ?? "ghost" };
  const sample = { defaultBranch: repo.default_branch ?? hosted.default_branch, pull, mapsAuthors };
  const allowed = [];
  for (const { action, feature, ask, otherwise } of trialsFor(repo, sample)) {
    if (!ask) {
      report.skip(`${slug} has no pull request yet, so tfchat could not try to ${action}.`);
      continue;
    }
    try {
      await connection.call(slug, `${action}, for ${feature}`, ask);
      allowed.push(action);
    } catch (error) {
      if (otherwise && !isTransient(error)) report.warn(`${messageOf(error)} ${otherwise}`);
      else report.problem(messageOf(error));
    }
  }
  if (allowed.length > 0) report.ok(`It may also ${allowed.join(", ")}. Nothing was changed to find out.`);
}
