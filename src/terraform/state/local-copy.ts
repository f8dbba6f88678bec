// The engine empties a local state before it writes it again, so a full disk or a kill leaves it cut off.
import { constants, existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { z } from "zod";
import { Refusal } from "../../support/errors.ts";
import { readSkeleton } from "../../support/large-json.ts";
import { writeWhole } from "../../support/whole-file.ts";
import { openFileAt, readTextAt } from "../files/job-files.ts";
import type { LocalState } from "./local-state.ts";
import { isWholeState } from "./state-file.ts";

export const localCopySchema = z.object({
  /** The state is at `path`, below a folder that no job can replace. */
  base: z.string(),
  path: z.string(),
  /** The state as it was before the apply. Absent if there was none. */
  copy: z.string().optional(),
});
export type LocalCopy = z.output<typeof localCopySchema>;

export function fileOf({ base, path }: LocalCopy): string {
  return join(base, path);
}

/** The copy lies beside the state's folder, where no job can write, and stays until the next apply. */
export async function copyLocalState({ origin, home, file }: LocalState): Promise<LocalCopy> {
  const place = isAbsolute(origin)
    ? { base: dirname(origin), path: basename(origin) }
    : { base: home, path: relative(home, file) };
  const text = await skeletonOf(place);
  const copy = `${home}.before-apply.tfstate`;
  // The engine would take it for no state, and create everything a second time.
  if (text === "" && existsSync(copy))
    throw new Refusal(
      `The local state ${fileOf(place)} is empty, as a full disk or a crash leaves it. Put a whole copy in its place: the one from before the last apply is ${copy}. To begin with no state, delete that copy.`,
    );
  if (!text) return place;
  if (!isWholeState(text))
    throw new Refusal(`The local state ${fileOf(place)} is cut off. Put a whole copy in its place.`);
  const state = await openFileAt(place.base, place.path);
  if (!state) throw new Refusal(`The local state ${fileOf(place)} vanished while it was being copied.`);
  await writeWhole(copy, state.createReadStream()).finally(() => state.close());
  return { ...place, copy };
}

/** The state without its long values, which is enough to tell whether it is whole. */
export async function skeletonOf({ base, path }: LocalCopy): Promise<string | undefined> {
  const file = await openFileAt(base, path);
  return file && (await readSkeleton(file.createReadStream())).text;
}

export function readLocalState({ base, path }: LocalCopy): Promise<string | undefined> {
  return readTextAt(base, path);
}

/** The engine reads an empty file as no state at all, which is right only where there was none. */
export function isCutOff({ copy }: LocalCopy, text: string | undefined): boolean {
  return text !== undefined && !isWholeState(text) && (text !== "" || copy !== undefined);
}

/** In place, which needs the least room and keeps the file's owner. */
export async function putBack(local: LocalCopy, state: string): Promise<void> {
  const flag = constants.O_WRONLY | constants.O_TRUNC | constants.O_NOFOLLOW;
  await writeFile(fileOf(local), state, { flag, flush: true });
}
