// Slack may take a post and answer with an error, or the process may die before it hears the answer.
import type { ConversationsRepliesResponse } from "@slack/web-api";
import { z } from "zod";
import type { Unconfirmed } from "../../runs/delivery.ts";
import type { Run } from "../../runs/run.ts";
import { MINUTE_MS } from "../../support/time.ts";
import { failureOf, mayPass } from "../errors.ts";
import type { SlackServices } from "../services.ts";
import type { Ledger } from "./ledger.ts";

const CLOCK_SKEW_MS = 5 * MINUTE_MS;
const MOST_PAGES = 10;
/** A post that timed out may land after the first search. */
const SEARCH_AGAIN_MS = MINUTE_MS;
/** A search that fails holds the run's messages back so often, and is given up after so many. */
const [URGENT_SEARCHES, MOST_SEARCHES] = [3, 10];

const taggedSchema = z.object({ metadata: z.object({ event_payload: z.object({ post: z.string() }) }) });

export function metadataOf(run: Run, { id }: Unconfirmed) {
  return { event_type: "tfchat_post", event_payload: { run: run.id, post: id } };
}

export function postIdOf(message: unknown): string | undefined {
  return taggedSchema.safeParse(message).data?.metadata.event_payload.post;
}

/** Looks for each such post in its channel. False if it is worth looking again before anything is posted twice. */
export async function confirmPosts(slack: SlackServices, ledger: Ledger): Promise<boolean> {
  const due = ledger.record.unconfirmed.filter(({ searchAt }) => searchAt <= Date.now());
  let isSettled = true;
  for (const post of due) {
    post.searches++;
    post.searchAt = Date.now() + SEARCH_AGAIN_MS;
    try {
      const found = await search(slack, post);
      if (found?.ts) ledger.confirm(post, { ts: found.ts, thread: threadOf(found), hash: "" });
      else if (Date.now() > post.sentAt + SEARCH_AGAIN_MS) ledger.forget(post);
    } catch (error) {
      const { kind, code } = failureOf(error);
      slack.log.warn({ run: ledger.run.id, code }, "could not look for a post, which may appear twice");
      if (!mayPass(kind) || post.searches >= MOST_SEARCHES) ledger.forget(post);
      else if (post.searches < URGENT_SEARCHES) [isSettled, post.searchAt] = [false, 0];
    }
  }
  if (due.length > 0) await ledger.save();
  return isSettled;
}

/** A message that has replies names itself as its thread. */
function threadOf({ ts, thread_ts = "" }: { ts?: string; thread_ts?: string }): string {
  return thread_ts === ts ? "" : thread_ts;
}

async function search({ client }: SlackServices, post: Unconfirmed) {
  const oldest = ((post.sentAt - CLOCK_SKEW_MS) / 1000).toFixed(6);
  const args = { channel: post.channel, oldest, include_all_metadata: true, limit: 200 };
  const findIn = async (pages: AsyncIterable<ConversationsRepliesResponse>) => {
    let count = 0;
    for await (const { messages = [] } of pages) {
      const found = messages.find((message) => postIdOf(message) === post.id);
      if (found || ++count >= MOST_PAGES) return found;
    }
    return undefined;
  };
  const inChannel = () => findIn(client.paginate("conversations.history", { ...args }));
  if (!post.thread) return inChannel();
  return findIn(client.paginate("conversations.replies", { ...args, ts: post.thread })).catch(
    (error: unknown) => {
      if (failureOf(error).kind !== "thread") throw error;
      return inChannel();
    },
  );
}
