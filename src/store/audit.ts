import { z } from "zod";
import type { Redis } from "ioredis";
import { countsSchema } from "../review/changes.ts";
import { passedFreezesSchema, passedRulesSchema } from "../runs/root.ts";
import { indexes, parseStored } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const text = z.string().optional();
const texts = z.array(z.string()).optional();

const auditEntrySchema = z.object({
  at: z.string(),
  event: z.string(),
  /** A Slack user, or the rule that acted. Absent for the bot's own steps. */
  by: text,
  reason: text,
  /** Its key in tfchat.yml at the time. A change of that file has none. */
  repo: text,
  dir: text,
  workspace: text,
  run: text,
  link: text,
  requester: text,
  /** The `--reason` of the plan, on the entries of its apply. */
  requestReason: text,
  branch: text,
  head: text,
  base: text,
  digest: text,
  approvers: texts,
  /** The approval rules that Break glass passed. */
  passedRules: passedRulesSchema.optional(),
  passedFreezes: passedFreezesSchema.optional(),
  /** The plan's until its apply has ended, and then what the apply did. */
  counts: countsSchema.optional(),
  /** Set where `counts` are the apply's. Version 0.1 gave the plan's for a failed apply too. */
  counted: z.literal("apply").optional(),
  created: texts,
  lockId: text,
  until: text,
});
export type AuditEntry = z.output<typeof auditEntrySchema>;

const HISTORY_EVENTS = new Set([
  "applied",
  "apply failed",
  "interrupted",
  "locked",
  "unlocked",
  "frozen",
  "unfrozen",
  "freeze ended",
  "force-unlocked",
  "hold released",
]);
export const HISTORY_LENGTH = 100;
const PAGE = 1000;

/** `fields.repo` is the repository's ID. */
export function audit(tx: Transaction, fields: Omit<AuditEntry, "at">): void {
  const { repo } = fields;
  const entry = { at: new Date(tx.now).toISOString(), ...fields, repo: repo && tx.repoName(repo) };
  tx.command("XADD", indexes.audit, "*", "entry", JSON.stringify(entry));
  if (!repo || !HISTORY_EVENTS.has(entry.event)) return;
  for (const list of new Set([indexes.history(repo), indexes.history(repo, entry.dir)])) {
    tx.command("LPUSH", list, JSON.stringify({ ...entry, created: undefined }));
    tx.command("LTRIM", list, 0, HISTORY_LENGTH - 1);
  }
}

/** Newest first. */
export async function readHistory({ redis }: Store, repo: string, dir?: string): Promise<AuditEntry[]> {
  const name = indexes.history(repo, dir);
  return (await redis.lrange(name, 0, -1)).map((line) =>
    parseStored({ name, schema: auditEntrySchema }, line),
  );
}

/** The whole log as JSON Lines, oldest first, and as it was written: no migration changes it. */
export async function* auditLines(redis: Redis): AsyncGenerator<string> {
  for (let after = "-"; ;) {
    const page = await redis.xrange(indexes.audit, after, "+", "COUNT", PAGE);
    for (const [id, [, entry]] of page) {
      after = `(${id}`;
      yield `${entry}\n`;
    }
    if (page.length < PAGE) return;
  }
}
