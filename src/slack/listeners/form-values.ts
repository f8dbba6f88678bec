import type { ViewOutput, ViewStateValue } from "@slack/bolt";
import type { PlainTextOption } from "@slack/types";
import { z } from "zod";
import { subjectSchema } from "../messages/controls.ts";

const MOST_OPTIONS = 100;

/** Undefined for a form that another release drew, since one may stay open across an upgrade. */
export function metadataOf<T>(
  view: Pick<ViewOutput, "private_metadata">,
  schema: z.ZodType<T>,
): T | undefined {
  try {
    return schema.parse(JSON.parse(view.private_metadata));
  } catch {
    return undefined;
  }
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
export const openedSchema = z.object({
  subject: subjectSchema,
  channel: z.string(),
  thread: z.string().optional(),
  responseUrl: z.string().optional(),
});
export type Opened = z.output<typeof openedSchema>;
