import type { KnownBlock } from "@slack/types";
import type { Phrase } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { Run } from "../../runs/run.ts";
import { isPlanning } from "../../runs/transitions.ts";
import { describeVersions } from "../../runs/versions.ts";
import { whyLines } from "../../runs/why.ts";
import { lines, section } from "./blocks.ts";

const MOST_VERSIONS = 10;

export function whyBlock(run: Run, roots: RunRoot[]): KnownBlock | undefined {
  return section(lines(whyLines(run, planned(roots))));
}

export function versionLines(roots: RunRoot[], room: number): Phrase {
  return lines(describeVersions(planned(roots), Math.min(room, MOST_VERSIONS)));
}

/** A root that is being planned again still has its old plan. */
function planned(roots: RunRoot[]): RunRoot[] {
  return roots.map((root) => (isPlanning(root) ? { ...root, plan: undefined } : root));
}
