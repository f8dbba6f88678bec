// What git says of the code behind a plan. It informs the approver and decides nothing.
import { LRUCache } from "lru-cache";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { versionChanges } from "../../discovery/version-changes.ts";
import { commitsOf, type Commit } from "../../git/commits.ts";
import { comparison, diffUrl } from "../../git/diff-url.ts";
import type { Plan } from "../../runs/plan.ts";
import { onDefaultBranch, type Source } from "../../runs/run.ts";
import type { StateRecord } from "../../runs/state.ts";
import type { VersionChange } from "../../runs/versions.ts";
import { AUTHORS_SHOWN, COMMITS_SHOWN, MOST_COMMITS, oneLine } from "../../runs/why.ts";
import type { Redactor } from "../../support/redact.ts";
import type { RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { appliedLayout } from "./applied-layout.ts";

type Needs = Pick<WorkerServices, "repositories" | "github" | "log">;

const LONGEST = { subject: 100, title: 150, author: 40, version: 200 };

/** A branch's commits are the same for all its roots. */
const branchCommits = new LRUCache<string, Commit[]>({ max: 20 });

interface History {
  commits: Commit[];
  /** Where the diff begins. */
  from: string;
  title?: string;
}

export interface CodeChange {
  history?: History & { sinceApply: boolean; diffUrl: string | undefined };
  versions?: VersionChange[];
}

/** Against the default branch or, on that branch, against the code that was last applied. Never fails a plan. */
export async function readCodeChange(
  worker: Needs,
  { source, code, layout, state }: { source: Source; code: RootCode; layout: Layout; state: StateRecord },
): Promise<CodeChange> {
  const { repo, root, base, head } = code;
  const sinceApply = onDefaultBranch(source);
  try {
    const before = await (sinceApply
      ? appliedLayout(worker, code, state)
      : worker.repositories.layout(repo, base));
    if (!before) return {};
    const applied = sinceApply ? state.matchesCommit : undefined;
    const [history, versions] = await Promise.all([
      applied ? sinceApplied(worker, code, applied, [before, layout]) : ofBranch(worker, code, source),
      versionChanges(before, layout, root),
    ]);
    const link = history.commits.length > 0 ? linkTo(worker, code, history.from, head) : undefined;
    return { history: { ...history, sinceApply, diffUrl: link }, versions };
  } catch (error) {
    worker.log.warn({ repo: repo.name, dir: root.dir, err: error }, "could not describe the change of code");
    return {};
  }
}

async function ofBranch(
  { repositories }: Needs,
  { repo, base, head }: RootCode,
  source: Source,
): Promise<History> {
  const commits =
    branchCommits.get(base + head) ??
    (await commitsOf(repositories.mirror(repo), { head, without: [base], most: MOST_COMMITS }));
  branchCommits.set(base + head, commits);
  // A diff begins where the branch forked, so all roots can have the run's own base, and one link.
  return { commits, from: source.base, title: source.pull?.title };
}

async function sinceApplied(
  { repositories }: Needs,
  { repo, root, head }: RootCode,
  applied: { base: string; head: string },
  layouts: Layout[],
): Promise<History> {
  const mirror = repositories.mirror(repo);
  const definitions = layouts.flatMap((layout) => rootIn(layout, root) ?? []);
  const range = { head, without: [applied.base, applied.head], most: MOST_COMMITS };
  const paths = [...new Set(definitions.flatMap(({ files }) => files))];
  const own = await commitsOf(mirror, { ...range, paths });
  const mayReadMore = own.length === 0 && definitions.some(({ unknownInputs }) => unknownInputs);
  // A branch that was applied first and merged since is no part of what is left to apply.
  const isMerged =
    (await mirror.isAncestor(applied.base, applied.head)) && (await mirror.isAncestor(applied.head, head));
  return {
    commits: mayReadMore ? await commitsOf(mirror, range) : own,
    from: isMerged ? applied.head : applied.base,
  };
}

function linkTo({ github }: Needs, { repo }: RootCode, from: string, to: string): string | undefined {
  const slug = github?.slugOf(repo);
  return github && slug ? `${github.origin}/${slug}/${comparison(from, to)}` : diffUrl(repo.url, from, to);
}

/** Call it after the review, when the redactor knows the plan's secrets. */
export function summariseCodeChange(
  { history, versions }: CodeChange,
  { changed, reason }: { changed: boolean; reason: string | undefined },
  redactor: Redactor,
): Pick<Plan, "why" | "versions"> {
  // Masked first, since half a secret is not recognised.
  const short = (text: string, most: number) => {
    const characters = Array.from(redactor.scrub(oneLine(redactor.scrub(text))));
    return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
  };
  const masked = reason && redactor.scrub(reason);
  const reasonAlone =
    masked === reason
      ? undefined
      : { reason: masked, commits: [], commitCount: 0, authors: [], sinceApply: false };
  const explains = history && (changed || Boolean(versions?.length));
  return {
    versions: versions?.map(({ kind, name, from, to }) => ({
      kind,
      name: short(name, LONGEST.version),
      from: from && short(from, LONGEST.version),
      to: short(to, LONGEST.version),
    })),
    why: explains
      ? {
          reason: reasonAlone?.reason,
          title: history.title && short(history.title, LONGEST.title),
          commits: history.commits.slice(0, COMMITS_SHOWN).map(({ id, subject }) => ({
            id: id.slice(0, 12),
            subject: short(subject, LONGEST.subject) || id.slice(0, 7),
          })),
          commitCount: history.commits.length,
          authors: [...new Set(history.commits.map(({ author }) => author))]
            .slice(0, AUTHORS_SHOWN + 1)
            .map((author) => short(author, LONGEST.author)),
          sinceApply: history.sinceApply,
          diffUrl: history.diffUrl,
        }
      : reasonAlone,
  };
}
