// Why a change is made: the requester's reason, and what git and GitHub say of its code.
import { z } from "zod";
import { groupBy } from "../review/groups.ts";
import { rootLabel, type RootName } from "./names.ts";
import { bold, code, counted, inert, listOf, say, typed, type Phrase } from "./phrase.ts";

export const LONGEST_REASON = 500;
export const COMMITS_SHOWN = 3;
export const AUTHORS_SHOWN = 4;
/** Git is asked for no more. */
export const MOST_COMMITS = 1000;

export const whySchema = z.object({
  /** The request's, if it holds a secret that only the plan knew of, with that masked. */
  reason: z.string().optional(),
  /** The pull request's. */
  title: z.string().optional(),
  /** The newest few of the branch's own or, on the default branch, of those to the root since its last apply. */
  commits: z.array(z.object({ id: z.string(), subject: z.string() })),
  commitCount: z.number(),
  /** One more than is shown, if there are more. */
  authors: z.array(z.string()),
  sinceApply: z.boolean(),
  diffUrl: z.string().optional(),
});
type Why = z.output<typeof whySchema>;

type Explained = RootName & { plan?: { why?: Why } };

/** Without line breaks, and without the characters that reorder the text around them. */
export function oneLine(text: string): string {
  return text
    .replaceAll(/[\u202a-\u202e\u2066-\u2069]/g, "")
    .replaceAll(/[\s\p{Cc}]+/gu, " ")
    .trim();
}

/** At most three lines, for one root or for several together. */
export function whyLines({ request }: { request: { reason?: string } }, roots: Explained[]): Phrase[] {
  const known = roots.flatMap((root) => (root.plan?.why ? [{ ...root.plan.why, root }] : []));
  const given = request.reason && (known.find((why) => why.reason)?.reason ?? request.reason);
  const reason = given ? typed(given).flatMap(inert) : [];
  const [first, ...others] = [reason, whatChanged(known, roots.length > 1), credits(known)].filter(
    ({ length }) => length > 0,
  );
  return first ? [say`${bold("Why:")} ${first}`, ...others] : [];
}

function whatChanged(known: (Why & { root: RootName })[], isOfSeveral: boolean): Phrase {
  const [one] = known;
  if (!one) return [];
  if (one.title) return quoted(one.title);
  const commits = [...new Map(known.flatMap((why) => why.commits).map((c) => [c.id, c.subject])).values()];
  if (commits.length === 0) {
    // Of the run's other roots, it may not be known.
    const names = listOf(
      known.map(({ root }) => code(rootLabel(root))),
      3,
    );
    const files = isOfSeveral ? say`the files of ${names}` : "this root's files";
    return one.sinceApply ? say`No commit has changed ${files} since the last apply.` : [];
  }
  const subjects = listOf([...new Set(commits.slice(0, COMMITS_SHOWN))].map(quoted));
  return say`${subjects}${andMore(known, commits.length)}${one.sinceApply ? ", since the last apply" : ""}`;
}

/** Roots that were last applied at different times share some of their commits, and which ones is not stored. */
function andMore(known: Why[], stored: number): string {
  const most = Math.max(stored, ...known.map(({ commitCount }) => commitCount));
  if (most <= COMMITS_SHOWN) return "";
  const lists = new Set(known.flatMap((why) => (why.commits[0] ? why.commits[0].id + why.commitCount : [])));
  const isWhole = known.every(({ commits, commitCount }) => commits.length === commitCount);
  const isExact = most < MOST_COMMITS && (isWhole || lists.size === 1);
  return ` and ${isExact ? "" : "at least "}${counted(most - COMMITS_SHOWN, "more commit")}`;
}

function credits(known: (Why & { root: RootName })[]): Phrase {
  const authors = [...new Set(known.flatMap((why) => why.authors))];
  const names = listOf(authors.slice(0, AUTHORS_SHOWN).map(inert));
  const by = authors.length > 0 ? say`by ${names}${authors.length > AUTHORS_SHOWN ? " and others" : ""}` : [];
  const diffs = [...groupBy(known, ({ diffUrl }) => diffUrl)].filter(([url]) => url);
  const links = diffs.map(([url = "", [why]]) => ({
    url,
    label: why && diffs.length > 1 ? `code diff for ${rootLabel(why.root)}` : "code diff",
  }));
  return say`${by}${by.length > 0 && links.length > 0 ? " · " : ""}${listOf(links, 3)}`;
}

function quoted(text: string): Phrase {
  return say`“${inert(text)}”`;
}
