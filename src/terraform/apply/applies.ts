import { existsSync } from "node:fs";
import { mkdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { Refusal } from "../../support/errors.ts";
import { outputFilesIn, type Launch } from "../../support/launcher.ts";
import { planJsonIn } from "../bundle.ts";
import { removeTree, unlessMissing } from "../files/job-files.ts";
import { namesIn, readRecord, writeRecord } from "../files/records.ts";
import type { WorkFolder } from "../files/work-folders.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { copyLocalState } from "../state/local-copy.ts";
import type { LocalState } from "../state/local-state.ts";
import { pullState, schemaSecrets, type StateCommands } from "../state/pull-state.ts";
import { applyRecordSchema, type ApplyRecord } from "./apply-record.ts";
import { refuseWithoutRoom, reserveRoom, type Sizes } from "./room.ts";
import { RunningApply } from "./running-apply.ts";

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
const STATE_TIMEOUT_MS = 60_000;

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
    const records = await Promise.all(names.map((name) => recordIn(join(this.#dir, name))));
    return records.filter((record) => record !== undefined);
  }

  /** Before any apply starts. A kill leaves these, with their reserved room or their unredacted output. */
  async removeUnrecorded(): Promise<void> {
    for (const name of await namesIn(this.#dir))
      if (!existsSync(join(this.#dir, name, RECORD))) await removeTree(join(this.#dir, name));
  }

  /** Puts an apply on record before it is claimed or started, so that a restarted worker finds it either way. */
  async start(
    note: ApplyRecord,
    { sizes, localState }: { sizes: Sizes; localState: LocalState | undefined },
    launchIn: (dir: string) => Promise<Launch>,
  ): Promise<RunningApply> {
    const dir = this.#dirOf(note.id);
    const isFirst = (await mkdir(dir, { recursive: true, mode: 0o700 })) !== undefined;
    if (!isFirst) throw new Refusal("This apply was started before, and is never started twice.");
    try {
      await reserveRoom(dir, sizes);
      // A new folder needs space, which may be gone when it is wanted.
      await mkdir(this.#rescuedDir, { recursive: true, mode: 0o700 });
      const record = { ...note, localState: localState && (await copyLocalState(localState)) };
      if (record.localState) await refuseWithoutRoom(record.localState.base, 2 * sizes.state);
      await writeRecord(join(dir, RECORD), record, { flush: true });
      return this.#running(record, () => launchIn(dir));
    } catch (error) {
      await removeTree(dir);
      if (!["ENOSPC", "EDQUOT"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      throw new Refusal("The worker's disk has no room for this apply's state and output. Free some space.");
    }
  }

  async attach(id: string): Promise<RunningApply> {
    const record = await recordIn(this.#dirOf(id));
    if (!record) throw new Refusal("This worker has no record of that apply.");
    return this.#running(record);
  }

  #running(record: ApplyRecord, launch?: () => Promise<Launch>): RunningApply {
    const folder = this.#worker.folderOf(record.folder);
    const rebuild = () => this.#worker.sandboxFor(folder, record, AbortSignal.timeout(STATE_TIMEOUT_MS));
    const ask = async <T>(read: (sandbox: Sandbox, commands: StateCommands) => Promise<T>) => {
      try {
        return await read(rebuild().sandbox, record.stateCommands);
      } catch {
        // The apply's result is owed whatever the cause, and says that the state could not be read.
        return undefined;
      }
    };
    return new RunningApply({
      dir: this.#dirOf(record.id),
      launch,
      wrapped: record.wrapped,
      plan: record.plan,
      edit: record.edit,
      singleUsePlan: record.retries ? folder.savedPlan : undefined,
      rescue: {
        tree: folder.tree,
        workingDir: record.workingDir,
        stem: join(this.#rescuedDir, fileName(record.id)),
        stdout: outputFilesIn(this.#dirOf(record.id)).stdout,
        local: record.localState,
      },
      secrets: [...record.backendSecrets, ...(unlessRefused(rebuild)?.secrets ?? [])],
      pullState: () => ask(pullState),
      schemaSecrets: (wanted) => ask((sandbox, commands) => schemaSecrets(sandbox, commands, wanted)),
      afterwards: (signal) => {
        if (!record.afterwards) throw new Refusal("this worker has no record of them");
        const { steps, ...place } = record.afterwards;
        const { sandbox } = this.#worker.sandboxFor(folder, record, signal);
        return { steps, site: { ...place, folder, sandbox, signal, planJson: planJsonIn(folder) } };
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

function recordIn(dir: string): Promise<ApplyRecord | undefined> {
  return readRecord(applyRecordSchema, join(dir, RECORD));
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
