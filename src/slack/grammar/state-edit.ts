// The arguments of `state rm` and `untaint`, which people also paste from a terminal.
import { stepsOf } from "../../review/address.ts";
import type { StateEdit } from "../../review/state-edit.ts";
import { Refusal } from "../../support/errors.ts";
import { addressIn } from "./address.ts";
import { flagIn, type Arguments } from "./flags.ts";
import { readHabitAddress } from "./habits.ts";
import { echo } from "./typography.ts";
import type { Word } from "./words.ts";

/** Terraform's flags for what tfchat does in its own way: the card is the dry run, and it keeps a copy. */
const NEEDLESS = {
  switches: "allow-missing dry-run ignore-remote-version lock no-color non-interactive".split(" "),
  valued: ["backup", "lock-timeout"],
};
const OF_THE_FOLDER = ["chdir", "working-dir"];

/** Leaves the flags that tfchat has, and those to refuse. */
export function withoutHabits(typed: Word[]): { words: Word[]; text: Word[] } {
  const words: Word[] = [];
  const rest = [...typed];
  for (let word = rest.shift(); word; word = rest.shift()) {
    const { name = "", value } = flagIn(word) ?? {};
    if (name === "state" || name === "state-out")
      throw new Refusal(`Only the root's own state can be edited here, so leave out -${name}.`);
    if (OF_THE_FOLDER.includes(name)) words.push({ ...word, text: value ? `--dir=${value}` : "--dir" });
    else if (NEEDLESS.valued.includes(name)) {
      if (value === undefined && !rest.shift()) throw new Refusal(`-${name} needs a value after it.`);
    } else if (!NEEDLESS.switches.includes(name)) words.push(word);
  }
  return { words, text: [] };
}

/** A repository or a folder may have a dot too, but a resource's type has an underscore. */
function isAddress(word: Word | undefined): boolean {
  const address = (word && addressIn(word)) ?? "";
  return /^(?:module\.|data\.|[^.]+_[^.]*\.)|\[/.test(address);
}

/** Terraform's own command has neither REPO nor DIR. */
export function refuseBareAddress({ positional, flags }: Arguments<"dir">): void {
  const [first, second] = positional;
  if (isAddress(first) && (!second || isAddress(second)))
    throw new Refusal(
      `Name the repository${flags.dir ? "" : " and the root's directory"} before the address.`,
    );
  if (!flags.dir && second && isAddress(second) && !second.text.startsWith("./"))
    throw new Refusal(
      "Name the root's directory between the repository and the address. /tf roots lists them.",
    );
}

export function takeStateEdit(action: StateEdit["action"], { positional }: Arguments): StateEdit {
  const addresses = [...new Set(positional.splice(0).map(readHabitAddress))];
  const [first, second] = addresses;
  if (first === undefined) throw new Refusal("Name the address. /tf state list shows those in the state.");
  if (action === "rm") return { action, addresses };
  if (second) throw new Refusal("untaint takes one address at a time.");
  if (/^(?:module|data|ephemeral)\./.test(stepsOf(first).at(-1)?.name ?? ""))
    throw new Refusal(
      `${echo(first)} cannot be tainted. Name one managed resource, such as aws_instance.web["a"].`,
    );
  return { action, addresses };
}
