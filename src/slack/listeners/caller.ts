import { listOf, person, plainText, say, type Phrase } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import { HOUR_MS } from "../../support/time.ts";
import type { Membership } from "../directory.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { tell } from "../respond.ts";
import type { SlackServices } from "../services.ts";

/** Who typed or pressed, and where. */
export interface Caller {
  user: string;
  team: string | undefined;
  channel: string;
  thread?: string;
  responseUrl?: string;
  triggerId?: string;
}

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

/** Slack repeats events, and a signed request stays valid for five minutes. */
export async function isReplay({ store }: SlackServices, id: string | undefined): Promise<boolean> {
  return id !== undefined && !(await store.isFirst(["request", id], HOUR_MS));
}

/** Runs a request. Whatever goes wrong ends in words for the caller. */
export async function attempt(
  slack: SlackServices,
  caller: Caller,
  work: () => Promise<Message | undefined>,
): Promise<{ answer?: Message; refused?: Phrase }> {
  try {
    if (isOutsider(slack, caller.team))
      throw new Refusal("tfchat takes requests only from members of its own workspace.");
    if (!(await slack.store.isAnswering()))
      throw new Refusal("tfchat cannot reach its store (Redis), so nothing was done. Try again in a minute.");
    return { answer: await work() };
  } catch (error) {
    if (error instanceof Refusal)
      return { refused: error instanceof Denied ? error.phrase : [error.message] };
    slack.log.error({ user: caller.user, err: error }, "a request failed");
    return {
      refused: say`Something went wrong in tfchat, and it is not known whether this went through. Check /tf status before you try again.`,
    };
  }
}

/** Runs a request after its acknowledgement, and sees to it that the caller gets an answer if it fails. */
export async function serve(
  slack: SlackServices,
  caller: Caller,
  work: () => Promise<Message | undefined>,
): Promise<void> {
  const { answer, refused } = await attempt(slack, caller, work);
  const message = refused ? sentence(refused) : answer;
  if (message) await reply(slack, caller, message);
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
