// Every hold, lock and decision is stored in one step with an audit entry, and the log is never trimmed. So a store
// that lacks an entry which was once seen in it has lost data, however that came about.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Redis } from "ioredis";
import pLimit from "p-limit";
import { z } from "zod";
import type { Log } from "../support/log.ts";
import { writeWhole } from "../support/whole-file.ts";
import { audit } from "./audit.ts";
import { indexes, keys, type Loss } from "./keys.ts";
import type { Reader } from "./store.ts";
import { Transaction } from "./transaction.ts";

const LOOK = `
local missing = ""
for _, id in ipairs(ARGV) do
  if #redis.call("XRANGE", KEYS[1], id, id) == 0 then missing = id end
end
local last = redis.call("XREVRANGE", KEYS[1], "+", "-", "COUNT", 1)[1]
local time = redis.call("TIME")
return { missing, last and last[1] or "", time[1] * 1000 + math.floor(time[2] / 1000) }`;

const noteSchema = z.object({
  entry: z
    .string()
    .regex(/^\d+-\d+$/)
    .optional(),
  /** Found while the store was not running, and yet to be recorded in it. */
  damage: z.string().optional(),
});
type Note = z.output<typeof noteSchema>;

/** The loss that keeps anything from being applied. */
export async function openLoss(reader: Pick<Reader, "read">): Promise<Loss | undefined> {
  const loss = await reader.read(keys.loss);
  return loss?.accepted ? undefined : loss;
}

/** Lets applies go on. False if the loss is no longer the one that was looked at. */
export async function acceptLoss(redis: Redis, seen: Loss, by: string): Promise<boolean> {
  const tx = new Transaction(redis);
  if ((await openLoss(tx))?.at !== seen.at) return false;
  tx.write(keys.loss, { ...seen, accepted: true });
  audit(tx, { event: "applies resumed", by });
  return (await tx.commit()) === "committed";
}

/** For the next witness in this data folder to report. */
export async function noteDamage(dataDir: string, damage: string): Promise<void> {
  await writeWhole(notePath(dataDir), JSON.stringify({ ...(await readNote(dataDir)), damage }));
}

/** Remembers the newest audit entry, in its process and in its data folder if it has one, and reports its loss. */
export class Witness {
  readonly #redis: Redis;
  readonly #log: Log;
  readonly #dataDir: string | undefined;
  readonly #inTurn = pLimit(1);
  /** Oldest first. A newer entry replaces an older one only once both were found together. */
  readonly #entries = new Set<string>();
  #note: Note;

  private constructor(redis: Redis, log: Log, dataDir: string | undefined, note: Note) {
    this.#redis = redis;
    this.#log = log;
    this.#dataDir = dataDir;
    this.#note = note;
    if (note.entry) this.#entries.add(note.entry);
  }

  static async open(redis: Redis, log: Log, dataDir: string | undefined): Promise<Witness> {
    const witness = new Witness(redis, log, dataDir, dataDir ? await readNote(dataDir) : {});
    await witness.check();
    return witness;
  }

  /** Takes an entry that this process has just written. */
  saw(entry: string): void {
    this.#entries.add(entry);
    if (this.#inTurn.pendingCount === 0) void this.checkIfAble();
  }

  /** When it resolves, any loss that this process can tell is on record. */
  check(): Promise<void> {
    return this.#inTurn(() => this.#check());
  }

  /** The connection logs an outage, and no apply starts without a check. */
  checkIfAble(): Promise<void> {
    return this.check().catch((error: unknown) =>
      this.#log.debug({ err: error }, "could not look for lost data"),
    );
  }

  async #check(): Promise<void> {
    const entries = [...this.#entries];
    const [missing, last, now] = (await this.#redis.eval(LOOK, 1, indexes.audit, ...entries)) as [
      string,
      string,
      number,
    ];
    const { damage } = this.#note;
    let newest = last;
    if (damage) newest = (await this.#report({ at: now, why: damage })) ?? last;
    else if (missing)
      newest = (await this.#report({ at: now, why: describeGap(last, missing) }, timeOf(missing))) ?? last;

    const unchecked = [...this.#entries].filter((entry) => !entries.includes(entry));
    this.#entries.clear();
    for (const entry of [newest, ...unchecked]) if (entry) this.#entries.add(entry);
    if (damage || (newest || undefined) !== this.#note.entry)
      await this.#save({ entry: newest || undefined });
  }

  /** Returns the audit entry, unless the loss is on record already: every process and data folder finds it. */
  async #report(loss: Loss, writtenAt = Infinity): Promise<string | undefined> {
    for (;;) {
      const tx = new Transaction(this.#redis);
      if (writtenAt < ((await tx.read(keys.loss))?.at ?? 0)) return undefined;
      tx.write(keys.loss, loss);
      audit(tx, { event: "data lost", reason: loss.why });
      if ((await tx.commit()) !== "committed") continue;
      this.#log.error(
        { why: loss.why },
        "the store has lost data, so nothing is applied: run tfchat recover",
      );
      return tx.auditEntry;
    }
  }

  async #save(note: Note): Promise<void> {
    this.#note = note;
    if (!this.#dataDir) return;
    // An older note raises no false alarm, so a full disk need not stop anything.
    await writeWhole(notePath(this.#dataDir), JSON.stringify(note), { flush: false }).catch(
      (error: unknown) =>
        this.#log.warn({ err: error }, "could not note the newest audit entry in the data folder"),
    );
  }
}

/** Beside the store's own folder, so that it outlasts deleting or restoring that. */
function notePath(dataDir: string): string {
  return join(dataDir, "last-seen");
}

function readNote(dataDir: string): Promise<Note> {
  return readFile(notePath(dataDir), "utf8")
    .then((text) => noteSchema.parse(JSON.parse(text)))
    .catch(() => ({}));
}

/** By the server's clock. */
function timeOf(entry: string): number {
  return Number.parseInt(entry);
}

function describeGap(last: string, missing: string): string {
  const [kept, lost] = [last, missing].map((entry) => entry && new Date(timeOf(entry)).toISOString());
  const what = `The audit log lacks an entry of ${lost}`;
  if (!last) return `${what}, and is empty.`;
  return timeOf(last) <= timeOf(missing) ? `${what}, and ends at ${kept}.` : `${what}.`;
}
