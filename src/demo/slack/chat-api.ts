import { z } from "zod";
import { messagePayload } from "./payloads.ts";
import {
  checked,
  nested,
  messageContent,
  optionalText,
  requiredText,
  SlackError,
  type Args,
} from "./validation.ts";
import { BOT, type Workspace } from "./workspace.ts";

const UPDATED_TEXT_CHARACTERS = 4000;
const metadataSchema = z
  .object({ event_type: z.string(), event_payload: z.record(z.string(), z.unknown()) })
  .optional();

export function postMessage(workspace: Workspace, args: Args) {
  const metadata = checked(metadataSchema, nested(args.metadata), "invalid_metadata_format");
  const message = workspace.post({ ...draftOf(workspace, args), metadata });
  return { channel: message.channel, ts: message.ts, message: messagePayload(message) };
}

export function postEphemeral(workspace: Workspace, args: Args) {
  const draft = draftOf(workspace, args);
  const user = requiredText(args, "user");
  if (!workspace.users.has(user)) throw new SlackError("user_not_in_channel");
  return { message_ts: workspace.post({ ...draft, visibleTo: user }).ts };
}

export function updateMessage(workspace: Workspace, args: Args) {
  const channel = requiredText(args, "channel");
  if (workspace.visibleChannel(channel).archived) throw new SlackError("is_inactive");
  const message = workspace.find(channel, requiredText(args, "ts"));
  if (!message || message.visibleTo) throw new SlackError("message_not_found");
  if (message.user !== BOT.userId) throw new SlackError("cant_update_message");
  const content = messageContent(args);
  if (content.text.length > UPDATED_TEXT_CHARACTERS) throw new SlackError("msg_too_long");
  const wasRichText = message.blocks.length > 0 && message.blocks.every(({ type }) => type === "rich_text");
  if (wasRichText && content.blocks.some(({ type }) => type !== "rich_text")) {
    throw new SlackError("block_mismatch");
  }
  workspace.edit(message, content);
  return { channel, ts: message.ts, text: content.text };
}

export function deleteMessage(workspace: Workspace, args: Args) {
  const channel = requiredText(args, "channel");
  const { archived } = workspace.visibleChannel(channel);
  const message = workspace.find(channel, requiredText(args, "ts"));
  if (!message || message.visibleTo) throw new SlackError("message_not_found");
  if (archived || message.user !== BOT.userId) throw new SlackError("cant_delete_message");
  workspace.remove(message);
  return { channel, ts: message.ts };
}

export function conversationInfo(workspace: Workspace, args: Args) {
  const id = requiredText(args, "channel");
  const channel = workspace.visibleChannel(id);
  return {
    channel: {
      id,
      name: channel.name,
      is_member: channel.botIsMember,
      is_private: channel.private,
      is_archived: channel.archived,
    },
  };
}

export function conversationMembers(workspace: Workspace, args: Args) {
  const { members } = workspace.visibleChannel(requiredText(args, "channel"));
  return { members: members ?? [...workspace.users.keys()] };
}

export function groupMembers(workspace: Workspace, args: Args) {
  const users = workspace.groups.get(requiredText(args, "usergroup"));
  if (!users) throw new SlackError("no_such_subteam");
  return { users };
}

function draftOf(workspace: Workspace, args: Args) {
  const channel = workspace.channelId(requiredText(args, "channel"));
  workspace.requireWritable(channel);
  return { ...messageContent(args), channel, user: BOT.userId, threadTs: optionalText(args, "thread_ts") };
}
