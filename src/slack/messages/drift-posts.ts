import { rulesFor } from "../../config/rules.ts";
import { counted, say } from "../../runs/phrase.ts";
import { isAskedIn, isPostedIn, reportedIn } from "../../runs/reported-drift.ts";
import { joined } from "./blocks.ts";
import { documentOf, inlineOrFile } from "./documents.ts";
import { driftProgress, driftReport, ENTRIES_ALWAYS_SHOWN, entryLines } from "./drift-report.ts";
import { CARD, type Living, type OneOff, type Outbox } from "./posts.ts";
import { rootlessCard } from "./run-card.ts";

export function driftPosts({ view, repo, wasSent }: Outbox): (Living | OneOff)[] {
  const { run, roots } = view;
  const asked = run.trigger === "person";
  if (run.refusal || (asked && !run.source))
    return [{ key: CARD, channel: run.channel, message: rootlessCard(view) }];
  const all = run.conclusion?.drift;
  if (!all)
    return asked && roots.length > 0
      ? [{ key: CARD, channel: run.channel, message: driftProgress(view) }]
      : [];

  return [...new Set([run.channel, ...all.map(({ channel }) => channel)])].flatMap((channel) => {
    if (!isPostedIn(run, channel)) return [];
    const entries = reportedIn(run, channel);
    const ofChannel = roots
      .map(({ root }) => root)
      .filter(
        (root) => isAskedIn(run, channel) || (rulesFor(repo, root).drift_channel ?? run.channel) === channel,
      );
    const key = channel === run.channel ? CARD : `report:${channel}`;
    const report = { key, channel, message: driftReport(view, entries, ofChannel) };
    if (entries.length <= ENTRIES_ALWAYS_SHOWN || wasSent(`${key}:whole`)) return [report];
    const body = joined(
      entries.map((entry) => entryLines(view, entry, 100)),
      "\n\n",
    );
    const comment = say`All ${counted(entries.length, "root")} of this report. Act on them at the report.`;
    return [
      report,
      {
        key: `${key}:whole`,
        under: key,
        contents: () => [inlineOrFile(documentOf(comment, `drift-${run.id}.txt`, body))],
      },
    ];
  });
}
