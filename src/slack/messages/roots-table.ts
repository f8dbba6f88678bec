import { rootLabel } from "../../runs/names.ts";
import { plainText } from "../../runs/phrase.ts";
import { describeOrphan } from "../../runs/retirement.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import type { Actor, DirectoryLock, StateRecord } from "../../runs/state.ts";
import type { ListedRoot } from "../../store/questions.ts";
import { utcTime } from "./blocks.ts";

interface RootRow extends ListedRoot {
  state: StateRecord | undefined;
  locks: DirectoryLock[];
  isFrozen?: boolean;
  retired?: Actor;
}

export function rootsTable(rows: RootRow[]): string {
  const cells = rows.map(({ state, locks, ...root }) => {
    const last = root.retired ? { ...root.retired, outcome: "retired" } : state?.lastApply;
    const holds = [
      root.error && `cannot be planned: ${root.error.replaceAll(/\s+/g, " ")}`,
      root.isFrozen && "frozen",
      locks.length > 0 && "locked",
      state?.interruption && "held after an interrupted apply",
      state?.branchHold && `held for ${state.branchHold.branch}`,
    ];
    const applied = last
      ? `${last.outcome} ${utcTime(last.since)} from ${last.branch}`
      : "never applied here";
    return [rootLabel(root), `${root.engine} ${root.version}`, applied, holds.filter(Boolean).join("; ")];
  });
  const widths = [0, 1, 2].map((column) =>
    Math.min(50, Math.max(...cells.map((row) => row[column]?.length ?? 0))),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export function orphansList(repoName: string, records: RootRecord[]): string {
  return records
    .flatMap(({ orphan, ...root }) =>
      orphan ? `${rootLabel(root)}  orphaned. ${plainText(describeOrphan(repoName, root, orphan))}` : [],
    )
    .toSorted()
    .join("\n");
}

/** The folders with code that are no roots, under each reason. */
export function skippedList(skipped: { dir: string; why: string }[]): string {
  const reasons = [...new Set(skipped.map(({ why }) => why))];
  return reasons
    .flatMap((reason) => [
      `Skipped (${reason}):`,
      ...skipped.flatMap(({ dir, why }) => (why === reason ? `  ${dir}` : [])),
    ])
    .join("\n");
}
