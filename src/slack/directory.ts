import { setTimeout as sleep } from "node:timers/promises";
import { WebAPIRateLimitedError, type WebClient } from "@slack/web-api";
import { LRUCache } from "lru-cache";
import { isGroup, type Groups } from "../runs/people.ts";
import type { Store } from "../store/store.ts";
import { knownGroups, saveGroup } from "../store/views.ts";
import type { Log } from "../support/log.ts";
import { MINUTE_MS } from "../support/time.ts";
import { slackError } from "./client.ts";

const RECENT_MS = MINUTE_MS;
/** The oldest answer that a page may show without a warning. */
const SHOWN_MS = 10 * MINUTE_MS;
/** How long a person's request waits for a rate limit to end. */
const PATIENCE_MS = 10_000;
/** Slack allows some twenty look-ups of a group each minute, and decisions need them. */
const LOOK_UPS_PER_GLANCE = 3;

export interface Membership {
  groups: Groups;
  /** Groups, or for a page also channels, that Slack did not list. Nobody is known not to be in them. */
  unread: string[];
}

/** Who is in which user group, channel and organisation. */
export class Directory {
  readonly #client: WebClient;
  readonly #store: Store;
  readonly #log: Log;
  readonly #asking = new Map<string, Promise<string[] | undefined>>();
  readonly #recent = new LRUCache<string, string[]>({ max: 1000, ttl: RECENT_MS });
  readonly #shown = new LRUCache<string, string[]>({ max: 10_000, ttl: SHOWN_MS });
  readonly #homes = new LRUCache<string, string[]>({ max: 10_000, ttl: SHOWN_MS });
  #overview: { at: number; read: Promise<void> } | undefined;
  #limitedUntil = 0;

  constructor(client: WebClient, store: Store, log: Log) {
    this.#client = client;
    this.#store = store;
    this.#log = log;
  }

  /** For a decision. Asks Slack each time, so that a removal counts at once, and leaves the answer for workers. */
  async groupsAmong(people: string[], patienceMs = PATIENCE_MS): Promise<Membership> {
    const deadline = Date.now() + patienceMs;
    const membership: Membership = { groups: {}, unread: [] };
    const asked = groupsIn(people).map(async (id) => {
      let members = await this.#lookUp(id);
      while (!members && Date.now() < this.#limitedUntil && this.#limitedUntil < deadline) {
        await sleep(this.#limitedUntil - Date.now() + 1);
        members = await this.#lookUp(id);
      }
      if (members) membership.groups[id] = members;
      else membership.unread.push(id);
    });
    await Promise.all(asked);
    return membership;
  }

  /** For a worker's count of approvers, which may be a minute old: Slack allows few of these calls. */
  async refresh(people: string[]): Promise<void> {
    await this.groupsAmong(
      people.filter((id) => !this.#recent.has(id)),
      0,
    );
  }

  /** For what is only shown. One call a minute lists all groups, however many people look. */
  async glance(people: string[]): Promise<Membership> {
    const ids = groupsIn(people);
    if (ids.some((id) => !this.#recent.has(id))) {
      if (!this.#overview || Date.now() - this.#overview.at > RECENT_MS)
        this.#overview = { at: Date.now(), read: this.#listGroups() };
      await this.#overview.read;
    }
    const unlisted = () => ids.filter((id) => !this.#shown.has(id));
    await this.groupsAmong(unlisted().slice(0, LOOK_UPS_PER_GLANCE), 0);
    const unread = unlisted();
    const groups = await knownGroups(this.#store, unread);
    for (const id of ids) {
      const members = this.#shown.get(id);
      if (members) groups[id] = members;
    }
    return { groups, unread };
  }

  /** Undefined if Slack did not say. */
  async isInChannel(user: string, channel: string): Promise<boolean | undefined> {
    let members = this.#recent.get(channel);
    try {
      if (!members) {
        members = [];
        for await (const page of this.#client.paginate("conversations.members", { channel, limit: 1000 })) {
          members.push(...((page as { members?: string[] }).members ?? []));
        }
        this.#remember(channel, members);
      }
      return members.includes(user);
    } catch (error) {
      this.#log.warn({ channel, err: error }, "could not list a channel's members");
      return slackError(error) === "channel_not_found" ? false : this.#shown.get(channel)?.includes(user);
    }
  }

  /** The IDs of a person's own workspace and organisation. A click's other IDs are those of the app's installation. */
  async homesOf(user: string): Promise<string[]> {
    let homes = this.#homes.get(user);
    if (!homes) {
      const { user: found } = await this.#client.users.info({ user });
      homes = [found?.team_id, found?.enterprise_user?.enterprise_id ?? found?.enterprise_id].flatMap(
        (id) => id || [],
      );
      this.#homes.set(user, homes);
    }
    return homes;
  }

  #remember(id: string, members: string[]): void {
    this.#recent.set(id, members);
    this.#shown.set(id, members);
  }

  async #listGroups(): Promise<void> {
    try {
      const { usergroups = [] } = await this.#client.usergroups.list({ include_users: true });
      for (const { id, users } of usergroups) if (id && users) this.#shown.set(id, users);
    } catch (error) {
      this.#log.warn({ err: error }, "could not list the user groups");
    }
  }

  async #lookUp(id: string): Promise<string[] | undefined> {
    if (Date.now() < this.#limitedUntil) return this.#recent.get(id);
    const asking = this.#asking.get(id) ?? this.#askGroup(id).finally(() => this.#asking.delete(id));
    this.#asking.set(id, asking);
    return asking;
  }

  async #askGroup(id: string): Promise<string[] | undefined> {
    let members: string[];
    try {
      members = (await this.#client.usergroups.users.list({ usergroup: id })).users ?? [];
    } catch (error) {
      this.#log.warn({ group: id, err: error }, "could not list a user group");
      if (!(error instanceof WebAPIRateLimitedError)) return undefined;
      this.#limitedUntil = Date.now() + error.retryAfter * 1000;
      return this.#recent.get(id);
    }
    await saveGroup(this.#store, id, members);
    this.#remember(id, members);
    return members;
  }
}

function groupsIn(people: string[]): string[] {
  return [...new Set(people.filter(isGroup))];
}
