import { WebAPIRateLimitedError } from "@slack/web-api";
import { failureOf, isLasting } from "../errors.ts";
import { retired } from "../messages/mishaps.ts";
import type { SlackServices } from "../services.ts";
import type { Ledger } from "./ledger.ts";

/** Deletes each obsolete copy, or has it point to the run's card. One that Slack leaves is retired when pressed. */
export async function retireCopies({ client, log }: SlackServices, ledger: Ledger): Promise<void> {
  const { record, run } = ledger;
  for (const copy of record.obsolete) {
    const { channel, ts } = copy;
    const lasts = (error: unknown) =>
      !(error instanceof WebAPIRateLimitedError) && isLasting(failureOf(error).kind, copy.tries);
    copy.tries++;
    try {
      await client.chat.delete({ channel, ts }).catch((error: unknown) => {
        if (!lasts(error)) throw error;
        if (failureOf(error).code === "message_not_found") return undefined;
        return client.chat.update({
          channel,
          ts,
          ...retired({ id: run.id, link: ledger.link }),
          parse: "none",
        });
      });
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError) throw error;
      if (!lasts(error)) continue;
      log.warn({ run: run.id, channel, ts, code: failureOf(error).code }, "could not retire an old message");
    }
    record.obsolete = record.obsolete.filter((other) => other !== copy);
    await ledger.save();
  }
}
