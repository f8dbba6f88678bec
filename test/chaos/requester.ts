import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN, CHANNEL, DEV_A, SRE_A, SRE_B } from "../support/team.ts";
import { liveCards, type ShownCard } from "./cards.ts";
import { Dice } from "./dice.ts";
import { FINAL, STARTED } from "./records.ts";
import { ROOTS, type World } from "./world.ts";

const LOOK_MS = 100;
/** A press or a command may be refused while Redis is away, so people try again. */
const RETRY_MS = 4000;

const TWISTS = [
  "none",
  "none",
  "two approvers at once",
  "push before the approval",
  "merge before the approval",
  "push after the approval",
  "merge after the approval",
  "cancel after the approval",
  "asked twice",
  "approved by the wrong people",
  "provisioner fails",
] as const;

export interface Request {
  root: string;
  branch: string;
  /** Each request has its own, which tells whose a private reply is. All are approvers. */
  user: string;
  twist: (typeof TWISTS)[number];
}

/** Rounds of one or two requests for the same root. Two are approved together, and so race for the lock. */
export function planRounds(seed: number, count: number): Request[][] {
  const dice = new Dice(seed, "requests");
  const twists = dice.deal(TWISTS);
  const rounds: Request[][] = [];
  for (let made = 0; made < count;) {
    const root = ROOTS[rounds.length % ROOTS.length]!;
    const length = Math.min(dice.pick([1, 2, 2]), count - made);
    rounds.push(
      Array.from({ length }, () => {
        const number = String(++made).padStart(4, "0");
        return { root, branch: `change-${number}`, user: `U0ASK${number}`, twist: twists.next().value };
      }),
    );
  }
  return rounds;
}

/** Plays the people of one round until all of its cards are final. */
export async function playRound(world: World, requests: Request[], signal: AbortSignal) {
  const people = requests.map((request) => new Requester(world, request));
  while (!people.every((person) => person.isDone)) {
    const planned = people.every((person) => person.wasPlanned);
    await Promise.all(people.map((person) => person.act(planned)));
    await sleep(LOOK_MS, undefined, { signal });
  }
}

/** One request's author, with the approvers and the admin who deal with it. */
class Requester {
  isDone = false;
  wasPlanned = false;
  readonly #world: World;
  readonly #request: Request;
  readonly #dice: Dice;
  readonly #lastTried = new Map<string, number>();
  #commands = 0;
  #approved = false;
  #wasInterrupted = false;

  constructor(world: World, request: Request) {
    this.#world = world;
    this.#request = request;
    this.#dice = new Dice(world.seed, request.branch);
    const stamp = world.remote.push(request.root, request.branch);
    if (request.twist === "provisioner fails") world.witness.doomed.add(stamp);
  }

  async act(mayApprove: boolean) {
    if (this.isDone) return;
    const { root, branch } = this.#request;
    const cards = liveCards(this.#world.team.slack).filter((card) => card.branch === branch);
    if (cards.length === 0) return this.#askUnlessAsked();
    const open = cards.filter(({ status }) => !FINAL.includes(status));
    this.wasPlanned ||= cards.some(({ status }) => status !== "Queued" && status !== "Planning");
    // Such a card may yet become "Not applied", after an unlock that left the branch its hold.
    this.#wasInterrupted ||= cards.some(({ status }) => status === "Interrupted");

    for (const card of open) {
      if (card.buttons.includes("Approve")) {
        if (mayApprove) await this.#decide(card);
      } else if (/^⛔ Held after an interrupted apply/m.test(card.text)) await this.#unlock();
    }
    if (open.length > 0 || cards.length + this.#refusals < this.#commands) return;
    // The merge ends the branch's hold.
    if (this.#wasInterrupted || cards.some(({ status }) => STARTED.includes(status)))
      this.#world.remote.merge(root, branch, this.#dice.pick(["merge", "squash"] as const));
    this.isDone = true;
  }

  get #refusals() {
    return this.#world.team.slack.privateReplies(this.#request.user).length;
  }

  /** Asks again only after a refusal, so that a request which the bot loses in silence stays unanswered. */
  async #askUnlessAsked() {
    if (this.#refusals >= this.#commands && this.#isDue("ask")) await this.#ask();
  }

  async #ask() {
    const { root, branch, user } = this.#request;
    this.#commands++;
    await this.#world.team.slack.command(user, CHANNEL, `plan infra@${branch} ${root}`);
  }

  async #decide(card: ShownCard) {
    const { root, branch, user, twist } = this.#request;
    const { remote, team } = this.#world;
    if (!this.#isDue(`${card.run} ${card.message.history.length}`)) return;
    const first = !this.#approved;
    this.#approved = true;

    if (twist === "approved by the wrong people") {
      if (first) await Promise.all([this.#approve(user, card), this.#approve(DEV_A, card)]);
      else await team.slack.click(SRE_A, card.message, "Reject");
      return;
    }
    if (!first) return this.#approve(SRE_A, card);
    if (twist === "asked twice") await this.#ask();
    if (twist === "push before the approval")
      remote.push(root, branch, { force: this.#dice.pick([true, false]) });
    if (twist === "merge before the approval") this.#mergeOtherWork();
    const approvers = twist === "two approvers at once" ? [SRE_A, SRE_B] : [SRE_A];
    await Promise.all(approvers.map((approver) => this.#approve(approver, card)));

    if (!twist.endsWith("after the approval")) return;
    await sleep(this.#dice.between(0, 2000));
    if (twist === "push after the approval") remote.push(root, branch);
    else if (twist === "merge after the approval") this.#mergeOtherWork();
    else await team.slack.command(user, CHANNEL, `cancel ${card.run}`);
  }

  /** Presses the button of the card as it was read, however it has been redrawn since. */
  async #approve(user: string, { run, head, base, message }: ShownCard) {
    const { root, branch, user: requester } = this.#request;
    const { approvals, remote, team } = this.#world;
    approvals.push({
      at: Date.now(),
      run,
      root,
      branch,
      code: remote.codeOf(root, head, base),
      user,
      requester,
    });
    await team.slack.click(user, message, "Approve");
  }

  #mergeOtherWork() {
    const { root, branch } = this.#request;
    this.#world.remote.push(root, `beside-${branch}`);
    this.#world.remote.merge(root, `beside-${branch}`, "merge");
  }

  /** As the thread tells an admin to: only once no Terraform is applying the root. */
  async #unlock() {
    const { root } = this.#request;
    const { approvals, fleet, team } = this.#world;
    const runs = approvals.filter((approval) => approval.root === root).map(({ run }) => run);
    if (this.#isDue("unlock") && !(await fleet.isApplying(runs)))
      await team.slack.command(ADMIN, CHANNEL, `unlock infra ${root} --interrupted`);
  }

  #isDue(deed: string) {
    const due = Date.now() - (this.#lastTried.get(deed) ?? 0) >= RETRY_MS;
    if (due) this.#lastTried.set(deed, Date.now());
    return due;
  }
}
