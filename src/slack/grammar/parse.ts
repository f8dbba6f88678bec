import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { flagIn } from "./flags.ts";
import { echo, plainName } from "./typography.ts";
import { unwrap } from "./unwrap.ts";
import { USAGE } from "./usage.ts";
import { VERBS, type Request } from "./verbs.ts";
import { splitWords, type Word } from "./words.ts";

export type { Target } from "./target.ts";

/** Terraform's own verbs, which get an answer that points to the way to do it here. */
const HABITS = [
  "apply",
  "import",
  "state",
  "taint",
  "untaint",
  "destroy",
  "refresh",
  "init",
  "force-unlock",
] as const;

export type Command =
  | Request
  | { verb: "help" }
  | { verb: "form" }
  | { verb: "habit"; typed: (typeof HABITS)[number]; args: string[] };

/** What comes along when a command is copied from a message, a terminal or a pull request. */
const PREFIX = /^(?:\$|[/@]?(?:tf|tfchat|terraform|tofu|terragrunt|atlantis):?)$/;
/** Verbs whose nearest match is by meaning. */
const SYNONYMS = new Map([
  ["fmt", "lint"],
  ["validate", "lint"],
  ["list", "roots"],
  ["stop", "cancel"],
  ["show", "status"],
  ["log", "history"],
  ["approve", "apply"],
]);
const OVERVIEW = `/tf ${[...VERBS.keys(), "help"].join(" | ")}`;

/** Reads a slash command's text or a mention. A Refusal says what is wrong, then gives the usage on its own line. */
export function parseCommand(text: string, limit: number): Command {
  if (text.length > limit) {
    throw withUsage(`That command has ${text.length} characters; the limit is ${limit}.`, OVERVIEW);
  }
  const typed = splitWords(unwrap(text));
  const verbAt = typed.findIndex((word) => !PREFIX.test(keyword(word)));
  const first = typed[verbAt];
  if (!first) return { verb: "form" };
  const verb = keyword(first);
  const words = typed.slice(verbAt + 1);

  const habit = HABITS.find((name) => name === verb);
  if (habit) return { verb: "habit", typed: habit, args: words.map((word) => word.text) };
  if (verb === "help" || verb === "?" || isHelpFlag(first) || isHelpFlag(words[0])) return { verb: "help" };

  const read = VERBS.get(verb);
  if (!read) {
    const nearest = didYouMean(SYNONYMS.get(verb) ?? verb, [...VERBS.keys(), "help", "apply"]);
    throw withUsage(`There is no command ${echo(first.text)}.${nearest}`, OVERVIEW);
  }
  try {
    return read(words);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw withUsage(error.message, USAGE.find((usage) => usage.verb === verb)?.syntax ?? OVERVIEW);
  }
}

function keyword(word: Word): string {
  return plainName(word.text).toLowerCase();
}

function isHelpFlag(word: Word | undefined): boolean {
  const name = word && flagIn(word)?.name;
  return name === "help" || name === "h";
}

function withUsage(problem: string, syntax: string): Refusal {
  return new Refusal(`${problem}\nUsage: ${syntax}`);
}
