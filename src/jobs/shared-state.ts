import { rulesFor } from "../config/rules.ts";
import type { Plan } from "../runs/plan.ts";
import { remoteLocation } from "../terraform/state-location.ts";
import type { RootCode } from "./open-root.ts";
import type { WorkerServices } from "./services.ts";

/**
 * The other roots that the default branch points at this state. A branch could otherwise aim a lenient
 * root at a strict root's state before tfchat has ever planned the strict one.
 */
export async function sharersOf(
  worker: WorkerServices,
  { repo, base, root }: RootCode,
  stateKey: string,
): Promise<Plan["sharedWith"]> {
  const { roots } = await worker.repositories.layout(repo, base);
  return roots
    .filter(({ dir, backend }) => {
      if (dir === root.dir || !backend) return false;
      const { backend_config: extra, env } = rulesFor(repo, dir);
      const config = { ...backend.config, ...(Array.isArray(extra) ? {} : extra) };
      return remoteLocation({ type: backend.type, config }, root.workspace, env).key === stateKey;
    })
    .map(({ dir }) => ({ repo: repo.name, dir }));
}
