import { z } from "zod";
import { optionsSchema, type InputBlock, type Option } from "./block-kit.ts";
import * as payloads from "./payloads.ts";
import { buttonsOf, textOf, type Button } from "./reading.ts";
import type { PayloadKind } from "./socket-mode.ts";
import { checked, type Args } from "./validation.ts";
import type { WebApi } from "./web-api.ts";
import { BOT, TEAM, type Message, type User, type View, type Workspace } from "./workspace.ts";

export interface Ack {
  /** What the app acknowledged with; a bare string arrives as `{ text }`. */
  body: Args;
  latencyMs: number;
}

/** What a forged or foreign click would differ in. */
export interface ClickOverrides {
  value?: string;
  team?: string;
  channel?: string;
}

/** Text, an option's value or whole options, for the input with that block ID, action ID or label. */
export type Entries = Record<string, string | (string | Option)[]>;

const errorsSchema = z.record(z.string(), z.string());

/** What people do in Slack, turned into the payloads that an app receives. */
export abstract class People {
  abstract readonly workspace: Workspace;
  protected abstract readonly api: WebApi;
  protected abstract deliver(kind: PayloadKind, payload: object, retry?: number): Promise<Ack>;

  /** `text` is what follows `/tf`, exactly as the app should get it. */
  async command(user: string, channel: string, text: string): Promise<Ack> {
    this.#leaveModal(user);
    const ack = await this.deliver("slash_commands", {
      command: "/tf",
      text,
      api_app_id: BOT.appId,
      team_id: this.workspace.enterprise ? this.#user(user).team : TEAM.id,
      ...(this.workspace.enterprise && { enterprise_id: this.workspace.enterprise }),
      team_domain: TEAM.domain,
      is_enterprise_install: "false",
      channel_id: channel,
      channel_name: this.#channelName(channel),
      user_id: user,
      user_name: this.#user(user).name,
      response_url: this.api.responseUrls.issue({ user, channel }),
      trigger_id: this.api.views.newTrigger(user),
    });
    if (ack.body.response_type === "in_channel") this.say(user, channel, `/tf ${text}`);
    if (ack.body.text || ack.body.blocks) this.api.responseUrls.reply({ user, channel }, ack.body);
    return ack;
  }

  /** Presses a button or picks from a menu, confirming if asked. An exact label wins over a prefix. */
  async click(user: string, on: Message | View, label: string | Button, overrides: ClickOverrides = {}) {
    const button = typeof label === "string" ? findButton(on, label) : label;
    if ("ts" in on) this.#leaveModal(user);
    const action = payloads.actionPayload(button, overrides.value ?? button.value);
    const source = "ts" in on ? this.#clickedMessage(user, on, overrides.channel) : payloads.viewSource(on);
    return this.#act(user, source, action, overrides.team);
  }

  /** An ordinary message, of which the app hears nothing. */
  say(user: string, channel: string, text: string, threadTs?: string): Message {
    return this.workspace.post({ user, channel, text, blocks: [], threadTs });
  }

  /** Says "@tfchat TEXT". With `deliveries` above 1, Slack retries the same event. */
  async mention(
    user: string,
    channel: string,
    text: string,
    o: { threadTs?: string; deliveries?: number; namesNoTeam?: "shared" | "own channel" } = {},
  ) {
    const message = this.say(user, channel, `<@${BOT.userId}> ${text}`, o.threadTs);
    const team = o.namesNoTeam ? undefined : this.#user(user).team;
    const where = { channel, ts: message.ts, event_ts: message.ts, thread_ts: message.threadTs };
    const event = { type: "app_mention", user, team, user_team: team, text: message.text, ...where };
    const payload = { ...payloads.eventPayload(event), is_ext_shared_channel: o.namesNoTeam === "shared" };
    const deliveries = this.workspace.channels.get(channel)?.botIsMember ? (o.deliveries ?? 1) : 0;
    for (let retry = 0; retry < deliveries; retry++) await this.deliver("events_api", payload, retry);
    return message;
  }

  openHome(user: string): Promise<Ack> {
    const where = { channel: this.workspace.channelId(user), tab: "home", event_ts: this.workspace.nextTs() };
    return this.deliver("events_api", payloads.eventPayload({ type: "app_home_opened", user, ...where }));
  }

  /** Types into an external select of the user's modal. Slack does not say what the other inputs hold. */
  async suggest(user: string, field: string, query: string): Promise<Option[]> {
    const modal = this.#modal(user);
    const { block_id, element } = findInput(modal, field);
    const { body } = await this.deliver("interactive", {
      ...payloads.interactionPayload("block_suggestion", user, this.#user(user)),
      ...payloads.viewSource(modal),
      view: { ...payloads.viewPayload(modal), state: { values: {} } },
      block_id,
      action_id: element.action_id,
      value: query,
    });
    return checked(optionsSchema, body.options, "invalid_options");
  }

  /** Fills in the user's modal. The app hears only of inputs with `dispatch_action`. */
  async fill(user: string, entries: Entries): Promise<void> {
    const modal = this.#modal(user);
    for (const [field, entry] of Object.entries(entries)) {
      const input = findInput(modal, field);
      const { block_id = "", element } = input;
      const isText = element.type === "plain_text_input" && typeof entry === "string";
      modal.entered[block_id] = isText ? entry : [entry].flat().map((choice) => optionFor(input, choice));
      if (!input.dispatch_action) continue;
      const action = { ...payloads.fieldState(modal, input), block_id, action_id: element.action_id };
      await this.#act(user, payloads.viewSource(modal), action);
    }
  }

  /** Submits the user's modal, which stays open if there are `errors` (by block ID) or the app updates it. */
  async submit(user: string, entries: Entries = {}): Promise<{ errors: Record<string, string> | undefined }> {
    await this.fill(user, entries);
    const modal = this.#modal(user);
    const inputs = payloads.inputsOf(modal);
    const empty = inputs.filter((input) => !input.optional && payloads.valueOf(modal, input).length === 0);
    const required = empty.map(
      ({ block_id = "" }) => [block_id, "Please complete this required field."] as const,
    );
    if (required.length > 0) return { errors: Object.fromEntries(required) };
    const { body } = await this.deliver("interactive", {
      ...payloads.interactionPayload("view_submission", user, this.#user(user)),
      view: payloads.viewPayload(modal),
      trigger_id: this.api.views.newTrigger(user),
      response_urls: [],
    });
    if (body.response_action === "errors")
      return { errors: checked(errorsSchema, body.errors, "invalid_errors") };
    if (body.response_action === "update") this.api.views.update({ view_id: modal.id, view: body.view });
    else if (this.workspace.modals.get(user) === modal) this.workspace.closeModal(user);
    return { errors: undefined };
  }

  #act(id: string, source: object, action: object, team?: string): Promise<Ack> {
    const user = this.#user(id);
    return this.deliver("interactive", {
      ...payloads.interactionPayload("block_actions", id, { ...user, team: team ?? user.team }),
      // Like `team`, this is about the app's installation, whoever clicks.
      enterprise: this.workspace.enterprise ? { id: this.workspace.enterprise, name: TEAM.domain } : null,
      ...source,
      trigger_id: this.api.views.newTrigger(id),
      actions: [{ ...action, action_ts: this.workspace.nextTs() }],
    });
  }

  #clickedMessage(user: string, clicked: Message, channel = clicked.channel) {
    const hasReplies = this.workspace.messages.some(({ threadTs }) => threadTs === clicked.ts);
    return {
      ...payloads.messageSource(clicked, channel, hasReplies),
      channel: { id: channel, name: this.#channelName(channel) },
      response_url: this.api.responseUrls.issue({ user, channel, clicked }),
      state: { values: {} },
    };
  }

  #channelName(id: string): string {
    return this.workspace.channels.get(id)?.name ?? "privategroup";
  }

  #user(id: string): User {
    const user = this.workspace.users.get(id);
    if (!user) throw new Error(`The workspace has no user ${id}`);
    return user;
  }

  /** Nobody can reach a channel from behind a modal. */
  #leaveModal(user: string): void {
    if (this.workspace.modals.has(user)) this.workspace.closeModal(user);
  }

  #modal(user: string): View {
    const modal = this.workspace.modals.get(user);
    if (!modal) throw new Error(`${user} has no modal open`);
    return modal;
  }
}

function findButton(on: Message | View, label: string): Button {
  const buttons = buttonsOf(on);
  const button = buttons.find((b) => b.label === label) ?? buttons.find((b) => b.label.startsWith(label));
  if (button) return button;
  throw new Error(`No "${label}" among [${buttons.map((b) => b.label).join(", ")}] on:\n${textOf(on)}`);
}

function findInput(modal: View, field: string): InputBlock {
  const input = payloads
    .inputsOf(modal)
    .find(({ block_id, element, label }) => [block_id, element.action_id, label.text].includes(field));
  if (!input) throw new Error(`No input "${field}" in:\n${textOf(modal)}`);
  return input;
}

function optionFor({ element }: InputBlock, choice: string | Option): Option {
  if (typeof choice !== "string") return choice;
  if (element.type !== "static_select") return { text: { type: "plain_text", text: choice }, value: choice };
  const option = element.options.find(({ value, text }) => choice === value || choice === text.text);
  if (!option) throw new Error(`The menu has no option "${choice}"`);
  return option;
}
