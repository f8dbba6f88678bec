import { describeActor, describeHolds, describeLock, liveApply, lockLabel } from "../../runs/holds.ts";
import { rootLabel } from "../../runs/names.ts";
import { operationOf } from "../../runs/operations.ts";
import { orderOf } from "../../runs/order.ts";
import { bold, code, listOf, person, say, since, thread, type Phrase } from "../../runs/phrase.ts";
import type { RunView } from "../../runs/policy-context.ts";
import type { DirectoryLock, StateRecord } from "../../runs/state.ts";
import { USAGE } from "../grammar/usage.ts";
import { context, joined, message, section, sections, type Message } from "./blocks.ts";
import { tally } from "./root-lines.ts";
import { rootName, target } from "./words.ts";

/** A title, as many items as fit, and what to do next. */
export function listing(
  title: Phrase,
  items: Phrase[],
  { next, total = items.length }: { next: Phrase; total?: number },
): Message {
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
    { next },
  );
}

export function runLine(view: RunView): Phrase {
  const { run, roots } = view;
  const [only] = roots.length === 1 ? roots : [];
  const progress = run.source ? tally(roots, orderOf(view)) || "no root was selected" : "starting";
  const ending = run.edit?.stage === "needless" ? "nothing to change" : "refused";
  const words = run.cancelledBy ? "cancelled" : run.refusal ? ending : progress;
  return joined([
    [thread(run)],
    joined(
      [!operationOf(run).followsBranch && [operationOf(run).kind], target(view), only && rootName(only.root)],
      " ",
    ),
    [only ? words.replace(/^1 /, "") : words],
    run.requester ? [person(run.requester)] : undefined,
    [since(run.createdAt)],
  ]);
}

export function holdLines(
  repo: { id: string; name: string },
  locks: DirectoryLock[],
  states: StateRecord[],
): Phrase[] {
  const ofStates = states.flatMap((state) => {
    const names = listOf(
      state.roots
        .filter((root) => root.repo === repo.id)
        .map((root) => code(`${repo.name} ${rootLabel(root)}`)),
    );
    const waiting = state.queue.slice(liveApply(state) ? 1 : 0).map(describeActor);
    return [
      ...describeHolds(state),
      ...(waiting.length > 0 ? [say`Waiting for the lock: ${listOf(waiting, 3)}.`] : []),
    ].map((hold) => say`${names}: ${hold}`);
  });
  return [...locks.map((lock) => say`${code(lockLabel(lock))}: ${describeLock(lock)}`), ...ofStates];
}
