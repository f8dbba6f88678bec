import { mkdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import type { RootRules } from "../../config/rules.ts";
import { Refusal } from "../../support/errors.ts";
import { attach, type Launch } from "../../support/launcher.ts";
import { removeTree, unlessMissing } from "../files/job-files.ts";
import { jsonIn, readOutputs } from "../outputs.ts";
import { namesIn, readRecord, writeRecord } from "../files/records.ts";
import { RunningApply } from "./running-apply.ts";
import type { Invocation, Mounts, Sandbox } from "../sandbox/sandbox.ts";
import type { WorkFolder } from "../files/work-folders.ts";

/** All that a restarted worker needs to see an apply through. The environment is built again from the rules. */
export interface ApplyRecord {
  id: string;
  folder: string;
  workingDir: string;
  /** Of the upstream units too. */
  initialised: string[];
  rules: RootRules;
  mounts: Mounts;
  outputCommand: Invocation;
  backendSecrets: string[];
}

interface Worker {
  folderOf: (id: string) => WorkFolder;
  sandboxFor: (
    folder: WorkFolder,
    record: ApplyRecord,
    signal: AbortSignal,
  ) => { sandbox: Sandbox; secrets: string[] };
  release: (folder: WorkFolder, initialised: string[]) => Promise<void>;
}

const RECORD = "apply.json";
const OUTPUT_TIMEOUT_MS = 60_000;

/** The applies that were started here and not yet dismissed. Each keeps its work folder reserved. */
export class Applies {
  readonly #dir: string;
  readonly #rescuedDir: string;
  readonly #worker: Worker;

  constructor(dataDir: string, worker: Worker) {
    this.#dir = join(dataDir, "applies");
    this.#rescuedDir = join(dataDir, "rescued");
    this.#worker = worker;
  }

  async pending(): Promise<ApplyRecord[]> {
    const names = await namesIn(this.#dir);
    const records = await Promise.all(
      names.map((name) => readRecord<ApplyRecord>(join(this.#dir, name, RECORD))),
    );
    return records.filter((record) => record !== undefined);
  }

  /** The record comes first, so that no apply runs that a restarted worker would not find. */
  async start(record: ApplyRecord, launchIn: (dir: string) => Promise<Launch>): Promise<RunningApply> {
    const dir = this.#dirOf(record.id);
    const isFirst = (await mkdir(dir, { recursive: true, mode: 0o700 })) !== undefined;
    if (!isFirst) throw new Refusal("This apply was started before, and is never started twice.");
    try {
      await writeRecord(join(dir, RECORD), record);
      return this.#running(record, await launchIn(dir));
    } catch (error) {
      const process = await attach(dir);
      if (await process.running()) return this.#running(record, process);
      await removeTree(dir);
      throw error;
    }
  }

  async attach(id: string): Promise<RunningApply> {
    const record = await readRecord<ApplyRecord>(join(this.#dirOf(id), RECORD));
    if (!record) throw new Refusal("This worker has no record of that apply.");
    return this.#running(record, await attach(this.#dirOf(id)));
  }

  #running(record: ApplyRecord, process: Launch): RunningApply {
    const folder = this.#worker.folderOf(record.folder);
    const rebuild = () => this.#worker.sandboxFor(folder, record, AbortSignal.timeout(OUTPUT_TIMEOUT_MS));
    return new RunningApply({
      process,
      tree: folder.tree,
      workingDir: record.workingDir,
      rescuePath: join(this.#rescuedDir, `${fileName(record.id)}.tfstate`),
      secrets: [...record.backendSecrets, ...(unlessRefused(rebuild)?.secrets ?? [])],
      readOutputs: async () => {
        try {
          const { code, stdout } = await rebuild().sandbox.run(record.outputCommand);
          return code === 0 ? readOutputs(jsonIn(stdout)) : undefined;
        } catch {
          return undefined;
        }
      },
      free: () => this.#free(record, folder),
    });
  }

  async #free({ id, initialised }: ApplyRecord, folder: WorkFolder): Promise<void> {
    // Only the first to dismiss may give the folder back: by the second, it may serve another job.
    const isFirst = await unlessMissing(unlink(join(this.#dirOf(id), RECORD)).then(() => true));
    if (!isFirst) return;
    await removeTree(this.#dirOf(id));
    await this.#worker.release(folder, initialised);
  }

  #dirOf(id: string): string {
    return join(this.#dir, fileName(id));
  }
}

function fileName(id: string): string {
  return encodeURIComponent(id).replaceAll(".", "%2E");
}

/** Restarted without one of the root's variables, a worker still owes the apply's result. */
function unlessRefused<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
