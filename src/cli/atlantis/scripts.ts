// What a script does, as far as its text shows. Nothing is run.
import { posix } from "node:path";
import type { Folders } from "../../discovery/folders.ts";

/** Not as what a scanner is told to scan. */
const ENGINE = String.raw`(?<![\w.-]|\bscan )(?:terraform|tofu|opentofu|terragrunt)[\d.]*(?:\$\{?\w+\}?)?`;
/** Its own flags, and Terragrunt's words, with any values. */
const BEFORE_COMMAND = String.raw`(?: +(?:-\S*(?: +[^\s;&|-][^\s;&|]*)?|run-all|run|stack))*`;
const calling = (program: string, commands: string) =>
  new RegExp(String.raw`(?:${program})${BEFORE_COMMAND} +(?:${commands})(?:-all)?(?![\w./=-])`);

/** A variable, or a task runner, may well stand for the engine. */
const PLANS_OR_APPLIES = calling(
  String.raw`${ENGINE}|(?<=(?:^|[\n;&|(]|\b(?:then|else|do|exec)) *)(?:\$\{?\w+\}?)+|\b(?:make|just|task|cdktf|terraspace)`,
  "plan|apply|destroy|deploy",
);
const CHOOSES_STATE = calling(
  ENGINE,
  "init|workspace +(?:select|new|delete)|import|state +(?:rm|mv|push|replace-provider)|taint|untaint|refresh|force-unlock",
);
const IN_BACKGROUND = /(?<![&>|])&[ \t]*(?:$|\w)|\bnohup\b|\bssh\b.* -\w*f/m;

/** The commands alone: without comments, messages, and the quotes and commas of any language. */
function commandsOf(script: string): string {
  return script
    .replaceAll("\\\n", " ")
    .replaceAll(/(?<=^|\s)#.*/g, "")
    .replaceAll(
      /\b(?:echo|printf|curl)\b(?:"[^"]*"|'[^']*'|[^\n;&|"'])*(\| *(?:ba)?sh\b)?/g,
      (message, piped) => (piped || /\$\(|`/.test(message) ? message : "echo"),
    )
    .replaceAll(/["',\t]/g, " ");
}

export const plansOrApplies = (script: string) => PLANS_OR_APPLIES.test(commandsOf(script));
export const callsEngine = (script: string) =>
  /(^|[\n;&|(`]|\b(then|else|do|if) ) *(terraform|tofu) /.test(commandsOf(script));
export const choosesState = (script: string) => CHOOSES_STATE.test(commandsOf(script));
export const staysInBackground = (script: string) =>
  IN_BACKGROUND.test(commandsOf(script.replaceAll(/"[^"]*"|'[^']*'/g, ""))) && !/\bwait\b/.test(script);

const PLAN_FILE = String.raw`"?\$\{?PLANFILE\b\}?"?(?![\w.-])`;
const SHOW_JSON = new RegExp(
  String.raw`(?:[\w/.-]*/)?${ENGINE} +show(?: +-no-color)? +-json(?: +-no-color)? +(?:${PLAN_FILE}|[\w./][\w./-]*)(?: +-no-color)?( *> *"?\$\{?SHOWFILE\b\}?"?(?![\w.-]))?`,
  "g",
);
const INFRACOST_PATH = new RegExp(String.raw`(?<=\binfracost\b[^;&|]*--path[= ])${PLAN_FILE}`, "g");

/** A step is given the plan's JSON, and not the saved plan from which a script would make it. */
export function withPlanJson(script: string, planFile: string | undefined): string {
  return script
    .replaceAll(/(?<=[\s="'])[\w./-]+/g, (word) =>
      planFile && posix.join(word) === posix.join(planFile) ? "$PLANFILE" : word,
    )
    .replaceAll(SHOW_JSON, (_call, toShowFile) => (toShowFile ? "true" : 'cat "$TFCHAT_PLAN_JSON"'))
    .replaceAll(INFRACOST_PATH, '"$TFCHAT_PLAN_JSON"');
}

/** `$PLANFILE.json` only names another file. */
export function readsPlanFile(script: string): boolean {
  return /\bPLANFILE\b(?!\}?"?[.-]\w|%)/.test(script);
}

/** Whether the script names a variable that it has not set itself. Other languages write it without a $. */
export function usesVariable(script: string, name: string): boolean {
  const code = script.replaceAll(/^\s*#.*/gm, "");
  const [line] = new RegExp(String.raw`\b${name}\b.*`).exec(code) ?? [];
  return line !== undefined && !(line.startsWith(`${name}=`) && line.split(name).length === 2);
}

const OF_THE_SHELL =
  /^(HOME|PATH|PWD|OLDPWD|TMPDIR|USER|UID|EUID|PPID|SHELL|LANG|HOSTNAME|OSTYPE|IFS|RANDOM|SECONDS|LINENO|PIPESTATUS|REPLY|OPTARG|OPTIND|FUNCNAME|NF|BASH\w*|TFCHAT_\w+)$/;

/** The variables that it takes from its environment, and has no default for. */
export function inheritedVariables(script: string): string[] {
  const named = script
    .replaceAll(/^\s*#.*/gm, "")
    .match(/(?<=(?<!\\)\$)[A-Z][A-Z\d_]+\b|(?<=(?<!\\)\$\{)[A-Z][A-Z\d_]+(?=\})/g);
  return [...new Set(named)].filter(
    (name) =>
      !OF_THE_SHELL.test(name) &&
      !new RegExp(String.raw`\b${name}=|\b(for|read)\b[ \w-]* ${name}\b`).test(script),
  );
}

const SCRIPT_ENDING = /\.(sh|bash|py|rb|pl|[cm]?js|ps1)$/;

/** The repository's scripts that a script names, and whether it also runs one that cannot be read here. */
export function scriptsNamedIn(
  script: string,
  dir: string,
  folders: Folders,
): { paths: string[]; hasOthers: boolean } {
  const commands = commandsOf(script);
  const paths: string[] = [];
  let hasOthers = /(^|[\n;&|(]) *(make|just|task|npm|yarn)\b/.test(commands);
  const spelled = commands
    .replaceAll(
      /\$\(git rev-parse --show-toplevel\) *|\$\{DIR%+\/?\$\{?REPO_REL_DIR\}?\} */g,
      `${posix.relative(dir, ".") || "."}/`,
    )
    .replaceAll(/\$\{?(?:DIR|PWD)\b\}? */g, ".");
  for (const { 0: word, index } of spelled.matchAll(/[\w./${}~-]+/g)) {
    const isProgram =
      word.includes("/") && /(^|[\n;&|(]) *$/.test(spelled.slice(Math.max(0, index - 20), index));
    if (!isProgram && !SCRIPT_ENDING.test(word)) continue;
    const path = posix.join(dir, word);
    if (!word.startsWith("/") && folders.locate(path).kind === "file") paths.push(path);
    else hasOthers = true;
  }
  return { paths, hasOthers };
}

const SHELL_WORDS =
  /^(if|then|else|elif|fi|for|in|do|done|while|case|esac|set|export|cd|echo|printf|test|true|exit|exec|env|time|sudo|cat|rm|mkdir|(ba|z)?sh|python[\d.]*|node)$/;

/** The first program of any note that it runs. */
export function mainProgram(script: string): string | undefined {
  return commandsOf(script)
    .split(/[\n;&|(`]|\b(?:then|do|else|if|(?<!\.)(?:ba)?sh|python3?|node) /)
    .map((command) =>
      posix.basename(
        command
          .trim()
          .split(/ +/)
          .find((word) => !/^(\w+=|-)/.test(word)) ?? "",
      ),
    )
    .find((word) => /^[A-Za-z][\w.-]*$/.test(word) && !SHELL_WORDS.test(word));
}
