import { isTransient } from "../../github/unavailable.ts";
import type { Services } from "../../requests/services.ts";
import { findDebt, settle, type OwedJob } from "../../store/owed-jobs.ts";
import type { Jobs } from "../../store/queues.ts";
import { MINUTE_MS } from "../../support/time.ts";

const FIRST_WAIT_MS = 1000;
/** About five minutes in all. */
const MOST_TRIES = 8;

/**
 * Does an owed job, which the sweep queues again until `look` finds that GitHub has caught up. A refusal may be a
 * lag too, such as 404 for a new pull request. A lag is waited for a while, since the webhook may be the outdated
 * one, and an outage to its end.
 */
export async function untilCaughtUp<Name extends OwedJob>(
  { store, log }: Pick<Services, "store" | "log">,
  name: Name,
  job: Jobs[Name],
  look: (isLastTry: boolean) => Promise<boolean>,
): Promise<void> {
  const debt = await findDebt(store, name, job);
  if (!debt) {
    await look(false);
    return;
  }
  const { tries, since } = debt;
  const isLastTry = tries >= MOST_TRIES;
  const afterLag = () =>
    isLastTry ? "done" : { tries: tries + 1, dueAt: store.now + FIRST_WAIT_MS * 2 ** tries };
  const afterOutage = () => ({ tries, dueAt: store.now + Math.min((store.now - since) / 10, MINUTE_MS) });
  const next = await look(isLastTry).then(
    (isCaughtUp) => (isCaughtUp ? "done" : afterLag()),
    (error: unknown) => {
      log.warn({ job: name, ...(job as object), tries, err: error }, "could not act on news from GitHub");
      return isTransient(error) ? afterOutage() : afterLag();
    },
  );
  await settle(store, debt, next);
}
