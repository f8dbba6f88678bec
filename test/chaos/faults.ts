import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { WRITES } from "../support/github-stand-in.ts";
import { SRE_B } from "../support/team.ts";
import { readCards } from "./cards.ts";
import { Dice } from "./dice.ts";
import { SLACK_PROCESSES, WORKERS } from "./fleet.ts";
import { LEASE_SECONDS, type World } from "./world.ts";

const WAIT_FOR_MOMENT_MS = 15_000;
const SLACK_METHODS = ["chat.postMessage", "chat.update"];
const PASSING_SLACK_FAULTS = ["429", "500", "hangup", "500-after-accepting", "fatal_error-after-accepting"];
/** The longer one outlasts the time after which a worker is given up for lost. */
const WORKER_DOWN_MS = [0, 0, 3 * LEASE_SECONDS * 1000];

type Fault = (world: World, dice: Dice, signal: AbortSignal) => Promise<void>;

/** Each mends what it broke before it ends. The signal only cuts its waits short. */
const FAULTS: Record<string, Fault> = {
  "worker killed": (world, dice, signal) => killWorker(world, dice, signal, dice.pick(WORKERS)),
  "worker killed during an apply": (world, dice, signal) => killWorker(world, dice, signal),
  "worker and Terraform killed during an apply": (world, dice, signal) =>
    killWorker(world, dice, signal, undefined, true),

  async "Slack process killed"({ fleet }, dice) {
    const name = dice.pick(SLACK_PROCESSES);
    await fleet.kill(name);
    await fleet.start(name);
  },

  async "both Slack processes killed just after an acknowledgement"({ fleet, events }, _dice, signal) {
    await Promise.race([once(events, "acknowledged"), pause(WAIT_FOR_MOMENT_MS, signal)]);
    await Promise.all(SLACK_PROCESSES.map((name) => fleet.kill(name)));
    await Promise.all(SLACK_PROCESSES.map((name) => fleet.start(name)));
  },

  async "Redis killed and restarted"({ redis }, dice, signal) {
    await redis.kill();
    await pause(dice.pick([0, 1000, (LEASE_SECONDS + 1) * 1000]), signal);
    await redis.restart();
  },

  async "Redis frozen"({ redis }, dice, signal) {
    redis.freeze();
    await pause(dice.pick([2000, (LEASE_SECONDS + 1) * 1000, 20_000]), signal);
    redis.thaw();
  },

  async "Slack errors"({ team: { slack } }, dice) {
    for (const method of SLACK_METHODS)
      slack.faults.failNext(method, dice.pick(PASSING_SLACK_FAULTS), dice.between(1, 4));
  },

  async "Slack down"({ team: { slack } }, dice, signal) {
    slack.faults.down = true;
    await pause(dice.between(1000, 4000), signal);
    slack.faults.down = false;
  },

  /** For good, and for every message that there is so far. */
  async "edits refused"({ team: { slack } }, dice) {
    const error = dice.pick(["edit_window_closed", "cant_update_message"]);
    const newest = slack.workspace.nextTs();
    slack.faults.refuse("chat.update", error, ({ ts }) => String(ts) < newest);
  },

  async "posts refused"({ team: { slack } }, dice, signal) {
    const allow = slack.faults.refuse("chat.postMessage", dice.pick(["restricted_action", "is_archived"]));
    await pause(dice.between(1000, 4000), signal);
    allow();
  },

  /** Slack does not tell an app of a deletion, so it is a card that is about to change. */
  async "card deleted"({ team: { slack } }, dice) {
    const busy = readCards(slack).live.filter(({ status }) => status === "Planning" || status === "Applying");
    if (busy.length > 0) slack.deleteMessage(dice.pick(busy).message);
  },

  async "GitHub errors"({ github }, dice) {
    const reply = dice.pick([401, 502, "secondary-limit", "drop", "lose-reply", "cut-body"] as const);
    github.fail({ reply, on: dice.pick([/^GET/, WRITES]), times: dice.between(1, 4), seconds: 2 });
    github.fail({ reply: dice.pick(["new-token", "stale"] as const), times: dice.between(1, 2) });
  },

  async "GitHub down"({ github }, dice, signal) {
    github.fail({ reply: 503, times: Infinity });
    await pause(dice.between(2000, 8000), signal);
    github.recover();
  },

  async "variables changed by a reload"(world, dice) {
    world.env.REVISION = String(dice.between(1, 1_000_000));
    await reconfigure(world);
  },

  async "approvers restricted by a reload"(world, dice, signal) {
    await reconfigure(world, [SRE_B]);
    const from = Date.now();
    await pause(dice.between(5000, 12_000), signal);
    world.restrictions.push({ from, to: Date.now(), approvers: [SRE_B] });
    await reconfigure(world);
  },

  async "a broken config reloaded"({ team, fleet, configure }) {
    appendFileSync(team.configPath, "repos: [\n");
    const refusals = await fleet.reload();
    configure();
    if (refusals < WORKERS.length + SLACK_PROCESSES.length) throw new Error("A process took a broken config");
  },
};

/** Causes one fault after another until the signal, those in `first` before any other, and names each in `caused`. */
export async function causeFaults(world: World, first: string[], caused: string[], signal: AbortSignal) {
  const kinds = new Dice(world.seed, "faults").deal(Object.keys(FAULTS));
  for (let turn = 0; ; turn++) {
    const dice = new Dice(world.seed, "fault", turn);
    await pause(dice.between(1000, 3000), signal);
    if (signal.aborted) return;
    const kind = first[turn] ?? kinds.next().value;
    caused.push(kind);
    await FAULTS[kind]!(world, dice, signal);
  }
}

/** Without a name, it takes the next worker whose Terraform is in the middle of an apply. */
async function killWorker(
  world: World,
  dice: Dice,
  signal: AbortSignal,
  name?: string,
  withTerraform = false,
) {
  const { fleet, witness } = world;
  const [downMs, fallback] = [dice.pick(WORKER_DOWN_MS), dice.pick(WORKERS)];
  const applying = new Promise<string | undefined>((resolve) => {
    if (name) return resolve(name);
    witness.onVisit = async ({ folder }) => {
      resolve(fleet.workerOf(folder));
      await killed.catch(() => {});
    };
  });
  const killed = Promise.race([applying, pause(WAIT_FOR_MOMENT_MS, signal)]).then(
    async (victim = fallback) => {
      await fleet.kill(victim, { withTerraform });
      return victim;
    },
  );
  const victim = await killed;
  await pause(downMs, signal);
  await fleet.start(victim);
}

/** A process that has not yet found Redis again refuses to reload, and its operator then tries again. */
async function reconfigure({ configure, fleet }: World, approvers?: string[]) {
  configure(approvers);
  for (let attempt = 0; (await fleet.reload()) > 0; attempt++) {
    if (attempt === 60) throw new Error("A sound config was refused for a minute");
    await sleep(1000);
  }
}

function pause(ms: number, signal: AbortSignal) {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}
