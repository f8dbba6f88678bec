import { z } from "zod";
import { isFinal, stop } from "./transitions.ts";
import { rootIdSchema, rootNameSchema } from "./names.ts";
import { say, thread, type RunLink } from "./phrase.ts";
import { isIn, type RunRoot } from "./root.ts";
import type { Run } from "./run.ts";

/** The latest runs of one branch: what a newer plan supersedes, and what GitHub is told. */
export const branchRecordSchema = z.object({
  latestRun: z.string(),
  createdAt: z.number(),
  affected: z.array(rootNameSchema),
  /** The folders of roots whose code the branch deletes. */
  orphaned: z.array(z.string()).optional(),
  /** When the newest run was made whose code has been merged since. Later runs are other work under the same name. */
  mergedAt: z.number().optional(),
  /** By root label, oldest first. */
  roots: z.record(z.string(), z.array(rootIdSchema)),
});
export type BranchRecord = z.output<typeof branchRecordSchema>;

/** A person's plan replaces those before it. An autoplan replaces only plans of an older head. */
export function supersededBy(newer: Run, { run, root }: { run: Run; root: RunRoot }): RunRoot {
  const replaces =
    newer.trigger === "person" ||
    (newer.trigger === "pull request" && run.source?.head !== newer.source?.head);
  return replaces ? stop(root, "superseded", say`A newer plan replaces this one: ${thread(newer)}.`) : root;
}

/** The run that planned this root again, once the root has ended with its work undone. */
export function replacementOf({ run, root }: { run: Run; root: RunRoot }): RunLink | undefined {
  return isFinal(root) && !isDone(root)
    ? run.replacedBy?.find(({ roots }) => roots.includes(root.index))
    : undefined;
}

export function isDone(root: RunRoot): boolean {
  return isIn(root, "applied", "no changes");
}

/** It has ended with its work undone, and no newer plan has taken that up. */
export function awaitsReplan(view: { run: Run; root: RunRoot }): boolean {
  const { root } = view;
  if (root.status === "checked" && view.run.source?.unpushed) return false;
  return (
    isFinal(root) && !isDone(root) && root.status !== "superseded" && !root.retired && !replacementOf(view)
  );
}
