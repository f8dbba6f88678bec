import { messagePayload } from "./payloads.ts";
import { optionalText, requiredText, SlackError, type Args } from "./validation.ts";
import type { Message, Workspace } from "./workspace.ts";

/** Newest first, without replies. */
export function channelHistory(workspace: Workspace, scopes: Set<string>, args: Args) {
  const messages = readable(workspace, scopes, args).filter(({ threadTs }) => !threadTs);
  return pageOf(since(messages, args).toReversed(), args);
}

/** The parent, then its replies, oldest first. */
export function threadReplies(workspace: Workspace, scopes: Set<string>, args: Args) {
  const messages = readable(workspace, scopes, args);
  const parent = messages.find(({ ts }) => ts === requiredText(args, "ts"));
  if (!parent) throw new SlackError("thread_not_found");
  const replies = messages.filter(({ threadTs }) => threadTs === parent.ts);
  return pageOf([parent, ...since(replies, args)], args);
}

function readable(workspace: Workspace, scopes: Set<string>, args: Args): Message[] {
  const id = requiredText(args, "channel");
  const scope = workspace.visibleChannel(id).private ? "groups:history" : "channels:history";
  if (!scopes.has(scope)) throw new SlackError("missing_scope", scope);
  workspace.requireMembership(id);
  return workspace.messages.filter(({ channel, visibleTo }) => channel === id && !visibleTo);
}

function since(messages: Message[], args: Args): Message[] {
  return messages.filter(({ ts }) => Number(ts) > Number(optionalText(args, "oldest") ?? 0));
}

/** Without `include_all_metadata`, Slack gives only the type of a message's metadata. */
function pageOf(messages: Message[], args: Args) {
  const start = Number(args.cursor ?? 0);
  const end = start + Number(args.limit ?? 100);
  const whole = ["true", "1"].includes(String(args.include_all_metadata));
  return {
    messages: messages.slice(start, end).map((message) => ({
      ...messagePayload(message),
      metadata: whole ? message.metadata : message.metadata && { event_type: message.metadata.event_type },
    })),
    has_more: end < messages.length,
    response_metadata: { next_cursor: end < messages.length ? String(end) : "" },
  };
}
