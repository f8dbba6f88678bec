import type { Args } from "./validation.ts";

/**
 * A status, "hangup" for a connection that ends unanswered, or any Slack error, such as "restricted_action".
 * With "-after-accepting", Slack does what was asked first: "fatal_error-after-accepting".
 */
export type Fault = "429" | "500" | "hangup" | `${string}-after-accepting` | (string & {});

/** The calls that a fault hits: those about one channel, or those whose arguments pass a test. */
export type Calls = string | ((args: Args) => boolean);

/** Ways in which the Web API misbehaves on request. */
export class Faults {
  /** Every call gets a 503. Open sockets keep working. */
  down = false;
  delayMs = 0;
  uploadsDisabled = false;
  retryAfterSeconds = 1;
  readonly #planned = new Map<string, { fault: Fault; times: number }>();
  readonly #standing = new Set<{ method: string; fault: Fault; calls: Calls }>();

  /** `times` may be Infinity; 0 ends the fault. */
  failNext(method: string, fault: Fault, times = 1): void {
    this.#planned.set(method, { fault, times });
  }

  /** Fails every such call, until the function that it returns is called. */
  refuse(method: string, fault: Fault, calls: Calls = () => true): () => void {
    const rule = { method, fault, calls };
    this.#standing.add(rule);
    return () => void this.#standing.delete(rule);
  }

  take(method: string, args: Args): Fault | undefined {
    if (this.uploadsDisabled && method.startsWith("files.")) return "file_uploads_disabled";
    const hits = (calls: Calls) =>
      typeof calls === "string" ? calls === (args.channel ?? args.channel_id) : calls(args);
    const standing = [...this.#standing].find((rule) => rule.method === method && hits(rule.calls));
    if (standing) return standing.fault;
    const planned = this.#planned.get(method);
    return planned && planned.times-- > 0 ? planned.fault : undefined;
  }
}
