/** Any other string is answered as that Slack error, such as "plan_upgrade_required". */
export type Fault = "429" | "500" | "500-after-accepting" | (string & {});

/** Ways in which the Web API misbehaves on request. */
export class Faults {
  /** Every call gets a 503. Open sockets keep working. */
  down = false;
  delayMs = 0;
  uploadsDisabled = false;
  retryAfterSeconds = 1;
  readonly #planned = new Map<string, { fault: Fault; times: number }>();

  /** `times` may be Infinity; 0 ends the fault. */
  failNext(method: string, fault: Fault, times = 1): void {
    this.#planned.set(method, { fault, times });
  }

  take(method: string): Fault | undefined {
    if (this.uploadsDisabled && method.startsWith("files.")) return "file_uploads_disabled";
    const planned = this.#planned.get(method);
    return planned && planned.times-- > 0 ? planned.fault : undefined;
  }
}
