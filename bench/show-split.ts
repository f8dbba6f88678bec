import { Baseline, CHANGED, INIT, PLAN, SHOW } from "./baseline.ts";
import { median, spread, timed, type Options, type Row } from "./figures.ts";
import { disposableMoto, parameters } from "./samples.ts";

const ROOT = "aws";

/** Each phase ends at the first line of Terraform's debug log that matches. */
const PHASES: [name: string, end: RegExp][] = [
  ["starting Terraform", /CLI command args/],
  ["hashing the provider, with opening the plan", /starting plugin/],
  ["starting the provider", /using plugin/],
  ["reading its schema", /plugin exited/],
];

export async function* showSplit({ rounds }: Options): AsyncGenerator<Row> {
  await using moto = await disposableMoto();
  await using bare = new Baseline({ ...moto.env, TF_VAR_owner: "baseline" });
  bare.write({ [`${ROOT}/main.tf`]: moto.provider + parameters("value") });
  await bare.terraform(ROOT, INIT);
  await bare.terraform(ROOT, PLAN, CHANGED);

  const wholes: number[] = [];
  const moments: number[][] = [];
  for (let round = 0; round < rounds; round++) {
    wholes.push(await timed(() => bare.terraform(ROOT, SHOW)));
    const started = Date.now();
    const log = await bare.run(ROOT, "terraform", SHOW, { env: { TF_LOG: "debug" } });
    moments.push([started, ...PHASES.map(([, end]) => loggedAt(log, end)), Date.now()]);
  }

  const logged = moments.map((times) => times.at(-1)! - times[0]!);
  yield {
    measure: "`show -json` with the AWS provider, logged",
    figure: spread(logged),
    baseline: `without the log: ${spread(wholes)}`,
  };
  for (const [index, name] of [...PHASES.map(([phase]) => phase), "writing the JSON"].entries()) {
    const times = moments.map((at) => at[index + 1]! - at[index]!);
    yield { measure: `– ${name}`, figure: spread(times), ratio: median(times) / median(logged) };
  }
}

function loggedAt(log: string, pattern: RegExp): number {
  const line = log.split("\n").find((text) => pattern.test(text));
  const time = Date.parse(line?.split(" ")[0] ?? "");
  if (Number.isNaN(time)) throw new Error(`Terraform's log has no line with ${pattern}:\n${log}`);
  return time;
}
