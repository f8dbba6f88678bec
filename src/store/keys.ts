import type { DirectoryLock, StateRecord } from "../runs/holds.ts";
import { rootKey, type RootId, type RunRoot } from "../runs/root.ts";
import type { RootName, Run } from "../runs/run.ts";
import type { RootRecord } from "../runs/standing.ts";

/** A Redis key that holds a T as JSON. */
export type Key<T> = string & { readonly holds?: T };

/** The latest runs of one branch: what a newer plan supersedes, and what GitHub is told. */
export interface BranchRecord {
  latestRun: string;
  createdAt: number;
  affected: RootName[];
  /** By root label, oldest first. */
  roots: Record<string, RootId[]>;
}

/** What has reached Slack of one run. */
export interface Delivery {
  messages: Record<string, { channel: string; ts: string; hash: string }>;
  failures: number;
  notBefore: number;
  /** The bot is not in the channel, and the run was cancelled for it. */
  abandoned?: boolean;
}

export function key<T>(...parts: string[]): Key<T> {
  return ["tfchat", ...parts.map(encodeURIComponent)].join(":");
}

export const keys = {
  format: key<number>("format"),
  run: (id: string) => key<Run>("run", id),
  root: (id: RootId) => key<RunRoot>("root", rootKey(id)),
  /** Counts every change to a run or its roots. */
  revision: (run: string) => key<number>("revision", run),
  /** The token of the job that works on a root; it expires unless that job renews it. */
  lease: (id: RootId) => key<string>("lease", rootKey(id)),
  delivery: (run: string) => key<Delivery>("delivery", run),
  runInThread: (channel: string, ts: string) => key<string>("thread", channel, ts),
  state: (stateKey: string) => key<StateRecord>("state", stateKey),
  record: (repo: string, { dir, workspace }: RootName) => key<RootRecord>("record", repo, dir, workspace),
  locks: (repo: string) => key<DirectoryLock[]>("locks", repo),
  branch: (repo: string, branch: string) => key<BranchRecord>("branch", repo, branch),
  reported: (repo: string, branch: string) => key<Record<string, string>>("reported", repo, branch),
  converge: (repo: string) => key<{ head: string; run: string }>("converge", repo),
  /** The head of a pull request that autoplan last planned. */
  autoplanned: (repo: string, pull: number) => key<string>("autoplanned", repo, String(pull)),
  /** The run that a drift schedule last made. */
  lastSweep: (schedule: string) => key<string>("last-sweep", schedule),
  group: (id: string) => key<string[]>("group", id),
  once: (...parts: string[]) => key<number>("once", ...parts),
};

/** Keys of sets, lists, hashes and streams. */
export const indexes = {
  unfinished: key("unfinished"),
  undelivered: key("undelivered"),
  unreported: key("unreported"),
  runsByAge: key("runs"),
  runsOf: (user: string) => key("runs-of", user),
  queuedBy: (user: string) => key("queued-by", user),
  heldStates: key("held"),
  recordsOf: (repo: string) => key("records", repo),
  creators: (stateKey: string) => key("creators", stateKey),
  audit: key("audit"),
  history: (repo: string, dir = "") => key("history", repo, dir),
};
