// Terraform's own commands as people type them here: with or without REPO and DIR, and with Terraform's flags.
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { addressIn } from "./address.ts";
import { flagIn } from "./flags.ts";
import { readDir, readWorkspace } from "./names.ts";
import { takeTarget, type Target } from "./target.ts";
import { echo } from "./typography.ts";
import type { Word } from "./words.ts";

/** The flags whose value may be the next word. */
const VALUED = new Set(
  "backup backend-config chdir backup-out config dir exclude exclude-file lock-timeout p parallelism project provider replace state state-out target target-file var var-file working-dir workspace".split(
    " ",
  ),
);
/** Those of the commands that name addresses, with Terragrunt's and Atlantis's. None changes which are meant. */
const SWITCHES =
  "allow-missing allow-missing-config auto-approve compact-warnings concise consolidate-errors consolidate-warnings destroy dry-run force h help ignore-remote-version input json lock no-color non-interactive refresh show-sensitive suppress-forget-errors verbose".split(
    " ",
  );
/** A lone dash, and what people put between two addresses. */
const FILLER = /^(?:-+|—|to|-+>|=>|→)$/i;

export interface HabitArguments {
  positional: Word[];
  flags: Map<string, Word[]>;
  /** Why a flag cannot be read. Passing over it could change which addresses, or which root, are meant. */
  problem?: string;
}

export interface Place {
  target?: Target;
  dir?: string;
  workspace?: string;
}

export function readHabit(words: Word[]): HabitArguments {
  const read: HabitArguments = { positional: [], flags: new Map() };
  const rest = [...words];
  for (let word = rest.shift(); word; word = rest.shift()) {
    // An ID in quotes may begin with a dash.
    const flag = rest.length === 0 && /^\W-\w+\W$/.test(word.raw) ? undefined : flagIn(word);
    if (flag) {
      const takesNext = flag.value === undefined && VALUED.has(flag.name) && !(rest[0] && flagIn(rest[0]));
      const value = flag.value ? { ...word, text: flag.value } : takesNext ? rest.shift() : undefined;
      read.problem ??= problemOf(flag.name, value, read.flags.get(flag.name)?.[0]);
      read.flags.set(flag.name, [...(read.flags.get(flag.name) ?? []), ...(value ? [value] : [])]);
    } else if (!FILLER.test(word.raw)) read.positional.push(word);
  }
  return read;
}

function problemOf(name: string, value: Word | undefined, earlier: Word | undefined): string | undefined {
  if (SWITCHES.includes(name)) return undefined;
  if (!VALUED.has(name)) {
    const known = [...VALUED, ...SWITCHES].map((one) => `-${one}`);
    return `There is no flag ${echo(`-${name}`)} here.${didYouMean(`-${name}`, known)}`;
  }
  if (!value) return `-${name} needs a value after it.`;
  const namesRoot = ["dir", "chdir", "working-dir", "workspace"].includes(name);
  return namesRoot && earlier && earlier.text !== value.text ? `Give one -${name} at a time.` : undefined;
}

/**
 * Takes REPO and DIR off the front. A folder such as prod.eu reads as an address too, so the command's own
 * number of arguments, `count`, tells them apart. Without one, a resource type's underscore does.
 */
export function takePlace({ positional, flags }: HabitArguments, repos: string[], count?: number): Place {
  const isSpare = (word: Word) =>
    count === undefined ? positional.length > 1 && !/_|^module\./.test(word.text) : positional.length > count;
  const isPlace = (word: Word | undefined) =>
    word !== undefined && !/[[［]/.test(word.text) && !addressIn(word);
  const [first, second] = positional;
  const isRepo =
    first !== undefined &&
    (repos.some((name) => name.toLowerCase() === first.text.toLowerCase()) ||
      (isPlace(first) &&
        (/[@＠#＃]|:\/\//.test(first.text) || (isPlace(second) && !first.text.includes(".")))));
  const target = isRepo ? takeTarget(positional) : undefined;

  let dir = (flags.get("dir") ?? flags.get("chdir") ?? flags.get("working-dir"))?.at(-1);
  const [next] = positional;
  // A mistyped address, such as aws_instance.web.id, must not pass for a folder.
  const mayBeDir =
    next !== undefined && (!/^[^/]+\./.test(next.text) ? isPlace(next) : isRepo && isSpare(next));
  if (!dir && mayBeDir) dir = positional.shift();
  const workspace = flags.get("workspace")?.at(-1);
  return { target, dir: dir && readDir(dir), workspace: workspace && readWorkspace(workspace) };
}

export function readHabitAddress(word: Word): string {
  const address = addressIn(word);
  if (address) return address;
  throw new Refusal(`${echo(word.text)} is not an address, such as module.db or aws_instance.web["a"].`);
}
