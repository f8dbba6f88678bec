import { once } from "node:events";
import { statSync } from "node:fs";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { unknownPoliciesIn } from "../../discovery/planned-code.ts";
import type { ReviewFacts } from "../../review/findings.ts";
import { plannedImport, type PlannedImport } from "../../review/imports/planned-import.ts";
import { parsePlan, type PlanJson } from "../../review/plan-json.ts";
import { reviewPlan, type Review } from "../../review/review.ts";
import { plannedLists, type PlannedLists, type Probe } from "../../review/shifts/lists.ts";
import { wantedBy } from "../../review/state-edit.ts";
import { Refusal } from "../../support/errors.ts";
import { readSkeleton } from "../../support/large-json.ts";
import { readWhole } from "../../support/whole-file.ts";
import { filesAt, type CodePlace } from "../../terraform/files/root-files.ts";
import { priorStateIn, type PriorState } from "../../terraform/state/prior-state.ts";

/** Below this, starting a thread costs more than it saves. A saved plan is compressed. */
const INLINE_BYTES = {
  review: 500_000,
  lists: 500_000,
  wanted: 500_000,
  import: 500_000,
  priorState: 200_000,
};

async function planAt(path: string): Promise<PlanJson> {
  const { text, parse } = await readSkeleton(path);
  return parsePlan(text, parse);
}

const READERS = {
  review: async (path: string, facts: ReviewFacts, code?: CodePlace) => {
    const plan = await planAt(path);
    return reviewPlan(plan, facts, code && (await unknownPoliciesIn(plan, filesAt(code))));
  },
  lists: async (path: string, probes: Probe[]) => plannedLists(await planAt(path), probes),
  import: async (path: string, address: string) => plannedImport(await planAt(path), address),
  wanted: async (path: string) => wantedBy(await planAt(path)),
  priorState: async (path: string) => priorStateIn(await readWhole(path)),
};

type Task = { path: string } & (
  | { reader: "review"; facts: ReviewFacts; code?: CodePlace }
  | { reader: "lists"; probes: Probe[] }
  | { reader: "import"; address: string }
  | { reader: "priorState" | "wanted" }
);

function perform(task: Task): Promise<unknown> {
  if (task.reader === "review") return READERS.review(task.path, task.facts, task.code);
  if (task.reader === "import") return READERS.import(task.path, task.address);
  return task.reader === "lists" ? READERS.lists(task.path, task.probes) : READERS[task.reader](task.path);
}

export function reviewOffThread(path: string, facts: ReviewFacts = {}, code?: CodePlace): Promise<Review> {
  return read({ reader: "review", path, facts, code }) as Promise<Review>;
}

export function listsOffThread(path: string, probes: Probe[]): Promise<PlannedLists> {
  return read({ reader: "lists", path, probes }) as Promise<PlannedLists>;
}

export function importOffThread(path: string, address: string): Promise<PlannedImport | undefined> {
  return read({ reader: "import", path, address }) as Promise<PlannedImport | undefined>;
}

export function wantedOffThread(path: string): Promise<Set<string> | undefined> {
  return read({ reader: "wanted", path }) as Promise<Set<string> | undefined>;
}

export function priorStateOffThread(savedPlan: string): Promise<PriorState | undefined> {
  return read({ reader: "priorState", path: savedPlan }) as Promise<PriorState | undefined>;
}

/** A large plan is read on its own thread, or acknowledgements and Socket Mode pings would wait for it. */
async function read(task: Task): Promise<unknown> {
  if (statSync(task.path).size < INLINE_BYTES[task.reader]) return perform(task);
  const thread = new Worker(new URL(import.meta.url), { workerData: { review: task } });
  const [reply] = (await once(thread, "message")) as [{ result: unknown } | { refusal: string }];
  // Its memory is given back before the next step takes any.
  await thread.terminate();
  if ("refusal" in reply) throw new Refusal(reply.refusal);
  return reply.result;
}

const task = isMainThread ? undefined : (workerData as { review?: Task } | null)?.review;
if (task) {
  // An error loses its class between threads.
  const reply = await perform(task).then(
    (result) => ({ result }),
    (error: unknown) => {
      if (error instanceof Refusal) return { refusal: error.message };
      throw error;
    },
  );
  parentPort?.postMessage(reply);
}
