import type { App, BlockButtonAction } from "@slack/bolt";
import type { ModalView } from "@slack/types";
import pRetry from "p-retry";
import { approveRoot, rejectRoot, requestFix, requestForceUnlock, takeOver } from "../../jobs/decide.ts";
import { isReconcilable, type DriftEntry } from "../../runs/drift.ts";
import { say } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import { rootLabel, type Run } from "../../runs/run.ts";
import { keys } from "../../store/keys.ts";
import { loadText } from "../../store/plans.ts";
import { readRoot, readRun } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import type { Message } from "../messages/blocks.ts";
import { CONTROLS, readSubject, type Control, type Subject } from "../messages/controls.ts";
import { page, PAGE_ACTION, pagesOf } from "../messages/documents.ts";
import { acknowledgeModal, openRootModal, reasonModal, type ReasonForm } from "../messages/modals.ts";
import { respond } from "../respond.ts";
import type { SlackServices } from "../services.ts";
import { isReplay, serve, type Caller } from "./caller.ts";
import { cancel, decideOn } from "./decisions.ts";
import { repeated, requestRun } from "./requests.ts";

/** Longer than a double click, shorter than a second thought. */
const DOUBLE_CLICK_MS = 2000;
const FOREIGN_BUTTON =
  "That button does not belong to this run's card. Use the card in the run's own thread.";

interface Click {
  slack: SlackServices;
  caller: Caller;
  user: string;
  run: Run;
  subject: Subject;
}

/** What a form that a button opened must remember. */
export interface Opened {
  subject: Subject;
  channel: string;
  responseUrl?: string;
}

const awaiting = (root: RunRoot) => root.status === "awaiting approval";

const REASON_FORMS = {
  reject: {
    title: "Rejected",
    submit: "Add reason",
    intro: say`The plan is rejected. If you like, tell its author why.`,
    optional: true,
  },
  "skip-promotion": {
    title: "Skip the wait",
    submit: "Skip wait",
    intro: say`The root can then be approved before those it waits for. Only an admin may do this, and it is audited.`,
  },
  "break-glass": {
    title: "Break glass",
    submit: "Apply now",
    intro: say`This applies the plan with nobody else's approval. Your reason is announced in the channel and audited. Every other check is still made.`,
  },
} satisfies Partial<Record<Control, ReasonForm>>;

const HANDLERS: Record<Control, (click: Click) => Promise<Message | undefined>> = {
  approve: (click) => decideOn(click.slack, click, approveRoot, awaiting),
  reject: async (click) => {
    const left = await decideOn(click.slack, click, rejectRoot, awaiting);
    // The rejection stands whether or not the form opens.
    if (!left) await askReason(click, "reject").catch(() => {});
    return left;
  },
  cancel: (click) => cancel(click.slack, click),
  "take-over": (click) => decideOn(click.slack, click, takeOver),
  "commit-fix": (click) => decideOn(click.slack, click, requestFix),
  "force-unlock": (click) => decideOn(click.slack, click, requestForceUnlock),
  "skip-promotion": (click) => askReason(click, "skip-promotion"),
  "break-glass": (click) => askReason(click, "break-glass"),
  "open-root": (click) => open(click, openRootModal(opened(click))),
  acknowledge: (click) =>
    open(click, acknowledgeModal(acknowledgeable(click.run, click.caller.channel), opened(click))),
  replan: async (click) =>
    startFrom(click, repeated(click.run, click.run.rootCount > 1 ? await clickedRoots(click) : undefined)),
  "plan-default": async (click) => startFrom(click, { roots: await clickedRoots(click) }),
  reconcile: (click) => {
    const roots = reportedIn(click.run, click.caller.channel).filter(isReconcilable);
    if (roots.length === 0) throw new Refusal("This report has nothing left to reconcile.");
    return startFrom(click, { roots: roots.map(({ dir, workspace }) => ({ dir, workspace })) });
  },
};

export function listenForButtons(app: App, slack: SlackServices): void {
  for (const control of CONTROLS) {
    app.action<BlockButtonAction>(control, async ({ ack, body, action }) => {
      await ack();
      const caller = callerOf(body);
      await serve(slack, caller, async () => {
        const subject = readSubject(action.value ?? "");
        if (!subject) throw new Refusal(FOREIGN_BUTTON);
        const run = await readRun(slack.store.reader(), subject.run);
        await assertOwnMessage(
          slack,
          run,
          caller.channel,
          body.message?.ts ?? String(body.container.message_ts),
        );
        if (await isReplay(slack, body.trigger_id)) return undefined;
        return HANDLERS[control]({ slack, caller, user: caller.user, run, subject });
      });
    });
  }

  // The text's ID cannot be guessed, so having the button is the right to read it.
  app.action<BlockButtonAction>(new RegExp(`^${PAGE_ACTION}-`), async ({ ack, body, action }) => {
    await ack();
    await serve(slack, callerOf(body), async () => {
      const [id = "", index] = (action.value ?? "").split(":");
      const pages = pagesOf((await loadText(slack.store, id)) ?? "This text is no longer stored.");
      const replace = body.container.is_ephemeral === true;
      await respond(
        slack,
        body.response_url,
        page(say`Continued:`, id, pages, Math.min(Number(index) || 0, pages.length - 1)),
        { replace },
      );
      return undefined;
    });
  });
}

function callerOf(body: BlockButtonAction): Caller {
  return {
    user: body.user.id,
    team: body.user.team_id ?? body.team?.id,
    channel: body.channel?.id ?? "",
    responseUrl: body.response_url,
    triggerId: body.trigger_id,
  };
}

/** A button counts only on a message that the bot posted for that run. */
async function assertOwnMessage(
  { store }: SlackServices,
  run: Run,
  channel: string,
  ts: string,
): Promise<void> {
  const check = async () => {
    const messages = Object.values((await store.read(keys.delivery(run.id)))?.messages ?? {});
    if (!messages.some((message) => message.channel === channel && message.ts === ts && ts !== ""))
      throw new Refusal(FOREIGN_BUTTON);
  };
  // A message can be seen a moment before its posting is on record.
  await pRetry(check, { retries: 5, minTimeout: 25 });
}

function opened({ subject, caller }: Click): Opened {
  return { subject, channel: caller.channel, responseUrl: caller.responseUrl };
}

async function open({ slack, caller }: Click, view: ModalView): Promise<undefined> {
  await slack.client.views.open({ trigger_id: caller.triggerId ?? "", view });
}

function askReason(click: Click, control: keyof typeof REASON_FORMS): Promise<undefined> {
  return open(click, reasonModal(control, REASON_FORMS[control], opened(click)));
}

async function clickedRoots({ slack, run, subject: { index } }: Click) {
  if (index === undefined) return undefined;
  const { dir, workspace } = (await readRoot(slack.store.reader(), { run: run.id, index })).root;
  return [{ dir, workspace }];
}

async function startFrom(
  { slack, caller, run, subject }: Click,
  request: Parameters<typeof requestRun>[4],
): Promise<undefined> {
  if (!(await slack.store.isFirst(["start", run.id, String(subject.index), caller.user], DOUBLE_CLICK_MS)))
    return undefined;
  return requestRun(
    slack,
    { ...caller, thread: run.thread },
    repoOf(slack.config, run.repo),
    "plan",
    request,
  );
}

function reportedIn(run: Run, channel: string): DriftEntry[] {
  return (run.conclusion?.drift ?? []).filter(
    (entry) => entry.channel === channel || (run.trigger === "person" && run.channel === channel),
  );
}

/** Labels by their place in the run's report. */
export function acknowledgeable(run: Run, channel: string): [number, string][] {
  const open = reportedIn(run, channel).filter(
    ({ news, acknowledgement }) => news !== "resolved" && !acknowledgement,
  );
  return open.map((entry) => [run.conclusion?.drift?.indexOf(entry) ?? 0, rootLabel(entry)]);
}
