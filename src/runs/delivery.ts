import { z } from "zod";

const postedSchema = z.object({
  channel: z.string(),
  ts: z.string(),
  hash: z.string(),
  /** The thread in which Slack put it. Empty for the channel itself. */
  thread: z.string().optional(),
  /** A hash of its headline and buttons. */
  gist: z.string().optional(),
  /** The threads of the cards that this one has replaced. */
  earlier: z.array(z.string()).optional(),
});
export type Posted = z.output<typeof postedSchema>;

/** A post that Slack may have taken. It is stored before it is sent, and its metadata holds its `id`. */
const unconfirmedSchema = z.object({
  id: z.string(),
  key: z.string(),
  /** The keys that count as told once it has arrived. */
  covers: z.array(z.string()).optional(),
  /** The message that could not be edited. */
  replaces: z.string().optional(),
  channel: z.string(),
  thread: z.string().optional(),
  sentAt: z.number(),
  searches: z.number(),
  searchAt: z.number(),
});
export type Unconfirmed = z.output<typeof unconfirmedSchema>;

/** How the last tries to send one message have failed. */
const setbackSchema = z.object({
  kind: z.string(),
  code: z.string(),
  channel: z.string(),
  tries: z.number(),
  firstAt: z.number(),
  lastAt: z.number(),
  /** The run's, at the last try. */
  revision: z.number().optional(),
});
export type Setback = z.output<typeof setbackSchema>;

/** What has reached Slack of one run. */
export const deliverySchema = z.object({
  messages: z.record(z.string(), postedSchema),
  unconfirmed: z.array(unconfirmedSchema).default([]),
  /** Copies that are no longer kept current, and must lose their buttons. */
  obsolete: z.array(z.object({ channel: z.string(), ts: z.string(), tries: z.number() })).default([]),
  setbacks: z.record(z.string(), setbackSchema).default({}),
  /** Hashes of what has been said in private about the setbacks. */
  explained: z.array(z.string()).default([]),
  /** Passes in a row that ended in a way that suggests an outage. */
  failures: z.number(),
  notBefore: z.number(),
  /** How often it has been saved. */
  saves: z.number().default(0),
  /** Its card could not be posted, and the run was cancelled for it. */
  abandoned: z.boolean().optional(),
});
export type Delivery = z.output<typeof deliverySchema>;
