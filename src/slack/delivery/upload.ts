import { Readable } from "node:stream";
import { WebAPIHTTPError, WebAPIRateLimitedError, WebAPIRequestError, type WebClient } from "@slack/web-api";
import { request } from "undici";
import { loadLongDiff } from "../../store/plans.ts";
import type { Store } from "../../store/store.ts";
import type { Document } from "../messages/documents.ts";
import type { Place } from "./ledger.ts";

/** Of silence. The whole upload may take longer. */
const TIMEOUT_MS = 30_000;

/** A document's text, with the long diffs that are still kept in place of their ends. Not yet scrubbed. */
export async function* wholeBody(store: Store, { body, diffs = [] }: Document): AsyncIterable<string> {
  let at = 0;
  for (const { plan, ends } of diffs) {
    const start = body.indexOf(ends, at);
    if (start < 0) continue;
    yield body.slice(at, start);
    yield* (await loadLongDiff(store, plan)) ?? [ends];
    at = start + ends.length;
  }
  yield body.slice(at);
}

/** The steps of `filesUploadV2`, which would hold several copies of the file. */
export async function uploadFile(
  client: WebClient,
  place: Place,
  { name, comment, content }: { name: string; comment: string; content: Buffer[] },
): Promise<void> {
  const size = content.reduce((sum, { length }) => sum + length, 0);
  const { upload_url = "", file_id = "" } = await client.files.getUploadURLExternal({
    filename: name,
    length: size,
  });
  const { statusCode, headers, body } = await request(upload_url, {
    method: "POST",
    headers: { "content-type": "application/octet-stream", "content-length": String(size) },
    body: Readable.from(content),
    headersTimeout: TIMEOUT_MS,
    bodyTimeout: TIMEOUT_MS,
  }).catch((error: Error) => {
    throw new WebAPIRequestError(error);
  });
  await body.dump();
  const retryAfter = Number(headers["retry-after"]);
  if (statusCode === 429 && retryAfter >= 0) throw new WebAPIRateLimitedError(retryAfter);
  if (statusCode !== 200) throw new WebAPIHTTPError(statusCode, "The file was not taken", {});
  await client.files.completeUploadExternal({
    files: [{ id: file_id, title: name }],
    channel_id: place.channel,
    ...(place.thread && { thread_ts: place.thread }),
    initial_comment: comment,
  });
}
