import { mkdir, readdir } from "node:fs/promises";
import { dirname } from "node:path";
import { z } from "zod";
import { readUnlessBlank, writeWhole } from "../../support/whole-file.ts";
import { unlessMissing } from "./job-files.ts";

/** Reads one of the worker's own notes, which no job can reach. */
export async function readRecord<T>(schema: z.ZodType<T>, path: string): Promise<T | undefined> {
  const parsed = await parseRecord(schema, path);
  if (parsed?.error)
    throw new Error(`${path} is not as this release writes it: ${z.prettifyError(parsed.error)}`);
  return parsed?.data;
}

/** For a note that can be made again. One in another release's shape counts as missing. */
export async function readCached<T>(schema: z.ZodType<T>, path: string): Promise<T | undefined> {
  return (await parseRecord(schema, path))?.data;
}

async function parseRecord<T>(schema: z.ZodType<T>, path: string) {
  const text = await readUnlessBlank(path);
  try {
    return text === undefined ? undefined : schema.safeParse(JSON.parse(text));
  } catch {
    // Cut off, so it has no note's shape.
    return schema.safeParse(text);
  }
}

/** Whole or not at all, whenever the bot is killed. With `flush`, after a power cut too. */
export async function writeRecord(path: string, value: unknown, { flush = false } = {}): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeWhole(path, JSON.stringify(value), { flush });
}

export async function namesIn(dir: string): Promise<string[]> {
  return (await unlessMissing(readdir(dir))) ?? [];
}
