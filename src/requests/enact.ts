import type { Claim, Outcome } from "../store/inbox.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Services } from "./services.ts";

/** `claim` is there when a person's request from Slack is being served. */
export type Acting = Pick<Services, "store" | "config"> & { claim?: Claim };

/**
 * The one transaction in which a request takes effect, and is noted as done. `outcomeOf` gives what another
 * process must say if this one dies before it has answered. `reserve` is as for `Store.transact`.
 */
export function enact<T>(
  { store, claim }: Omit<Acting, "config">,
  work: (tx: Transaction) => Promise<T>,
  { outcomeOf, reserve }: { outcomeOf?: (result: T) => Outcome; reserve?: string } = {},
): Promise<T> {
  return store.transact(
    async (tx) => {
      const result = await work(tx);
      if (tx.hasWrites) await claim?.enact(tx, outcomeOf?.(result) ?? {});
      return result;
    },
    { reserve },
  );
}
