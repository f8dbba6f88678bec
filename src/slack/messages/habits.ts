import { addressOf, stepsOf } from "../../review/address.ts";
import { movedBlocks } from "../../review/moved-blocks.ts";
import { code, say, type Phrase } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import {
  readHabit,
  readHabitAddress,
  takePlace,
  type HabitArguments,
  type Place,
} from "../grammar/habits.ts";
import type { Command } from "../grammar/parse.ts";
import { echo, plainName } from "../grammar/typography.ts";
import { USAGE } from "../grammar/usage.ts";
import { lines, preformatted, sentence, type Message } from "./blocks.ts";

/** `apply` is answered with the cards that wait. */
type Habit = Exclude<Command<"habit">, { typed: "apply" }>;

/**
 * Terraform's own commands change state unseen. Each has a reviewed way to do the same.
 * `repos` are the names by which the channel's repositories may be typed.
 */
export function habitMessage({ typed, words }: Habit, repos: string[]): Message {
  const args = readHabit(words);
  if (args.problem && ["taint", "destroy", "refresh"].includes(typed)) throw new Refusal(args.problem);
  switch (typed) {
    case "state":
      return stateAdvice(args, repos);
    case "taint": {
      const place = takePlace(args, repos, 1);
      const addresses = args.positional.map((word) => resourceIn(readHabitAddress(word)));
      const flags = (addresses.length > 0 ? addresses : ["ADDRESS"]).map((one) => `--replace ${one}`);
      return sentence(say`To have a resource made anew, run:`, preformatted(planCommand(place, flags)));
    }
    case "destroy":
    case "refresh": {
      const place = takePlace(args, repos, 0);
      // Whatever is dropped here would widen the plan to the whole root.
      const [extra] = args.positional;
      if (extra)
        throw new Refusal(
          `${echo(extra.text)} is more than ${typed} takes. Write --target before an address.`,
        );
      if (args.flags.has("exclude") || args.flags.has("target-file") || args.flags.has("exclude-file"))
        throw new Refusal("A plan here can only be narrowed with --target ADDRESS.");
      const targets = (args.flags.get("target") ?? []).map((word) => `--target ${readHabitAddress(word)}`);
      return sentence(
        say`${typed === "destroy" ? "Destroying" : "A refresh"} goes through a plan:`,
        preformatted(planCommand(place, [typed === "destroy" ? "--destroy" : "--refresh-only", ...targets])),
      );
    }
    case "force-unlock":
      return sentence(
        say`An apply that meets a state lock shows who holds it, with a Force-unlock button for admins. tfchat's own holds end with ${code("/tf unlock REPO DIR")}.`,
      );
    case "init":
      return sentence(say`Every plan runs init for you: ${code(planCommand(takePlace(args, repos, 0)))}.`);
  }
}

function rootWords({ dir = "DIR", workspace }: Place): string {
  return `${/\s/.test(dir) ? `"${dir}"` : dir}${workspace ? ` -w ${workspace}` : ""}`;
}

/** `branch` stands in where a repository was named without one. */
function planCommand(place: Place, flags: string[] = [], branch = ""): string {
  const { target = { repo: "REPO", branch: "BRANCH" } } = place;
  const source = target.pull ? `#${target.pull}` : target.branch ? `@${target.branch}` : branch;
  return [`/tf plan ${target.repo}${source}`, rootWords(place), ...flags].join(" ");
}

function thenPlan(place: Place): Phrase {
  return say`push it, and run ${code(planCommand(place, [], "@BRANCH"))}:`;
}

function kindOf(address: string): "module" | "resource" {
  const name = stepsOf(address).at(-1)?.name ?? "";
  if (/^(?:data|ephemeral)\./.test(name))
    throw new Refusal(`${echo(address)} is read anew by every plan, so changing its code is enough.`);
  return name.startsWith("module.") ? "module" : "resource";
}

function resourceIn(address: string): string {
  if (kindOf(address) === "resource") return address;
  throw new Refusal(`${echo(address)} is a module. Name one resource in it.`);
}

function stateAdvice(args: HabitArguments, repos: string[]): Message {
  const verb = plainName(args.positional.shift()?.text ?? "").toLowerCase();
  if (verb !== "mv" && verb !== "move") {
    const commands = USAGE.filter((one) => one.verb.startsWith("state ")).map(({ syntax }) => syntax);
    return sentence(
      say`A whole state holds secrets, so tfchat neither hands one out nor takes one. It has these:`,
      preformatted([...commands, "/tf state mv [REPO DIR] OLD_ADDRESS NEW_ADDRESS"].join("\n")),
    );
  }
  if (args.problem) throw new Refusal(args.problem);
  return moveAdvice(takePlace(args, repos, 2), args);
}

function moved(from: string, to: string): string {
  return movedBlocks([{ from, to }]).trimEnd();
}

function moveAdvice(place: Place, { positional, flags }: HabitArguments): Message {
  if (flags.has("state-out"))
    return sentence(
      say`A ${code("moved")} block cannot lead to another state. Import the object into the new root with ${code("/tf import")}, then have the old one forget it with ${code("/tf state rm")}.`,
    );
  const addresses = positional.map(readHabitAddress);
  if (addresses.length > 0 && addresses.length !== 2)
    throw new Refusal("A move takes two addresses: /tf state mv [REPO DIR] OLD_ADDRESS NEW_ADDRESS.");
  const [from = "OLD_ADDRESS", to = "NEW_ADDRESS"] = addresses;
  if (from === to) throw new Refusal("The old address and the new one are the same.");
  if (kindOf(from) === "module" && kindOf(to) === "resource")
    throw new Refusal(`${echo(from)} is a module, and can only move to a module's address.`);
  if (kindOf(from) !== kindOf(to))
    throw new Refusal(
      `A resource can only move to a resource's address. To put it into that module, write ${to}.${addressOf(stepsOf(from).slice(-1))}.`,
    );
  const [oldType, newType] = [from, to].map((address) => stepsOf(address).at(-1)?.name.split(".")[0]);
  return sentence(
    lines([
      oldType !== newType &&
        say`⚠️ The type changes. That works only where the provider supports this very move.`,
      say`State changes go through a plan. Give the code its new address, add this ${code("moved")} block to the root on your branch, ${thenPlan(place)}`,
    ]),
    preformatted(moved(from, to)),
  );
}
