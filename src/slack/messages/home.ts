import type { HomeView } from "@slack/types";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { isGroup } from "../../runs/people.ts";
import {
  code,
  inChannel,
  listOf,
  person,
  say,
  since,
  thread,
  type Phrase,
  type RunLink,
} from "../../runs/phrase.ts";
import { describeOrphan } from "../../runs/retirement.ts";
import type { Acknowledgement, Drift, Orphan } from "../../runs/root-record.ts";
import type { RunView } from "../../runs/policy-context.ts";
import { runLine } from "./answers.ts";
import { context, flatten, joined, lines, plain, section, sections, type Blocks } from "./blocks.ts";
import { acknowledgementLine, DRIFT_WORDS } from "./drift-report.ts";

const MOST_PER_LIST = 20;

export interface Home {
  /** With the approval rules that wait for the viewer. */
  awaitingViewer: { view: RunView; rules: Phrase[] }[];
  ownRuns: RunView[];
  holds: Phrase[];
  drifted: {
    repoName: string;
    root: RootName;
    drift: Drift;
    acknowledgement?: Acknowledgement;
    report?: RunLink;
  }[];
  orphans?: { repoName: string; root: RootName; orphan: Orphan }[];
  /** User groups and channels whose members Slack did not list. */
  unread: string[];
  hasRepos: boolean;
}

function list(title: string, items: Phrase[], empty: string): Blocks {
  return [
    { type: "header", text: plain(title) },
    items.length > 0 ? sections(items.slice(0, MOST_PER_LIST)) : context([empty]),
    items.length > MOST_PER_LIST && context([`… and ${items.length - MOST_PER_LIST} more.`]),
  ];
}

function driftLine({ repoName, root, drift, acknowledgement, report }: Home["drifted"][number]): Phrase {
  const line = joined([
    [code(`${repoName} ${rootLabel(root)}`)],
    [drift.kinds.map((kind) => DRIFT_WORDS[kind]).join("; ")],
    [since(drift.since)],
    report && [thread(report)],
  ]);
  return lines([line, acknowledgementLine({ ...drift, acknowledgement })]);
}

export function homeView({
  awaitingViewer,
  ownRuns,
  holds,
  drifted,
  orphans = [],
  unread,
  hasRepos,
}: Home): HomeView {
  const noneWaiting =
    unread.length > 0 ? "It is not known whether anything waits for you." : "Nothing waits for you.";
  const blocks: Blocks = hasRepos
    ? [
        list(
          "Waiting for your approval",
          awaitingViewer.map(({ view, rules }) => lines([runLine(view), ...rules])),
          noneWaiting,
        ),
        list("Your runs", ownRuns.map(runLine), "You have no recent runs."),
        list("Locks and holds", holds, "No root is locked or held."),
        orphans.length > 0 &&
          list(
            "Orphaned roots",
            orphans.map(
              ({ repoName, root, orphan }) =>
                say`${code(`${repoName} ${rootLabel(root)}`)} is orphaned. ${describeOrphan(repoName, root, orphan)}`,
            ),
            "",
          ),
        list(
          "Drift",
          drifted.map(driftLine),
          "No drift is known. A root that no check covers may have drifted.",
        ),
        section(say`To plan a change, type ${code("/tf")} in one of the repository's channels.`),
      ]
    : [
        section(
          unread.length > 0
            ? say`It is not known which repositories you may use.`
            : say`You have no repository here yet. Join one of its channels, or ask an operator to add you in tfchat.yml.`,
        ),
      ];
  const warning =
    unread.length > 0 &&
    section(
      say`⚠️ Slack did not list the members of ${listOf(unread.map((id) => (isGroup(id) ? person(id) : inChannel(id))))}, so this page may leave things out. Open it again in a minute.`,
    );
  return { type: "home", blocks: flatten([warning, blocks]) };
}
