// Atlantis's files and a commit of the repository, as the keys of one repository in tfchat.yml.
import { isAbsolute, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import picomatch from "picomatch";
import { parseConfig } from "../../config/load.ts";
import { coversDir, matchesDir } from "../../config/rules.ts";
import type { RootKeys } from "../../config/schema.ts";
import { discoverRoots, variantIn, type Layout } from "../../discovery/layout.ts";
import { covers, isTerragruntFile, tidy, upwardsFrom } from "../../discovery/names.ts";
import { Refusal } from "../../support/errors.ts";
import { writtenPath } from "../../terraform/state/local-state.ts";
import type { WrittenProject } from "./files.ts";
import type { Gap } from "./gaps.ts";
import { translateInputs } from "./inputs.ts";
import { translateOrder } from "./order.ts";
import { translateProject, workflowOf, type Installation, type Project } from "./project.ts";
import { repositoryGaps, repositoryKeys, type RepositoryKeys } from "./repository.ts";
import { asWritten, rulesOf, type Rule } from "./rules.ts";
import { branchMatches } from "./server.ts";
import { translateSteps } from "./steps.ts";
import { translateUnitVariables } from "./unit-variables.ts";
import { runsAllUnits } from "./workflow.ts";
import { nameWorkspaces } from "./workspaces.ts";

export interface Translation {
  keys: RepositoryKeys & RootKeys;
  roots: { add: string[]; ignore: string[] };
  rules: Rule[];
  projects: Project[];
  /** Those of the whole repository. Each project has its own as well. */
  gaps: Gap[];
}

/** What tfchat finds with these settings. They pass through the config's own parser on the way. */
function layoutWith({ folders }: Installation, projects: Project[], add: string[] = []): Promise<Layout> {
  const { keys, rules } = rulesOf(projects, {});
  const repo = {
    ...asWritten(keys),
    roots: asWritten({ add }),
    rules: rules.map(({ keys: own, ...rule }) => asWritten({ ...rule, ...own })),
    url: ".",
    github: "owner/name",
    channels: "C0",
    approvers: "U0",
  };
  const [config] = Object.values(parseConfig(JSON.stringify({ repos: { repo } }), "The translation").repos);
  if (!config) throw new Error("A config has a repository");
  return discoverRoots(folders.tree, config);
}

/** One for each folder of each project that Atlantis plans for the default branch. */
function listedProjects(installation: Installation, gaps: Gap[]): WrittenProject[] {
  const { file, folders, defaultBranch } = installation;
  const withCode = [...folders.withCode].toSorted();
  return (file.projects ?? []).flatMap((written) => {
    const dir = tidy(`./${written.dir}`);
    const what = `the project ${written.name ?? dir}`;
    if (!branchMatches(written.branch, defaultBranch)) {
      gaps.push({
        what: `${what}, for pull requests into ${written.branch}`,
        instead: `This repository plans on ${defaultBranch}. Add another with the same url and that default_branch, and give it the project's rules.`,
      });
      return [];
    }
    const isMatch = /[*?[]/.test(dir)
      ? picomatch(dir, { dot: true, nonegate: true })
      : (other: string) => other === dir;
    const dirs = runsAllUnits(workflowOf(installation, written) ?? {})
      ? withCode.filter((unit) => upwardsFrom(unit).some((one) => isMatch(one)) && isUnit(installation, unit))
      : withCode.filter((other) => isMatch(other));
    if (dirs.length === 0) {
      const instead = `${dir} has no committed Terraform code. If it is generated, commit it and translate again.`;
      gaps.push({ what, instead });
    }
    return dirs.map((one) => ({ ...written, dir: one }));
  });
}

function isUnit({ folders }: Installation, dir: string): boolean {
  const hasFile = (folder: string) => folders.filesIn(folder).some(isTerragruntFile);
  const isParent = [...folders.withCode].some(
    (other) => other !== dir && upwardsFrom(other).includes(dir) && hasFile(other),
  );
  const isTemplate = [...folders.generated.values()].some(({ templates }) => templates.includes(dir));
  return folders.generated.has(dir) || (hasFile(dir) && !isParent && !isTemplate);
}

function autodiscovery({ file, server }: Installation): { isOn: boolean; ignored: string[] } {
  const { mode = "auto" } = server.entry.autodiscover ?? file.autodiscover ?? {};
  const isOn = mode === "auto" ? !file.projects?.length : mode === "enabled";
  const ignored = server.entry.autodiscover?.ignore_paths ?? file.autodiscover?.ignore_paths ?? [];
  return { isOn, ignored: isOn ? ignored.map(tidy) : [] };
}

/** No file lists the workspaces that people chose with -w, but env/WORKSPACE.tfvars gives them away. */
function discoveredProjects(installation: Installation, dir: string): Project[] {
  const projects = installation.folders.filesIn(posix.join(dir, "env")).flatMap((path) => {
    if (!path.endsWith(".tfvars")) return [];
    const project = translateProject(installation, { dir, workspace: posix.basename(path, ".tfvars") });
    return JSON.stringify(project.settings).includes(posix.relative(dir, path)) ? [project] : [];
  });
  for (const { gaps } of projects) {
    const instead =
      "They are taken from env/*.tfvars. Compare them with terraform workspace list, and correct workspaces.";
    gaps.push({ what: "the workspaces of a folder that atlantis.yaml does not list", instead });
  }
  return projects.length > 0 ? projects : [translateProject(installation, { dir })];
}

/** Terragrunt reads a dependency's outputs only from a root. */
function unitsRead(projects: Project[], layout: Layout): string[] {
  const units = new Map(
    layout.roots.filter(({ kind }) => kind === "terragrunt").map((root) => [root.dir, root]),
  );
  const seen = new Set(projects.map(({ dir }) => dir));
  for (const dir of seen)
    for (const next of units.get(dir)?.dependsOn ?? []) if (units.has(next)) seen.add(next);
  return [...seen].filter((dir) => !projects.some((project) => project.dir === dir));
}

function stateGaps(project: Project, layout: Layout): Gap[] {
  const variant = variantIn(layout, project);
  if (!variant) return [];
  const { backend, kind, error } = variant.definition;
  if (error) return [{ what: "a root that tfchat cannot plan yet", instead: error.replaceAll("\n", " ") }];
  if (backend?.type === "cloud" || backend?.type === "remote") {
    const instead = "tfchat cannot plan there. Move the state to a backend such as s3, gcs or azurerm.";
    return [{ what: "a state in HCP Terraform", instead }];
  }
  if (kind !== "terraform" || (backend && backend.type !== "local")) return [];
  const settings = variant.candidate.backendSettings.get(project.workspace) ?? {};
  const written = Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value)]));
  return isAbsolute(writtenPath(written, project.settings.terraform_workspace ?? project.workspace))
    ? [
        {
          what: "a state in a file on the Atlantis server",
          instead: "Copy it to the same path on the worker.",
        },
      ]
    : [
        {
          what: "a state in Atlantis's own checkout",
          instead: "Move it to a remote backend, or the first plan creates everything again.",
        },
      ];
}

/** Each as the highest folder that has no project. */
function ignoring(dirs: string[], projects: Project[]): string[] {
  const inUse = new Set([".", ...projects.flatMap(({ dir }) => upwardsFrom(dir))]);
  return dirs.map((dir) => upwardsFrom(dir).findLast((folder) => !inUse.has(folder)) ?? dir);
}

export async function translate(committed: Installation): Promise<Translation> {
  // These folders include the units of stacks.
  const installation = { ...committed, folders: (await layoutWith(committed, [])).folders };
  const gaps = [...installation.server.gaps, ...repositoryGaps(installation)];
  const listed = listedProjects(installation, gaps);
  const projects = listed.map((written) => translateProject(installation, written));
  nameWorkspaces(projects);

  const { isOn, ignored } = autodiscovery(installation);
  let layout = await layoutWith(installation, projects);
  const found = layout.roots.map(({ dir }) => dir);
  const isListed = (dir: string) =>
    installation.file.projects?.some((one) => tidy(`./${one.dir}`) === dir) ||
    listed.some((one) => one.dir === dir);
  // Atlantis takes a change under modules/ for one of the folder above.
  const discovered = found.filter(
    (dir) => isOn && !isListed(dir) && !matchesDir(dir, ignored) && !/(^|\/)modules(\/|$)/.test(dir),
  );
  projects.push(...discovered.flatMap((dir) => discoveredProjects(installation, dir)));
  if (projects.length === 0) {
    const reasons = gaps.filter(({ what }) => what.startsWith("the project ")).map(({ instead }) => instead);
    if (reasons.length === 0)
      reasons.push(
        "The files list none, and Atlantis's autodiscovery finds none in the clone's current commit.",
      );
    throw new Refusal(["No project is left to translate.", ...new Set(reasons)].slice(0, 6).join("\n"));
  }

  const missing = projects.map(({ dir }) => dir).filter((dir) => !found.includes(dir));
  if (missing.length + discovered.length > 0) layout = await layoutWith(installation, projects, missing);
  const unlisted = translateProject(installation, { dir: "." });
  const { require, planners, policies } = unlisted.settings;
  for (const dir of unitsRead(projects, layout)) {
    const instead =
      "Other units read its outputs, so it stays a root. Leave apply_from: none unless tfchat should apply it.";
    const gap = { what: "a unit that is no project of Atlantis", instead, blocks: true };
    projects.push({
      written: { dir },
      dir,
      workspace: "default",
      settings: { require, planners, policies },
      variables: new Map(),
      scripts: [],
      gaps: [gap],
    });
  }
  await translateUnitVariables(projects, layout);
  await translateSteps([...projects, unlisted], layout);
  for (const project of projects) project.gaps.push(...stateGaps(project, layout));
  translateInputs(projects, layout);
  translateOrder(projects, layout);

  const dirs = [...new Set(projects.map(({ dir }) => dir))];
  const others = layout.roots
    .map(({ dir }) => dir)
    .filter((dir) => !dirs.includes(dir) && !covers(ignored, dir));
  const ignore = [...new Set([...ignored, ...(isOn ? others : ignoring(others, projects))])].toSorted();
  const add = dirs.filter((dir) => missing.includes(dir) || covers(ignore, dir)).toSorted();

  // With autodiscovery, a folder that is added later gets the server's workflow too.
  const isBlocked = [...gaps, ...(isOn ? unlisted.gaps : [])].some(({ blocks }) => blocks);
  const { production } = installation;
  for (const { dir, settings, gaps: own } of projects) {
    if ([...gaps, ...own].some(({ blocks }) => blocks)) settings.apply_from = "none";
    else if (isBlocked) settings.apply_from = coversDir(dir, production) ? "default_branch" : "any_branch";
  }
  const {
    keys: { apply_from, ...keys },
    rules,
  } = rulesOf(projects, {
    require,
    planners,
    policies: policies?.filter((path) => posix.isAbsolute(path)),
    apply_from: isBlocked ? "none" : undefined,
  });
  if (isOn && unlisted.scripts.length > 0 && !isDeepStrictEqual(keys.steps, unlisted.settings.steps)) {
    const instead = "Its workflow's steps hold only where a rule matches. Add each new folder to that rule.";
    gaps.push({ what: "the server's workflow, for a folder that is added later", instead });
  }
  // In this order, production keeps its rule once the operator has removed a `none`.
  if (apply_from) rules.unshift({ match: ["**"], keys: { apply_from } });
  if (production.length > 0) rules.unshift({ match: production, keys: { apply_from: "default_branch" } });
  const ofRepository = repositoryKeys(installation, projects, gaps);
  return { keys: { ...ofRepository, ...keys }, roots: { add, ignore }, rules, projects, gaps };
}
