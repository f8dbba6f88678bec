import type { Block } from "../slack/block-kit.ts";
import { BOT, type Message, type SharedFile } from "../slack/workspace.ts";
import { blockWithControls } from "./controls.ts";
import { html } from "./libraries.ts";
import { href, type Place } from "./place.ts";

const PREVIEW_LINES = 12;

export function channelHtml(place: Place): string {
  const visible = visibleTo(place);
  const messages = visible.filter((message) => !message.threadTs);
  if (messages.length === 0) return html`<p class="empty">No messages yet.</p>`;
  const shown = messages.map((message) => {
    const replies = visible.filter((reply) => reply.threadTs === message.ts).length;
    const url = href("./", { channel: message.channel, thread: message.ts });
    const label = replies === 0 ? "Reply in thread" : replyCount(replies);
    return messageHtml(
      message,
      place,
      message.visibleTo ? "" : html`<a class="replies" href="${url}">${label}</a>`,
    );
  });
  return shown.join("");
}

export function threadHtml(place: Place): string {
  const visible = visibleTo(place);
  const parent = visible.find((message) => message.ts === place.thread);
  if (!parent) return html`<p class="empty">This message is gone.</p>`;
  const replies = visible.filter((message) => message.threadTs === parent.ts);
  return html`!${messageHtml(parent, place)}
    <p class="rule">${replyCount(replies.length)}</p>
    !${replies.map((reply) => messageHtml(reply, place))}`;
}

export function homeHtml({ workspace, user }: Place): string {
  const home = workspace.homes.get(user);
  if (!home) return html`<p class="empty">Waiting for tfchat…</p>`;
  return html`<div class="home">
    !${home.blocks.map((block) => blockWithControls(block, home.id, workspace))}
  </div>`;
}

export function avatar(id: string, name: string): string {
  return html`<span class="avatar ${id}" aria-hidden="true">${id === BOT.userId ? "tf" : name[0]}</span>`;
}

function visibleTo({ workspace, channel, user }: Place): Message[] {
  return workspace.messages.filter(
    (message) => message.channel === channel && (message.visibleTo ?? user) === user,
  );
}

function replyCount(count: number): string {
  return count === 1 ? "1 reply" : `${count} replies`;
}

function messageHtml(message: Message, { workspace }: Place, footer = ""): string {
  const name = workspace.nameOf(message.user);
  const time = new Date(Number(message.ts) * 1000).toLocaleTimeString("en", { timeStyle: "short" });
  const fallback: Block[] = message.text
    ? [{ type: "section", text: { type: "mrkdwn", text: message.text } }]
    : [];
  const blocks = message.blocks.length > 0 ? message.blocks : fallback;
  return html`<article class="${message.visibleTo ? "private" : ""}">
    !${avatar(message.user, name)}
    <div>
      <header>
        <b>${name}</b> !${message.user === BOT.userId ? html`<span class="badge">APP</span>` : ""}
        <small>${time}${message.visibleTo ? " · Only visible to you" : ""}</small>
      </header>
      !${blocks.map((block) => blockWithControls(block, message.ts, workspace))}
      !${message.file ? fileHtml(message.file) : ""} !${footer}
    </div>
  </article>`;
}

function fileHtml({ id, name, content }: SharedFile): string {
  const lines = content.trimEnd().split("\n", PREVIEW_LINES + 1);
  const preview = lines.map((line, index) => (index < PREVIEW_LINES ? line : "…")).join("\n");
  return html`<figure>
    <figcaption><a href="files/${id}" target="_blank">${name}</a></figcaption>
    <pre>${preview}</pre>
  </figure>`;
}
