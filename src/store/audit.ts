import { z } from "zod";
import type { Redis } from "ioredis";
import { countsSchema } from "../review/changes.ts";
import type { RecordedChange } from "../runs/history.ts";
import { passedFreezesSchema, passedRulesSchema } from "../runs/root.ts";
import { storedChanges, unpack } from "./audit-changes.ts";
import { indexes, parseStored } from "./keys.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";

const text = z.string().optional();
const texts = z.array(z.string()).optional();

export const auditEntrySchema = z.object({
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
  /** Of a run that changes only the state, whose counts may not show that. */
  operation: text,
  link: text,
  requester: text,
  /** The `--reason` of the plan, on the entries of its apply. */
  requestReason: text,
  /** On the same entries, the pull request's title, or else the newest commit's subject. */
  title: text,
  branch: text,
  head: text,
  base: text,
  /** On the entries of an apply, the default branch's head if it had moved from `base` without affecting the root. */
  latestBase: text,
  digest: text,
  approvers: texts,
  /** Who of them did so with Break glass. */
  brokeGlass: text,
  /** The approval rules that Break glass passed. */
  passedRules: passedRulesSchema.optional(),
  passedFreezes: passedFreezesSchema.optional(),
  /** The plan's until its apply has ended, and then what the apply did. */
  counts: countsSchema.optional(),
  /** Set where `counts` are the apply's. Version 0.1 gave the plan's for a failed apply too. */
  counted: z.literal("apply").optional(),
  created: texts,
  /** What a person asked to see of a state. */
  address: text,
  lockId: text,
  until: text,
});
export type AuditEntry = z.output<typeof auditEntrySchema>;

/** What the entry that ends an apply has beside its fields. */
export interface AuditChanges {
  /** Every planned action and how it ended, with masked keys. `/tf history --address` reads them. */
  changes?: RecordedChange[];
}

export const APPLY_EVENTS = ["applied", "apply failed", "interrupted"];
export const HISTORY_EVENTS = new Set([
  ...APPLY_EVENTS,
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
export function audit(tx: Transaction, { changes, ...fields }: Omit<AuditEntry, "at"> & AuditChanges): void {
  const { repo } = fields;
  const entry = { at: new Date(tx.now).toISOString(), ...fields, repo: repo && tx.repoName(repo) };
  const brief = JSON.stringify({ ...entry, created: undefined });
  const kept = changes && storedChanges(changes, entry.created);
  const stored = kept ? { entry: brief, ...kept.fields } : { entry: JSON.stringify(entry) };
  // The entry has the repository's name, which may change.
  const id = repo && repo !== entry.repo ? ["repo", repo] : [];
  tx.command("XADD", indexes.audit, "*", ...Object.entries(stored).flat(), ...id);
  if (repo && kept?.moves) {
    const { dir, workspace } = entry;
    tx.command("RPUSH", indexes.moves(repo), JSON.stringify({ dir, workspace, moves: kept.moves }));
  }
  if (!repo || !HISTORY_EVENTS.has(entry.event)) return;
  for (const list of new Set([indexes.history(repo), indexes.history(repo, entry.dir)])) {
    tx.command("LPUSH", list, brief);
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

const movesSchema = z.object({ dir: text, workspace: text, moves: z.string() });

/** Of each apply that had any. */
export async function readMoves(
  { redis }: Store,
  repo: string,
  covers: (root: { dir?: string; workspace?: string }) => boolean,
): Promise<{ dir?: string; workspace?: string; changes: RecordedChange[] }[]> {
  const name = indexes.moves(repo);
  return (await redis.lrange(name, 0, -1))
    .map((line) => parseStored({ name, schema: movesSchema }, line))
    .filter(covers)
    .map(({ moves, ...root }) => ({ ...root, changes: unpack(moves).changes }));
}

/** The whole log as JSON Lines, oldest first, and as it was written: no migration changes it. */
export async function* auditLines(redis: Redis): AsyncGenerator<string> {
  for (let after = "-"; ;) {
    const page = await redis.xrange(indexes.audit, after, "+", "COUNT", PAGE);
    for (const [id, [, entry = "", name, changes = ""]] of page) {
      after = `(${id}`;
      yield `${name === "changes" ? JSON.stringify({ ...JSON.parse(entry), ...unpack(changes) }) : entry}\n`;
    }
    if (page.length < PAGE) return;
  }
}
