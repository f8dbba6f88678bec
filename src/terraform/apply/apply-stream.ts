import {
  engineMessage,
  EngineRun,
  type Diagnostic,
  type EngineCounts,
  type ResourceProgress,
} from "./engine-run.ts";

const MESSAGE_START = '{"@level"';
const STALE = /^Saved plan (is stale|does not match the given state)/;
/** Taken as text, since parsing would round large numbers. The engine sorts a message's fields. */
const DUMP = /^\{[^{]*"@message":"Emergency state dump"[^{]*,"state":(\{.*\}),"type":"log"\}\s*$/s;
export const UNSAVED = /^(Failed to (save|persist) state|Error saving state)/;

/**
 * What `apply -json` has said so far. Under Terragrunt the same output also holds what hooks print, the engine's
 * runs by hooks, and one run for each retry.
 */
export class ApplyStream {
  readonly #runs: EngineRun[] = [];
  #torn = false;

  /** The engine's runs on the saved plan. */
  get attempts(): EngineRun[] {
    return this.#runs.filter((run) => run.appliesSavedPlan);
  }

  /** The attempt that applied the whole plan. A retry for a hook's sake follows it, and finds the plan stale. */
  get completed(): EngineRun | undefined {
    const last = this.attempts.findLast((run) => run.completed || run.acted);
    return last?.completed ? last : undefined;
  }

  get resources(): ResourceProgress[] {
    return [...new Map(this.attempts.flatMap((run) => [...run.resources])).values()];
  }

  get counts(): EngineCounts {
    const sum = (name: "add" | "change" | "destroy") =>
      this.attempts.reduce((total, { counts }) => total + counts[name], 0);
    return this.completed?.counts ?? { add: sum("add"), change: sum("change"), destroy: sum("destroy") };
  }

  /** Each once. That a retry found the plan stale says nothing about why the apply failed. */
  get errors(): Diagnostic[] {
    const all = this.attempts.flatMap((run) => run.errors);
    const causes = all.filter(({ summary }) => !STALE.test(summary));
    const shown = causes.length > 0 ? causes : all;
    return [...new Map(shown.map((error) => [JSON.stringify(error), error])).values()];
  }

  /** By a hook's run of the engine too. */
  get acted(): boolean {
    return this.#runs.some((run) => run.acted);
  }

  /** Every attempt was followed to its end, so a resource that none names was not started. */
  get isWhole(): boolean {
    return !this.#torn && this.attempts.every((run) => run.ended);
  }

  get refused(): boolean {
    return !this.acted && this.attempts.length > 0 && this.attempts.every((run) => run.refused);
  }

  get stalePlan(): boolean {
    return this.refused && this.attempts.some((run) => run.errors.some(({ summary }) => STALE.test(summary)));
  }

  get failedToSave(): boolean {
    return !this.completed && this.errors.some(({ summary }) => UNSAVED.test(summary));
  }

  get dumpedState(): string | undefined {
    return this.attempts.findLast((run) => run.dumpedState)?.dumpedState;
  }

  /** Returns whether a resource's progress changed. */
  read(line: string): boolean {
    // A hook's last line may lack its newline.
    const start = line.indexOf(MESSAGE_START);
    if (start < 0) return false;
    const json = this.#parse(line.slice(start));
    const dumped = json ? DUMP.exec(line.slice(start))?.[1] : undefined;
    const last = this.#runs.at(-1);
    if (dumped && last) last.dumpedState = dumped;
    const { data } = engineMessage.safeParse(json);
    if (!data) return false;
    if (data.type === "version" || this.#runs.length === 0) this.#runs.push(new EngineRun());
    return this.#runs.at(-1)!.read(data);
  }

  #parse(message: string): unknown {
    try {
      return JSON.parse(message);
    } catch {
      this.#torn = true;
      return undefined;
    }
  }
}
