import { rootLabel } from "../../runs/names.ts";
import type { DirectoryLock, StateRecord } from "../../runs/state.ts";
import type { ListedRoot } from "../../store/questions.ts";
import { utcTime } from "./blocks.ts";

interface RootRow extends ListedRoot {
  state: StateRecord | undefined;
  locks: DirectoryLock[];
  isFrozen?: boolean;
}

export function rootsTable(rows: RootRow[]): string {
  const cells = rows.map(({ state, locks, ...root }) => {
    const last = state?.lastApply;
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
