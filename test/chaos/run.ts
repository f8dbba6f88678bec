import { randomInt } from "node:crypto";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import prettyMs from "pretty-ms";
import build from "../support/build.ts";
import { chaos } from "./chaos.ts";
import type { Records } from "./records.ts";
import { removeLock } from "./without-lock.ts";

const MOST_REQUESTS = 5000;

const { seed, requests, withoutLock } = new Command("npm run chaos --")
  .description("Plays requests against five tfchat processes while faults strike, and checks what happened.")
  .option("--seed <number>", "what the choices follow from", wholeNumber(0, 2 ** 32), randomInt(1_000_000))
  .option("--requests <number>", "how many branches are planned", wholeNumber(1, MOST_REQUESTS), 300)
  .option("--without-lock", "run a copy of the bot with its lock disabled, which must fail the check")
  .parse()
  .opts<{ seed: number; requests: number; withoutLock?: true }>();

await main();

async function main() {
  await using _built = { [Symbol.asyncDispose]: await build() };
  if (withoutLock) process.env.TFCHAT_BIN = await removeLock(process.env.TFCHAT_DIST!);
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop.abort());

  console.log(`Seed ${seed}, ${requests} requests${withoutLock ? ", WITHOUT THE LOCK" : ""}`);
  const elapsed = () => prettyMs(performance.now(), { secondsDecimalDigits: 0 });
  const onProgress = (finished: number) => console.log(`${elapsed().padStart(8)}  ${finished} finished`);
  const { violations, records, faults } = await chaos({
    seed,
    requests,
    signal: stop.signal,
    onProgress,
  });

  console.log(`
Time:     ${elapsed()}
Faults:   ${tally(faults)}
Pushes:   ${records.pushes.length}, merges included
Cards:    ${tally(records.cards.map(({ status }) => status))}
Applies:  ${records.applies.length}, of which ${records.applies.filter(({ saved }) => saved).length} wrote their state
Commands: ${records.commands.length} acknowledged
GitHub:   ${records.pulls.length} pull requests
Records:  ${await keep(records)}
`);
  for (const { rule, detail } of violations) console.log(`${rule}: ${detail}`);
  console.log(violations.length > 0 ? `FAILED: ${tally(violations.map(({ rule }) => rule))}` : "Passed");
  process.exitCode = violations.length > 0 ? 1 : 0;
}

async function keep({ texts, ...records }: Records) {
  const dir = `.cache/chaos-${seed}`;
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { recursive: true });
  const files = { ...texts, "records.json": JSON.stringify(records, undefined, 2) };
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, name), text);
  return dir;
}

function tally(names: string[]) {
  const counts = [...new Set(names)].map(
    (name) => `${names.filter((other) => other === name).length} ${name}`,
  );
  return counts.join(", ") || "none";
}

function wholeNumber(least: number, most: number) {
  return (text: string) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}
