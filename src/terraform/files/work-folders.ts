import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import { z } from "zod";
import { removeTree } from "./job-files.ts";
import { namesIn, readCached } from "./records.ts";

/** What a folder at rest says of itself. A folder without this note is in use, or was when the bot died. */
const usageSchema = z.object({
  repo: z.string(),
  name: z.string(),
  branch: z.string(),
  /** It serves one root alone, which asks for it by its ID. */
  isRootsOwn: z.boolean(),
  /** When each root was last served. */
  roots: z.record(z.string(), z.number()),
  lastUsed: z.number(),
});
type Usage = z.output<typeof usageSchema>;

/** Jobs can write to `tree` and `out`. All else in the folder is the bot's. */
export class WorkFolder {
  readonly id: string;
  readonly dir: string;
  readonly tree: string;
  readonly index: string;
  readonly inits: string;
  /** Every file below is deleted when the job ends. */
  readonly job: string;
  readonly out: string;
  readonly savedPlan: string;
  /** Undefined for a folder that is not to be used again. */
  usage: Usage | undefined;

  /** `name` is that of the clone. */
  constructor(parent: string, id: string, name: string) {
    this.id = id;
    this.dir = join(parent, id);
    this.tree = join(this.dir, "tree", name);
    this.index = join(this.dir, "index");
    this.inits = join(this.dir, "inits");
    this.job = join(this.dir, "job");
    this.out = join(this.job, "out");
    this.savedPlan = join(this.job, "saved.tfplan");
  }
}

const NOTE = "usage.json";
const POLL_MS = 50;

interface Wanted extends Pick<Usage, "repo" | "name" | "branch"> {
  dir: string;
  scratch: boolean;
  /** This very folder, as soon as it is free. */
  id: string | undefined;
  signal: AbortSignal;
}

/** The worker's checkouts. Each serves one job at a time, and is emptied before it serves another branch. */
export class WorkFolders {
  readonly #dir: string;
  readonly #free = new Set<WorkFolder>();
  readonly #taken = new Map<string, WorkFolder>();

  constructor(dir: string) {
    this.#dir = dir;
  }

  /** Takes stock after a start. `reserved` has the clone's name by folder, for applies that are not yet dismissed. */
  async load(reserved: Map<string, string>): Promise<void> {
    for (const id of await namesIn(this.#dir)) {
      const usage = await readCached(usageSchema, join(this.#dir, id, NOTE));
      const folder = new WorkFolder(this.#dir, id, reserved.get(id) ?? usage?.name ?? "");
      folder.usage = usage;
      if (reserved.has(id)) this.#taken.set(id, folder);
      else if (usage) this.#free.add(folder);
      // What cannot be deleted yet has no note, so the next start tries again.
      else await removeTree(folder.dir).catch(() => undefined);
    }
  }

  async take({ repo, name, branch, dir, scratch, id, signal }: Wanted) {
    while (id !== undefined && this.#taken.has(id)) {
      await sleep(POLL_MS);
      signal.throwIfAborted();
    }
    const lastServed = (folder: WorkFolder) => folder.usage?.roots[dir] ?? 0;
    const offered = this.#newestFirst().filter((folder) =>
      id ? folder.id === id : !folder.usage?.isRootsOwn,
    );
    const [warm] = offered
      .filter(
        ({ usage }) => !scratch && usage?.repo === repo && usage.name === name && usage.branch === branch,
      )
      .sort((a, b) => lastServed(b) - lastServed(a));
    const folder = warm ?? new WorkFolder(this.#dir, id ?? nanoid(), name);
    for (const other of offered) if (other.id === folder.id) this.#free.delete(other);
    this.#taken.set(folder.id, folder);
    const roots = Object.assign(folder.usage?.roots ?? {}, { [dir]: Date.now() });
    const isRootsOwn = id !== undefined;
    folder.usage = scratch ? undefined : { repo, name, branch, isRootsOwn, roots, lastUsed: Date.now() };
    try {
      await removeTree(warm ? join(folder.dir, NOTE) : folder.dir);
      mkdirSync(folder.out, { recursive: true, mode: 0o700 });
      mkdirSync(folder.tree, { recursive: true });
    } catch (error) {
      await this.discard(folder);
      throw error;
    }
    return { folder, isNew: !warm };
  }

  reserved(id: string): WorkFolder {
    return this.#taken.get(id) ?? new WorkFolder(this.#dir, id, "");
  }

  async giveBack(folder: WorkFolder): Promise<void> {
    if (!folder.usage) return this.discard(folder);
    try {
      // The folder itself stays, since making and removing one costs more than all the files.
      for (const name of readdirSync(folder.job)) await removeTree(join(folder.job, name));
      folder.usage.lastUsed = Date.now();
      // A note that is cut off counts as missing.
      writeFileSync(join(folder.dir, NOTE), JSON.stringify(folder.usage), { mode: 0o600 });
    } catch {
      // On a full disk the warmth is all that is lost.
      return this.discard(folder);
    }
    this.#taken.delete(folder.id);
    this.#free.add(folder);
  }

  async discard(folder: WorkFolder): Promise<void> {
    this.#free.delete(folder);
    // Its ID may be asked for again, so it counts as taken until it is gone.
    this.#taken.set(folder.id, folder);
    try {
      await removeTree(join(folder.dir, NOTE));
      await removeTree(folder.dir);
    } finally {
      this.#taken.delete(folder.id);
    }
  }

  /** Deletes folders at rest: those not used since `cutoff`, and the oldest while there are over `limit`. */
  async collect(limit: number, cutoff: number): Promise<void> {
    const room = limit - this.#taken.size;
    const surplus = this.#newestFirst().filter(
      ({ usage }, rank) => rank >= room || (usage?.lastUsed ?? 0) <= cutoff,
    );
    await Promise.all(surplus.map((folder) => this.discard(folder)));
  }

  #newestFirst(): WorkFolder[] {
    return [...this.#free].sort((a, b) => (b.usage?.lastUsed ?? 0) - (a.usage?.lastUsed ?? 0));
  }
}
