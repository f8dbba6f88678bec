import { z } from "zod";
import { Refusal } from "../../support/errors.ts";
import { inputsOf, valueOf } from "../slack/payloads.ts";
import { buttonsOf } from "../slack/reading.ts";
import type { SlackStandIn } from "../slack/stand-in.ts";
import { confirmDialog, keyOf } from "./controls.ts";
import { composerHtml } from "./layout.ts";
import { modalHtml, suggestionsHtml } from "./modal.ts";
import type { Place } from "./place.ts";

/** The query and the form together. */
export type Fields = Record<string, unknown>;

/** Does what the person did, and returns the HTML that takes the place of the request's target. */
export type Action = (slack: SlackStandIn, place: Place, fields: Fields) => Promise<string>;

const text = z.string();
const DEFAULT_MIN_QUERY_LENGTH = 3;

export const say: Action = async (slack, { user, channel, thread }, fields) => {
  if (!channel) throw new Refusal("Open a channel first.");
  const typed = text.parse(fields.text).trim();
  const escaped = typed.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const [, first = "", rest = ""] = /^(\S*)\s*([^]*)$/.exec(escaped) ?? [];
  const word = first.toLowerCase();
  if (word === "/tf" && thread) throw new Refusal("Slack takes no /tf in threads. Write @tfchat instead.");
  if (word === "/tf") await slack.command(user, channel, rest);
  else if (word.startsWith("/")) throw new Refusal("The only command here is /tf. Try /tf help.");
  else if (word === "@tfchat") await slack.mention(user, channel, rest, { threadTs: thread });
  else if (typed) slack.say(user, channel, escaped, thread);
  return composerHtml({ channel, thread });
};

export const click: Action = async (slack, { workspace, user }, fields) => {
  const { on, key, confirmed } = z.object({ on: text, key: text, confirmed: text.optional() }).parse(fields);
  const source =
    workspace.messages.find((message) => message.ts === on) ??
    [slack.home(user), slack.modal(user)].find((view) => view?.id === on);
  const button = source && buttonsOf(source).find((candidate) => keyOf(candidate) === key);
  if (!source || !button) throw new Refusal("That message has changed in the meantime. Have another look.");
  if (button.confirm && !confirmed) return confirmDialog(button.confirm, { on, key }, workspace);
  await slack.click(user, source, button);
  return "";
};

export const suggest: Action = async (slack, { user }, fields) => {
  const { field, query } = z.object({ field: text, query: text }).parse(fields);
  const { element } = inputOf(slack, user, field).input;
  const minimum = "min_query_length" in element ? element.min_query_length : undefined;
  if (query.length < (minimum ?? DEFAULT_MIN_QUERY_LENGTH)) return "";
  return suggestionsHtml(field, await slack.suggest(user, field, query));
};

export const choose: Action = async (slack, place, fields) => {
  const { field, value, label } = z.object({ field: text, value: text, label: text }).parse(fields);
  await fill(slack, place, fields);
  const { modal, input } = inputOf(slack, place.user, field);
  const before = valueOf(modal, input);
  const chosen = typeof before === "string" ? [] : before;
  const others = chosen.filter((option) => option.value !== value);
  const kept = input.element.type === "multi_external_select" ? others : [];
  const option = { value, text: { type: "plain_text" as const, text: label } };
  await slack.fill(place.user, { [field]: others.length < chosen.length ? kept : [...kept, option] });
  return modalHtml(place);
};

/** Passes on the text inputs and menus that have changed. */
export const fill: Action = async (slack, { user }, fields) => {
  const modal = openModal(slack, user);
  for (const input of inputsOf(modal)) {
    const { block_id: field = "", element } = input;
    if (element.type !== "plain_text_input" && element.type !== "static_select") continue;
    const before = valueOf(modal, input);
    const now = text.optional().parse(fields[field]);
    const unchanged = now === (typeof before === "string" ? before : (before[0]?.value ?? ""));
    if (now !== undefined && !unchanged) await slack.fill(user, { [field]: now });
  }
  return "";
};

export const submit: Action = async (slack, place, fields) => {
  await fill(slack, place, fields);
  return modalHtml(place, (await slack.submit(place.user)).errors);
};

function openModal(slack: SlackStandIn, user: string) {
  const modal = slack.modal(user);
  if (!modal) throw new Refusal("That form has been closed.");
  return modal;
}

function inputOf(slack: SlackStandIn, user: string, field: string) {
  const modal = openModal(slack, user);
  const input = inputsOf(modal).find((candidate) => candidate.block_id === field);
  if (!input) throw new Refusal("That form has changed in the meantime. Have another look.");
  return { modal, input };
}
