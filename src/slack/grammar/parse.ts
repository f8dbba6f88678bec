import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { flagIn } from "./flags.ts";
import { echo, plainName } from "./typography.ts";
import { unwrap } from "./unwrap.ts";
import { OVERVIEW } from "./usage.ts";
import { HABITS, VERBS } from "./verbs.ts";
import { splitWords, type Word } from "./words.ts";

type VerbName = keyof typeof VERBS;
type Habit = (typeof HABITS)[number];

type FieldsByVerb = { [Name in VerbName]: ReturnType<(typeof VERBS)[Name]["parse"]> } & {
  habit: { [Name in Habit]: { typed: Name; words: Word[] } }[Habit];
  help: unknown;
  form: unknown;
};

export type Command<Verb extends keyof FieldsByVerb = keyof FieldsByVerb> = {
  [Name in Verb]: { verb: Name } & FieldsByVerb[Name];
}[Verb];

/** What comes along when a command is copied from a message, a terminal or a pull request. */
const PREFIX = /^(?:\$|[/@]?(?:tf|tfchat|terraform|tofu|terragrunt|atlantis):?)$/;
/** Other names for the second word of a verb such as `state rm`. */
const SUBCOMMANDS = new Map([
  ["remove", "rm"],
  ["ls", "list"],
]);

/** They come along with `init -upgrade`, and none bears on which providers it picks. */
const INIT_SWITCHES = new Set(["upgrade", "reconfigure", "backend", "input", "no-color"]);

/** Reads a slash command's text or a mention. A Refusal says what is wrong, then gives the usage on its own line. */
export function parseCommand(text: string, limit: number): Command {
  if (text.length > limit) {
    throw withUsage(`That command has ${text.length} characters; the limit is ${limit}.`, OVERVIEW);
  }
  const typed = splitWords(unwrap(text));
  const verbAt = typed.findIndex((word) => !PREFIX.test(keyword(word)) && !isChdir(word));
  const first = typed[verbAt];
  if (!first) return { verb: "form" };
  const second = typed[verbAt + 1];
  const pair = second && `${keyword(first)} ${SUBCOMMANDS.get(keyword(second)) ?? keyword(second)}`;
  const named = pair && isVerb(pair) ? pair : keyword(first);
  const after = typed.slice(verbAt + (named === pair ? 2 : 1));
  const upgrades = named === "init" && after.some(isUpgradeFlag);
  const verb = upgrades ? "upgrade" : named;
  const rest = upgrades ? after.filter((word) => !INIT_SWITCHES.has(flagIn(word)?.name ?? "")) : after;
  const words = [...typed.slice(0, verbAt).filter(isChdir), ...rest];

  const habit = HABITS.find((name) => name === verb);
  if (habit) return { verb: "habit", typed: habit, words };
  if (verb === "help" || verb === "?" || isHelpFlag(first) || isHelpFlag(words[0])) return { verb: "help" };

  if (!isVerb(verb)) throw withUsage(`There is no command ${echo(first.text)}.${suggestion(verb)}`, OVERVIEW);
  try {
    // The compiler cannot tell that the fields are those of this very verb.
    return { verb, ...VERBS[verb].parse(words) } as Command;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw withUsage(error.message, VERBS[verb].syntax);
  }
}

/** Calls the command's handler. A verb without one does not compile. */
export function dispatch<Result, Verb extends keyof FieldsByVerb = keyof FieldsByVerb>(
  command: Command<Verb>,
  handlers: { [Name in keyof FieldsByVerb]: (command: Command<Name>) => Result | Promise<Result> },
): Result | Promise<Result> {
  return handlers[command.verb](command);
}

function isVerb(word: string): word is VerbName {
  return Object.hasOwn(VERBS, word);
}

function suggestion(typed: string): string {
  // The answer to apply leads to the cards that wait for approval.
  const synonym =
    typed === "approve"
      ? "apply"
      : Object.entries(VERBS).find(([, { synonyms }]) => synonyms.includes(typed))?.[0];
  return didYouMean(synonym ?? typed, [...Object.keys(VERBS), "help", "apply"]);
}

function keyword(word: Word): string {
  return plainName(word.text).toLowerCase();
}

/** The one flag that Terraform takes before its command. */
function isChdir(word: Word): boolean {
  const flag = flagIn(word);
  return flag?.name === "chdir" && Boolean(flag.value);
}

function isUpgradeFlag(word: Word): boolean {
  const flag = flagIn(word);
  return flag?.name === "upgrade" && (flag.value ?? "true") === "true";
}

function isHelpFlag(word: Word | undefined): boolean {
  const name = word && flagIn(word)?.name;
  return name === "help" || name === "h";
}

function withUsage(problem: string, syntax: string): Refusal {
  return new Refusal(`${problem}\nUsage: ${syntax}`);
}
