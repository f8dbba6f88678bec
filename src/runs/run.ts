import type { DriftEntry } from "./drift.ts";
import type { Phrase } from "./phrase.ts";

export interface RootName {
  dir: string;
  workspace: string;
}

export interface PlanOptions {
  targets: string[];
  replace: string[];
  destroy: boolean;
}

export interface Request extends PlanOptions {
  branch?: string;
  pull?: number;
  dirs: string[];
  all: boolean;
  workspace?: string;
  /** Exact roots, when a button asks for what an earlier run named. */
  roots?: RootName[];
  fix?: boolean;
}

export interface Source {
  branch: string;
  defaultBranch: string;
  head: string;
  base: string;
  fetchedAt: number;
  /** Whether statuses and comments go to GitHub. */
  onGitHub: boolean;
  pull?: { number: number; url: string; author: string; fork: boolean };
}

/** One request and its Slack thread. Its roots are stored apart, so that they change independently. */
export interface Run {
  id: string;
  kind: "plan" | "lint" | "drift" | "converge";
  trigger: "person" | "pull request" | "schedule" | "merge";
  createdAt: number;
  repo: string;
  channel: string;
  /** The existing thread in which the run was asked for. */
  thread?: string;
  link?: string;
  requester?: string;
  responseUrl?: string;
  request: Request;
  /** The drift schedule that made the run. */
  schedule?: string;
  startAttempts: number;
  source?: Source;
  rootCount: number;
  leftBehind: { dir: string; state: string }[];
  /** Why the run ended before it had roots. */
  refusal?: Phrase;
  /** Set once the step that follows the last root of a drift or lint run is done. */
  conclusion?: { drift?: DriftEntry[]; text?: Phrase };
}

export const DEFAULT_WORKSPACE = "default";

export const ORDINARY: PlanOptions = { targets: [], replace: [], destroy: false };

export function rootLabel({ dir, workspace }: RootName): string {
  return workspace === DEFAULT_WORKSPACE ? dir : `${dir} -w ${workspace}`;
}

export function onDefaultBranch(source: Source | undefined): boolean {
  return source !== undefined && source.branch === source.defaultBranch;
}

/** Only a plan of the whole root, with no flag, says how the root stands. */
export function isOrdinary({ targets, replace, destroy }: PlanOptions): boolean {
  return targets.length === 0 && replace.length === 0 && !destroy;
}

export function sourceOf(run: Run): Source {
  if (!run.source) throw new Error(`Run ${run.id} has roots but no source`);
  return run.source;
}

export function isStarting(run: Run): boolean {
  return !run.source && !run.refusal;
}

export function isPickedByChange({ kind, request, source }: Run): boolean {
  const chosen = request.dirs.length > 0 || request.roots !== undefined || request.all;
  return kind === "plan" && !chosen && !onDefaultBranch(source);
}
