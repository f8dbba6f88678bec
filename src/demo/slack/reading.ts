import type { Block, Confirm, Control, Option, Span } from "./block-kit.ts";
import type { Message, SharedFile } from "./workspace.ts";

interface Readable {
  blocks: Block[];
  text?: string;
  file?: SharedFile;
}

/** A button, or one option of a menu. */
export interface Button {
  label: string;
  value: string | undefined;
  confirm: Confirm | undefined;
  blockId: string | undefined;
  control: Control;
  option?: Option;
}

export function buttonsOf({ blocks }: Readable): Button[] {
  return blocks.flatMap((block) =>
    controlsOf(block).flatMap((control): Button[] => {
      const shared = { confirm: control.confirm, blockId: block.block_id, control };
      if (control.type === "button") return [{ ...shared, label: control.text.text, value: control.value }];
      return control.options.map((option) => ({
        ...shared,
        label: option.text.text,
        value: option.value,
        option,
      }));
    }),
  );
}

export function labelsOf(message: Readable): string[] {
  return buttonsOf(message).map((button) => button.label);
}

/** What a person reads, without buttons. Mentions stay `<@U…>`; `text` shows only when there are no blocks. */
export function textOf({ blocks, text, file }: Readable): string {
  const lines = blocks.length > 0 ? blocks.flatMap(linesOf) : [withoutMarkup(text ?? "")];
  return [...lines, file?.name, file?.content].filter(Boolean).join("\n");
}

/** Messages in order, each thread under its parent. */
export function transcript(messages: Message[]): string {
  const threadOf = (message: Message) => message.threadTs ?? message.ts;
  return messages
    .toSorted((a, b) => threadOf(a).localeCompare(threadOf(b)))
    .map((message) => {
      const heading = `<@${message.user}> in <#${message.channel}>`;
      const privacy = message.visibleTo ? `, only visible to <@${message.visibleTo}>` : "";
      const buttons = labelsOf(message).map((label) => `[ ${label} ]`);
      const body = [textOf(message), buttons.join(" ")].filter(Boolean).join("\n");
      const entry = `${heading}${privacy}\n${body.replaceAll(/^/gm, "│ ")}`;
      return message.threadTs ? entry.replaceAll(/^/gm, "    ") : entry;
    })
    .join("\n\n");
}

function controlsOf(block: Block): Control[] {
  if (block.type === "actions") return block.elements;
  return block.type === "section" && block.accessory ? [block.accessory] : [];
}

function linesOf(block: Block): string[] {
  switch (block.type) {
    case "header":
      return [block.text.text];
    case "section":
      return [...(block.text ? [block.text] : []), ...(block.fields ?? [])].map(readText);
    case "context":
      return [block.elements.map(readText).join("  ")];
    case "input":
      return [block.label.text];
    case "rich_text":
      return block.elements.flatMap((part) =>
        part.type === "rich_text_list"
          ? part.elements.map((item) => `• ${item.elements.map(readSpan).join("")}`)
          : [part.elements.map(readSpan).join("")],
      );
    default:
      return [];
  }
}

function readText({ type, text }: { type: string; text: string }): string {
  return type === "mrkdwn" ? withoutMarkup(text) : text;
}

function readSpan(span: Span): string {
  if (span.type === "text") return span.text;
  if (span.type === "link") return span.text ?? span.url;
  if (span.type === "user") return `<@${span.user_id}>`;
  if (span.type === "usergroup") return `<!subteam^${span.usergroup_id}>`;
  return span.type === "channel" ? `<#${span.channel_id}>` : `:${span.name}:`;
}

/** Code comes first in the pattern, so that stars inside it are kept. */
function withoutMarkup(mrkdwn: string): string {
  return mrkdwn
    .replaceAll(/<(?:https?:|!date)[^|>]*\|([^>]*)>/g, "$1")
    .replaceAll(
      /```\n?([^]*?)```|`([^`\n]+)`|(?<!\w)\*(\S[^\n]*?)\*(?!\w)/g,
      (_, fenced?: string, code?: string, bold?: string) => fenced ?? code ?? bold?.replaceAll("`", "") ?? "",
    )
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}
