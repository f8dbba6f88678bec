import { z } from "zod";
import { outputsJson, readOutputs, type Outputs } from "../outputs.ts";

export interface ResourceProgress {
  address: string;
  action: string;
  status: "running" | "done" | "failed";
  seconds: number;
}

const hook = z.object({
  resource: z.object({ addr: z.string() }),
  action: z.string(),
  elapsed_seconds: z.number().default(0),
});
const diagnostic = z.object({
  severity: z.string(),
  summary: z.string(),
  detail: z.string().default(""),
  address: z.string().optional(),
  range: z.object({ filename: z.string(), start: z.object({ line: z.number() }) }).optional(),
});
const message = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["apply_start", "apply_progress", "apply_complete", "apply_errored"]), hook }),
  z.object({ type: z.literal("planned_change"), change: hook }),
  z.object({ type: z.literal("diagnostic"), diagnostic }),
  z.object({ type: z.literal("outputs"), outputs: outputsJson }),
]);

const STALE = /^Saved plan (is stale|does not match the given state)/;
/** Errors that the engine gives only before it starts on the plan. */
const BEFORE_ANY_CHANGE =
  /^(Saved plan |Error acquiring the state lock|Inconsistent dependency lock file|Cannot apply incomplete plan|No value for required variable|Mismatch between input and plan|Can't (set|change) variable|Required plugins are not installed|Failed to (read plan from plan file|load ".*" as a plan file))/;

/** What `apply -json` has said so far. */
export class ApplyStream {
  outputs: Outputs | undefined;
  readonly #resources = new Map<string, ResourceProgress>();
  /** A replacement is two operations; this holds the seconds of the first once it is done. */
  readonly #replacements = new Map<string, number | undefined>();
  readonly #errors: z.output<typeof diagnostic>[] = [];

  get resources(): ResourceProgress[] {
    return [...this.#resources.values()];
  }

  get errors(): string[] {
    return this.#errors.map(({ summary, detail, address, range }) => {
      const place = [address && `with ${address}`, range && `on ${range.filename} line ${range.start.line}`];
      return [`Error: ${summary}`, place.filter(Boolean).join(", "), detail.trim()]
        .filter(Boolean)
        .join("\n\n");
    });
  }

  get stalePlan(): boolean {
    return this.#resources.size === 0 && this.#errors.some(({ summary }) => STALE.test(summary));
  }

  /** Silence proves nothing: moves, imports and outputs change the state without a message. */
  get refusedToStart(): boolean {
    const refusals = this.#errors.filter(({ summary }) => BEFORE_ANY_CHANGE.test(summary));
    return this.#resources.size === 0 && refusals.length > 0 && refusals.length === this.#errors.length;
  }

  /** Returns whether a resource's progress changed. Hooks may print lines of their own. */
  read(line: string): boolean {
    const { data } = message.safeParse(parseOrUndefined(line));
    if (!data) return false;
    if (data.type === "outputs") this.outputs = readOutputs(data.outputs);
    else if (data.type === "diagnostic") {
      if (data.diagnostic.severity === "error") this.#errors.push(data.diagnostic);
    } else if (data.type === "planned_change") {
      if (data.change.action === "replace") this.#replacements.set(data.change.resource.addr, undefined);
    } else {
      this.#progress(data.type, data.hook);
      return true;
    }
    return false;
  }

  #progress(type: string, { resource, action, elapsed_seconds }: z.output<typeof hook>): void {
    const address = resource.addr;
    const replacing = this.#replacements.has(address);
    const earlier = this.#replacements.get(address);
    const isHalfway = replacing && earlier === undefined && type === "apply_complete";
    if (isHalfway) this.#replacements.set(address, elapsed_seconds);
    const isDone = type === "apply_complete" && !isHalfway;
    this.#resources.set(address, {
      address,
      action: replacing ? "replace" : action === "delete" ? "destroy" : action,
      status: type === "apply_errored" ? "failed" : isDone ? "done" : "running",
      seconds: elapsed_seconds + (earlier ?? 0),
    });
  }
}

function parseOrUndefined(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
