import { GitHubUnavailable } from "../../github/unavailable.ts";
import { whenToReport } from "../../runs/report-pace.ts";
import { readReports, saveReports, type Reports } from "../../store/branches.ts";
import type { Jobs } from "../../store/queues.ts";
import { hashOf } from "../../support/hash.ts";
import type { WorkerServices } from "../services.ts";

type Needs = Pick<WorkerServices, "config" | "store" | "log">;
type Subject = Jobs["report"] & { head: string; isBusy: boolean };

/** Sends each thing about one head of a branch once, and remembers only what GitHub has taken. */
export class Reporter {
  /** Whether something was held back or refused, and is left to a later sweep. */
  isBehind = false;
  readonly #worker: Needs;
  readonly #subject: Subject;
  readonly #reports: Reports;

  private constructor(worker: Needs, subject: Subject, reports: Reports) {
    this.#worker = worker;
    this.#subject = subject;
    this.#reports = reports;
  }

  static async open(worker: Needs, subject: Subject): Promise<Reporter> {
    return new Reporter(worker, subject, await readReports(worker.store, subject));
  }

  /** Whether GitHub may show this status as passed. */
  mayPass(name: string): boolean {
    return this.#reports.attempts[name]?.passedOn === this.#subject.head;
  }

  /** `outcome` is the part of `content` that may not wait. An outage is thrown. */
  async tell(
    name: string,
    what: { content: unknown; outcome: unknown; passes?: boolean },
    send: () => Promise<void>,
  ): Promise<void> {
    const { config, store, log } = this.#worker;
    const { repo, branch, head, isBusy } = this.#subject;
    const { sent, attempts } = this.#reports;
    const hash = hashOf([head, what.content]);
    if (sent[name] === hash) return;
    const last = attempts[name];
    const attempt = { outcome: hashOf([head, what.outcome]), isBusy, at: store.now };
    const takesBack = !what.passes && this.mayPass(name);
    const when = whenToReport(last, attempt, config.sweep_seconds * 1000, takesBack);
    this.isBehind ||= when === "later";
    if (when !== "now") return;

    // If the answer is lost, GitHub may have either the old or the new.
    delete sent[name];
    const passedOn = what.passes ? head : undefined;
    attempts[name] = { ...attempt, outcome: "unknown", passedOn: passedOn ?? last?.passedOn };
    await saveReports(store, this.#subject, this.#reports);
    try {
      await send();
      sent[name] = hash;
      attempts[name] = { ...attempt, passedOn };
    } catch (error) {
      if (!(error instanceof GitHubUnavailable) || error.transient) throw error;
      log.warn({ repo: config.repos[repo]?.name, branch, err: error }, "GitHub refused a report");
      const earlier = last?.outcome === attempt.outcome ? last.refusedSince : undefined;
      attempts[name] = { ...attempt, passedOn: last?.passedOn, refusedSince: earlier ?? attempt.at };
      this.isBehind = true;
    }
    await saveReports(store, this.#subject, this.#reports);
  }
}
