import type { StateEdit } from "../../review/state-edit.ts";
import { HOLD_KINDS } from "../../runs/unlock.ts";
import { LONGEST_REASON, oneLine } from "../../runs/why.ts";
import { Refusal } from "../../support/errors.ts";
import { addressIn, readAddressPattern, readReplaceAddress, readTargetAddress } from "./address.ts";
import { readDate } from "./dates.ts";
import { readArguments, trailingWorkspace, type AllowedFlags, type Arguments } from "./flags.ts";
import { readEnd, splitFreeze } from "./freeze.ts";
import { readImport, refuseWithoutRoot, splitImport } from "./import.ts";
import { readDir, readWorkspace, WORKSPACE_NAME } from "./names.ts";
import { refuseBareAddress, takeStateEdit, withoutHabits } from "./state-edit.ts";
import { takeTarget } from "./target.ts";
import { echo, plainName } from "./typography.ts";
import { nameOf, type Word } from "./words.ts";

/** In the order of /tf help. What `read` returns is the verb's command. */
export const VERBS = {
  plan: verb({
    syntax:
      "/tf plan REPO[@BRANCH | #PR] [DIR | GLOB ...] [--all] [-w WORKSPACE] [--target ADDRESS]... [--replace ADDRESS]... [--destroy | --refresh-only] [--reason TEXT]",
    description:
      "Plan the named roots, or those that the branch affects, and ask for approval. --destroy retires a root, even one whose folder is deleted. --refresh-only updates the state to what exists.",
    flags: ["dir", "workspace", "target", "replace"],
    switches: ["all", "destroy", "refresh-only"],
    texts: ["reason"],
    read(args) {
      // A bare `plan` repeats the run whose thread it is typed in.
      const isBare =
        args.positional.length === 0 && Object.keys(args.flags).every((flag) => flag === "reason");
      const target = isBare ? undefined : takeTarget(args.positional);
      const dirs = takeDirs(args);
      const all = "all" in args.flags;
      const destroy = "destroy" in args.flags;
      const targets = distinct(args.flags.target, readTargetAddress);
      const replace = distinct(args.flags.replace, readReplaceAddress);
      if (all && dirs.length > 0) throw new Refusal("Name directories or use --all, not both.");
      if (destroy && replace.length > 0) throw new Refusal("Use --destroy or --replace, not both.");
      const refreshOnly = "refresh-only" in args.flags || undefined;
      if (refreshOnly && (destroy || replace.length > 0))
        throw new Refusal(
          `--refresh-only changes no infrastructure, so it cannot go with --${destroy ? "destroy" : "replace"}.`,
        );
      const reason = reasonIn(args.flags.reason);
      return {
        target,
        dirs,
        all,
        workspace: workspaceOf(args),
        targets,
        replace,
        destroy,
        refreshOnly,
        reason,
      };
    },
  }),
  lint: verb({
    syntax: "/tf lint REPO[@BRANCH] [DIR] [--fix]",
    description: "Run the checks that need no plan; --fix pushes formatting and lock files.",
    synonyms: ["fmt", "validate"],
    flags: ["dir", "workspace"],
    switches: ["fix"],
    read: (args) => ({
      target: takeTarget(args.positional),
      dirs: takeDirs(args),
      fix: "fix" in args.flags,
      workspace: workspaceOf(args),
    }),
  }),
  upgrade: verb({
    syntax: "/tf upgrade REPO@BRANCH [DIR | GLOB]",
    description: "Move lock files to the newest providers that fit, push or attach the change, and plan it.",
    synonyms: ["update", "providers", "bump"],
    flags: ["dir", "workspace"],
    switches: ["all"],
    texts: ["reason"],
    read(args) {
      const [target, dirs, all] = [takeTarget(args.positional), takeDirs(args), "all" in args.flags];
      if (all && dirs.length > 0) throw new Refusal("Name directories or use --all, not both.");
      return { target, dirs, all, workspace: workspaceOf(args), reason: reasonIn(args.flags.reason) };
    },
  }),
  import: verb({
    syntax: "/tf import REPO@BRANCH DIR ADDRESS ID [--reason TEXT]",
    description: "Write an existing object's import block, and its code if it has none, and plan that.",
    synonyms: ["adopt"],
    flags: ["dir", "workspace"],
    texts: ["reason"],
    split: splitImport,
    read(args, text) {
      refuseWithoutRoot(args.positional);
      const [target, dir] = [takeTarget(args.positional), takeDir(args)];
      const what = readImport([...args.positional.splice(0), ...text]);
      return {
        target,
        dir: dir!,
        workspace: workspaceOf(args),
        ...what,
        reason: reasonIn(args.flags.reason),
      };
    },
  }),
  output: verb({
    syntax: "/tf output REPO DIR [NAME]",
    description: "Show a root's outputs, except the sensitive ones.",
    flags: ["dir", "workspace"],
    read: (args) => ({ ...takeRoot(args), name: takeName(args) }),
  }),
  "state list": verb({
    syntax: "/tf state list REPO DIR [ADDRESS]",
    description: "List what a root's state has, or one module or resource of it. Only you see the answer.",
    flags: ["dir", "workspace"],
    read: (args) => ({ ...takeRoot(args), address: takeStateAddress(args) }),
  }),
  "state show": verb({
    syntax: "/tf state show REPO DIR ADDRESS",
    description: "Show one instance in a root's state, with secrets masked, as one of its approvers.",
    flags: ["dir", "workspace"],
    read(args) {
      const [root, address] = [takeRoot(args), takeStateAddress(args)];
      if (address) return { ...root, address };
      throw new Refusal(
        "Name the root's directory, and then an address. /tf state list gives the addresses.",
      );
    },
  }),
  "state rm": stateEditVerb("rm", {
    syntax: "/tf state rm REPO[@BRANCH] DIR ADDRESS... [--reason TEXT]",
    description:
      "Have a root's state forget objects without destroying them. It is approved as a destroy is.",
    synonyms: ["rm", "forget"],
  }),
  untaint: stateEditVerb("untaint", {
    syntax: "/tf untaint REPO[@BRANCH] DIR ADDRESS [--reason TEXT]",
    description: "Keep a tainted instance from being replaced, once that is approved.",
  }),
  roots: verb({
    syntax: "/tf roots REPO[@BRANCH]",
    description: "List the roots, with engine, version, last apply and hold.",
    synonyms: ["list"],
    read: (args) => ({ target: takeTarget(args.positional) }),
  }),
  drift: verb({
    syntax: "/tf drift REPO [DIR | GLOB]",
    description: "Check now whether the infrastructure matches the default branch.",
    flags: ["dir", "workspace"],
    read: (args) => ({ repo: takeRepo(args), dirs: takeDirs(args), workspace: workspaceOf(args) }),
  }),
  status: verb({
    syntax: "/tf status [RUN]",
    description: "Show the runs under way, or one run.",
    synonyms: ["show"],
    read: (args) => ({ run: takeName(args) }),
  }),
  cancel: verb({
    syntax: "/tf cancel RUN [REASON]",
    description: "Stop a run.",
    synonyms: ["stop"],
    isText: ({ positional }) => positional.length > 0,
    read(args) {
      const run = takeName(args);
      if (!run) throw new Refusal("Name the run. /tf status lists those under way.");
      return { run, reason: textIn(args.positional.splice(0)) };
    },
  }),
  revert: verb({
    syntax: "/tf revert RUN [--reason TEXT]",
    description:
      "Plan the undoing of what a run applied: revert its commits, or roll its unmerged branch back.",
    synonyms: ["undo", "rollback"],
    texts: ["reason"],
    read(args) {
      // A card says "run abcd2345", and people copy both words.
      const first = takeName(args);
      const run = first?.toLowerCase() === "run" ? takeName(args) : first;
      if (args.positional.length > 0)
        throw new Refusal(
          "A revert takes one run's ID, and undoes all of that run. Put a reason after --reason.",
        );
      return { run, reason: reasonIn(args.flags.reason) };
    },
  }),
  locks: verb({
    syntax: "/tf locks [REPO]",
    description: "Show freezes, and who is applying or holding which root.",
    read: (args) => ({ repo: args.positional.length > 0 ? takeRepo(args) : undefined }),
  }),
  history: verb({
    syntax: "/tf history REPO [DIR | GLOB] [--address ADDRESS] [--since DATE]",
    description: "Show who applied what, when and why. ADDRESS is a resource, a module or a glob.",
    synonyms: ["log", "blame", "audit"],
    flags: ["dir", "workspace", "address"],
    texts: ["since"],
    read(args) {
      const [repo, dir] = [takeRepo(args), takeDir(args)];
      const [extra] = args.positional;
      if (extra?.text.includes("."))
        throw new Refusal(`If ${echo(extra.text)} is an address, write --address before it.`);
      const date = textIn(args.flags.since ?? []);
      return {
        repo,
        dir,
        workspace: workspaceOf(args),
        address: single("address", distinct(args.flags.address, readAddressPattern)),
        since: date === undefined ? undefined : readDate(date, "past", Date.now()),
      };
    },
  }),
  lock: verb({
    syntax: "/tf lock REPO DIR [REASON]",
    description: "Keep others from applying a root until it is unlocked.",
    flags: ["dir", "workspace"],
    isText: ({ positional, flags }) => positional.length > (flags.dir ? 1 : 2),
    read(args) {
      const root = takeRoot(args);
      const words = args.positional.splice(0);
      const trailing = root.workspace === undefined ? trailingWorkspace(words) : undefined;
      const workspace = plainName(trailing?.name.text ?? "");
      // A reason may end in -w and a word. Only the root's workspaces can tell which reading is meant.
      const otherReading =
        trailing && WORKSPACE_NAME.test(workspace)
          ? { workspace, reason: textIn(trailing.before) }
          : undefined;
      return { ...root, reason: textIn(words), otherReading };
    },
  }),
  unlock: verb({
    syntax: "/tf unlock REPO DIR [--hold | --lock | --interrupted]",
    description: "End one lock or hold, as its holder or an admin. --hold means an unmerged branch's.",
    flags: ["dir", "workspace"],
    switches: HOLD_KINDS,
    read(args) {
      const [kind, another] = HOLD_KINDS.filter((name) => name in args.flags);
      if (another) throw new Refusal(`One command ends one hold: use --${kind} or --${another}.`);
      return { ...takeRoot(args), kind };
    },
  }),
  freeze: verb({
    syntax: "/tf freeze REPO [DIR | GLOB] (--for 90m | --until DATE) REASON",
    description: "Stop all applies there for a time, as an admin. A time without a zone is UTC.",
    synonyms: ["pause"],
    flags: ["dir", "workspace", "for", "until"],
    texts: ["reason"],
    split: splitFreeze,
    read(args, text) {
      const scope = takeScope(args);
      const end = readEnd(args);
      // A second directory must not pass for the reason.
      const quoted = args.positional.filter(({ quoting }) => quoting === "closed");
      if (args.positional.splice(0).length > (text.length > 0 ? 0 : Math.min(1, quoted.length)))
        throw new Refusal("A freeze takes one directory or glob, and its reason goes last.");
      const words = [...(args.flags.reason ?? quoted), ...text];
      const reason = reasonIn(words);
      if (!reason) throw new Refusal("Give a reason at the end. Everyone whose plan has to wait reads it.");
      const trailing = scope.workspace === undefined ? trailingWorkspace(words) : undefined;
      const workspace = plainName(trailing?.name.text ?? "");
      // As for a lock, only the roots' workspaces can tell which reading is meant.
      const shorter = WORKSPACE_NAME.test(workspace) ? reasonIn(trailing?.before) : undefined;
      return { ...scope, ...end, reason, otherReading: shorter ? { workspace, reason: shorter } : undefined };
    },
  }),
  unfreeze: verb({
    syntax: "/tf unfreeze REPO [DIR | GLOB]",
    description: "Lift a freeze before its end, as an admin. Nothing that waited is applied by that.",
    synonyms: ["thaw", "resume"],
    flags: ["dir", "workspace"],
    read: takeScope,
  }),
};

/** Terraform's own verbs, which get an answer that points to the way to do it here. */
export const HABITS = ["apply", "state", "taint", "destroy", "refresh", "init", "force-unlock"] as const;

interface Verb<Flag extends string, Fields> extends AllowedFlags<Flag> {
  syntax: string;
  description: string;
  /** Words for which this verb is suggested, by meaning where spelling would not lead to it. */
  synonyms?: string[];
  /** Takes what it needs from `args.positional`. A word that it leaves is refused. */
  read(this: void, args: Arguments<NoInfer<Flag>>, text: Word[]): Fields;
  /** Takes free text off the end, where `isText` cannot tell its start. */
  split?(this: void, words: Word[]): { words: Word[]; text: Word[] };
}

function verb<Fields, Flag extends string = never>(declared: Verb<Flag, Fields>) {
  const { syntax, description, synonyms = [], read } = declared;
  function parse(typed: Word[]): Fields {
    const { words, text } = declared.split?.(typed) ?? { words: typed, text: [] };
    const args = readArguments(words, declared);
    const fields = read(args, text);
    const [extra] = args.positional;
    if (extra) throw new Refusal(`${echo(extra.text)} is more than this command takes.`);
    return fields;
  }
  return { syntax, description, synonyms, parse };
}

function stateEditVerb(
  action: StateEdit["action"],
  help: Pick<Verb<never, never>, "syntax" | "description" | "synonyms">,
) {
  return verb({
    ...help,
    flags: ["dir", "workspace"],
    texts: ["reason"],
    split: withoutHabits,
    read(args) {
      refuseBareAddress(args);
      const [target, dir] = [takeTarget(args.positional), takeDir(args)];
      if (dir === undefined) throw new Refusal("Name the root's directory. /tf roots lists them.");
      if (/[*?{]|^!/.test(dir))
        throw new Refusal("A state edit takes one root, so name its directory without a glob.");
      const stateEdit = takeStateEdit(action, args);
      return {
        target,
        dirs: [dir],
        workspace: workspaceOf(args),
        stateEdit,
        reason: reasonIn(args.flags.reason),
      };
    },
  });
}

function takeRepo(args: Arguments): string {
  const { repo, branch, pull } = takeTarget(args.positional);
  if (branch === undefined && pull === undefined) return repo;
  throw new Refusal(`This command takes no branch or pull request. Write ${echo(repo)} alone.`);
}

function takeRoot(args: Arguments<"dir" | "workspace">): {
  repo: string;
  dir: string;
  workspace: string | undefined;
} {
  const repo = takeRepo(args);
  const dir = takeDir(args);
  if (dir === undefined) throw new Refusal("Name the root's directory. /tf roots lists them.");
  return { repo, dir, workspace: workspaceOf(args) };
}

function takeScope(args: Arguments<"dir" | "workspace">) {
  const repo = takeRepo(args);
  const dir = takeDir(args);
  if (dir?.startsWith("!")) throw new Refusal("A freeze cannot leave roots out. Name those that it is for.");
  const isWhole = dir === "." || dir === "**";
  return { repo, dir: isWhole ? undefined : dir, workspace: workspaceOf(args) };
}

function takeDir(args: Arguments<"dir">): string | undefined {
  return single("directory", distinct(args.flags.dir ?? args.positional.splice(0, 1), readDir));
}

function takeDirs(args: Arguments<"dir">): string[] {
  return distinct([...args.positional.splice(0), ...(args.flags.dir ?? [])], readDir);
}

function takeStateAddress(args: Arguments): string | undefined {
  const word = args.positional.shift();
  const address = word && addressIn(word);
  if (!word || address) return address;
  throw new Refusal(`${echo(word.text)} is not an address, such as module.db or aws_instance.web["a"].`);
}

function takeName(args: Arguments): string | undefined {
  const word = args.positional.shift();
  return word && nameOf(word);
}

function textIn(words: Word[]): string | undefined {
  const [first, second] = words;
  const isOneQuote = first?.quoting === "closed" && !second;
  return (isOneQuote ? first.text : words.map((word) => word.raw).join(" ")) || undefined;
}

function reasonIn(words: Word[] = []): string | undefined {
  const reason = oneLine(textIn(words) ?? "");
  if (reason.length <= LONGEST_REASON) return reason || undefined;
  throw new Refusal(`The reason has ${reason.length} characters; the limit is ${LONGEST_REASON}.`);
}

function workspaceOf(args: Arguments<"workspace">): string | undefined {
  return single("workspace", distinct(args.flags.workspace, readWorkspace));
}

function distinct(words: Word[] | undefined, read: (word: Word) => string): string[] {
  return [...new Set(words?.map(read))];
}

function single(kind: string, values: string[]): string | undefined {
  if (values.length > 1) throw new Refusal(`This command takes one ${kind} at a time.`);
  return values[0];
}
