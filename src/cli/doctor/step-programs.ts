import { basename, isAbsolute } from "node:path";
import type { RootRules } from "../../config/rules.ts";
import { STEP_PHASES } from "../../runs/steps.ts";

const SHELL = /^(ba|da|z)?sh$/;
const BUILT_IN = new Set(
  `alias break case cd command continue declare done echo esac eval exit export false fi for function getopts let local mapfile popd
  printf pushd pwd read readonly return set shift shopt source test trap true type ulimit umask unset wait`.split(
    /\s+/,
  ),
);
/** A command's first word, after any keywords and assignments. */
const FIRST_WORD =
  /^\s*(?:(?:if|then|elif|else|while|until|do|exec|time|!|\(|\{|\w+=\S*)\s+)*([a-z][\w.-]*)(?=\s|$)/;
/** Scripts in which a first word need not be a program on PATH. */
const TOO_RICH = /<<|\(\)|\bfunction\b|\bcase\b|\bPATH=|(^|[\s;&])(\.|source)\s/;

export interface StepProgram {
  step: string;
  program: string;
  /** The step's own, if tfchat.yml gives it one. */
  path: string | undefined;
  /** It was read from a shell's script, which may never come to it. */
  isGuess: boolean;
}

/** The programs that a root's steps need of the worker. A relative path is the repository's to provide. */
export function stepPrograms({ steps, env, plan_env, apply_env }: RootRules): StepProgram[] {
  return STEP_PHASES.flatMap((phase) => {
    const path = (phase.endsWith("_apply") ? apply_env : plan_env).PATH ?? env.PATH;
    return steps[phase].flatMap(({ name: step, run: [program = "", flag = "", script = ""] }) => {
      const own = isAbsolute(program) || !program.includes("/") ? [program] : [];
      const inner = SHELL.test(basename(program)) && /^-\w*c$/.test(flag) ? programsIn(script) : [];
      return [...own, ...inner].map((name, index) => ({
        step,
        program: name,
        path,
        isGuess: index >= own.length,
      }));
    });
  });
}

function programsIn(script: string): string[] {
  const bare = script.replaceAll(/'[^']*'|"(?:\\.|[^"\\])*"|\\\n/g, "_").replaceAll(/(^|\s)#.*/g, "");
  if (TOO_RICH.test(bare)) return [];
  const words = bare.split(/[\n;|&]|\$\(/).flatMap((command) => FIRST_WORD.exec(command)?.[1] ?? []);
  return [...new Set(words)].filter(
    (word) => !BUILT_IN.has(word) && !/^(if|then|elif|else|while|until|do|exec|time)$/.test(word),
  );
}
