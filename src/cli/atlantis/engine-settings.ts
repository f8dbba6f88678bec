// From the calls that Atlantis made to the keys that make tfchat do the same.
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { argumentProblem, valuesOf, variableProblem } from "../../config/engine-arguments.ts";
import type { RootKeys } from "../../config/schema.ts";
import { variablesIn } from "../../terraform/arguments.ts";
import { excerpt, type Gap } from "./gaps.ts";
import { forPeople, FROM_SERVER, isKnown, PROJECT_DIR, withReferences } from "./shell.ts";
import { NEEDLESS_VARIABLE, type Call, type Stage } from "./workflow.ts";

type Env = Record<string, string>;

const TAKES_A_VALUE =
  /^--?(var|var-file|backend-config|out|target|replace|exclude|state|state-out|parallelism|lock-timeout|lockfile|plugin-dir)$/;
/** tfchat decides these itself, to the same effect. */
const NEEDLESS_FLAG =
  /^-(out=.*|input(=.*)?|no-color|auto-approve|reconfigure|json|detailed-exitcode|(refresh|lock|backend|get)(=true)?)$/s;
const IS_VARIABLE = /^-var(-file)?=/;

/** Each as one word with one dash, and with its file counted from the project's folder. */
function flagsIn(args: string[]): string[] {
  const words = [...args];
  const flags: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const whole = TAKES_A_VALUE.test(word) ? `${word}=${words.shift() ?? ""}` : word;
    flags.push(
      whole
        .replace(/^--(?=(var|backend-config|out|input|no-color|auto-approve|lock)\b)/, "-")
        .replace(new RegExp(`^(-var-file=|-backend-config=)(${PROJECT_DIR}|\\.)/+`), "$1"),
    );
  }
  return flags;
}

function usableFlags(command: string, args: string[], gaps: Gap[]): string[] {
  return flagsIn(args).filter((flag) => {
    // What follows the flags of an apply is the plan's file.
    if (NEEDLESS_FLAG.test(flag) || (command === "apply" && !flag.startsWith("-"))) return false;
    const what = `${excerpt(forPeople(flag))} for ${command}`;
    const problem = flag.startsWith("-plugin-dir")
      ? "cannot hold it: name that folder as a filesystem_mirror in TF_CLI_CONFIG_FILE"
      : argumentProblem(flag);
    if (problem) gaps.push({ what, instead: `${command}_args ${problem}.`, blocks: flag !== "-lock=false" });
    else if (!isKnown(flag)) {
      const instead = "Its value is known only while Atlantis runs. Give the root a fixed one.";
      gaps.push({ what, instead, blocks: true });
    }
    return !problem && isKnown(flag);
  });
}

function usableVariables(env: Env, gaps: Gap[]): Env {
  const usable = Object.entries(env).filter(([name, value]) => {
    if (NEEDLESS_VARIABLE.test(name)) return false;
    const problem = isKnown(value)
      ? variableProblem(name, value)
      : `gets its value while Atlantis runs. Set it under env, to a fixed value or to "\${${name}}" from the worker`;
    if (problem) gaps.push({ what: `the env step for ${name}`, instead: `It ${problem}.`, blocks: true });
    return !problem;
  });
  return Object.fromEntries(usable.map(([name, value]) => [name, withReferences(value)]));
}

/** Only variables can name the worker's variables, so such arguments go where the engine adds them itself. */
function throughEnv(command: string, flags: string[], env: Env): string[] {
  if (!flags.some((flag) => flag.includes(FROM_SERVER))) return flags;
  const name = `TF_CLI_ARGS_${command}`;
  const quoted = flags.map((flag) => `'${withReferences(flag).replaceAll("'", `'"'"'`)}'`);
  env[name] = [env[name] ?? [], quoted].flat().join(" ");
  return [];
}

/** What one init and one plan, with one set of variables, cannot repeat. */
function differences(init: Call | undefined, plan: Call | undefined, applying: Stage): Gap[] {
  const backendOf = (call?: Call) => valuesOf(flagsIn(call?.args ?? []), "backend-config");
  const variablesOf = (call?: Call) => variablesIn(flagsIn(call?.args ?? []));
  const again = backendOf(applying.calls.init);
  const changed = Object.keys(init?.env ?? {}).filter((name) => plan && init?.env[name] !== plan.env[name]);
  const found = [
    changed.length > 0 && {
      what: `another value of ${changed.join(", ")} for init than for plan`,
      instead: "tfchat gives both the plan's. Put what init needs in backend_config.",
    },
    again.length > 0 &&
      !isDeepStrictEqual(again, backendOf(init)) && {
        what: "an init with other backend settings in the apply stage",
        instead: "An apply uses the backend of its plan. Put its credentials in apply_env.",
      },
    variablesOf(applying.calls.apply).some((flag) => !variablesOf(plan).includes(flag)) && {
      what: "variables that only the apply is given",
      instead:
        "tfchat applies the saved plan, with the plan's variables. Add them to var_files or plan_args.",
    },
  ];
  return found.flatMap((gap) => (gap ? [{ ...gap, blocks: true }] : []));
}

/** `workspaceFile` is env/WORKSPACE.tfvars, if the project has one. */
export function engineSettings(
  planning: Stage,
  applying: Stage,
  workspaceFile: string | undefined,
): { settings: RootKeys; gaps: Gap[] } {
  const { init, plan } = planning.calls;
  const { apply } = applying.calls;
  const gaps = differences(init, plan, applying);
  const planEnv = usableVariables({ ...init?.env, ...plan?.env }, gaps);
  const applyEnv = apply ? usableVariables(apply.env, gaps) : { ...planEnv };

  const ofInit = usableFlags("init", init?.args ?? [], gaps);
  const isBackend = (flag: string) => flag.startsWith("-backend-config=");
  const init_args = throughEnv(
    "init",
    ofInit.filter((flag) => !isBackend(flag)),
    planEnv,
  );
  // An apply's own init must find the same backend.
  if (planEnv.TF_CLI_ARGS_init) applyEnv.TF_CLI_ARGS_init = planEnv.TF_CLI_ARGS_init;

  // Atlantis adds its file last, and later values win. So do plan_args, which follow var_files.
  const implicit = plan?.isBuiltIn && workspaceFile ? [`-var-file=${workspaceFile}`] : [];
  const ofPlan = throughEnv("plan", [...usableFlags("plan", plan?.args ?? [], gaps), ...implicit], planEnv);
  const firstValue = ofPlan.findIndex((flag) => flag.startsWith("-var="));
  const isFile = (flag: string, index: number) =>
    flag.startsWith("-var-file=") && (firstValue < 0 || index < firstValue);

  const ofApply = usableFlags(
    "apply",
    flagsIn(apply?.args ?? []).filter((flag) => !IS_VARIABLE.test(flag)),
    gaps,
  );
  const apply_args = throughEnv("apply", ofApply, applyEnv);

  const part = (env: Env, shared: boolean) =>
    Object.fromEntries(Object.entries(env).filter(([name]) => (planEnv[name] === applyEnv[name]) === shared));
  return {
    settings: {
      backend_config: valuesOf(ofInit, "backend-config").map(withReferences),
      var_files: valuesOf(ofPlan.filter(isFile), "var-file"),
      init_args,
      plan_args: ofPlan.filter((flag, index) => !isFile(flag, index)),
      apply_args,
      env: part(planEnv, true),
      plan_env: part(planEnv, false),
      apply_env: part(applyEnv, false),
    },
    gaps,
  };
}

/** The engine and version that a workflow names itself, as in `terraform1.9.8 plan` or TG_TF_PATH=tofu. */
export function engineNamedIn({ programs, calls }: Stage): Pick<RootKeys, "engine" | "version"> {
  const { TG_TF_PATH, TERRAGRUNT_TFPATH } = calls.plan?.env ?? {};
  const names = [TG_TF_PATH ?? TERRAGRUNT_TFPATH ?? "", ...programs].map((path) => posix.basename(path));
  const [, program, version] =
    names.map((name) => /^(terraform|tofu)(\d[\d.]*)?/.exec(name)).find(Boolean) ?? [];
  return program ? { engine: program === "tofu" ? "opentofu" : "terraform", version } : {};
}
