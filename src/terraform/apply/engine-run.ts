import { z } from "zod";

export interface ResourceProgress {
  address: string;
  action: string;
  status: "running" | "done" | "failed";
  seconds: number;
}

/** As the engine counts: a replacement is one add and one destroy. */
export interface EngineCounts {
  add: number;
  change: number;
  destroy: number;
  /** Known only when the apply is complete. */
  import?: number;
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
  snippet: z.object({ context: z.string().nullish() }).optional(),
});
const changes = z.object({
  operation: z.string(),
  add: z.number(),
  change: z.number(),
  remove: z.number(),
  import: z.number().optional(),
});
export const engineMessage = z.discriminatedUnion("type", [
  z.object({ type: z.literal("version") }),
  z.object({ type: z.literal(["apply_start", "apply_progress", "apply_complete", "apply_errored"]), hook }),
  z.object({ type: z.literal(["provision_start", "action_start"]) }),
  z.object({ type: z.literal("planned_change"), change: hook }),
  z.object({ type: z.literal("diagnostic"), diagnostic }),
  z.object({ type: z.literal("change_summary"), changes }),
  z.object({ type: z.literal(["init_output", "output", "test_abstract"]) }),
]);

export type Diagnostic = z.output<typeof diagnostic>;

const COUNTED: Record<string, "add" | "change" | "destroy" | undefined> = {
  create: "add",
  update: "change",
  delete: "destroy",
};

/** Errors that the engine gives only before it starts on the plan. */
const BEFORE_ANY_CHANGE =
  /^(Saved plan |Error acquiring the state lock|Inconsistent dependency lock file|Cannot apply incomplete plan|No value for required variable|Mismatch between input and plan|Can't (set|change) variable|Required plugins are not installed|Failed to (read plan from plan file|load ".*" as a plan file))/;

/** What one process of the engine has said in its `-json` output. */
export class EngineRun {
  readonly resources = new Map<string, ResourceProgress>();
  readonly errors: Diagnostic[] = [];
  /** The names of the check blocks that it warned of. */
  readonly failedChecks = new Set<string>();
  counts: EngineCounts = { add: 0, change: 0, destroy: 0 };
  /** False for another command, which a hook ran: the apply of a saved plan makes no plan of its own. */
  appliesSavedPlan = true;
  /** It began something that may change what exists. */
  acted = false;
  /** The state as text, which the engine prints when it can write neither it nor errored.tfstate. */
  dumpedState: string | undefined;
  #summarised = false;
  /** A replacement is two operations; this holds the seconds of the first once it is done. */
  readonly #replacements = new Map<string, number | undefined>();

  /** The engine prints its summary only after it has saved the state. */
  get completed(): boolean {
    return this.#summarised && this.errors.length === 0;
  }

  /** Errors come last too, so nothing that it began is missing before them. */
  get ended(): boolean {
    return this.#summarised || this.errors.length > 0;
  }

  /** Silence proves nothing: moves, imports and outputs change the state without a message. */
  get refused(): boolean {
    const { acted, errors } = this;
    return !acted && errors.length > 0 && errors.every(({ summary }) => BEFORE_ANY_CHANGE.test(summary));
  }

  /** Returns whether a resource's progress changed. */
  read(message: z.output<typeof engineMessage>): boolean {
    switch (message.type) {
      case "version":
        return false;
      case "init_output":
      case "output":
      case "test_abstract":
        this.appliesSavedPlan = false;
        return false;
      case "provision_start":
      case "action_start":
        this.acted = true;
        return false;
      case "planned_change":
        if (message.change.action === "replace")
          this.#replacements.set(message.change.resource.addr, undefined);
        return false;
      case "diagnostic":
        this.#diagnose(message.diagnostic);
        return false;
      case "change_summary":
        this.#summarise(message.changes);
        return false;
      default:
        this.#progress(message.type, message.hook);
        return this.appliesSavedPlan;
    }
  }

  #diagnose(found: Diagnostic): void {
    if (found.severity === "error") this.errors.push(found);
    // A read that fails has no message of its own, and in a check block it is only a warning.
    const step = this.resources.get(found.address ?? "");
    if (step?.action === "read" && step.status === "running")
      this.resources.set(step.address, { ...step, status: "failed" });
    const check = /^check "(.+)"$/.exec(found.snippet?.context ?? "")?.[1];
    if (check && found.summary.startsWith("Check block assertion failed")) this.failedChecks.add(check);
  }

  #summarise({ operation, add, change, remove, import: imported }: z.output<typeof changes>): void {
    if (operation === "plan") {
      this.appliesSavedPlan = false;
      return;
    }
    this.#summarised = true;
    this.counts = { add, change, destroy: remove, import: imported };
  }

  #progress(type: string, { resource, action, elapsed_seconds }: z.output<typeof hook>): void {
    this.acted ||= action !== "read";
    const count = COUNTED[action];
    if (count && type === "apply_complete") this.counts[count]++;

    const address = resource.addr;
    const replacing = this.#replacements.has(address);
    const earlier = this.#replacements.get(address);
    const isHalfway = replacing && earlier === undefined && type === "apply_complete";
    if (isHalfway) this.#replacements.set(address, elapsed_seconds);
    const isDone = type === "apply_complete" && !isHalfway;
    this.resources.set(address, {
      address,
      action: replacing ? "replace" : action === "delete" ? "destroy" : action,
      status: type === "apply_errored" ? "failed" : isDone ? "done" : "running",
      seconds: elapsed_seconds + (earlier ?? 0),
    });
  }
}
