// Messages to a channel that belong to no run. Each is stored with what it tells of, and kept until Slack has it.
import { nanoid } from "nanoid";
import { z } from "zod";
import { phraseSchema, type Phrase } from "../runs/phrase.ts";
import { key } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const announcementSchema = z.object({
  id: z.string(),
  channel: z.string(),
  text: phraseSchema,
  since: z.number(),
  /** Until then, the process that took it is sending it, or waits to try again. */
  takenUntil: z.number(),
});
export type Announcement = z.output<typeof announcementSchema>;

const unsent = key(z.array(announcementSchema), "announcements");

export async function announce(tx: Transaction, channels: string[], text: Phrase): Promise<void> {
  const added = channels.map((channel) => ({ id: nanoid(), channel, text, since: tx.now, takenUntil: 0 }));
  if (added.length > 0) tx.write(unsent, [...((await tx.read(unsent)) ?? []), ...added]);
}

/** The oldest that is due, which no other process takes for `forMs`. Each channel gets its own in order. */
export function takeAnnouncement(store: Store, forMs: number): Promise<Announcement | undefined> {
  return store.transact(async (tx) => {
    const all = (await tx.read(unsent)) ?? [];
    const due = all.find(
      (one) => one.takenUntil <= tx.now && all.find(({ channel }) => channel === one.channel) === one,
    );
    if (due)
      tx.write(
        unsent,
        all.map((one) => (one === due ? { ...one, takenUntil: tx.now + forMs } : one)),
      );
    return due;
  });
}

export function dropAnnouncement(store: Store, { id }: Announcement): Promise<void> {
  return store.transact(async (tx) =>
    tx.write(
      unsent,
      ((await tx.read(unsent)) ?? []).filter((one) => one.id !== id),
    ),
  );
}
