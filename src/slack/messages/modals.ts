import type { InputBlock, ModalView } from "@slack/types";
import { describeFreeze, type Freeze } from "../../runs/freezes.ts";
import { z } from "zod";
import { say, type Phrase } from "../../runs/phrase.ts";
import { LONGEST_REASON } from "../../runs/why.ts";
import { flatten, option, plain, section, sections, type Blocks } from "./blocks.ts";
import type { Control } from "./controls.ts";

export const EXPIRY_HOURS = { "4 hours": 4, "1 day": 24, "1 week": 168, "30 days": 720 };

function input(
  id: string,
  label: string,
  element: InputBlock["element"],
  more: Partial<InputBlock> = {},
): InputBlock {
  return {
    type: "input",
    block_id: id,
    label: plain(label),
    element: { ...element, action_id: id },
    ...more,
  };
}

function modal(id: string, title: string, submit: string, metadata: object, blocks: Blocks): ModalView {
  return {
    type: "modal",
    callback_id: id,
    title: plain(title, 24),
    submit: plain(submit, 24),
    private_metadata: JSON.stringify(metadata),
    blocks: flatten(blocks),
  };
}

function reasonInput(optional: boolean): InputBlock {
  return input("reason", "Reason", { type: "plain_text_input", max_length: LONGEST_REASON }, { optional });
}

interface ReasonForm {
  title: string;
  submit: string;
  intro: Phrase;
  optional?: boolean;
}

const REASON_FORMS = {
  reject: {
    title: "Rejected",
    submit: "Add reason",
    intro: say`The plan is rejected. If you like, tell its author why.`,
    optional: true,
  },
  cancel: {
    title: "Cancelled",
    submit: "Add reason",
    intro: say`The run is being stopped. If you like, say why on its card.`,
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

export type ReasonControl = keyof typeof REASON_FORMS;

export function reasonModal(id: ReasonControl, metadata: object, freezes: Freeze[] = []): ModalView {
  const { title, submit, intro, optional = false }: ReasonForm = REASON_FORMS[id];
  const warnings = freezes.map((freeze) => say`❄️ This passes a freeze. ${describeFreeze(freeze)}`);
  return modal(id, title, submit, metadata, [section(intro), sections(warnings), reasonInput(optional)]);
}

export function openRootModal(metadata: object): ModalView {
  return modal("open-root", "Open a root", "Open", metadata, [
    input(
      "run-root",
      "Root",
      { type: "external_select", min_query_length: 0 },
      { hint: plain("Its card and diff are posted in the thread.") },
    ),
  ]);
}

/** `roots` are the labels on offer, by their place in the report. */
export function acknowledgeModal(roots: [index: number, label: string][], metadata: object): ModalView {
  const expiries = Object.entries(EXPIRY_HOURS).map(([label, hours]) => option(label, String(hours)));
  const chosen = roots.length === 1 ? roots.map(([index, label]) => option(label, String(index))) : undefined;
  return modal("acknowledge", "Acknowledge drift", "Acknowledge", metadata, [
    section([
      "This drift is left out of reports, and converge will not revert it, until the expiry or until it changes.",
    ]),
    input("drifted-roots", "Roots", {
      type: "multi_external_select",
      min_query_length: 0,
      initial_options: chosen,
    }),
    reasonInput(false),
    input("expiry", "Expiry", { type: "static_select", options: expiries, initial_option: expiries[1] }),
  ]);
}

export const planFormSchema = z.object({
  channel: z.string(),
  responseUrl: z.string().optional(),
  repo: z.string(),
  branch: z.string().optional(),
  /** Raised to replace the roots that are chosen. */
  revision: z.number(),
});
export type PlanForm = z.output<typeof planFormSchema>;

export function planModal(repos: string[], form: PlanForm, roots: string[]): ModalView {
  // Slack keeps a field's value while its block ID stays, so the IDs change with what the choices depend on.
  const dependent = (block: InputBlock, on: string) => ({
    ...block,
    block_id: `${block.block_id}:${on}`.slice(0, 255),
  });
  const hint = (text: string) => ({ optional: true, hint: plain(text, 200) });
  return modal("plan", "Plan", "Plan", form, [
    input(
      "repo",
      "Repository",
      {
        type: "static_select",
        options: repos.slice(0, 100).map((repo) => option(repo)),
        initial_option: option(form.repo),
      },
      { dispatch_action: true },
    ),
    dependent(
      input(
        "branch",
        "Branch",
        {
          type: "external_select",
          min_query_length: 0,
          initial_option: form.branch === undefined ? undefined : option(form.branch),
        },
        { ...hint("Leave empty for the default branch."), dispatch_action: true },
      ),
      form.repo,
    ),
    dependent(
      input(
        "roots",
        "Roots",
        {
          type: "multi_external_select",
          min_query_length: 0,
          initial_options: roots.length > 0 ? roots.map((dir) => option(dir)) : undefined,
        },
        hint("Leave empty for every root that the branch affects."),
      ),
      String(form.revision),
    ),
    { ...reasonInput(true), ...hint("Approvers read it at the top of the card.") },
  ]);
}
