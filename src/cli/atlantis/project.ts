// One of Atlantis's projects, with what the server adds to it, as the keys of one root.
import { posix } from "node:path";
import semver from "semver";
import { rootKeys } from "../../config/root-keys.ts";
import type { RootKeys } from "../../config/schema.ts";
import type { Folders } from "../../discovery/folders.ts";
import { isTerragruntFile, tidy } from "../../discovery/names.ts";
import { DEFAULT_WORKSPACE } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";
import { OLDEST_ENGINES } from "../programs.ts";
import { engineNamedIn, engineSettings } from "./engine-settings.ts";
import type { RepoFile, Requirement, Workflow, WrittenProject } from "./files.ts";
import { excerpt, type Gap } from "./gaps.ts";
import type { Server } from "./server.ts";
import { forPeople, isKnown } from "./shell.ts";
import { follow, givenVariables, type Script, type Stage, type Surroundings } from "./workflow.ts";

export interface Installation {
  file: RepoFile;
  server: Server;
  folders: Folders;
  /** As Atlantis names the repository, if that is known. */
  id: string | undefined;
  defaultBranch: string;
  isOnGitHub: boolean;
  approvers: string[];
  /** The roots that are to be applied only from the default branch. */
  production: string[];
}

export interface Project {
  written: WrittenProject;
  dir: string;
  /** What people call it in tfchat. `nameWorkspaces` changes it where a folder's projects share one. */
  workspace: string;
  /** Its terraform_workspace is always spelled out. */
  settings: RootKeys;
  /** Those that Atlantis itself set for its commands. */
  variables: ReadonlyMap<string, string>;
  /** `translateSteps` makes steps or gaps of them. */
  scripts: Script[];
  gaps: Gap[];
}

export function workflowOf({ file, server }: Installation, written: WrittenProject): Workflow | undefined {
  const name = written.workflow ?? server.entry.workflow ?? "default";
  const mayBeOwn =
    written.workflow !== undefined &&
    (server.entry.allow_custom_workflows || !Object.hasOwn(server.file?.workflows ?? {}, name));
  const defined = new Map(
    Object.entries({ default: {}, ...server.file?.workflows, ...(mayBeOwn && file.workflows) }),
  );
  return defined.get(name);
}

function mayOverride({ file, entry }: Server, key: string): boolean {
  return !file || (entry.allowed_overrides ?? []).includes(key);
}

function requirementsOf(
  server: Server,
  written: WrittenProject,
  key: `${"plan" | "apply"}_requirements`,
): Requirement[] {
  const [own, servers = []] = [written[key], server.entry[key]];
  return own && mayOverride(server, key) ? own : [...servers, ...(own ?? [])];
}

/** Atlantis refuses such a file, so what ran is in doubt. The stricter of the two is taken. */
function forbiddenOverrides({ server }: Installation, written: WrittenProject): Gap[] {
  const keys = ["workflow", "plan_requirements", "apply_requirements", "policy_check"] as const;
  return keys
    .filter((key) => written[key] !== undefined && !mayOverride(server, key))
    .map((key) => ({
      what: `${key} in atlantis.yaml, which the server's allowed_overrides lacks`,
      instead:
        key === "workflow"
          ? "The project's workflow is translated. Check that it is the one that Atlantis ran."
          : "The stricter of the two files counts here.",
      blocks: key === "workflow",
    }));
}

function requirements(installation: Installation, written: WrittenProject, gaps: Gap[]): RootKeys {
  const { server, isOnGitHub, approvers } = installation;
  // Every plan is made on the latest default branch, which is all that `undiverged` asks.
  const ofPlan = requirementsOf(server, written, "plan_requirements").filter((name) => name !== "undiverged");
  const all = new Set([...ofPlan, ...requirementsOf(server, written, "apply_requirements")]);
  const require: RootKeys["require"] = [
    ...(all.has("approved") ? (["pr_approved"] as const) : []),
    ...(all.has("mergeable") ? (["pr_mergeable"] as const) : []),
  ];
  if (ofPlan.length > 0) {
    gaps.push({
      what: `plan_requirements: [${[...new Set(ofPlan)].join(", ")}]`,
      instead:
        "GitHub is asked only before an apply. So only the approvers may plan, and nothing is planned unasked. Change planners to let others.",
    });
  }
  if (require.length > 0 && !isOnGitHub) {
    gaps.push({
      what: `the requirements [${[...all].join(", ")}]`,
      instead: `Only GitHub can be asked, and the URL does not name it. Add github: OWNER/NAME and require: [${require.join(", ")}]. On another forge, protect the default branch and set apply_from: default_branch.`,
      blocks: true,
    });
  }
  const isRestricted = ofPlan.length > 0 || Boolean(server.file?.team_authz);
  if (isRestricted && approvers.length === 0)
    throw new Refusal(
      "Atlantis limits planning here, so only the approvers will plan. Name them with --approvers.",
    );
  return { require: isOnGitHub ? require : [], planners: isRestricted ? approvers : undefined };
}

function policies(
  installation: Installation,
  written: WrittenProject,
  checking: Stage,
  { gaps, scripts }: Pick<Project, "gaps" | "scripts">,
): string[] {
  const { file, server, folders } = installation;
  const own = mayOverride(server, "policy_check") ? written.policy_check : written.policy_check || undefined;
  // Unless a file says, a flag of the server decides, and nobody writes policies to leave them off.
  const isOn = own ?? server.entry.policy_check;
  if (isOn === false) return [];
  const sections = [server.file?.policies, file.policies].flatMap((section) => section ?? []);
  const sets = sections.flatMap((section) => section.policy_sets ?? []);
  const paths = sets.flatMap(({ path }) => path ?? []);
  gaps.push(...checking.gaps);
  scripts.push(...checking.scripts);
  const hasOwnCheck = checking.scripts.some(({ kind }) => kind === "run");
  if (hasOwnCheck && (written.custom_policy_check || server.entry.custom_policy_check)) {
    const instead =
      'Atlantis failed such a check if its output said "fail". A step fails only by its exit status: make sure that yours does.';
    gaps.push({ what: "custom_policy_check", instead, blocks: true });
  }

  const args = checking.calls.policy_check?.args.flatMap((arg) => arg.split(/=(.*)/s, 2)) ?? [];
  for (let arg = args.shift(); arg !== undefined; arg = args.shift()) {
    const [value = ""] = args;
    if (/^(-p|--policy)$/.test(arg) && isKnown(value) && forPeople(value) === value)
      paths.push(args.shift() ?? "");
    // tfchat tests every namespace.
    else if (/^(-n|--namespace|-o|--output)$/.test(arg)) args.shift();
    else if (!/^--(all-namespaces|no-color)$/.test(arg)) {
      gaps.push({
        what: `${excerpt(forPeople([arg, ...args.splice(0)].join(" ")))} for conftest`,
        instead: "conftest takes no arguments here. List policies and data files under policies.",
        blocks: true,
      });
    }
  }
  if ((isOn || sets.length > 0) && paths.length === 0 && !checking.hasUnread && !hasOwnCheck) {
    const instead = "No policy set is in the files. Translate again with --server-config, or set policies.";
    gaps.push({ what: "policy_check", instead, blocks: true });
  }
  if (paths.some((path) => posix.isAbsolute(path))) {
    const instead =
      "Install conftest on the workers, and copy the policies to the same paths. Until then, no plan passes.";
    gaps.push({ what: "the policies on the Atlantis server", instead });
  }
  if ([...sections, ...sets].some(({ owners }) => owners)) {
    const instead = "Nobody can overrule a policy. With checks: { policies: warn }, any approver can.";
    gaps.push({ what: "the owners of policies", instead });
  }
  if (sections.some((section) => section.conftest_version))
    gaps.push({ what: "conftest_version", instead: "Put that version on the workers' PATH." });
  // conftest ran in the project's folder.
  const located = paths.map((path) => {
    const places = [posix.join(written.dir, path), posix.normalize(path)].map(tidy);
    const place = posix.isAbsolute(path)
      ? path
      : places.find((one) => ["file", "folder"].includes(folders.locate(one).kind));
    if (place) return place;
    const instead =
      "It is not in the repository. Commit it there, or correct policies. Until then, no plan passes.";
    gaps.push({ what: `the policy ${path}`, instead });
    return tidy(posix.join("/", written.dir, path)).slice(1) || ".";
  });
  return [...new Set(located)];
}

function surroundingsOf({ id, defaultBranch }: Installation, written: WrittenProject): Surroundings {
  const [, owner, name] = /^[^/]+\/(.+)\/([^/]+)$/.exec(id ?? "") ?? [];
  return {
    workspace: written.workspace || DEFAULT_WORKSPACE,
    variables: {
      PROJECT_NAME: written.name ?? "",
      REPO_REL_DIR: written.dir,
      BASE_BRANCH_NAME: defaultBranch,
      BASE_REPO_OWNER: owner,
      BASE_REPO_NAME: name,
      HEAD_REPO_OWNER: owner,
      HEAD_REPO_NAME: name,
      ATLANTIS_TERRAFORM_VERSION: semver.coerce(written.terraform_version, { includePrerelease: true })
        ?.version,
      ATLANTIS_TERRAFORM_DISTRIBUTION: written.terraform_distribution === "opentofu" ? "tofu" : "terraform",
    },
  };
}

function workflowGaps(workflow: Workflow, planning: Stage, applying: Stage, isUnit: boolean): Gap[] {
  const { plan } = planning.calls;
  const gaps = [...planning.gaps, ...applying.gaps];
  if ((!plan && !planning.hasUnread) || (!applying.calls.apply && !applying.hasUnread)) {
    const what = `a workflow that never ${plan ? "applies" : "plans"}`;
    gaps.push({ what, instead: "Leave apply_from: none for as long as that is meant.", blocks: true });
  }
  if (isUnit && plan && ![...planning.programs].some((name) => name.startsWith("terragrunt"))) {
    gaps.push({
      what: "a plan without Terragrunt in a folder with terragrunt.hcl",
      instead: "tfchat runs Terragrunt there. Check that it finds the same state, or delete that file.",
      blocks: true,
    });
  }
  if (workflow.import || workflow.state_rm)
    gaps.push({ what: "the import and state_rm stages", instead: "Use import and removed blocks." });
  return gaps;
}

/** `written.dir` is one folder, in its plainest spelling. */
export function translateProject(installation: Installation, written: WrittenProject): Project {
  const { dir } = written;
  const { folders, server } = installation;
  const around = surroundingsOf(installation, written);
  const gaps = forbiddenOverrides(installation, written);
  const workflow = workflowOf(installation, written);
  if (!workflow) {
    gaps.push({
      what: `the workflow ${written.workflow ?? server.entry.workflow}, which is not in the files`,
      instead:
        "It may choose the state and the variables. Translate again with the --server-config that has it.",
      blocks: true,
    });
  }
  const [planning, applying, checking] = (["plan", "apply", "policy_check"] as const).map((stage) =>
    follow(workflow ?? {}, stage, around),
  ) as [Stage, Stage, Stage];
  const isUnit = folders.generated.has(dir) || folders.filesIn(dir).some(isTerragruntFile);
  gaps.push(...workflowGaps(workflow ?? {}, planning, applying, isUnit));

  const workspaceFile = `env/${around.workspace}.tfvars`;
  const hasFile = folders.locate(posix.join(dir, workspaceFile)).kind === "file";
  const ofEngine = engineSettings(planning, applying, hasFile ? workspaceFile : undefined);
  gaps.push(...ofEngine.gaps);

  const named = engineNamedIn(planning);
  const engine = named.engine ?? written.terraform_distribution;
  const version = named.version ?? around.variables.ATLANTIS_TERRAFORM_VERSION;
  const oldest = engine === "opentofu" ? OLDEST_ENGINES.tofu : OLDEST_ENGINES.terraform;
  if (version && semver.lt(semver.coerce(version) ?? oldest, oldest)) {
    const instead = `tfchat needs ${oldest} or later. Upgrade while Atlantis still runs, then change version.`;
    gaps.push({ what: `version ${version}`, instead });
  }

  let terraform_workspace = planning.calls.plan?.workspace ?? around.workspace;
  if (!planning.calls.plan && planning.hasUnread && terraform_workspace !== DEFAULT_WORKSPACE) {
    gaps.push({
      what: "the workspace of a plan that a script makes",
      instead:
        "Atlantis selects the project's workspace only for its own plan step. Unless the script selects it, set terraform_workspace: default.",
      blocks: true,
    });
  }
  if (!rootKeys.safeParse({ workspaces: terraform_workspace }).success) {
    gaps.push({
      what: `the workspace ${excerpt(forPeople(terraform_workspace))}`,
      instead:
        "A workspace has a fixed name of letters, digits, dots, - and _. Move the state to such a one, and name it in terraform_workspace.",
      blocks: true,
    });
    terraform_workspace = usableName(around.workspace);
  }

  const scripts = [...planning.scripts, ...applying.scripts];
  const settings: RootKeys = {
    engine,
    version,
    terraform_workspace,
    ...ofEngine.settings,
    ...requirements(installation, written, gaps),
    checks: planning.checksFormat || applying.checksFormat ? { fmt: "block" } : undefined,
    policies: policies(installation, written, checking, { gaps, scripts }),
  };
  return {
    written,
    dir,
    workspace: usableName(around.workspace),
    settings,
    variables: givenVariables(around),
    scripts,
    gaps,
  };
}

export function usableName(name: string): string {
  return name.replaceAll(/[^\w.-]+/g, "-").replace(/^[.-]+/, "") || DEFAULT_WORKSPACE;
}
