import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { DASHES, echo, plainName } from "./typography.ts";
import type { Word } from "./words.ts";

export interface AllowedFlags<Flag extends string> {
  /** Each takes a value. */
  flags?: readonly Flag[];
  switches?: readonly Flag[];
  /** Each takes a quoted text, or the bare words up to the next flag. */
  texts?: readonly Flag[];
  /** Once this holds, the rest is free text. */
  isText?(this: void, soFar: Arguments<NoInfer<Flag>>): boolean;
}

export interface Arguments<Flag extends string = never> {
  positional: Word[];
  /** Each flag that was given, with the word of each time. */
  flags: Partial<Record<Flag, Word[]>>;
}

const SHORT = new Map([
  ["d", "dir"],
  ["w", "workspace"],
]);
/** Flags of Terraform and Atlantis, for which the nearest spelling would be no help. */
const ADVICE = new Map([
  ["var", "Variables come from the repository and from var_files in tfchat.yml."],
  ["var-file", "Variable files are named by var_files in tfchat.yml."],
  ["p", "Name the root by its directory."],
  ["project", "Name the root by its directory."],
  ["branch", "Write the branch as REPO@BRANCH."],
  ["platform", "Platforms are named by platforms in tfchat.yml."],
  ["out", "Every plan is saved."],
  ["auto-approve", "Approve the plan on its card."],
  ["refresh-only", "It goes with /tf plan."],
  ["refresh", "Every plan refreshes. To do nothing else, use /tf plan with --refresh-only."],
  ["id", "Give the address of a module or a resource instead."],
]);
const FLAG = new RegExp(`^[${DASHES}]+([a-zａ-ｚ][^=＝]*)(?:[=＝](.*))?$`, "is");
const SEPARATOR = new RegExp(`^[${DASHES}]+$`);

/** However many dashes of whatever kind: Terraform writes one, Atlantis two, and editors join them. */
export function flagIn(word: Word): { name: string; value: string | undefined } | undefined {
  const [, typed, value] = FLAG.exec(word.text) ?? [];
  if (typed === undefined) return undefined;
  const name = plainName(typed).toLowerCase();
  return { name: SHORT.get(name) ?? name, value };
}

export function readArguments<Flag extends string>(
  words: Word[],
  { flags = [], switches = [], texts = [], isText }: AllowedFlags<Flag>,
): Arguments<Flag> {
  const allowed = [...flags, ...switches, ...texts];
  const read: Arguments<Flag> = { positional: [], flags: {} };
  const rest = [...words];
  for (let word = rest.shift(); word; word = rest.shift()) {
    const typed = flagIn(word);
    if (isText?.(read)) read.positional.push(word);
    else if (typed) {
      const flag = allowed.find((name) => name === typed.name);
      if (!flag) throw unknownFlag(word, typed.name, allowed);
      const given = (read.flags[flag] ??= []);
      if (switches.includes(flag)) given.push(switchOf(flag, word, typed.value));
      else if (texts.includes(flag)) given.push(...wordsOf(flag, word, typed.value, rest, allowed));
      else given.push(valueOf(flag, word, typed.value, rest));
    } else if (!SEPARATOR.test(word.text)) read.positional.push(word);
  }
  return read;
}

/** Splits a bare `-w NAME` off the end of free text. */
export function trailingWorkspace(words: Word[]): { before: Word[]; name: Word } | undefined {
  const isFlag = (word: Word | undefined) =>
    word?.raw.search(FLAG) === 0 && flagIn(word)?.name === "workspace";
  const [flag, last] = [words.at(-2), words.at(-1)];
  if (!last) return undefined;
  const attached = isFlag(last) && flagIn(last)?.value;
  if (attached) return { before: words.slice(0, -1), name: { ...last, text: attached } };
  return flag && isFlag(flag) && !flagIn(flag)?.value
    ? { before: words.slice(0, -2), name: last }
    : undefined;
}

function switchOf(flag: string, word: Word, attached: string | undefined): Word {
  if (attached === undefined || plainName(attached).toLowerCase() === "true") return word;
  throw new Refusal(`--${flag} takes no value. Write it alone, or leave it out.`);
}

function valueOf(flag: string, word: Word, attached: string | undefined, rest: Word[]): Word {
  const value = attached ? { ...word, text: attached } : rest.shift();
  if (!value || flagIn(value)) throw new Refusal(`--${flag} needs a value after it.`);
  return value;
}

function wordsOf(
  flag: string,
  word: Word,
  attached: string | undefined,
  rest: Word[],
  allowed: string[],
): Word[] {
  const words = attached ? [{ ...word, text: attached, raw: word.raw.replace(/^[^=＝]*./, "") }] : [];
  const isComplete = () => words[0]?.quoting === "closed";
  for (let next = rest[0]; next && !isComplete(); next = rest[0]) {
    const name = next.raw.search(FLAG) === 0 ? flagIn(next)?.name : undefined;
    if (name !== undefined && allowed.includes(name)) break;
    // Taking a mistyped --target for a part of the text would plan the whole root.
    if (name !== undefined) {
      const { message } = unknownFlag(next, name, allowed);
      throw new Refusal(`${message} If it belongs to --${flag}, put that whole text in quotes.`);
    }
    words.push(...rest.splice(0, 1));
  }
  if (words.every(({ text }) => text.trim() === ""))
    throw new Refusal(`--${flag} needs some words after it.`);
  return words;
}

function unknownFlag(word: Word, name: string, allowed: string[]): Refusal {
  const advice = ADVICE.get(name);
  const known = allowed.map((flag) => `--${flag}`);
  // Without its value, which for -var may be a secret.
  const typed = echo(word.text.replace(/[=＝].*/s, ""));
  return new Refusal(
    `This command has no flag ${typed}.${advice ? ` ${advice}` : didYouMean(`--${name}`, known)}`,
  );
}
