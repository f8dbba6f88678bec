import type { ReactNode } from "react";
import type { Block as RenderedBlock } from "slack-blocks-to-jsx";
import type { Block } from "../slack/block-kit.ts";
import { BOT, type Workspace } from "../slack/workspace.ts";
import { createElement, Message, renderToStaticMarkup } from "./libraries.ts";

// The library reads markup where Slack does not: in plain text, in escaped text, and in a verbatim "@here".
// Such characters pass through it as private-use stand-ins, and come out as HTML entities.
const SHIELD = 0xe000;
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };

const shield = (character: string) => String.fromCharCode(SHIELD + character.charCodeAt(0));
const rendered = new WeakMap<Block, string>();

/** A block's text as HTML. Controls are left out: the library's would not reach the bot. */
export function blockHtml(block: Block, workspace: Workspace): string {
  const markup = rendered.get(block) ?? render(block, workspace);
  rendered.set(block, markup);
  return markup;
}

function render(block: Block, workspace: Workspace): string {
  const named = (id: string) => ({ id, name: workspace.nameOf(id) });
  const message = createElement(Message, {
    blocks: [JSON.parse(JSON.stringify(block, forLibrary)) as RenderedBlock],
    name: BOT.name,
    logo: "",
    theme: "light",
    withoutWrapper: true,
    data: {
      users: [BOT.userId, ...workspace.users.keys()].map(named),
      channels: [...workspace.channels.keys()].map(named),
    },
    hooks: { link },
  });
  return renderToStaticMarkup(message).replaceAll(
    /[\ue021-\ue07e]/g,
    (character) => `&#${character.charCodeAt(0) - SHIELD};`,
  );
}

function forLibrary(key: string, value: { type?: string; text: string } | undefined): unknown {
  if (key === "accessory") return undefined;
  if (value?.type === "plain_text") {
    const text = value.text.replaceAll(
      /(:[a-z_]+:)|[*_~`<>&@#\\]/g,
      (found, emoji?: string) => emoji ?? shield(found),
    );
    return { ...value, text };
  }
  if (value?.type !== "mrkdwn") return value;
  const text = value.text
    .replaceAll(/&(?:amp|lt|gt);|(?<!<)@|\\/g, (found) => shield(ENTITIES[found] ?? found))
    .replaceAll(/```\n?([^]*?)\n?```/g, "```$1```");
  // With `verbatim`, the library would show all markup raw.
  return { type: "mrkdwn", text };
}

/** A link to a Slack message opens its thread on this page. */
function link({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const [, channel, seconds, microseconds] = /\/archives\/(\w+)\/p(\d+)(\d{6})/.exec(href) ?? [];
  const target = channel ? `?channel=${channel}&thread=${seconds}.${microseconds}` : href;
  return createElement("a", { href: target, className: "slack_link" }, children);
}
