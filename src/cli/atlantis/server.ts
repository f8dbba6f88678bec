// What the server's repos.yaml says about one repository.
import { isPattern, patternOf, type Requirement, type ServerEntry, type ServerFile } from "./files.ts";
import { excerpt, type Gap } from "./gaps.ts";

export interface Server {
  /** Undefined if it was not given. A project's own keys then count as allowed. */
  file: ServerFile | undefined;
  /** The matching entries as one. */
  entry: ServerEntry;
  /** These hold for every project. */
  gaps: Gap[];
}

/** As Atlantis names a repository: github.com/acme/infra. A local path has no such name. */
export function repositoryId(url: string): string | undefined {
  const [, host, path] =
    /^(?:\w+:\/\/)?(?:[^@/]+@)?([^/:]+)(?::\d+\/|:\/?|\/)(.+?)(?:\.git)?\/*$/.exec(url) ?? [];
  return /^[^/]+:/.test(url) && !url.startsWith("file:") && host ? `${host}/${path}` : undefined;
}

export function branchMatches(written: string | undefined, branch: string): boolean {
  return !written || patternOf(written).test(branch);
}

function matches(written: string, id: string): boolean {
  // A forge takes a URL in any case, so the one that was typed need not have Atlantis's.
  return isPattern(written)
    ? [id, id.toLowerCase()].some((name) => patternOf(written).test(name))
    : written.toLowerCase() === id.toLowerCase();
}

/** A clone's URL may have an alias of ssh for its host, or be a path. */
function mayMatch(written: string, id: string | undefined): boolean {
  const hosts = ["github.com", "gitlab.com", "bitbucket.org", written.split("/")[0] ?? ""];
  return (
    !id ||
    hosts.some((host) =>
      matches(
        written,
        id.replace(/^[^/]+/, () => host),
      ),
    )
  );
}

export function serverFor(
  file: ServerFile | undefined,
  id: string | undefined,
  defaultBranch: string,
): Server {
  if (!file) {
    const instead =
      "It can add requirements, workflows and policies, and none of those is in this file. If the server has one, translate again with --server-config.";
    return { file, entry: {}, gaps: [{ what: "the server's repos.yaml, which was not given", instead }] };
  }
  const all = file.repos ?? [];
  const matching = all.filter((entry) => matches(entry.id, id ?? "host/owner/name"));
  const possible = all.filter((entry) => !matching.includes(entry) && mayMatch(entry.id, id));
  // A later entry replaces an earlier one's keys, but the hooks of all run.
  const entry: ServerEntry = Object.assign({}, ...matching);
  // Whether an empty list clears an earlier one depends on the server's flags, so the stricter reading counts.
  for (const key of ["plan_requirements", "apply_requirements"] as const)
    entry[key] = matching.findLast((other) => other[key]?.length)?.[key];
  const gaps: Gap[] = [];

  if (possible.length > 0 || (all.length > 0 && matching.length === 0)) {
    const ids = (possible.length > 0 ? possible : all).map((other) => other.id).join(", ");
    const asked = (key: "plan_requirements" | "apply_requirements"): Requirement[] =>
      [entry, ...possible].flatMap((other) => other[key] ?? []);
    Object.assign(entry, {
      plan_requirements: asked("plan_requirements"),
      apply_requirements: asked("apply_requirements"),
    });
    gaps.push({
      what: `the server's entries for ${ids}`,
      instead: `${possible.length > 0 ? "The URL does not tell whether they are for this repository" : `None is for ${id}`}. If one is, translate again with the --url that Atlantis knows.`,
      blocks: possible.length > 0,
    });
  }
  if (!branchMatches(matching.at(-1)?.branch, defaultBranch)) {
    gaps.push({
      what: `the server's branch: ${matching.at(-1)?.branch}`,
      instead: `Atlantis takes no pull request into ${defaultBranch}, which tfchat plans on. Set default_branch to the right one.`,
      blocks: true,
    });
  }
  for (const { run } of matching.flatMap((other) => other.pre_workflow_hooks ?? [])) {
    gaps.push({
      what: `the pre-workflow hook ${excerpt(run)}`,
      instead:
        "If it only writes atlantis.yaml, do without it. Otherwise put it under steps.before_init, which runs in each root's folder, or commit what it makes.",
      blocks: true,
    });
  }
  for (const { run } of matching.flatMap((other) => other.post_workflow_hooks ?? []))
    gaps.push({
      what: `the post-workflow hook ${excerpt(run)}`,
      instead: "Run it in CI, or for each root under steps.after_plan or steps.after_apply.",
    });
  if (file.team_authz) {
    const instead = "Only the approvers may plan. Add the Slack groups of the other teams to planners.";
    gaps.push({ what: "team_authz", instead });
  }
  if (file.metrics) gaps.push({ what: "metrics", instead: "Set PORT, and have Prometheus read /metrics." });
  if (file.external_stores)
    gaps.push({ what: "external_stores", instead: "tfchat keeps plans in its own store." });
  return { file, entry, gaps };
}
