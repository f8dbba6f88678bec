import { Refusal } from "../../support/errors.ts";
import { readReplaceAddress, readTargetAddress } from "./address.ts";
import { readArguments, type Arguments } from "./flags.ts";
import { readDir, readWorkspace } from "./names.ts";
import { takeTarget, type Target } from "./target.ts";
import { echo } from "./typography.ts";
import { nameOf, type Word } from "./words.ts";

export type Request =
  | {
      verb: "plan";
      /** Undefined for a bare `plan`, which repeats the run whose thread it is typed in. */
      target: Target | undefined;
      dirs: string[];
      all: boolean;
      workspace?: string;
      targets: string[];
      replace: string[];
      destroy: boolean;
    }
  | { verb: "lint"; target: Target; dirs: string[]; fix: boolean; workspace?: string }
  | { verb: "roots"; target: Target }
  | { verb: "output"; repo: string; dir: string; name?: string; workspace?: string }
  | { verb: "drift"; repo: string; dirs: string[]; workspace?: string }
  | { verb: "status"; run?: string }
  | { verb: "cancel"; run: string }
  | { verb: "locks"; repo?: string }
  | { verb: "history"; repo: string; dir?: string; workspace?: string }
  | { verb: "lock"; repo: string; dir: string; reason?: string; workspace?: string }
  | { verb: "unlock"; repo: string; dir: string; workspace?: string };

/** Each verb's reader, given the words after the verb. */
export const VERBS = new Map<string, (words: Word[]) => Request>(
  Object.entries({ plan, lint, roots, output, drift, status, cancel, locks, history, lock, unlock }),
);

function plan(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace", "target", "replace", "all", "destroy"]);
  const target = words.length === 0 ? undefined : takeTarget(args.positional);
  const dirs = takeDirs(args);
  const all = "all" in args.flags;
  const destroy = "destroy" in args.flags;
  const targets = distinct(args.flags.target, readTargetAddress);
  const replace = distinct(args.flags.replace, readReplaceAddress);
  if (all && dirs.length > 0) throw new Refusal("Name directories or use --all, not both.");
  if (destroy && replace.length > 0) throw new Refusal("Use --destroy or --replace, not both.");
  return { verb: "plan", target, dirs, all, workspace: workspaceOf(args), targets, replace, destroy };
}

function lint(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace", "fix"]);
  const target = takeTarget(args.positional);
  return {
    verb: "lint",
    target,
    dirs: takeDirs(args),
    fix: "fix" in args.flags,
    workspace: workspaceOf(args),
  };
}

function roots(words: Word[]): Request {
  const args = readArguments(words, []);
  return complete(args, { verb: "roots", target: takeTarget(args.positional) });
}

function output(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace"]);
  return complete(args, { verb: "output", ...takeRoot(args), name: takeName(args) });
}

function drift(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace"]);
  return { verb: "drift", repo: takeRepo(args), dirs: takeDirs(args), workspace: workspaceOf(args) };
}

function status(words: Word[]): Request {
  const args = readArguments(words, []);
  return complete(args, { verb: "status", run: takeName(args) });
}

function cancel(words: Word[]): Request {
  const args = readArguments(words, []);
  const run = takeName(args);
  if (!run) throw new Refusal("Name the run. /tf status lists those under way.");
  return complete(args, { verb: "cancel", run });
}

function locks(words: Word[]): Request {
  const args = readArguments(words, []);
  return complete(args, { verb: "locks", repo: args.positional.length > 0 ? takeRepo(args) : undefined });
}

function history(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace"]);
  const repo = takeRepo(args);
  return complete(args, { verb: "history", repo, dir: takeDir(args), workspace: workspaceOf(args) });
}

function lock(words: Word[]): Request {
  const reasonBegun = ({ positional, flags }: Arguments) => positional.length > (flags.dir ? 1 : 2);
  const args = readArguments(words, ["dir", "workspace"], reasonBegun);
  const root = takeRoot(args);
  const [first, second] = args.positional;
  const isOneQuote = first?.quoting === "closed" && !second;
  const reason = isOneQuote ? first.text : args.positional.map((word) => word.raw).join(" ");
  return { verb: "lock", ...root, reason: reason || undefined };
}

function unlock(words: Word[]): Request {
  const args = readArguments(words, ["dir", "workspace"]);
  return complete(args, { verb: "unlock", ...takeRoot(args) });
}

function takeRepo(args: Arguments): string {
  const { repo, branch, pull } = takeTarget(args.positional);
  if (branch === undefined && pull === undefined) return repo;
  throw new Refusal(`This command takes no branch or pull request. Write ${echo(repo)} alone.`);
}

function takeRoot(args: Arguments): { repo: string; dir: string; workspace: string | undefined } {
  const repo = takeRepo(args);
  const dir = takeDir(args);
  if (dir === undefined) throw new Refusal("Name the root's directory. /tf roots lists them.");
  return { repo, dir, workspace: workspaceOf(args) };
}

function takeDir(args: Arguments): string | undefined {
  return single("directory", distinct(args.flags.dir ?? args.positional.splice(0, 1), readDir));
}

function takeDirs(args: Arguments): string[] {
  return distinct([...args.positional.splice(0), ...(args.flags.dir ?? [])], readDir);
}

function takeName(args: Arguments): string | undefined {
  const word = args.positional.shift();
  return word && nameOf(word);
}

function workspaceOf(args: Arguments): string | undefined {
  return single("workspace", distinct(args.flags.workspace, readWorkspace));
}

function distinct(words: Word[] | undefined, read: (word: Word) => string): string[] {
  return [...new Set(words?.map(read))];
}

function single(kind: string, values: string[]): string | undefined {
  if (values.length > 1) throw new Refusal(`This command takes one ${kind} at a time.`);
  return values[0];
}

function complete({ positional: [extra] }: Arguments, request: Request): Request {
  if (extra) throw new Refusal(`${echo(extra.text)} is more than this command takes.`);
  return request;
}
