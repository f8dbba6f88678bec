import { rulesFor, type RootRules } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { EditKind, EditRequest } from "../../runs/edits.ts";
import type { RootName } from "../../runs/names.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import type { Run, Source } from "../../runs/run.ts";
import type { Redactor } from "../../support/redact.ts";
import type { RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { selectRoots } from "../start/select-roots.ts";

export interface Asked<Kind extends EditKind = EditKind> {
  run: Run;
  repo: RepoConfig;
  /** The branch as the remote has it. */
  source: Source;
  edit: EditRequest<Kind>;
}

export interface Writing<Kind extends EditKind = EditKind> extends Asked<Kind> {
  roots: RootName[];
  redactor: Redactor;
  /** The run was cancelled, or the worker is stopping. */
  signal: AbortSignal;
}

export interface Draft {
  /** In this worker's mirror, and a descendant of the source's head. */
  commit: string;
  /** The roots to plan. */
  roots: RootName[];
  /** For the thread. */
  summary: Phrase;
  /** For the card. */
  caution?: Phrase;
  /** Makes it a preview. The default branch and forks need no mention. */
  whyNotPushed?: Phrase;
  /** It is pushed there, in place of the source's branch. */
  newBranch?: string;
  /** A preview gives these in place of a patch. */
  commands?: string;
}

/** No commit is needed: the run goes on as a plain plan of this branch, or of the default one. */
export interface Instead {
  instead: { branch?: string; roots: RootName[] };
  /** For the thread. */
  summary: Phrase;
}

/** Writes one kind of commit. A crash may repeat any of its steps. */
export interface Author<Kind extends EditKind = EditKind> {
  /** Runs no engine. The requester must be allowed to plan them, and they decide which pool writes. */
  roots(worker: WorkerServices, asked: Asked<Kind>): Promise<RootName[]>;
  write(worker: WorkerServices, writing: Writing<Kind>): Promise<Draft | Instead | { nothing: Phrase }>;
  /** Before the plan begins. The thread gets its words. */
  afterPush?(
    worker: WorkerServices,
    asked: Asked<Kind>,
    pushed: { branch: string; commit: string },
  ): Promise<Phrase | undefined>;
}

/** Those that a plan with the same arguments would have. */
export async function namedRoots(
  worker: WorkerServices,
  { repo, run, source }: Omit<Asked, "edit">,
): Promise<RootName[]> {
  const { roots } = await selectRoots(worker, repo, run, source);
  return roots.map(({ dir, workspace }) => ({ dir, workspace }));
}

/** A root's code as the branch has it, or with a trial commit as its `head`. */
export function editCode(
  { repo, source }: Omit<Asked, "edit">,
  root: RootName,
  head = source.head,
): RootCode {
  const { branch, base, fetchedAt, pull } = source;
  return { repo, branch, base, head, fetchedAt, pull, root };
}

/** Why nothing is pushed, if one of the roots does not have `key`. */
export function lacking(
  repo: RepoConfig,
  roots: RootName[],
  key: keyof RootRules & `push_${string}`,
): Phrase | undefined {
  const dirs = [...new Set(roots.filter((root) => !rulesFor(repo, root)[key]).map(({ dir }) => dir))];
  return dirs.length > 0
    ? say`tfchat.yml does not set ${code(`${key}: true`)} for ${listOf(dirs.map(code), 5)}.`
    : undefined;
}
