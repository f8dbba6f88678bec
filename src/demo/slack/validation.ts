import { randomBytes } from "node:crypto";
import { z } from "zod";
import { messageBlocksSchema, type Block, type ViewContent } from "./block-kit.ts";

/** Undocumented; the smallest size at which Slack has been seen to refuse a message. */
const MESSAGE_BLOCKS_CHARACTERS = 11_341;
const POSTED_TEXT_CHARACTERS = 40_000;
const VIEW_BYTES = 250_000;

/** Becomes `{ ok: false, error: code }`. */
export class SlackError extends Error {
  readonly code: string;
  readonly detail: string;

  constructor(code: string, detail = "") {
    super(`${code} ${detail}`.trim());
    this.code = code;
    this.detail = detail;
  }
}

/** A call's arguments. In a form, the nested ones are JSON strings. */
export type Args = Record<string, unknown>;

export function newId(prefix: string): string {
  return prefix + randomBytes(5).toString("hex").toUpperCase();
}

export function optionalText(args: Args, name: string): string | undefined {
  return checked(z.string().optional(), args[name], "invalid_arguments") || undefined;
}

export function requiredText(args: Args, name: string): string {
  const value = optionalText(args, name);
  if (value === undefined) throw new SlackError("invalid_arguments", `missing required field: ${name}`);
  return value;
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, code: string): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new SlackError(code, z.prettifyError(result.error));
  return result.data;
}

export function nested(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    throw new SlackError("invalid_json");
  }
}

export function messageContent(args: Args): { text: string; blocks: Block[] } {
  const text = optionalText(args, "text") ?? "";
  const blocks = checked(messageBlocksSchema, nested(args.blocks ?? []), "invalid_blocks");
  if (text === "" && blocks.length === 0) throw new SlackError("no_text");
  if (JSON.stringify(blocks).length > MESSAGE_BLOCKS_CHARACTERS) throw new SlackError("msg_blocks_too_long");
  return { text: text.slice(0, POSTED_TEXT_CHARACTERS), blocks: withIds(blocks) };
}

export function viewContent<T extends ViewContent>(schema: z.ZodType<T>, value: unknown): T {
  const view = checked(schema, nested(value), "invalid_arguments");
  if (Buffer.byteLength(JSON.stringify(view)) > VIEW_BYTES) throw new SlackError("view_too_large");
  return { ...view, blocks: withIds(view.blocks) };
}

/** Slack names the blocks and elements that the app left unnamed. */
function withIds(blocks: Block[]): Block[] {
  for (const block of blocks) {
    block.block_id ??= newId("b");
    if (block.type === "actions") for (const element of block.elements) element.action_id ??= newId("a");
    if (block.type === "section" && block.accessory) block.accessory.action_id ??= newId("a");
    if (block.type === "input") block.element.action_id ??= newId("a");
  }
  return blocks;
}
