import { rootsAt, rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import type { Skipped } from "../../discovery/classify.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { refuseUnmatched, upstreamOf } from "../../discovery/order.ts";
import type { Affected, OrphanedRoot } from "../../discovery/selection.ts";
import type { RootName } from "../../runs/names.ts";
import { Refusal } from "../../support/errors.ts";
import { refuseWhatTheCommitRulesOut } from "../../terraform/admission.ts";

export interface ListedRoot extends RootName {
  engine: string;
  /** A version or a constraint. Null where any will do. */
  version: string | null;
  dependsOn: string[];
  problem?: string;
  advice?: string;
  selected?: string;
}

/** What `tfchat roots --json` prints. */
export interface Listing {
  roots: ListedRoot[];
  skipped: Skipped[];
  unclaimed?: string[];
  orphaned?: OrphanedRoot[];
}

function refusalOf(check: () => void): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}

export function listingOf(layout: Layout, repo: RepoConfig, change?: Affected): Listing {
  const reasons = new Map(change?.picked.map(({ dir, reason }) => [dir, reason]));
  const roots = layout.roots.flatMap((folder) =>
    rootsAt(repo, folder.dir).map((name): ListedRoot => {
      const root = rootIn(layout, name) ?? folder;
      const rules = rulesFor(repo, name);
      return {
        ...name,
        engine: root.engine,
        version: root.version?.constraint ?? null,
        dependsOn: root.dependsOn,
        problem: refusalOf(() => {
          refuseWhatTheCommitRulesOut({ root, rules, workspace: name.workspace, phase: "plan" });
          upstreamOf(layout, [name.dir], name.workspace);
          refuseUnmatched(repo, name, rules, layout);
        }),
        advice: root.advice.join("\n") || undefined,
        selected: reasons.get(name.dir),
      };
    }),
  );
  return {
    roots,
    skipped: layout.skipped,
    ...(change && { unclaimed: change.unclaimed.toSorted() }),
    ...(change && change.orphanedRoots.length > 0 && { orphaned: change.orphanedRoots }),
  };
}
