import { createReadStream, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { readWhole } from "../support/whole-file.ts";

const CHUNK_BYTES = 256 * 1024;
const LONG_OUTPUT_BYTES = 1024 * 1024;
const SHORTEST_GAP_BYTES = 16 * 1024;
/** Where a warning is about. It is the one indented line that tfchat reads. */
const PLACE = "  on ";
const GAP = /^ \0(\d+)$/m;

/** Bytes of a file, from the first up to the second. */
type Range = [number, number];

/** What `plan` printed. The values in a long output are left on the disk. */
export interface PlanOutput {
  /** With one line in place of each long run of indented lines. */
  outline: string;
  /** Gives a part of the outline with those lines again. Absent if none were left out. */
  expand?: (part: string) => AsyncIterable<string>;
}

export async function readPlanOutput(path: string): Promise<PlanOutput> {
  const { size } = statSync(path);
  const gaps = size < LONG_OUTPUT_BYTES ? [] : await indentedRuns(path);
  if (gaps.length === 0) return { outline: String(await readWhole(path)) };
  const read = ([start, end]: Range): AsyncIterable<string> =>
    createReadStream(path, { start, end: end - 1, encoding: "utf8", highWaterMark: CHUNK_BYTES });
  const between = async (start: number, end: number) => (start < end ? text(read([start, end])) : "");
  let outline = "";
  let at = 0;
  for (const [index, [start, end]] of gaps.entries()) {
    outline += `${await between(at, start)} \0${index}`;
    at = end;
  }
  async function* expand(part: string) {
    for (const [index, piece] of part.split(GAP).entries()) {
      const gap = index % 2 === 1 && gaps[Number(piece)];
      yield* gap ? read(gap) : [piece];
    }
  }
  return { outline: outline + (await between(at, size)), expand };
}

async function indentedRuns(path: string): Promise<Range[]> {
  const runs: Range[] = [];
  let run: Range | undefined;
  let [lineStart, offset, opening] = [0, 0, ""];
  const endRun = () => {
    if (run && run[1] - run[0] >= SHORTEST_GAP_BYTES) runs.push(run);
    run = undefined;
  };
  const endLine = (end: number) => {
    if (opening.startsWith(" ") && opening !== PLACE) run = [run?.[0] ?? lineStart, end];
    else if (opening !== "") endRun();
    [lineStart, opening] = [end + 1, ""];
  };
  const chunks: AsyncIterable<Buffer> = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length;) {
      const newline = chunk.indexOf(0x0a, at);
      const end = newline < 0 ? chunk.length : newline;
      opening += chunk.toString("latin1", at, Math.min(end, at + PLACE.length - opening.length));
      if (newline >= 0) endLine(offset + end);
      at = end + 1;
    }
    offset += chunk.length;
  }
  endLine(offset);
  endRun();
  return runs;
}
