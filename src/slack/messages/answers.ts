import type { Command } from "../grammar/parse.ts";
import { USAGE } from "../grammar/usage.ts";
import type { ListedRoot } from "../../jobs/questions.ts";
import {
  describeActor,
  describeHolds,
  describeLock,
  type DirectoryLock,
  type StateRecord,
} from "../../runs/holds.ts";
import { bold, code, listOf, person, say, sha, since, thread, type Phrase } from "../../runs/phrase.ts";
import { describeCounts } from "../../runs/plan.ts";
import { rootLabel } from "../../runs/run.ts";
import type { RunView } from "../../runs/standing.ts";
import type { AuditEntry } from "../../store/audit.ts";
import {
  context,
  joined,
  lines,
  message,
  preformatted,
  section,
  sections,
  sentence,
  type Message,
} from "./blocks.ts";
import { orderOf, tally } from "./run-card.ts";
import { rootName, target } from "./words.ts";

/** A title, as many items as fit, and what to do next. */
export function listing(
  title: Phrase,
  items: Phrase[],
  { empty, next }: { empty: Phrase; next: Phrase },
): Message {
  if (items.length === 0) return sentence(empty);
  return message(title, (room) => [
    section(title),
    sections(items.slice(0, room)),
    context(joined([items.length > room && [`… and ${items.length - room} more.`], next], " ")),
  ]);
}

export function helpMessage(repos: string[]): Message {
  const commands = USAGE.map(({ syntax, description }) => say`${code(syntax)}\n        ${description}`);
  const [first] = repos;
  const next = first
    ? say`Repositories in this channel: ${listOf(repos.map(code))}. Start with ${code(`/tf plan ${first}@your-branch`)}. In a thread, mention the bot in place of ${code("/tf")}.`
    : say`No repository may be used in this channel. An operator can add it to ${code("channels")} in tfchat.yml.`;
  return listing(
    say`${bold("tfchat")} plans a branch merged onto the latest default branch, and applies it once it is approved.`,
    commands,
    { empty: next, next },
  );
}

export function runLine(view: RunView): Phrase {
  const { run, roots } = view;
  const [only] = roots.length === 1 ? roots : [];
  const standing = run.refusal
    ? "refused"
    : run.source
      ? tally(roots, orderOf(view)) || "nothing to do"
      : "starting";
  return joined([
    [thread(run)],
    joined([run.kind !== "plan" && [run.kind], target(run), only && rootName(only.root)], " "),
    [only ? standing.replace(/^1 /, "") : standing],
    run.requester ? [person(run.requester)] : undefined,
    [since(run.createdAt)],
  ]);
}

export function holdLines(repo: string, locks: DirectoryLock[], states: StateRecord[]): Phrase[] {
  const ofStates = states.flatMap((state) => {
    const names = listOf(
      state.roots.filter((root) => root.repo === repo).map((root) => code(`${repo} ${rootLabel(root)}`)),
    );
    const waiting = state.queue.slice(state.applying ? 1 : 0).map(describeActor);
    return [
      ...describeHolds(state),
      ...(waiting.length > 0 ? [say`Waiting for the lock: ${listOf(waiting, 3)}.`] : []),
    ].map((hold) => say`${names}: ${hold}`);
  });
  return [
    ...locks.map(
      (lock) =>
        say`${code(`${repo} ${lock.dir}${lock.workspace ? ` -w ${lock.workspace}` : ""}`)}: ${describeLock(lock)}`,
    ),
    ...ofStates,
  ];
}

export function historyLine(entry: AuditEntry): Phrase {
  const {
    event,
    dir = "",
    workspace = "default",
    by,
    requester,
    approvers = [],
    branch,
    head,
    counts,
    run,
    link,
    reason,
  } = entry;
  const named = (id: string) => (id.includes(" ") ? code(id) : person(id));
  return joined([
    [since(Date.parse(entry.at))],
    say`${code(rootLabel({ dir, workspace }))} ${bold(event)}${by ? say` by ${named(by)}` : []}`,
    branch ? say`${code(branch)}${head ? say` at ${sha(head)}` : []}` : undefined,
    event === "applied" && counts && [describeCounts(counts, "past")],
    requester ? say`requested by ${person(requester)}` : undefined,
    approvers.length > 0 && say`approved by ${listOf(approvers.map(named))}`,
    run ? [thread({ id: run, link })] : reason ? [reason] : undefined,
  ]);
}

export interface RootRow extends ListedRoot {
  state: StateRecord | undefined;
  locks: DirectoryLock[];
}

export function rootsTable(rows: RootRow[]): string {
  const cells = rows.map(({ state, locks, ...root }) => {
    const last = state?.lastApply;
    const holds = [
      root.error && `cannot be planned: ${root.error.replaceAll(/\s+/g, " ")}`,
      locks.length > 0 && "locked",
      state?.interruption && "held after an interrupted apply",
      state?.branchHold && `held for ${state.branchHold.branch}`,
    ];
    const applied = last
      ? `${last.outcome} ${new Date(last.since).toISOString().slice(0, 16).replace("T", " ")} UTC from ${last.branch}`
      : "never applied here";
    return [rootLabel(root), `${root.engine} ${root.version}`, applied, holds.filter(Boolean).join("; ")];
  });
  const widths = [0, 1, 2].map((column) =>
    Math.min(50, Math.max(...cells.map((row) => row[column]?.length ?? 0))),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

type Habit = Extract<Command, { verb: "habit" }>;

const PLAN = "/tf plan REPO@BRANCH DIR";
const THEN_PLAN = say`push it, and run ${code(PLAN)}:`;

/** Terraform's own commands change state unseen. Each has a reviewed way to do the same. */
export function habitMessage({ typed, args }: Habit): Message {
  const words = args.filter((arg) => !arg.startsWith("-"));
  const withBlock = (phrase: Phrase, block: string) => sentence(phrase, preformatted(block));
  switch (typed) {
    case "import": {
      const [address = "ADDRESS", id = "ID"] = words.slice(-2);
      return withBlock(
        say`Imports go through a plan. Add an ${code("import")} block to your branch, ${THEN_PLAN}`,
        `import {\n  to = ${address}\n  id = ${JSON.stringify(id)}\n}`,
      );
    }
    case "state": {
      const [verb, from = "OLD_ADDRESS", to = "NEW_ADDRESS"] = words;
      const moved = `moved {\n  from = ${from}\n  to   = ${to}\n}`;
      const removed = `removed {\n  from = ${from}\n  lifecycle {\n    destroy = false\n  }\n}`;
      const block =
        { mv: moved, rm: removed }[verb ?? ""] ??
        `# state mv\n${moved}\n\n# state rm\n${removed}`.replaceAll(from, "OLD_ADDRESS");
      return withBlock(
        say`State changes go through a plan. Add a ${code("moved")} or ${code("removed")} block to your branch, ${THEN_PLAN}`,
        block,
      );
    }
    case "taint":
      return sentence(
        say`To have a resource made anew, run ${code(`${PLAN} --replace ${words.at(-1) ?? "ADDRESS"}`)}.`,
      );
    case "untaint":
      return sentence(
        lines([
          say`tfchat does not edit state. A tainted resource shows as a replacement in ${code(PLAN)}.`,
          say`To keep it, forget it with a ${code("removed")} block and import it again.`,
        ]),
      );
    case "destroy":
      return sentence(say`Destroying goes through a plan: ${code(`${PLAN} --destroy`)}.`);
    case "force-unlock":
      return sentence(
        say`An apply that meets a state lock shows who holds it, with a Force-unlock button for admins. tfchat's own holds end with ${code("/tf unlock REPO DIR")}.`,
      );
    default:
      return sentence(say`Every plan runs ${typed} for you: ${code(PLAN)}.`);
  }
}
