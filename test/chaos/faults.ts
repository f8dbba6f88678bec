import { setTimeout as sleep } from "node:timers/promises";
import { Dice } from "./dice.ts";
import { WORKERS } from "./fleet.ts";
import { LEASE_SECONDS, type World } from "./world.ts";

const WAIT_FOR_APPLY_MS = 15_000;
const SLACK_METHODS = ["chat.postMessage", "chat.update"];
/** The longer one outlasts the time after which a worker is given up for lost. */
const WORKER_DOWN_MS = [0, 0, 3 * LEASE_SECONDS * 1000];

type Fault = (world: World, dice: Dice, signal: AbortSignal) => Promise<void>;

/** Each mends what it broke before it ends, unless the run is over. */
const FAULTS: Record<string, Fault> = {
  "worker killed": (world, dice, signal) => killWorker(world, dice, signal, dice.pick(WORKERS)),
  "worker killed during an apply": (world, dice, signal) => killWorker(world, dice, signal),
  "worker and Terraform killed during an apply": (world, dice, signal) =>
    killWorker(world, dice, signal, undefined, true),

  async "Redis killed and restarted"({ redis }, dice, signal) {
    await redis.kill();
    await sleep(dice.pick([0, 1000, (LEASE_SECONDS + 1) * 1000]), undefined, { signal });
    await redis.restart();
  },

  async "Slack errors"({ team: { slack } }, dice) {
    for (const method of SLACK_METHODS)
      slack.faults.failNext(method, dice.pick(["429", "500", "500-after-accepting"]), dice.between(1, 4));
  },

  async "Slack down"({ team: { slack } }, dice, signal) {
    slack.faults.down = true;
    await sleep(dice.between(1000, 4000), undefined, { signal });
    slack.faults.down = false;
  },
};

/** Causes one fault after another until the signal, and names each in `caused`. */
export async function causeFaults(world: World, caused: string[], signal: AbortSignal) {
  const kinds = new Dice(world.seed, "faults").deal(Object.keys(FAULTS));
  for (let turn = 0; ; turn++) {
    const dice = new Dice(world.seed, "fault", turn);
    await sleep(dice.between(1000, 3000), undefined, { signal });
    const kind = kinds.next().value;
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
  const killed = Promise.race([applying, sleep(WAIT_FOR_APPLY_MS, undefined, { signal })]).then(
    async (victim = fallback) => {
      await fleet.kill(victim, { withTerraform });
      return victim;
    },
  );
  const victim = await killed;
  await sleep(downMs, undefined, { signal });
  await fleet.start(victim);
}
