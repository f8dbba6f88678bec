// The scripts of a project's workflow, as its `steps`.
import { variableProblem } from "../../config/engine-arguments.ts";
import type { Step } from "../../config/steps.ts";
import type { Layout } from "../../discovery/layout.ts";
import { DEFAULT_WORKSPACE } from "../../runs/names.ts";
import type { StepPhase } from "../../runs/steps.ts";
import { describeScript, type Gap } from "./gaps.ts";
import type { Project } from "./project.ts";
import {
  callsEngine,
  choosesState,
  inheritedVariables,
  mainProgram,
  plansOrApplies,
  readsPlanFile,
  scriptsNamedIn,
  staysInBackground,
  usesVariable,
  withPlanJson,
} from "./scripts.ts";
import { isKnown } from "./shell.ts";
import { commandOf, quoted } from "./step-command.ts";
import type { Script } from "./workflow.ts";

const MOST_FILES = 20;
const LONGEST_NAME = 50;
/** On a worker these are tfchat's own credentials, or the settings of a server that is gone. */
const NOT_THE_SERVERS = /^(GITHUB_|SLACK_(BOT|APP|SIGNING)_|REDIS_|ATLANTIS_)/;

const TOUCHES_BACKEND = /backend[\w.${}-]*\.(tf|tofu)\b|\bbackend +\\?"|\bsed +-i.*\.tf\b/;
const IN_TMP = /(?<![\w.})])(\/var)?\/tmp\//;
const WRITES_FILE = /(?<![-=])>\s*(?!\/dev\/)["\w$./~]/;

const INSTEAD_OF: Record<string, string> = {
  PLANFILE: "A step is not given the saved plan. Read $TFCHAT_PLAN_JSON, and add the step under steps.",
  SHOWFILE: "There is no plan yet. Add it under steps.after_plan, with $TFCHAT_PLAN_JSON.",
  ATLANTIS_PR_APPROVED: "Use require: pr_approved.",
  ATLANTIS_PR_MERGEABLE: "Use require: pr_mergeable.",
};

/** Atlantis ran only for pull requests. */
const OF_THE_PULL = {
  PULL_NUM: '"$TFCHAT_PULL"',
  PULL_URL: '"$TFCHAT_PULL_URL"',
  PULL_AUTHOR: '"$TFCHAT_PULL_AUTHOR"',
};

interface Reading {
  /** The script, with all the repository's scripts that it names. */
  text: string;
  paths: string[];
  /** It also runs a script that is not in the repository. */
  hasOthers: boolean;
}

/** Sets each project's `steps`, and lists the scripts that cannot be one. */
export async function translateSteps(projects: Project[], layout: Layout): Promise<void> {
  for (const project of projects) {
    const steps: Partial<Record<StepPhase, Step[]>> = {};
    const names: string[] = [];
    /** Variables whose step is listed, so that those that read them cannot run either. */
    const unset = new Set<string>();
    for (const written of project.scripts) {
      const hasPlan = written.phase !== "before_init" && written.phase !== "before_plan";
      const script = hasPlan
        ? { ...written, script: withPlanJson(written.script, written.planFile) }
        : written;
      const reading = await read(script, project.dir, layout);
      const variables = variablesFor(script, project, reading, hasPlan);
      const lacking = [
        ...variables.lacking,
        ...[...unset].filter((name) => usesVariable(reading.text, name)),
      ];
      const instead = whyNoStep(script, reading, lacking);
      if (instead) {
        project.gaps.push({ what: describeScript(written), instead, blocks: script.phase !== "after_apply" });
        if (script.kind === "env") unset.add(script.name);
        continue;
      }
      const name = (
        script.kind === "env" ? `set ${script.name}` : (mainProgram(script.script) ?? "script")
      ).slice(0, LONGEST_NAME);
      const namesakes = names.filter((other) => other === name).length;
      names.push(name);
      const step = {
        name: namesakes > 0 ? `${name} ${namesakes + 1}` : name,
        run: commandOf(script, variables.given),
      };
      // The other keys are left to their defaults.
      (steps[script.phase] ??= []).push(step as Step);
      const unpassed = passServerVariables(script, project, reading, variables.given);
      project.gaps.push(
        ...remarksOn(script, reading, unpassed).map((remark) => ({
          ...remark,
          what: `${remark.what} ${describeScript(written)}`,
        })),
      );
    }
    project.settings.steps = steps;
    project.gaps.push(...sharedTemporaryFiles(project));
  }
}

/** A scanner may well pass a file that is not there. */
function sharedTemporaryFiles({ scripts, settings }: Project): Gap[] {
  const values = [
    ...[settings.env, settings.plan_env, settings.apply_env].flatMap((env) => Object.entries(env ?? {})),
    ...scripts.flatMap((it) =>
      it.kind === "env" ? [[it.name, it.script] as const] : Object.entries(it.env),
    ),
  ];
  const names = values.filter(([, value]) => IN_TMP.test(value)).map(([name]) => name);
  const users = scripts.filter(
    ({ kind, script }) =>
      kind !== "env" && (IN_TMP.test(script) || names.some((name) => usesVariable(script, name))),
  );
  const [first, second] = users;
  // The engine may be the one that reads it.
  if (!first || !(second || first.phase === "before_init" || first.phase === "before_plan")) return [];
  return [
    {
      what: `a file under /tmp in ${describeScript(first)}`,
      instead: "Each step, and the engine, has a /tmp of its own. Keep what they share in the root's folder.",
      blocks: first.phase !== "after_apply",
    },
  ];
}

async function read({ script }: Script, dir: string, { tree, folders }: Layout): Promise<Reading> {
  const texts = [script];
  const paths: string[] = [];
  let hasOthers = false;
  for (const text of texts) {
    const named = scriptsNamedIn(text, dir, folders);
    const fresh = [...new Set(named.paths)].filter((path) => !paths.includes(path));
    const taken = fresh.slice(0, MOST_FILES - paths.length);
    hasOthers ||= named.hasOthers || taken.length < fresh.length;
    paths.push(...taken);
    if (taken.length > 0) texts.push(...(await tree.read(taken)).values());
  }
  return { text: texts.join("\n"), paths, hasOthers };
}

function whyNoStep({ script }: Script, { text, paths }: Reading, lacking: string[]): string | undefined {
  const who = plansOrApplies(script) || paths.length === 0 ? "It" : `Its script (${paths.join(", ")})`;
  if (plansOrApplies(text))
    return `${who} plans or applies, which only tfchat may do. Put whatever else it does under steps.`;
  if (choosesState(text))
    return "It initialises, chooses or edits the state. Set backend_config and terraform_workspace, and put the rest under steps.";
  if (staysInBackground(script))
    return "What a step starts ends with the step. Run it on the worker, as a service of its own.";
  if (/> *"?\$\{?SHOWFILE\b\}?(?![\w.-])/.test(text))
    return "It writes $SHOWFILE, which tfchat makes itself. Write another file, and add the step under steps.";
  if (lacking.length === 0) return undefined;
  const advice = /infracost/i.test(text)
    ? ["For the cost on the card, add a step with report: infracost, as in docs/steps.md."]
    : lacking.flatMap((name) => INSTEAD_OF[name] ?? []);
  return `It needs ${lacking.map((name) => `$${name}`).join(", ")}, which a step would lack. ${advice.join(" ") || "Do without that, and add it under steps."}`;
}

/** What Atlantis gave the script, as words of sh. Where tfchat has a variable for it, projects can share the step. */
function variablesFor(script: Script, project: Project, { text, hasOthers }: Reading, hasPlan: boolean) {
  const isRenamed = project.workspace !== (project.written.workspace || DEFAULT_WORKSPACE);
  const counterparts: Record<string, string | false> = {
    DIR: '"$PWD"',
    REPO_REL_DIR: '"$TFCHAT_DIR"',
    WORKSPACE: !isRenamed && '"$TFCHAT_WORKSPACE"',
    HEAD_BRANCH_NAME: '"$TFCHAT_BRANCH"',
    HEAD_COMMIT: '"$TFCHAT_HEAD"',
    ...OF_THE_PULL,
    COMMENT_ARGS: '""',
    SHOWFILE: hasPlan && '"$TFCHAT_PLAN_JSON"',
    PLANFILE: usesVariable(text, "PLANFILE") && !readsPlanFile(text) && '"$PWD/tfplan"',
  };
  const given = new Map<string, string>();
  const lacking: string[] = [];
  for (const [name, value] of project.variables) {
    if (script.computed.includes(name) || name in script.env) continue;
    const word = counterparts[name] || (isKnown(value) && quoted(value));
    const isUsed = usesVariable(text, name);
    if (word && (isUsed || hasOthers)) given.set(name, word);
    else if (isUsed) lacking.push(name);
  }
  if (callsEngine(text)) given.set("PATH", '"${TFCHAT_ENGINE%/*}:$PATH"');
  // A value that is set after the engine's call is in no `env` key.
  for (const [name, value] of Object.entries(script.env)) {
    if (!/^[A-Za-z_]\w*$/.test(name) || variableProblem(name, value)) continue;
    if (isKnown(value)) given.set(name, quoted(value));
    else if (usesVariable(text, name)) lacking.push(name);
  }
  return { given, lacking };
}

/** A step sees few of the worker's variables. Adds those that the command itself reads, and returns the others. */
function passServerVariables(
  script: Script,
  project: Project,
  { text }: Reading,
  given: Map<string, string>,
): string[] {
  const { settings, variables } = project;
  const key = script.phase.endsWith("apply") ? "apply_env" : "plan_env";
  const isOpen = (name: string) =>
    !variables.has(name) &&
    !given.has(name) &&
    !script.computed.includes(name) &&
    !(name in { ...settings.env, ...settings[key] });
  const ofCommand = [script.script, ...given.values()].flatMap(inheritedVariables).filter(isOpen);
  for (const name of script.followsMultienv ? [] : ofCommand)
    if (!NOT_THE_SERVERS.test(name) && !variableProblem(name, ""))
      settings[key] = { ...settings[key], [name]: `\${${name}}` };
  return [...new Set([...ofCommand, ...inheritedVariables(text)])].filter(isOpen);
}

/** What to look at in a script that did become a step. */
function remarksOn(script: Script, { text, paths, hasOthers }: Reading, unpassed: string[]): Gap[] {
  const isGate = script.kind === "run" && (script.phase === "after_plan" || script.phase === "before_apply");
  const shapesPlan = script.phase === "before_init" || script.phase === "before_plan";
  const ofPull = Object.keys(OF_THE_PULL).filter((name) => usesVariable(text, name));
  const remarks = [
    ofPull.length > 0 && {
      what: `${ofPull.map((name) => `$${name}`).join(", ")}${shapesPlan ? " before the plan," : ""} in`,
      instead: `It is a step, but that is empty without a pull request, as in converge. Check that the script bears it${shapesPlan ? ", and that the plan does not depend on it" : ""}.`,
      blocks: shapesPlan,
    },
    shapesPlan &&
      TOUCHES_BACKEND.test(text) && {
        what: "a change of the backend by",
        instead:
          "It is a step, but tfchat finds a root's backend in the commit. Commit the backend block, and put what varies in backend_config.",
        blocks: true,
      },
    script.phase === "before_apply" &&
      WRITES_FILE.test(text) && {
        what: "the files that are written by",
        instead:
          "It is a step, but its files do not reach the apply. Write them before the plan, or pass variables in $TFCHAT_ENV.",
      },
    script.phase === "before_apply" &&
      script.kind === "multienv" && {
        what: "the engine's own variables from",
        instead:
          "It is a step, which fails if it sets TF_VAR_* or the like. The saved plan holds the variables, so leave those out.",
      },
    unpassed.length > 0 && {
      what: `${unpassed.map((name) => `$${name}`).join(", ")} for`,
      instead: "It is a step. Name under env those that came from the server's environment.",
    },
    hasOthers && {
      what: "the script outside the repository, or the task, in",
      instead:
        "It is a step, but was not read. Put it on the workers, and check that it neither plans nor applies, and needs no $PLANFILE or $USER_NAME.",
    },
    isGate &&
      paths.length > 0 && {
        what: `a branch's own ${paths.join(", ")} in`,
        instead:
          "It is a step, and as in Atlantis a branch can change that file. To prevent it, run the copy under $TFCHAT_BASE_DIR.",
      },
    script.kind === "run" &&
      script.output === "filtered" && {
        what: "filter_regex for",
        instead: "It is a step whose output is dropped, since tfchat masks only the secrets that it knows.",
      },
  ];
  return remarks.flatMap((remark) => remark || []);
}
