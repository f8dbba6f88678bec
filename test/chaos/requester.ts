import { setTimeout as sleep } from "node:timers/promises";
import { checkRunWebhook } from "../support/github-payloads.ts";
import type { Pull } from "../support/github-repository.ts";
import { ADMIN, CHANNEL, DEV_A, SRE_A, SRE_B } from "../support/team.ts";
import { readCards, type ShownCard } from "./cards.ts";
import { Dice } from "./dice.ts";
import { FINAL, showApplied, STARTED, type FailedCheck } from "./records.ts";
import type { Remote } from "./remote.ts";
import type { Request } from "./rounds.ts";
import { AUTOPLANNED, ORDERED, type World } from "./world.ts";

const LOOK_MS = 200;
/** A press or a command may be refused while Redis is away, so people try again. */
const RETRY_MS = 4000;
const CHECK_FAILS_MS = 10_000;

/** Plays the people of one round until all of its cards are final. */
export async function playRound(world: World, requests: Request[], signal: AbortSignal) {
  const people = requests.map((request) => new Requester(world, request));
  while (!people.every((person) => person.isDone)) {
    const planned = people.every((person) => person.wasPlanned);
    const { live } = readCards(world.team.slack);
    await Promise.all(people.map((person) => person.act(live, planned)));
    await sleep(LOOK_MS, undefined, { signal });
  }
}

/** Slack tells a person when the app does not acknowledge. Resolves with whether it did. */
export function reaches(delivery: Promise<unknown>) {
  return delivery.then(
    () => true,
    (error: Error) => {
      if (!/^The app (did not acknowledge|is not connected)/.test(error.message)) throw error;
      return false;
    },
  );
}

/** One request's author, with the approvers and the admin who deal with it. */
class Requester {
  isDone = false;
  wasPlanned = false;
  readonly #world: World;
  readonly #request: Request;
  readonly #remote: Remote;
  readonly #dice: Dice;
  readonly #lastTried = new Map<string, number>();
  readonly #approvesAll: boolean;
  readonly #pull: Pull | undefined;
  readonly #failedCheck: FailedCheck | undefined;
  #plannedAt = Infinity;
  /** Commands and webhooks that the bot acknowledged. */
  #asked = 0;
  #approved = false;
  #wasInterrupted = false;

  constructor(world: World, request: Request) {
    const { roots, branch, twist, hasPull } = request;
    this.#world = world;
    this.#request = request;
    this.#remote = world.remotes.get(request.repo)!;
    this.#dice = new Dice(world.seed, branch);
    this.#approvesAll = roots.length > 1 && this.#dice.pick([true, false]);
    const stamp = this.#remote.push(roots, branch);
    if (hasPull)
      this.#pull = this.#remote.hosted.openPull(branch, twist === "autoplan" ? { author: AUTOPLANNED } : {});
    if (twist === "provisioner fails") world.witness.doomed.add(stamp);
    if (twist === "check fails at first") {
      this.#runCheck("failure");
      world.failedChecks.push((this.#failedCheck = { stamp, until: Infinity }));
    }
  }

  async act(everyCard: ShownCard[], mayApprove: boolean) {
    if (this.isDone) return;
    const cards = everyCard.filter((card) => card.branch === this.#request.branch);
    if (cards.length === 0) return this.#askUnlessAsked();
    const open = cards.filter(({ status }) => !FINAL.includes(status));
    this.wasPlanned ||= cards.some(({ status }) => status !== "Queued" && status !== "Planning");
    if (mayApprove) this.#plannedAt = Math.min(this.#plannedAt, Date.now());
    // Such a card may yet become "Not applied", after an unlock that left the branch its hold.
    this.#wasInterrupted ||= cards.some(({ status }) => status === "Interrupted");

    await this.#mendCheck();
    for (const card of open) {
      if (card.buttons.includes(this.#approvesAll ? "Approve all" : "Approve")) {
        if (mayApprove) await this.#decide(card);
      } else if (card.root && /^⛔ Held after an interrupted apply/m.test(card.text))
        await this.#unlock(card.root);
    }
    const runs = new Set(cards.map(({ run }) => run));
    if (open.length === 0 && runs.size + this.#refusals >= this.#asked) await this.#finish(cards);
  }

  /** The merge ends the branch's hold. A pull request waits for its status, as under branch protection. */
  async #finish(cards: ShownCard[]) {
    const { roots, branch } = this.#request;
    const remote = this.#remote;
    const { hosted } = remote;
    const [pull, head] = [this.#pull, remote.head(branch)];
    if (pull && showApplied(cards, head) && hosted.status(head, "tfchat/apply")?.state !== "success") return;
    if (this.#wasInterrupted || cards.some(({ status }) => STARTED.includes(status)))
      remote.merge(roots, branch, this.#dice.pick(["merge", "squash"] as const), pull);
    else if (pull) hosted.closePull(pull);
    if (pull) await this.#world.send(remote.webhook(pull, "closed"));
    this.isDone = true;
  }

  get #refusals() {
    return this.#world.team.slack.privateReplies(this.#request.user).length + Number(this.#autoplanFailed);
  }

  /** A run that could not read its pull request has a card that names no branch. */
  get #autoplanFailed() {
    if (this.#request.twist !== "autoplan") return false;
    const heading = `*Could not plan* · \`${this.#request.repo}#${this.#pull!.number}\``;
    return this.#world.team.slack.workspace.messages.some(({ text }) => text.includes(heading));
  }

  /** Asks again only after a refusal, so that a request which the bot loses in silence stays unanswered. */
  async #askUnlessAsked() {
    if (this.#refusals < this.#asked || !this.#isDue("ask")) return;
    if (this.#request.twist !== "autoplan" || this.#autoplanFailed) await this.#ask();
    else if (await this.#world.send(this.#remote.webhook(this.#pull!, "opened"))) this.#asked++;
  }

  async #ask() {
    const { repo, roots, branch, user, twist } = this.#request;
    const dirs = twist === "autoplan" ? "" : roots.join(" ");
    if (await this.#command(user, `plan ${repo}@${branch} ${dirs}`)) this.#asked++;
  }

  async #command(user: string, text: string) {
    const { team, commands, events } = this.#world;
    if (!(await reaches(team.slack.command(user, CHANNEL, text)))) return false;
    commands.push({ user, text });
    events.emit("acknowledged");
    return true;
  }

  async #decide(card: ShownCard) {
    const { roots, branch, user, canceller, twist } = this.#request;
    const [remote, { team }] = [this.#remote, this.#world];
    if (!this.#isDue(`${card.message.ts} ${card.message.history.length}`)) return;
    const first = !this.#approved;
    this.#approved = true;

    if (twist === "approved by the wrong people") {
      if (first) await Promise.all([this.#approve(user, card), this.#approve(DEV_A, card)]);
      else await reaches(team.slack.click(SRE_A, card.message, "Reject"));
      return;
    }
    if (!first) return this.#approve(this.#dice.pick([SRE_A, SRE_A, SRE_B]), card);
    if (twist === "asked twice") await this.#ask();
    if (twist === "push before the approval")
      remote.push(roots, branch, { force: this.#dice.pick([true, false]) });
    if (twist === "merge before the approval") this.#mergeOtherWork();
    const approvers = twist === "two approvers at once" ? [SRE_A, SRE_B] : [SRE_A];
    await Promise.all(approvers.map((approver) => this.#approve(approver, card)));

    if (!twist.endsWith("after the approval")) return;
    await sleep(this.#dice.between(0, 2000));
    if (twist === "push after the approval") remote.push(roots, branch);
    else if (twist === "merge after the approval") this.#mergeOtherWork();
    else await this.#command(canceller, `cancel ${card.run}`);
  }

  /** Presses the button of the card as it was read, however it has been redrawn since. */
  async #approve(user: string, card: ShownCard) {
    const { roots, branch, user: requester } = this.#request;
    const { approvals, team } = this.#world;
    // An automatic plan also takes in the root downstream of the changed one.
    const shown = new Set([...roots, ORDERED.downstream].filter((root) => card.text.includes(root)));
    for (const root of card.root ? [card.root] : shown) {
      for (const code of card.bases.map((base) => this.#remote.codeOf(root, card.head, base)))
        approvals.push({ at: Date.now(), run: card.run, root, branch, code, user, requester });
    }
    await reaches(team.slack.click(user, card.message, "Approve"));
  }

  #mergeOtherWork() {
    const { roots, branch } = this.#request;
    this.#remote.push(roots, `beside-${branch}`);
    this.#remote.merge(roots, `beside-${branch}`, "merge");
  }

  #runCheck(conclusion: "failure" | "success") {
    this.#remote.hosted.checkRuns.push({ sha: this.#pull!.head, name: "test", conclusion });
  }

  async #mendCheck() {
    if (this.#failedCheck?.until !== Infinity || Date.now() < this.#plannedAt + CHECK_FAILS_MS) return;
    this.#failedCheck.until = Date.now();
    this.#runCheck("success");
    await this.#world.send(checkRunWebhook(this.#remote.hosted, this.#pull!));
  }

  /** As the thread tells an admin to: only once no Terraform is applying the root. */
  async #unlock(root: string) {
    const { approvals, fleet } = this.#world;
    const runs = approvals.filter((approval) => approval.root === root).map(({ run }) => run);
    if (this.#isDue(`unlock ${root}`) && !(await fleet.isApplying(runs)))
      await this.#command(ADMIN, `unlock ${this.#request.repo} ${root} --interrupted`);
  }

  #isDue(deed: string) {
    const due = Date.now() - (this.#lastTried.get(deed) ?? 0) >= RETRY_MS;
    if (due) this.#lastTried.set(deed, Date.now());
    return due;
  }
}
