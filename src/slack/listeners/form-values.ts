import type { ViewOutput, ViewStateValue } from "@slack/bolt";
import type { PlainTextOption } from "@slack/types";
import type { Subject } from "../messages/controls.ts";

const MOST_OPTIONS = 100;

/** Only the bot writes a view's metadata, and Slack hands it back unchanged. */
// oxlint-disable-next-line typescript/no-unnecessary-type-parameters
export function metadataOf<T>(view: Pick<ViewOutput, "private_metadata">): T {
  return JSON.parse(view.private_metadata) as T;
}

export function fieldOf(view: ViewOutput, actionId: string): ViewStateValue | undefined {
  return Object.values(view.state.values).find((block) => actionId in block)?.[actionId];
}

export function matching(options: PlainTextOption[], query: string): PlainTextOption[] {
  const wanted = query.trim().toLowerCase();
  return options
    .filter(({ text, value = "" }) =>
      `${text.text} ${/^\d+$/.test(value) ? "" : value}`.toLowerCase().includes(wanted),
    )
    .slice(0, MOST_OPTIONS);
}

/** What a form that a button opened must remember. */
export interface Opened {
  subject: Subject;
  channel: string;
  responseUrl?: string;
}
