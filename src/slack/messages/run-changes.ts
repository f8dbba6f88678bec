import { groupBy } from "../../review/groups.ts";
import { bold, counted, listOf, plainText, say, type Phrase } from "../../runs/phrase.ts";
import type { Plan } from "../../runs/plan.ts";
import { removesAny, type RunRoot } from "../../runs/root.ts";
import { changeLines, hidesValues } from "../../runs/shown-changes.ts";
import { isFinal, isPlanning } from "../../runs/transitions.ts";
import { context, preformatted, section, sections, type Blocks } from "./blocks.ts";
import { lossPhrases, riskPhrases } from "./change-blocks.ts";
import { rootName } from "./words.ts";

interface Changing {
  root: RunRoot;
  plan: Plan;
}

const MOST_ROOTS_NAMED = 3;

/** The losses, risks and changes of several roots: of those that may yet be applied, or else of those that were. */
export function runChangeBlocks(roots: RunRoot[], room: number): Blocks {
  const planned = roots.flatMap((root) =>
    !isPlanning(root) && root.plan?.changed ? { root, plan: root.plan } : [],
  );
  const ahead = planned.filter(({ root }) => !isFinal(root));
  const isOver = roots.every(isFinal);
  const changing = isOver ? planned.filter(({ root }) => root.status === "applied") : ahead;
  const unjudged = changing.filter(({ plan }) => plan.riskCount === undefined);
  const tense = isOver ? "past" : "future";
  return [
    saidOnce(say`⚠️ ${bold(isOver ? "What was lost" : "What is lost")}`, changing, room, (plan) => ({
      phrases: lossPhrases(plan, tense),
      isCut: (plan.losses?.length ?? 0) < (plan.lossCount ?? 0),
    })),
    saidOnce(say`🚨 ${bold("Risks")}`, changing, room, (plan) => ({
      phrases: riskPhrases(plan),
      isCut: (plan.risks?.length ?? 0) < (plan.riskCount ?? 0),
    })),
    unjudged.length > 0 &&
      context(say`An earlier version of tfchat planned ${namesOf(unjudged)}, and looked for no risks.`),
    changesByRoots(changing, room),
  ];
}

function namesOf(changing: Changing[]): Phrase {
  return listOf(
    changing.map(({ root }) => rootName(root)),
    MOST_ROOTS_NAMED,
  );
}

/** Each sentence once, with the roots of which it is true. Every root's first comes before any root's second. */
function saidOnce(
  title: Phrase,
  changing: Changing[],
  room: number,
  read: (plan: Plan) => { phrases: Phrase[]; isCut: boolean },
): Blocks {
  const readings = changing.map((of) => ({ of, ...read(of.plan) }));
  const said = readings.flatMap(({ of, phrases }) => phrases.map((phrase, place) => ({ of, phrase, place })));
  const likes = [...groupBy(said, ({ phrase }) => plainText(phrase)).values()].toSorted(
    (a, b) => a[0]!.place - b[0]!.place || a.length - b.length,
  );
  if (likes.length === 0) return [];
  const most = Math.ceil(room / 2);
  const withMore = new Set([
    ...likes.slice(most).flatMap((like) => like.map(({ of }) => of)),
    ...readings.flatMap(({ of, isCut }) => (isCut ? of : [])),
  ]);
  return sections([
    title,
    ...likes.slice(0, most).map((like) => say`In ${namesOf(like.map(({ of }) => of))}: ${like[0]!.phrase}`),
    ...(withMore.size > 0 ? [say`… and more in ${namesOf([...withMore])}. Read the thread first.`] : []),
  ]);
}

function caveat(set: Changing[]): string {
  const areEqual = new Set(set.map(({ plan }) => plan.fingerprint)).size === 1;
  return !areEqual && hidesValues(set[0]!.plan) ? ". Values that are not shown may differ." : "";
}

/** What is dangerous comes first, then what most roots do, then the exceptions to that. */
function changesByRoots(changing: Changing[], room: number): Blocks {
  const grouped = changing.filter(({ plan }) => plan.groupsDigest !== undefined);
  const sets = [...groupBy(grouped, ({ plan }) => plan.groupsDigest).values()];
  const largest = Math.max(...sets.map(({ length }) => length));
  const rank = (set: Changing[]) => {
    const { root, plan } = set[0]!;
    if (removesAny(root) || plan.riskCount) return 0;
    return set.length === largest ? 1 : 1 + set.length;
  };
  const ranked = sets.toSorted((a, b) => rank(a) - rank(b));
  const most = Math.ceil(room / 5);
  const hidden = ranked.slice(most).flat();
  return [
    ranked
      .slice(0, most)
      .map((set) => [
        section(
          set.length === 1
            ? say`${bold("Changes")} in ${namesOf(set)}`
            : say`${bold(`The same changes in ${set.length} roots`)}: ${namesOf(set)}${caveat(set)}`,
        ),
        preformatted(changeLines(set[0]!.plan, sets.length === 1 ? room : Math.ceil(room / 2)).join("\n")),
      ]),
    hidden.length > 0 &&
      context(say`Other changes in ${counted(hidden.length, "root")} are in the thread: ${namesOf(hidden)}.`),
  ];
}
