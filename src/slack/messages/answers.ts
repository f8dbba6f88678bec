import type { Command } from "../grammar/parse.ts";
import { USAGE } from "../grammar/usage.ts";
import type { ListedRoot } from "../../jobs/questions.ts";
import {
  describeActor,
  describeHolds,
  describeLock,
  liveApply,
  lockLabel,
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
  { empty, next, total = items.length }: { empty: Phrase; next: Phrase; total?: number },
): Message {
  if (items.length === 0) return sentence(empty);
  return message(title, (room) => [
    section(title),
    sections(items.slice(0, room)),
    context(joined([total > room && [`… and ${total - room} more.`], next], " ")),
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
    const waiting = state.queue.slice(liveApply(state) ? 1 : 0).map(describeActor);
    return [
      ...describeHolds(state),
      ...(waiting.length > 0 ? [say`Waiting for the lock: ${listOf(waiting, 3)}.`] : []),
    ].map((hold) => say`${names}: ${hold}`);
  });
  return [...locks.map((lock) => say`${code(lockLabel(lock))}: ${describeLock(lock)}`), ...ofStates];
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
  switch (typed) {
    case "import": {
      const [address = "ADDRESS", id = "ID"] = words.slice(-2);
      return sentence(
        say`Imports go through a plan. Add an ${code("import")} block to your branch, ${THEN_PLAN}`,
        preformatted(`import {\n  to = ${address}\n  id = ${JSON.stringify(id)}\n}`),
      );
    }
    case "state":
      return stateAdvice(words);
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

function stateAdvice([verb, ...addresses]: string[]): Message {
  const moved = (from = "OLD_ADDRESS", to = "NEW_ADDRESS") => `moved {\n  from = ${from}\n  to   = ${to}\n}`;
  const removed = (from = "ADDRESS") =>
    `removed {\n  from = ${from}\n  lifecycle {\n    destroy = false\n  }\n}`;
  const advice = (block: string) =>
    say`State changes go through a plan. Add a ${code(block)} block to your branch, ${THEN_PLAN}`;
  if (verb === "mv") return sentence(advice("moved"), preformatted(moved(addresses[0], addresses[1])));
  if (verb === "rm") {
    const blocks = addresses.length > 0 ? addresses.map((address) => removed(address)) : [removed()];
    return sentence(advice("removed"), preformatted(blocks.join("\n\n")));
  }
  return sentence(
    say`tfchat does not show or edit state, which holds secrets. ${code("/tf output REPO DIR")} shows a root's outputs. To move or forget a resource, add one of these to your branch, ${THEN_PLAN}`,
    preformatted(`${moved()}\n\n${removed()}`),
  );
}
