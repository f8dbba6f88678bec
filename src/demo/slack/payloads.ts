import type { InputBlock } from "./block-kit.ts";
import type { Button } from "./reading.ts";
import { newId } from "./validation.ts";
import { BOT, TEAM, type FieldValue, type Message, type User, type View } from "./workspace.ts";

// The shapes in which Slack describes things to an app.

export function interactionPayload(type: string, id: string, user: User) {
  return {
    type,
    api_app_id: BOT.appId,
    team: TEAM,
    enterprise: null,
    is_enterprise_install: false,
    user: { id, username: user.name, name: user.name, team_id: user.team },
  };
}

export function eventPayload(event: object) {
  return {
    type: "event_callback",
    api_app_id: BOT.appId,
    team_id: TEAM.id,
    event,
    event_id: newId("Ev"),
    event_time: Math.floor(Date.now() / 1000),
    authorizations: [{ team_id: TEAM.id, user_id: BOT.userId, is_bot: true, is_enterprise_install: false }],
  };
}

export function actionPayload({ control, option, blockId }: Button, value: string | undefined) {
  const action = { type: control.type, action_id: control.action_id, block_id: blockId };
  if (control.type === "button") return { ...action, text: control.text, style: control.style, value };
  return { ...action, selected_option: { ...option, value } };
}

export function messagePayload({ ts, threadTs, text, blocks, user, metadata }: Message) {
  const bot_id = user === BOT.userId ? BOT.botId : undefined;
  return { type: "message", user, bot_id, ts, thread_ts: threadTs, text, blocks, metadata };
}

/** Slack does not keep private replies, so a click on one comes without its message. */
export function messageSource(clicked: Message, channel: string, hasReplies: boolean) {
  const { ts, threadTs, visibleTo } = clicked;
  const where = {
    message_ts: ts,
    channel_id: channel,
    thread_ts: threadTs,
    is_ephemeral: Boolean(visibleTo),
  };
  // A message that has replies names itself as its thread.
  const message = { ...messagePayload(clicked), thread_ts: hasReplies ? ts : threadTs };
  return { container: { type: "message", ...where }, message: visibleTo ? undefined : message };
}

export function viewSource(view: View) {
  return { container: { type: "view", view_id: view.id }, view: viewPayload(view) };
}

export function viewPayload(view: View) {
  const { user: _user, entered: _entered, ...content } = view;
  const values = inputsOf(view).map(
    (input) => [input.block_id ?? "", { [input.element.action_id ?? ""]: fieldState(view, input) }] as const,
  );
  return {
    ...content,
    callback_id: view.callback_id ?? "",
    private_metadata: view.private_metadata ?? "",
    team_id: TEAM.id,
    app_id: BOT.appId,
    bot_id: BOT.botId,
    root_view_id: view.id,
    state: { values: Object.fromEntries(values) },
  };
}

export function inputsOf(view: View): InputBlock[] {
  return view.blocks.filter((block) => block.type === "input");
}

export function valueOf(view: View, { block_id, element }: InputBlock): FieldValue {
  const entered = view.entered[block_id ?? ""];
  if (entered !== undefined) return entered;
  if (element.type === "plain_text_input") return element.initial_value ?? "";
  if (element.type === "multi_external_select") return element.initial_options ?? [];
  return element.initial_option ? [element.initial_option] : [];
}

export function fieldState(view: View, input: InputBlock) {
  const { type } = input.element;
  const value = valueOf(view, input);
  if (typeof value === "string") return { type, value: value || null };
  if (type === "multi_external_select") return { type, selected_options: value };
  return { type, selected_option: value[0] ?? null };
}
