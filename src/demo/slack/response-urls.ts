import { messageContent, newId, optionalText, SlackError, type Args } from "./validation.ts";
import { BOT, type Message, type Workspace } from "./workspace.ts";

const USES = 5;
const LIFETIME_MS = 30 * 60_000;

/** Who did something, where, and on which message if it was a click. */
interface Occasion {
  user: string;
  channel: string;
  clicked?: Message;
}

/** Replies to a command or a click. They need no channel membership. */
export class ResponseUrls {
  readonly #workspace: Workspace;
  readonly #origin: string;
  readonly #issued = new Map<string, Occasion & { uses: number; expires: number }>();

  constructor(workspace: Workspace, origin: string) {
    this.#workspace = workspace;
    this.#origin = origin;
  }

  issue(occasion: Occasion): string {
    const id = newId("R");
    this.#issued.set(id, { ...occasion, uses: 0, expires: Date.now() + LIFETIME_MS });
    return `${this.#origin}/respond/${id}`;
  }

  use(id: string, args: Args): void {
    const issued = this.#issued.get(id);
    if (!issued || Date.now() > issued.expires) throw new SlackError("expired_url");
    if (++issued.uses > USES) throw new SlackError("used_url");
    this.reply(issued, args);
  }

  /** As in Slack, a reply to a click overwrites the clicked message unless it says not to. */
  reply({ user, channel, clicked }: Occasion, args: Args): void {
    const original = clicked && this.#workspace.find(clicked.channel, clicked.ts);
    if (original && args.delete_original === true) return this.#workspace.remove(original);
    const content = messageContent(args);
    if (original && args.replace_original !== false) return this.#workspace.edit(original, content);
    const visibleTo = args.response_type === "in_channel" ? undefined : user;
    // Slack documents `thread_ts` only for a reply that everyone sees.
    const threadTs = visibleTo ? undefined : optionalText(args, "thread_ts");
    this.#workspace.post({ ...content, channel, threadTs, user: BOT.userId, visibleTo });
  }
}
