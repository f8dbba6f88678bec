// The jobs that no run's state calls for. GitHub does not send a webhook twice, so each is stored until it is done.
import { nanoid } from "nanoid";
import { z } from "zod";
import { hashOf } from "../support/hash.ts";
import { indexes, key } from "./keys.ts";
import { JOBS, type Jobs } from "./queues.ts";
import type { Reader, Store } from "./store.ts";

const debtSchema = z.object({
  name: z.enum(["webhook", "autoplan", "pull-closed", "merge-queue"]),
  data: z.unknown(),
  /** New each time that the job is asked for. */
  token: z.string(),
  since: z.number(),
  dueAt: z.number(),
  tries: z.number(),
});
export type Debt = z.output<typeof debtSchema>;
export type OwedJob = Debt["name"];

const idOf = ({ name, data }: Pick<Debt, "name" | "data">) => hashOf([name, data]);
const debtKey = (id: string) => key(debtSchema, "owed-job", id);

/** Stores the job and queues it. Asking twice counts once. */
export async function owe<Name extends OwedJob>(store: Store, name: Name, data: Jobs[Name]): Promise<void> {
  const id = idOf({ name, data });
  await store.transact((tx) => {
    tx.write(debtKey(id), { name, data, token: nanoid(), since: tx.now, dueAt: tx.now, tries: 0 });
    tx.command("SADD", indexes.owedJobs, id);
  });
  // The sweep makes up for a failure here.
  await store.queues.add(name, data).catch(() => {});
}

export function findDebt(reader: Reader, name: OwedJob, data: unknown): Promise<Debt | undefined> {
  return reader.read(debtKey(idOf({ name, data })));
}

/** Ends the debt or puts it off, unless the job has been asked for again since `debt` was read. */
export function settle(
  store: Store,
  debt: Debt,
  next: "done" | Pick<Debt, "dueAt" | "tries">,
): Promise<void> {
  const id = idOf(debt);
  return store.transact(async (tx) => {
    if ((await tx.read(debtKey(id)))?.token !== debt.token) return;
    if (next !== "done") return tx.write(debtKey(id), { ...debt, ...next });
    tx.remove(debtKey(id));
    tx.command("SREM", indexes.owedJobs, id);
  });
}

export async function queueOwedJobs(store: Store): Promise<void> {
  const ids = await store.redis.smembers(indexes.owedJobs);
  for (const debt of await Promise.all(ids.map((id) => store.read(debtKey(id)))))
    if (debt && debt.dueAt <= store.now)
      await store.queues.add(debt.name, JOBS[debt.name].data.parse(debt.data));
}
