import { createHash } from "node:crypto";
import { mkdir, open, readdir, readFile, stat, utimes } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { z } from "zod";
import { hashOf, sha256 } from "../../support/hash.ts";
import type { Log } from "../../support/log.ts";
import { HOUR_MS } from "../../support/time.ts";
import { writeWhole } from "../../support/whole-file.ts";
import { removeTree, unlessMissing } from "../files/job-files.ts";
import { namesIn, readCached, writeRecord } from "../files/records.ts";
import type { StoredProvider } from "../providers/provider-store.ts";
import { MEGABYTE } from "../size-limits.ts";
import type { Asking } from "./ask-provider.ts";
import { providerSchemaSchema, type ProviderSchema } from "./plugin-protocol.ts";

/** How long `show` waits for a recording that began with its plan. */
const PATIENCE_MS = 1000;
const CHECKSUM_LENGTH = 64;

const noteSchema = z.object({ hash: z.string().regex(/^[0-9a-f]{64}$/) });

type Provider = Pick<StoredProvider, "address" | "path">;

/**
 * The schemas of the provider store's packages, each under the hash of its package's files. Those can be a gigabyte,
 * so a note keeps the hash for as long as their sizes and times stay the same. No job can reach this folder.
 */
export class SchemaStore {
  readonly log: Log;
  readonly #dir: string;
  readonly #asking: Asking;
  readonly #recording = new Map<string, Promise<void>>();
  readonly #failed = new LRUCache<string, true>({ max: 100, ttl: HOUR_MS });
  /** A large provider takes hundreds of megabytes. */
  readonly #inTurn = pLimit(2);

  constructor(dir: string, asking: Asking, log: Log) {
    this.#dir = dir;
    this.#asking = asking;
    this.log = log;
  }

  /** Records the schema unless that is done or has just failed. Never rejects, and belongs to no job. */
  record(provider: Provider): Promise<void> {
    const recording =
      this.#recording.get(provider.path) ??
      this.#record(provider)
        .catch((error: unknown) => {
          this.#failed.set(provider.path, true);
          this.log.warn({ err: error, provider: provider.address }, "Could not record a provider's schema");
        })
        .finally(() => this.#recording.delete(provider.path));
    this.#recording.set(provider.path, recording);
    return recording;
  }

  async find(provider: Provider): Promise<ProviderSchema | undefined> {
    const recording = this.#recording.get(provider.path);
    if (recording) await Promise.race([recording, sleep(PATIENCE_MS, undefined, { ref: false })]);
    const path = await this.#recordOf((await filesOf(provider)).stamp);
    const bytes = path && (await unlessMissing(readFile(path)));
    if (!bytes) return undefined;
    const content = bytes.subarray(CHECKSUM_LENGTH);
    const found = bytes.toString("latin1", 0, CHECKSUM_LENGTH) === checksum(path, content) && parse(content);
    if (found) return found;
    this.log.warn({ provider: provider.address }, "Dropped a damaged record of a provider's schema");
    await removeTree(path);
    return undefined;
  }

  async collect(cutoff: number): Promise<void> {
    for (const name of await namesIn(this.#dir)) {
      const path = join(this.#dir, name);
      if (((await unlessMissing(stat(path)))?.mtimeMs ?? cutoff) < cutoff) await removeTree(path);
    }
  }

  async #record(provider: Provider): Promise<void> {
    if (this.#failed.has(provider.path)) return;
    const { names, stamp } = await filesOf(provider);
    const known = await this.#recordOf(stamp);
    if (known && (await touch(known)) && (await touch(this.#notePath(stamp)))) return;
    await this.#inTurn(async () => {
      const hash = await hashFiles(provider.path, names);
      const path = join(this.#dir, hash);
      const answers = (await touch(path)) ? undefined : await this.#ask(provider, names);
      // An operator's unpacked mirror is not the store's to keep still.
      if ((await filesOf(provider)).stamp !== stamp) throw new Error("The provider changed meanwhile.");
      if (answers) {
        const content = serialize(answers);
        await mkdir(this.#dir, { recursive: true, mode: 0o700 });
        await writeWhole(path, Buffer.concat([Buffer.from(checksum(path, content)), content]));
      }
      await writeRecord(this.#notePath(stamp), { hash });
    });
  }

  async #ask({ address, path }: Provider, names: string[]): Promise<ProviderSchema> {
    const prefix = `terraform-provider-${basename(address)}`;
    const [program, ...others] = names.filter(
      (name) => name.startsWith(prefix) && /^([_.][^/]*)?$/.test(name.slice(prefix.length)),
    );
    if (!program || others.length > 0) throw new Error("The package does not have exactly one program.");
    const { askProvider } = await import("./ask-provider.ts");
    return askProvider(join(path, program), this.#asking);
  }

  async #recordOf(stamp: string): Promise<string | undefined> {
    const note = await readCached(noteSchema, this.#notePath(stamp));
    return note && join(this.#dir, note.hash);
  }

  #notePath(stamp: string): string {
    return join(this.#dir, `${stamp}.json`);
  }
}

/** `stamp` changes whenever one of the files does. */
async function filesOf({ path }: Provider): Promise<{ names: string[]; stamp: string }> {
  const files: [name: string, ...facts: number[]][] = [];
  for (const name of (await readdir(path, { recursive: true })).sort()) {
    const stats = await stat(join(path, name));
    if (stats.isFile()) files.push([name, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs]);
  }
  return { names: files.map(([name]) => name), stamp: hashOf([path, files]) };
}

async function hashFiles(dir: string, names: string[]): Promise<string> {
  // One buffer for all: a stream would leave a gigabyte of them to the collector.
  const buffer = Buffer.alloc(MEGABYTE);
  const hashes = [];
  for (const name of names) {
    const hash = createHash("sha256");
    const file = await open(join(dir, name));
    try {
      for (let read; (read = (await file.read(buffer)).bytesRead) > 0;) hash.update(buffer.subarray(0, read));
    } finally {
      await file.close();
    }
    hashes.push([name, hash.digest("hex")]);
  }
  return hashOf(hashes);
}

/** Covers the record's name too, so that it passes for no other provider's. */
function checksum(path: string, content: Buffer): string {
  return sha256(basename(path) + sha256(content));
}

function parse(content: Buffer): ProviderSchema | undefined {
  try {
    return providerSchemaSchema.parse(deserialize(content));
  } catch {
    // Written by a later Node.js, or by another release.
    return undefined;
  }
}

/** Spares the file from collection. False if it is gone. */
async function touch(path: string): Promise<boolean> {
  return (await unlessMissing(utimes(path, new Date(), new Date()).then(() => true))) ?? false;
}
