import { createHmac } from "node:crypto";
import type { PayloadKind } from "./socket-mode.ts";

interface Delivery {
  port: number;
  signingSecret: string;
  kind: PayloadKind;
  payload: object;
  retry: number;
  signal: AbortSignal;
}

/** Posts a signed request to the app's /slack/events and returns the body of its acknowledgement. */
export async function deliverOverHttp({ port, signingSecret, kind, payload, retry, signal }: Delivery) {
  const body = encode(kind, payload);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", signingSecret).update(`v0:${timestamp}:${body}`).digest("hex");
  const response = await fetch(`http://127.0.0.1:${port}/slack/events`, {
    method: "POST",
    headers: {
      "content-type": kind === "events_api" ? "application/json" : "application/x-www-form-urlencoded",
      "x-slack-request-timestamp": timestamp,
      "x-slack-signature": `v0=${signature}`,
      ...(retry > 0 && { "x-slack-retry-num": String(retry), "x-slack-retry-reason": "http_timeout" }),
    },
    body,
    signal,
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`The app did not acknowledge: HTTP ${response.status}`);
  return response.headers.get("content-type")?.includes("json") ? (JSON.parse(text) as unknown) : text;
}

function encode(kind: PayloadKind, payload: object): string {
  if (kind === "events_api") return JSON.stringify(payload);
  const fields = kind === "interactive" ? { payload: JSON.stringify(payload) } : payload;
  return new URLSearchParams(Object.entries(fields)).toString();
}
