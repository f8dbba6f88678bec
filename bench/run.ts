import { availableParallelism, cpus, loadavg, machine, totalmem, type } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { execa } from "execa";
import { aws } from "./aws.ts";
import { burst } from "./burst.ts";
import { duration, stopwatch, type Options, type Row } from "./figures.ts";
import { history } from "./history.ts";
import { memory } from "./memory.ts";
import { review } from "./review.ts";
import { sweep } from "./sweep.ts";

const PARTS = { aws, sweep, burst, review, memory, history };
type Part = keyof typeof PARTS;

function parts(text: string): Part[] {
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name): name is Part => Object.hasOwn(PARTS, name))) return names;
  throw new InvalidArgumentError(`Choose from ${Object.keys(PARTS).join(", ")}.`);
}

function numberThat(isValid: (value: number) => boolean, advice: string) {
  return (text: string) => {
    if (isValid(Number(text))) return Number(text);
    throw new InvalidArgumentError(advice);
  };
}

const count = numberThat((value) => Number.isInteger(value) && value > 0, "Give a whole number above 0.");
const share = numberThat((value) => value > 0 && value <= 1, "Give a number above 0, up to 1.");
const { only, rounds, scale } = new Command("npm run bench --")
  .description("Measures tfchat against bare Terraform, and prints a Markdown table.")
  .option("--only <parts>", "the parts to run, with commas between", parts, Object.keys(PARTS) as Part[])
  .option("--rounds <number>", "how often each time is taken", count, 4)
  .option("--scale <share>", "shrinks every size, for a quick trial", share, 1)
  .parse()
  .opts<{ only: Part[]; rounds: number; scale: number }>();

async function conditions(): Promise<string> {
  const version = await execa("terraform", ["version", "-json"], { env: { CHECKPOINT_DISABLE: "1" } });
  return [
    `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB, ${type()} ${machine()}.`,
    `Node ${process.versions.node}, Terraform ${JSON.parse(version.stdout).terraform_version}, isolation on.`,
    `Medians and ranges; rounds: ${rounds}. Load at the start: ${loadavg()[0]?.toFixed(1)}.`,
    ...(scale < 1 ? [`Sizes are scaled by ${scale}, so the verdicts do not count.`] : []),
  ].join("\n");
}

function print({ measure, figure, baseline, ratio, target, met }: Row): void {
  const verdict = met === undefined ? "" : met ? "met" : "**missed**";
  console.log(`| ${[measure, figure, baseline, ratio?.toFixed(2), target, verdict].join(" | ")} |`);
}

const options: Options = { rounds, sized: (full, least = 1) => Math.max(least, Math.round(full * scale)) };
console.log(`${await conditions()}\n`);
console.log("| Measure | Figure | Baseline | Ratio | Target | Verdict |\n|---|---|---|---|---|---|");
for (const part of only) {
  const elapsed = stopwatch();
  try {
    for await (const row of PARTS[part](options)) print(row);
  } catch (error) {
    print({ measure: part, figure: "could not be measured" });
    console.error(error);
    process.exitCode = 1;
  }
  console.error(`${part} took ${duration(elapsed())}`);
}
