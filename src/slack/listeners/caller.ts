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

export function isOutsider({ workspace, config }: SlackServices, team: string | undefined): boolean {
  return team !== undefined && team !== workspace.teamId && !config.slack_teams.includes(team);
}

export function admitMember(slack: SlackServices, { team }: Caller): Promise<void> {
  if (isOutsider(slack, team))
    throw new Refusal("tfchat takes requests only from members of its own workspace.");
  return Promise.resolve();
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

/** Says so when a refusal may come from a group that could not be read, not from the rules. */
export function denial(why: Phrase, { unread }: Membership): Denied {
  if (unread.length === 0) return new Denied(why);
  return new Denied(
    say`${why} Slack did not list the members of ${listOf(unread.map(person))}, so they could not be counted. Try again.`,
  );
}
