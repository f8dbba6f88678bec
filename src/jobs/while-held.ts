import type { RunRoot } from "../runs/root.ts";
import { readRoot, saveRoot } from "../store/runs.ts";
import { Abandoned, type Lease } from "./leases.ts";
import type { WorkerServices } from "./services.ts";

/** Changes a root only if this job still has it, in the status that it left it in. */
export async function whileHeld(
  { store }: WorkerServices,
  lease: Lease,
  status: RunRoot["status"],
  change: (root: RunRoot, now: number) => RunRoot,
): Promise<void> {
  await store.transact(async (tx) => {
    const [{ root }] = await Promise.all([readRoot(tx, lease.root), lease.assertHeld(tx)]);
    if (root.status !== status) throw new Abandoned();
    await saveRoot(tx, change(root, tx.now));
  });
}
