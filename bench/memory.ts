import { setTimeout as sleep } from "node:timers/promises";
import { resource } from "../test/support/team.ts";
import { plan, planChange, startTeam } from "./driving.ts";
import { median, megabytes, type Options, type Row } from "./figures.ts";
import { childrenOf, memoryOf } from "./processes.ts";
import { numbered, roots } from "./samples.ts";

const LANES = 4;
/** One run in so many has a new commit, a review and an apply. The rest change nothing, which is quicker. */
const APPLY_EVERY = 10;
const MOST_IDLE_MEGABYTES = 200;
const MOST_GROWTH = 1.1;
/** V8 gives memory back only after some seconds without work. */
const IDLE_MS = 15_000;

export async function* memory({ sized }: Options): AsyncGenerator<Row> {
  const dirs = numbered("live/r", LANES);
  const runsPerLane = sized(1000 / LANES, 2);
  const runs = runsPerLane * LANES;
  await using team = await startTeam({ files: (made) => roots(made, [...dirs, ...dirs.map(changing)]) });
  const { pid } = team.bot;
  yield await idle("Idle memory after one run", pid);

  const samples: number[] = [];
  const lane = async (dir: string) => {
    for (let run = 0; run < runsPerLane; run++) {
      if (run % APPLY_EVERY === 0) {
        const root = changing(dir);
        team.repository.commit(root, { [`${root}/main.tf`]: resource("counter", String(run)) });
        await team.apply((await planChange(team, `infra@${root}`, root)).card);
      } else await plan(team, "infra", dir, /No changes/);
      samples.push(memoryOf(pid));
    }
  };
  await Promise.all(dirs.map(lane));

  // The heap finds its working size during the first quarter.
  const quarters = [0, 1, 2, 3].map((n) => median(samples.slice((n * runs) / 4, ((n + 1) * runs) / 4)));
  const ratio = quarters[3]! / quarters[1]!;
  yield {
    measure: `Memory over ${runs} runs, by quarter`,
    figure: quarters.map(megabytes).join(", "),
    baseline: "the last quarter against the second",
    ratio,
    target: `≤ ${MOST_GROWTH.toFixed(2)} ×`,
    met: ratio <= MOST_GROWTH,
  };
  yield await idle(`Idle memory after ${runs} runs`, pid);
}

function changing(dir: string): string {
  return dir.replace("live", "changing");
}

/** Listed but not counted: the store, which may run elsewhere, and the HCL parser, which ends two minutes later. */
async function idle(measure: string, pid: number): Promise<Row> {
  await sleep(IDLE_MS);
  const resident = memoryOf(pid);
  const beside = childrenOf(pid).map((child) => `${child.name} ${megabytes(memoryOf(child.pid))}`);
  return {
    measure,
    figure: `${megabytes(resident)} (its children: ${beside.join(", ")})`,
    target: `< ${MOST_IDLE_MEGABYTES} MB`,
    met: resident < MOST_IDLE_MEGABYTES,
  };
}
