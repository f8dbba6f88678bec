import type { ModalView } from "@slack/types";
import type { RunFields } from "../../requests/start.ts";
import { awaitsReplan, replacementOf } from "../../runs/branch.ts";
import { freezesInForce, freezeToken } from "../../runs/freezes.ts";
import { operationOf } from "../../runs/operations.ts";
import { code, say, thread } from "../../runs/phrase.ts";
import { acknowledgeable } from "../../runs/reported-drift.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run } from "../../runs/run.ts";
import { hasStaleLockFile } from "../../runs/stale-lock-file.ts";
import { readRoot, readRoots } from "../../store/runs.ts";
import { readRootView, readRunView, repoOf } from "../../store/views.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import type { Control, Subject } from "../messages/controls.ts";
import { acknowledgeModal, openRootModal, reasonModal, type ReasonControl } from "../messages/modals.ts";
import type { Serving } from "../services.ts";
import { Denied, type Caller } from "./caller.ts";
import { cancel, decideOn } from "./decisions.ts";
import { checkDeletedRoots, stillDrifted } from "./drift.ts";
import type { Opened } from "./form-values.ts";
import { repeated, requestRun } from "./requests.ts";
import { requestRevert } from "./revert.ts";
import { openForm } from "./submission.ts";

interface Click {
  slack: Serving;
  caller: Caller;
  user: string;
  run: Run;
  subject: Subject;
}

const awaiting = (root: RunRoot) => root.status === "awaiting approval";

/** What each button of a run does, once the click is known to be genuine. */
export const HANDLERS: Record<Control, (click: Click) => Promise<Message | undefined>> = {
  approve: (click) => decideOn(click.slack, click, "approve", awaiting),
  reject: async (click) => {
    const left = await decideOn(click.slack, click, "reject", awaiting);
    // The rejection stands whether or not the form opens.
    if (!left) await askReason(click, "reject").catch(() => {});
    return left;
  },
  cancel: async (click) => {
    const left = await cancel(click.slack, click);
    if (!left && operationOf(click.run).applies) await askReason(click, "cancel").catch(() => {});
    return left;
  },
  "take-over": (click) => decideOn(click.slack, click, "take-over"),
  "commit-fix": (click) => decideOn(click.slack, click, "commit-fix"),
  "force-unlock": (click) => decideOn(click.slack, click, "force-unlock"),
  "skip-promotion": (click) => askReason(click, "skip-promotion"),
  "break-glass": askToBreakGlass,
  "open-root": (click) => open(click, openRootModal(opened(click))),
  acknowledge: async (click) => {
    const { slack, run, caller } = click;
    await stillDrifted(slack, run, caller.channel, "acknowledge");
    return open(click, acknowledgeModal(acknowledgeable(run, caller.channel), opened(click)));
  },
  replan,
  upgrade,
  revert: async ({ slack, caller, run }) => {
    if (await slack.claim.isDoubleClick(run.id, "revert", caller.user)) return undefined;
    return requestRevert(slack, { ...caller, thread: run.thread }, run);
  },
  "plan-default": async (click) => startFrom(click, { roots: await clickedRoots(click) }),
  reconcile: async (click) => {
    const { slack, run, caller } = click;
    await checkDeletedRoots(slack, run.repo);
    const { entries, leftOut } = await stillDrifted(slack, run, caller.channel, "reconcile");
    await startFrom(click, { roots: entries.map(({ dir, workspace }) => ({ dir, workspace })) });
    return leftOut && sentence(say`Some roots are left out. ${leftOut}`);
  },
};

function opened({ subject, caller }: Click): Opened {
  return { subject, channel: caller.channel, thread: caller.thread, responseUrl: caller.responseUrl };
}

async function open({ slack, caller }: Click, view: ModalView): Promise<undefined> {
  await openForm(slack, caller, view);
}

function askReason(click: Click, control: ReasonControl): Promise<undefined> {
  return open(click, reasonModal(control, opened(click)));
}

/** The card may be older than a freeze, so the form names those in force, and is good for no others. */
async function askToBreakGlass(click: Click): Promise<undefined> {
  const { slack, subject } = click;
  const { run, index, shown = "" } = subject;
  if (index === undefined) return askReason(click, "break-glass");
  const view = await readRootView(slack.store.reader(), slack.config, { run, index });
  const form = { ...opened(click), subject: { ...subject, shown: shown + freezeToken(view) } };
  return open(click, reasonModal("break-glass", form, freezesInForce(view)));
}

async function clickedRoots({ slack, run, subject: { index } }: Click) {
  if (index === undefined) return undefined;
  const { dir, workspace } = (await readRoot(slack.store, { run: run.id, index })).root;
  return [{ dir, workspace }];
}

async function replan(click: Click): Promise<undefined> {
  const { slack, run, subject } = click;
  const pressed = (await readRoots(slack.store, run))
    .filter(({ index }) => index === (subject.index ?? index))
    .map((root) => ({ run, root }));
  const newer = run.rootCount === 0 ? run.replacedBy?.[0] : pressed.map(replacementOf).find(Boolean);
  if (newer && !pressed.some(awaitsReplan))
    throw new Denied(say`This has been planned again already. Go on at ${thread(newer)}.`);
  const request = repeated(run, run.rootCount > 1 ? await clickedRoots(click) : undefined);
  return startFrom(click, request, { run: run.id, index: subject.index });
}

async function upgrade(click: Click): Promise<undefined> {
  const { slack, run, subject } = click;
  const { roots: views } = await readRunView(slack.store, slack.config, run);
  const stale = views.filter(
    (view) => view.root.index === (subject.index ?? view.root.index) && hasStaleLockFile(view),
  );
  if (stale.length === 0)
    throw new Denied(say`This plan has moved on. To upgrade anyway, use ${code("/tf upgrade")}.`);
  const { branch, pull, roots, reason } = repeated(
    run,
    stale.map(({ root }) => root),
  );
  return startFrom(click, { branch, pull, roots, reason, edit: { kind: "upgrade" } });
}

async function startFrom(
  { slack, caller, run, subject }: Click,
  request: RunFields["request"],
  replans?: Run["replans"],
): Promise<undefined> {
  if (await slack.claim.isDoubleClick(run.id, String(subject.index), caller.user)) return undefined;
  return requestRun(
    slack,
    { ...caller, thread: run.thread },
    repoOf(slack.config, run.repo),
    "plan",
    request,
    replans,
  );
}
