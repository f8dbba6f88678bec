import { z } from "zod";
import { knownRepoSchema } from "../config/identity.ts";
import { branchRecordSchema } from "../runs/branch.ts";
import { deliverySchema } from "../runs/delivery.ts";
import { freezeSchema } from "../runs/freezes.ts";
import { rootKey, type RootId, type RootName } from "../runs/names.ts";
import { reportAttemptSchema } from "../runs/report-pace.ts";
import { rootRecordSchema } from "../runs/root-record.ts";
import { rootSchema } from "../runs/root.ts";
import { runSchema } from "../runs/run.ts";
import { directoryLockSchema, stateRecordSchema } from "../runs/state.ts";
import { taskSchema } from "../runs/tasks.ts";

/** A Redis key that holds a T as JSON. */
export interface Key<T> {
  name: string;
  schema: z.ZodType<T>;
}

export function keyName(...parts: string[]): string {
  return ["tfchat", ...parts.map(encodeURIComponent)].join(":");
}

export function key<T>(schema: z.ZodType<T>, ...parts: string[]): Key<T> {
  return { name: keyName(...parts), schema };
}

/** The error names fields and never values, which may be secret. */
export function parseStored<T>({ name, schema }: Key<T>, json: string): T {
  const { data, error } = schema.safeParse(JSON.parse(json));
  if (error)
    throw new Error(`The stored ${name} is not as this release writes it: ${z.prettifyError(error)}`);
  return data;
}

const [text, number] = [z.string(), z.number()];
const locks = z.array(directoryLockSchema.omit({ repo: true }));
const tasks = z.array(taskSchema);
const hashes = z.record(text, text);
const attempts = z.record(text, reportAttemptSchema);
const members = z.array(text);
export const workerSchema = z.object({ name: text, configDigest: text });
/** `at` is when it was found, by the server's clock. */
const lossSchema = z.object({ at: number, why: text, accepted: z.boolean().optional() });
export type Loss = z.output<typeof lossSchema>;
const converged = z.object({ head: text, run: text, seenAt: number.optional() });

export const keys = {
  format: key(number, "format"),
  /** The format that the data is still being brought from. */
  migratingFrom: key(number, "migrating-from"),
  migrator: key(text, "migrator"),
  /** Each transaction of one process reads it, so that changing it voids those still on their way. */
  fence: (process: string) => key(text, "fence", process),
  /** The latest loss of stored data. Nothing is applied until an admin has accepted it. */
  loss: key(lossSchema, "loss"),
  repositories: key(z.array(knownRepoSchema), "repositories"),
  firstCommits: (repo: string) => key(members, "first-commits", repo),
  /** The digest of the config that the Slack role last published, and that config, sealed. */
  configDigest: key(text, "config-digest"),
  config: key(text, "config"),
  /** When the Slack role last started with a new secret key. It is kept as long as runs are. */
  keyChangedAt: key(number, "key-changed-at"),
  /** A running worker, and the digest of its own config. */
  worker: (id: string) => key(workerSchema, "worker", id),
  run: (id: string) => key(runSchema, "run", id),
  root: (id: RootId) => key(rootSchema, "root", rootKey(id)),
  tasks: (run: string) => key(tasks, "tasks", run),
  /** Counts every change to a run or its roots. */
  revision: (run: string) => key(number, "revision", run),
  /** While it exists, only a transaction that reserves the run may change it. */
  reservation: (run: string) => key(number, "reservation", run),
  /** The token of the job that works on a root; it expires unless that job renews it. */
  lease: (id: RootId) => key(text, "lease", rootKey(id)),
  delivery: (run: string) => key(deliverySchema, "delivery", run),
  runInThread: (channel: string, ts: string) => key(text, "thread", channel, ts),
  state: (stateKey: string) => key(stateRecordSchema, "state", stateKey),
  record: (repo: string, { dir, workspace }: RootName) =>
    key(rootRecordSchema, "record", repo, dir, workspace),
  locks: (repo: string) => key(locks, "locks", repo),
  freezes: key(z.array(freezeSchema), "freezes"),
  branch: (repo: string, branch: string) => key(branchRecordSchema, "branch", repo, branch),
  /** The latest requests for a branch or a pull request that ended before they had roots. */
  unstarted: (repo: string, target: string) => key(members, "unstarted", repo, target),
  reported: (repo: string, branch: string) => key(hashes, "reported", repo, branch),
  reportAttempts: (repo: string, branch: string) => key(attempts, "report-attempts", repo, branch),
  /** The present names of renamed GitHub repositories, by the names in tfchat.yml. */
  renamedOnGitHub: key(hashes, "renamed-on-github"),
  converge: (repo: string) => key(converged, "converge", repo),
  /** The head of a pull request that autoplan last planned. */
  autoplanned: (repo: string, pull: number) => key(text, "autoplanned", repo, String(pull)),
  /** The run that a drift schedule last made. */
  lastDriftCheck: (schedule: string) => key(text, "last-sweep", schedule),
  group: (id: string) => key(members, "group", id),
  once: (...parts: string[]) => key(number, "once", ...parts),
};

/** Keys of sets, lists, hashes and streams. */
export const indexes = {
  unfinished: keyName("unfinished"),
  undelivered: keyName("undelivered"),
  unreported: keyName("unreported"),
  owedJobs: keyName("owed-jobs"),
  runsByAge: keyName("runs"),
  runsOf: (user: string) => keyName("runs-of", user),
  queuedBy: (user: string) => keyName("queued-by", user),
  unplanned: (run: string) => keyName("unplanned", run),
  heldStates: keyName("held"),
  statesOfLineage: (lineage: string) => keyName("lineage", lineage),
  recordsOf: (repo: string) => keyName("records", repo),
  creators: (stateKey: string) => keyName("creators", stateKey),
  /** The keys that the migration under way has converted. */
  migrated: keyName("migrated"),
  audit: keyName("audit"),
  /** A copy of the moves in the audit log, so that a search need not pass over the log for them. */
  moves: (repo: string) => keyName("moves", repo),
  history: (repo: string, dir = "") => keyName("history", repo, dir),
};
