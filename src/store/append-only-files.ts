// The server loads a file that was cut short, and has no checksum for what it appends. So tfchat keeps its own.
import { existsSync } from "node:fs";
import { open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { writeWhole } from "../support/whole-file.ts";

const FOLDER = "appendonlydir";
const MANIFEST = "appendonly.aof.manifest";
const PART = /^appendonly\.aof\.(\d+)\.(base|incr)\./;

const sumSchema = z.object({ bytes: z.number(), crc: z.number() });
type Sum = z.output<typeof sumSchema>;
const NOTHING: Sum = { bytes: 0, crc: 0 };

/** The embedded server's files. Redis 6 has one file that it replaces, and gets no checksums. */
export class AppendOnlyFiles {
  /** Of the beginning of each file, since files only grow. */
  readonly #sumsPath: string;
  readonly #store: string;

  constructor(store: string) {
    this.#store = store;
    this.#sumsPath = join(store, "checksums");
  }

  /** The files of commands. Valkey 9's checker cannot be given the manifest: it misreads the snapshot named there. */
  async logs(): Promise<string[]> {
    const parts = (await this.#listed()).filter((name) => !isBase(name)).map((name) => this.#path(name));
    return parts.length > 0 ? parts : [join(this.#store, "appendonly.aof")].filter(existsSync);
  }

  /** For a server that is not running. */
  async findDamage(): Promise<string | undefined> {
    const listed = await this.#listed();
    for (const [name, sum] of Object.entries(await this.#sums(listed))) {
      if (!existsSync(this.#path(name))) return `The store's file ${name} is gone.`;
      if (!listed.includes(name)) return `The store's file ${MANIFEST} is gone or damaged.`;
      const found = await this.#sumOf(name, NOTHING, sum.bytes);
      if (found.bytes < sum.bytes)
        return `The store's file ${name} was cut from ${sum.bytes} bytes to ${found.bytes}.`;
      if (found.crc !== sum.crc) return `The store's file ${name} does not match its checksum.`;
    }
    return undefined;
  }

  /** Adds what a running server has appended. False, and nothing is changed, if a file has gone or shrunk. */
  async extendSums(): Promise<boolean> {
    const listed = await this.#listed();
    const before = await this.#sums(listed);
    const sums: Record<string, Sum> = {};
    for (const name of new Set([...listed, ...Object.keys(before)])) {
      if (!existsSync(this.#path(name))) return false;
      const known = before[name] ?? NOTHING;
      sums[name] = await this.#sumOf(name, known);
      if (sums[name].bytes < known.bytes || !listed.includes(name)) return false;
    }
    if (JSON.stringify(sums) !== JSON.stringify(before))
      await writeWhole(this.#sumsPath, JSON.stringify(sums), { flush: false });
    return true;
  }

  forgetSums(): Promise<void> {
    return rm(this.#sumsPath, { force: true });
  }

  /** With a file missing from its manifest or its folder, the server would start empty or not at all. */
  async mendManifest(): Promise<void> {
    const present = (await readdir(join(this.#store, FOLDER)).catch(() => []))
      .filter((name) => PART.test(name))
      .toSorted((a, b) => sequenceOf(a) - sequenceOf(b));
    const listed = await this.#listed();
    if (listed.some((name) => !isBase(name)) && listed.every((name) => present.includes(name))) return;
    const parts = [...present.filter(isBase).slice(-1), ...present.filter((name) => !isBase(name))];
    const lines = parts.map(
      (name) => `file ${name} seq ${sequenceOf(name)} type ${isBase(name) ? "b" : "i"}\n`,
    );
    await (parts.length > 0
      ? writeWhole(this.#path(MANIFEST), lines.join(""))
      : rm(this.#path(MANIFEST), { force: true }));
  }

  async remove(): Promise<void> {
    for (const name of [FOLDER, "appendonly.aof"])
      await rm(join(this.#store, name), { recursive: true, force: true });
  }

  #path(name: string): string {
    return join(this.#store, FOLDER, name);
  }

  async #listed(): Promise<string[]> {
    const manifest = existsSync(this.#path(MANIFEST)) ? await readFile(this.#path(MANIFEST), "utf8") : "";
    return [...manifest.matchAll(/^file (\S+) seq \d+ type [bi]\b.*\n/gm)].map(([, name = ""]) => name);
  }

  /** None once the server has rewritten its files. */
  async #sums(listed: string[]): Promise<Record<string, Sum>> {
    const sums = await readFile(this.#sumsPath, "utf8")
      .then((text) => z.record(z.string(), sumSchema).parse(JSON.parse(text)))
      .catch(() => ({}));
    const generation = (names: string[]) => sequenceOf(names.find(isBase) ?? "");
    return generation(listed) > generation(Object.keys(sums)) ? {} : sums;
  }

  async #sumOf(name: string, from: Sum, most = Infinity): Promise<Sum> {
    const file = await open(this.#path(name));
    try {
      const bytes = Math.min((await file.stat()).size, most);
      if (bytes <= from.bytes) return { ...from, bytes };
      // What a power cut could still take must not be counted.
      await file.datasync();
      let sum = from;
      for await (const chunk of file.createReadStream({
        start: from.bytes,
        end: bytes - 1,
        autoClose: false,
      }))
        sum = { bytes: sum.bytes + (chunk as Buffer).length, crc: crc32(chunk as Buffer, sum.crc) };
      return sum;
    } finally {
      await file.close();
    }
  }
}

function sequenceOf(name: string): number {
  return Number(PART.exec(name)?.[1] ?? 0);
}

function isBase(name: string): boolean {
  return PART.exec(name)?.[2] === "base";
}
