import { existsSync } from "node:fs";
import { link, mkdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeWhole } from "../../support/whole-file.ts";
import { entryAt, unlessMissing } from "../files/job-files.ts";
import {
  fileOf,
  isCutOff,
  putBack,
  readLocalState,
  skeletonOf,
  type LocalCopy,
} from "../state/local-copy.ts";
import { isWholeState } from "../state/state-file.ts";
import type { ApplyStream } from "./apply-stream.ts";

export const ERRORED_STATE = "errored.tfstate";

/** What survives of a state that the engine could not write. Each file was looked at. */
export interface UnsavedState {
  /** The whole new state. */
  rescued?: string;
  /** The engine's output, which holds the whole new state. There was no room to take it out. */
  output?: string;
  /** Beginnings of the new state, where no whole one survives. */
  pieces: string[];
  local?: {
    file: string;
    /** "untouched": whole, as the engine last wrote it. */
    holds: "untouched" | "the rescued state" | "the earlier state" | "a piece";
    copy?: string;
  };
}

export interface RescueSite {
  tree: string;
  workingDir: string;
  /** The files that are kept have this path, with an ending. */
  stem: string;
  stdout: string;
  local: LocalCopy | undefined;
}

/** Gives the same answer when it is run again, since a worker may be killed before it has recorded the first. */
export async function rescueState(site: RescueSite, stream: ApplyStream): Promise<UnsavedState | undefined> {
  const { stem, local } = site;
  const whole = await keepNewState(site, stream.dumpedState);
  const holds = local && (await mendLocalState(local, stem, whole.rescued));
  const pieces = piecesOf(stem).filter((path) => existsSync(path));
  const survives = whole.rescued ?? whole.output;
  if (!survives && pieces.length === 0 && !stream.failedToSave) return undefined;
  const sizes = await Promise.all(pieces.map(async (path) => (await stat(path)).size));
  return {
    ...whole,
    pieces: survives ? [] : pieces.filter((_path, index) => sizes[index]),
    local: local && holds && { file: fileOf(local), holds, copy: local.copy },
  };
}

/** Once the result is recorded, a file that nobody was told of only holds secrets. */
export async function discardNeedless({ stem, local }: RescueSite): Promise<void> {
  const rescued = await unlessMissing(readFile(`${stem}.tfstate`, "utf8"));
  for (const path of piecesOf(stem)) {
    const piece = await unlessMissing(stat(path));
    if (piece && (piece.size === 0 || rescued)) await rm(path, { force: true });
  }
  if (rescued && local && rescued === (await readLocalState(local)))
    await rm(`${stem}.tfstate`, { force: true });
}

/** Of errored.tfstate, and of the local state. An empty one still notes that the file was cut off. */
function piecesOf(stem: string): [errored: string, local: string] {
  return [`${stem}.errored.cut-off`, `${stem}.local.cut-off`];
}

export async function keepNewState(
  { tree, workingDir, stem, stdout }: RescueSite,
  dumped: string | undefined,
): Promise<Pick<UnsavedState, "rescued" | "output">> {
  const [rescued, output] = [`${stem}.tfstate`, `${stem}.output`];
  const errored = join(workingDir, ERRORED_STATE);
  if (!existsSync(rescued) && (await entryAt(tree, errored))?.isFile()) {
    await mkdir(dirname(stem), { recursive: true, mode: 0o700 });
    // A rename needs no space.
    await rename(join(tree, errored), rescued);
  }
  if (existsSync(rescued)) {
    if (isWholeState(await readFile(rescued, "utf8"))) return { rescued };
    await rename(rescued, piecesOf(stem)[0]);
  }
  if (dumped === undefined) return {};
  try {
    await writeWhole(rescued, dumped);
    return { rescued };
  } catch {
    if (!existsSync(output)) await link(stdout, output);
    return { output };
  }
}

/** Replaces only what is cut off or was copied before the apply, so that it loses nothing. */
async function mendLocalState(
  local: LocalCopy,
  stem: string,
  rescued: string | undefined,
): Promise<NonNullable<UnsavedState["local"]>["holds"]> {
  const [, piece] = piecesOf(stem);
  if (!rescued && !existsSync(piece) && !isCutOff(local, await skeletonOf(local))) return "untouched";
  const found = await readLocalState(local);
  const earlier = local.copy ? await readFile(local.copy, "utf8") : "";
  const newest = rescued && (await readFile(rescued, "utf8"));
  const attempt = (state: string) =>
    putBack(local, state).then(
      () => true,
      () => false,
    );
  // It may be the only record of what the apply made, but a whole state matters more than it does.
  if (isCutOff(local, found) && !newest && !existsSync(piece))
    await writeWhole(piece, found ?? "").catch(() => writeFile(piece, "", { mode: 0o600 }));
  if (isCutOff(local, found) || (newest && found === earlier)) {
    if (!newest || !(await attempt(newest))) await attempt(earlier);
  }

  const now = await readLocalState(local);
  if (newest && now === newest) return "the rescued state";
  if (now === earlier) return "the earlier state";
  return isCutOff(local, now) ? "a piece" : "untouched";
}
