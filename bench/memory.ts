import { setTimeout as sleep } from "node:timers/promises";
import { resource } from "../test/support/team.ts";
import { plan, planChange, startTeam } from "./driving.ts";
import { median, megabytes, type Options, type Row } from "./figures.ts";
import { footprintOf, memoryOf } from "./processes.ts";
import { numbered, roots } from "./samples.ts";

const RUNS = 5000;
const LANES = 4;
/** One run in so many has a new commit, a review and an apply. The rest change nothing, which is quicker. */
const APPLY_EVERY = 25;
const MOST_IDLE_MEGABYTES = 200;
/** Over 2,500 runs, that is about 3 kB for each. */
const MOST_GROWTH = 1.05;
/** V8 gives memory back only after some seconds without work. */
const IDLE_MS = 15_000;
/** tfchat leaves such a number to HashiCorp's parser. */
const forTheParser = (run: number) => `locals {\n  run = "${run} \${0.0000001}"\n}\n`;

export async function* memory({ sized }: Options): AsyncGenerator<Row> {
  const dirs = numbered("live/r", LANES);
  const runsPerLane = sized(RUNS / LANES, 2);
  const runs = runsPerLane * LANES;
  await using team = await startTeam({
    files: (made) => roots(made, [...dirs, ...dirs.map(changing)], forTheParser(0)),
  });
  const { pid } = team.bot;
  yield await idle("Idle memory after one run, which needed the HCL parser", pid);

  const samples: number[] = [];
  const change = async (root: string, code: string) => {
    team.repository.commit(root, { [`${root}/main.tf`]: code });
    await team.apply((await planChange(team, `infra@${root}`, root)).card);
  };
  const lane = async (dir: string) => {
    for (let run = 0; run < runsPerLane; run++) {
      if (run % APPLY_EVERY === 0) {
        await change(changing(dir), resource("counter", String(run)));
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
  await change(changing(dirs[0]!), resource("counter", "last") + forTheParser(runs));
  yield await idle(`Idle memory after ${runs} runs, the last with the HCL parser`, pid);
}

function changing(dir: string): string {
  return dir.replace("live", "changing");
}

async function idle(measure: string, pid: number): Promise<Row> {
  await sleep(IDLE_MS);
  const { total, figure } = footprintOf(pid);
  return { measure, figure, target: `≤ ${MOST_IDLE_MEGABYTES} MB`, met: total <= MOST_IDLE_MEGABYTES };
}
