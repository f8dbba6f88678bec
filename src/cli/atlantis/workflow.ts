// Follows a workflow's steps, to learn how Atlantis called the engine for one project.
import { posix } from "node:path";
import { readVariables } from "../../checks/steps/variables.ts";
import { valuesOf } from "../../config/engine-arguments.ts";
import { DEFAULT_WORKSPACE } from "../../runs/names.ts";
import type { StepPhase } from "../../runs/steps.ts";
import type { ScriptStep, Step, Workflow } from "./files.ts";
import { describeScript, excerpt, type Gap } from "./gaps.ts";
import { choosesState, plansOrApplies } from "./scripts.ts";
import {
  commandsIn,
  extraArguments,
  forPeople,
  FROM_SERVER,
  isKnown,
  PROJECT_DIR,
  UNKNOWN,
} from "./shell.ts";

export interface Call {
  args: string[];
  env: Record<string, string>;
  /** The workspace that was selected at the time. */
  workspace: string;
  isBuiltIn: boolean;
}

/** A step that runs a program of the team's own. */
export type Script = ScriptStep & {
  phase: StepPhase;
  /** The fixed values that earlier steps set for it, and that the engine is not given. */
  env: Record<string, string>;
  /** The variables that earlier scripts set. */
  computed: string[];
  followsMultienv: boolean;
  /** Where the workflow saves its plan, if not at $PLANFILE. */
  planFile?: string;
};

export interface Stage {
  calls: Partial<Record<"init" | "plan" | "apply" | "policy_check", Call>>;
  /** Of the commands in `run` steps: terraform, tofu or terragrunt, with any version after the name. */
  programs: Set<string>;
  checksFormat: boolean;
  scripts: Script[];
  /** A step that is not understood may be the one that plans or applies. */
  hasUnread: boolean;
  gaps: Gap[];
}

export interface Surroundings {
  workspace: string;
  /** Atlantis's variables about the project. One without a value differs from run to run. */
  variables: Record<string, string | undefined>;
}

const DEFAULT_STEPS = { plan: ["init", "plan"], apply: ["apply"], policy_check: ["policy_check"] } as const;
const GIVEN_TO_BUILT_IN_STEPS = ["WORKSPACE", "DIR", "ATLANTIS_TERRAFORM_VERSION"];
const OF_ONE_RUN =
  `COMMENT_ARGS PLANFILE SHOWFILE POLICYCHECKFILE HEAD_BRANCH_NAME HEAD_COMMIT PULL_AUTHOR PULL_NUM
  PULL_URL USER_NAME ATLANTIS_PR_APPROVED ATLANTIS_PR_MERGEABLE`.split(/\s+/);
export const NEEDLESS_VARIABLE =
  /^(TF_(WORKSPACE|DATA_DIR|IN_AUTOMATION|INPUT|PLUGIN_CACHE_DIR)|TG_TF_PATH|TERRAGRUNT_TFPATH|(TG|TERRAGRUNT)_NON_INTERACTIVE)$/;
const PROGRAM = /^(terraform|tofu|terragrunt)[\d.\uE000]*$/;
/** tfchat does these itself, or they only print. */
const NEEDLESS = new Set(["show", "version", "--version", "-version", "validate", "get", "generate"]);
/** What an earlier run left behind. */
const LEFTOVER = /(^|\/)(\.terraform|\.terragrunt-cache|[\w.-]*tfplan)\/?$/;
/** Terragrunt's own words that choose the units or the form of the output. */
const TERRAGRUNT_WORD =
  /^(run-all|stack|run|--|--all|--(terragrunt-)?(non-interactive|no-color|source-update|(tf-forward|forward-tf)-stdout|log-.+))$/;
const LOG_SETTING = /^--(terragrunt-)?log-(level|format)$/;
const ENGINE_FLAG = /^-(?!-)|^--(var|backend-config|out|input|no-color|auto-approve|lock)\b/;
/** Forms that are beyond `commandsIn`, and change nothing about the plan. */
const IDIOMS = [
  /\$\((?:printf|echo) [^()]*\$COMMENT_ARGS[^()]*\)|"?\$\{?COMMENT_ARGS\b\}?"?/g,
  /[\d&]?>\s*(?:\/dev\/null|&\d|"?\$\{?SHOWFILE\b\}?"?)/g,
  /(?<=workspace select [^\n|]+)\|\|\s*\S+ workspace new [^\s;&]+/g,
];

const CALLS_ENGINE =
  "It calls the engine's init, plan or apply, which tfchat runs itself, or it changes the state. Check backend_config, var_files and env, and put whatever else it does under steps.";

const BETWEEN_COMMANDS = /(?<!\\)\n|\s\|\|?\s|;|&&|\b(?:then|else)\s/;

const nameAndValue = (word: string) => word.split(/=(.*)/s, 2) as [string, string];

/** What Atlantis itself gives `run` and `env` steps. */
export function givenVariables({ variables, workspace }: Surroundings): Map<string, string> {
  return new Map([
    ...OF_ONE_RUN.map((name) => [name, UNKNOWN] as const),
    ...Object.entries(variables).map(([name, value]) => [name, value ?? UNKNOWN] as const),
    ["WORKSPACE", workspace],
    ["DIR", PROJECT_DIR],
  ]);
}

function stepsOf(workflow: Workflow, name: keyof typeof DEFAULT_STEPS): Step[] {
  return workflow[name]?.steps ?? DEFAULT_STEPS[name].map((kind) => ({ kind, args: [] }));
}

export function runsAllUnits(workflow: Workflow): boolean {
  return stepsOf(workflow, "plan").some(
    (step) => step.kind === "run" && /terragrunt .*(run-all|--all\b|stack run)/.test(step.script),
  );
}

/** Each stage starts with none of the variables that another set. */
export function follow(workflow: Workflow, name: keyof typeof DEFAULT_STEPS, around: Surroundings): Stage {
  const stage: Stage = {
    calls: {},
    programs: new Set(),
    checksFormat: false,
    scripts: [],
    hasUnread: false,
    gaps: [],
  };
  const given = givenVariables(around).set("PWD", PROJECT_DIR);
  const env = new Map<string, string>();
  const computed = new Set<string>();
  let followsMultienv = false;
  let selected = DEFAULT_WORKSPACE;

  const inScript = (variable: string) =>
    env.get(variable) ?? given.get(variable) ?? (followsMultienv ? UNKNOWN : `${FROM_SERVER}{${variable}}`);
  const fixedValues = () => Object.fromEntries([...env].filter(([variable]) => !computed.has(variable)));

  function inExtraArgs(variable: string): string {
    if (env.has(variable) || !given.has(variable) || [...GIVEN_TO_BUILT_IN_STEPS, "PWD"].includes(variable))
      return inScript(variable);
    stage.gaps.push({
      what: `$${variable} in extra_args`,
      instead: "Atlantis sets it only for run and env steps, so it was empty there and is left empty here.",
    });
    return "";
  }

  function call(kind: keyof Stage["calls"], args: string[], isBuiltIn: boolean, own = {}): void {
    const all: Record<string, string> = { ...fixedValues(), ...own };
    const earlier = stage.calls[kind];
    if (earlier && earlier.args.join() !== args.join()) {
      stage.gaps.push({
        what: `the first of two ${kind} commands, with ${excerpt(forPeople(earlier.args.join(" ")))}`,
        instead: `tfchat runs ${kind} once, with the arguments of the last. Add those of the first that matter.`,
        blocks: true,
      });
    }
    stage.calls[kind] = { args, env: all, workspace: all.TF_WORKSPACE || selected, isBuiltIn };
  }

  function needless(words: string[]): true {
    stage.gaps.push({ what: excerpt(forPeople(words.join(" "))), instead: "", isNeedless: true });
    return true;
  }

  /** `exported` is what the script's earlier commands have set. */
  function understands(words: string[], exported: Map<string, string>): boolean {
    const assignments = words.slice(
      0,
      words.findIndex((word) => !/^\w+=/.test(word)),
    );
    const own = Object.fromEntries([...exported, ...assignments.map(nameAndValue)]);
    const [path = "", ...rest] = words.slice(assignments.length);
    const program = posix.basename(path);
    if (program === "echo" || program === "true" || (program === "set" && /^-[euxo]+$/.test(rest[0] ?? "")))
      return needless(words);
    if (program === "export" && rest.every((word) => /^\w+=/.test(word))) {
      for (const word of rest) exported.set(...nameAndValue(word));
      return true;
    }
    if (program === "rm")
      return rest.every((word) => word.startsWith("-") || LEFTOVER.test(word)) && needless(words);
    if (!PROGRAM.test(program)) return false;

    const isTerragrunt = program.startsWith("terragrunt");
    const [command = "", ...args] = isTerragrunt
      ? rest.filter((word, index) => !TERRAGRUNT_WORD.test(word) && !LOG_SETTING.test(rest[index - 1] ?? ""))
      : rest;
    if (isTerragrunt && args.some((word) => word.startsWith("-") && !ENGINE_FLAG.test(word))) return false;
    const [action, workspace] = args.filter((word) => !word.startsWith("-"));
    if (command === "init" || command === "plan" || command === "apply") {
      // An apply in the plan stage is not what was approved.
      if (command !== "init" && command !== name) return false;
      stage.programs.add(program);
      call(command, args, false, own);
    } else if (command === "workspace" && (action === "select" || action === "new") && workspace)
      selected = workspace;
    else if (command === "fmt" && args.some((word) => /^--?check/.test(word))) stage.checksFormat = true;
    else return NEEDLESS.has(command) && needless(words);
    return true;
  }

  function unread(what: string, instead: string, blocks = !stage.calls.apply): void {
    stage.hasUnread = true;
    stage.gaps.push({ what, instead, blocks });
  }

  function phase(): StepPhase {
    const { init, plan, apply } = stage.calls;
    if (name === "apply") return apply ? "after_apply" : "before_apply";
    if (name === "policy_check" || plan) return "after_plan";
    return init ? "before_plan" : "before_init";
  }

  function addScript(step: ScriptStep): void {
    stage.scripts.push({
      ...step,
      phase: phase(),
      env: fixedValues(),
      computed: [...computed],
      followsMultienv,
      planFile: valuesOf(stage.calls.plan?.args ?? [], "out").findLast(isKnown),
    });
  }

  function setVariable(step: ScriptStep & { kind: "env" }): void {
    const [[program, ...printed] = [], ...others] = commandsIn(step.script, inScript) ?? [[""]];
    const echoed = program === "echo" && others.length === 0 && !printed[0]?.startsWith("-");
    const value = step.value || !step.script ? (step.value ?? "") : echoed ? printed.join(" ") : UNKNOWN;
    const isHeldByPlan = phase() === "before_apply" && step.name.startsWith("TF_VAR_");
    const maySet =
      /^[A-Za-z_]\w*$/.test(step.name) &&
      !NEEDLESS_VARIABLE.test(step.name) &&
      (isHeldByPlan || !readVariables(`${step.name}=`, phase()).problem);
    if (isKnown(value) && computed.has(step.name))
      unread(
        `a fixed ${step.name} after one from a command`,
        "The command's value would win. Keep one of them.",
      );
    else if (!isKnown(value) && maySet) {
      if (isHeldByPlan) {
        const instead = "The saved plan holds the variables. Set an ephemeral one under apply_env.";
        stage.gaps.push({ what: `${describeScript(step)} before the apply`, instead });
      } else addScript(step);
      computed.add(step.name);
    }
    env.set(step.name, value);
  }

  function run(step: ScriptStep): void {
    const plain = IDIOMS.reduce((script, idiom) => script.replaceAll(idiom, ""), step.script);
    const isAfterApply = stage.calls.apply !== undefined;
    const commands = commandsIn(plain, inScript);
    const exported = new Map<string, string>();
    const gapsBefore = stage.gaps.length;
    // The plain parts of a script that is beyond reading still tell the state and the variables.
    const known = (
      commands ?? plain.split(BETWEEN_COMMANDS).flatMap((part) => commandsIn(part, inScript) ?? [])
    ).map((words) => understands(words, exported));
    // Its variables were filled in before it had set any.
    const usesOwn = [...exported.keys()].some((variable) => new RegExp(`\\$\\{?${variable}\\b`).test(plain));
    if (commands && known.every(Boolean) && !usesOwn) return;
    if (plansOrApplies(step.script) || choosesState(step.script))
      return unread(describeScript(step), CALLS_ENGINE, !isAfterApply);
    // The script runs whole, with the commands that would have been left out.
    stage.gaps.length = gapsBefore;
    addScript(step);
  }

  for (const step of stepsOf(workflow, name)) {
    switch (step.kind) {
      case "env":
        setVariable(step);
        break;
      case "multienv":
        addScript(step);
        followsMultienv = true;
        break;
      case "run":
        run(step);
        break;
      case "init":
      case "plan":
      case "apply":
      case "policy_check":
        if (step.kind === "plan") selected = around.workspace;
        call(step.kind, extraArguments(step.args, inExtraArgs), true);
        break;
      case "show":
        break;
      default:
        unread(`the ${step.kind} step in the ${name} stage`, "Use an import or removed block.");
    }
  }

  const ofEngine = stage.calls[name]?.env;
  const whyNoSteps =
    name !== "policy_check" && !ofEngine
      ? `No step of this stage is seen to ${name}, so this one may. If it does not, put it under steps.`
      : runsAllUnits(workflow) &&
        "It ran once for all units, and a step runs in each. If that will do, put it under steps.";
  if (whyNoSteps)
    for (const script of stage.scripts.splice(0))
      unread(describeScript(script), whyNoSteps, script.phase !== "after_apply");
  // The engine's variables are in the `env` keys, which a step is given too.
  for (const script of stage.scripts)
    script.env = Object.fromEntries(
      Object.entries(script.env).filter(
        ([variable, value]) => name === "policy_check" || ofEngine?.[variable] !== value,
      ),
    );
  return stage;
}
