import { setTimeout as sleep } from "node:timers/promises";
import { listOf, person, plainText, say, type Phrase } from "../../runs/phrase.ts";
import type { Caller } from "../../store/inbox.ts";
import { Refusal } from "../../support/errors.ts";
import type { Membership } from "../directory.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { tell } from "../respond.ts";
import type { SlackServices } from "../services.ts";

export type { Caller };

/** What is left of Slack's three seconds after a wait for the store. */
const REFUSAL_MS = 400;

/** A refusal that names people or links to threads. */
export class Denied extends Refusal {
  readonly phrase: Phrase;

  constructor(phrase: Phrase) {
    super(plainText(phrase));
    this.phrase = phrase;
  }
}

/** For an acknowledgement that can carry no words. A refusal goes first, since silence would pass for a yes. */
export async function acknowledgeSilently(
  slack: SlackServices,
  caller: Caller,
  ack: () => Promise<void>,
  refused: Phrase | undefined,
): Promise<void> {
  if (!refused) return ack();
  const told = reply(slack, caller, sentence(refused));
  // If that fails, Slack shows its own error for a click, and sends a mention again.
  await Promise.race([told, sleep(REFUSAL_MS)]);
  await Promise.all([ack(), told]);
}

export function reply(slack: SlackServices, caller: Caller, message: Message): Promise<void> {
  return tell(slack, caller, message);
}

/**
 * For a refusal that is about who the person is. It is not given while they may be in a group that Slack did not list.
 * With `mayBeOther`, the refusal may have another cause, and so is kept.
 */
export function denial(why: Phrase, { unread }: Membership, { mayBeOther = false } = {}): Denied {
  if (unread.length === 0) return new Denied(why);
  const unknown = say`Slack did not list the members of ${listOf(unread.map(person))}, so tfchat cannot tell whether you may do this. Nothing was done. Try again in a minute.`;
  return new Denied(mayBeOther ? say`${unknown} Without counting them: ${why}` : unknown);
}
