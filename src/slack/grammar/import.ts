import { Refusal } from "../../support/errors.ts";
import { stepsOf } from "../../review/address.ts";
import { addressIn } from "./address.ts";
import { flagIn } from "./flags.ts";
import { echo } from "./typography.ts";
import { textOf, type Word } from "./words.ts";

const OWN_FLAGS = ["dir", "workspace", "reason"];

/** Takes out an ID that would be read as a flag: a word after the address with one dash, in quotes, or after `--`. */
export function splitImport(words: Word[]): { words: Word[]; text: Word[] } {
  const reasonAt = words.findIndex((word) => !isQuoted(word) && flagIn(word)?.name === "reason");
  const at = words.findIndex((word, index) => {
    const isSeparated = words[index - 1]?.raw === "--";
    const address = words[index - (isSeparated ? 2 : 1)];
    const flag = flagIn(word);
    if (index < 2 || !flag || !address || !isAddress(address) || (reasonAt >= 0 && index > reasonAt))
      return false;
    return isSeparated || isQuoted(word) || (/^-\w/.test(word.raw) && !OWN_FLAGS.includes(flag.name));
  });
  return at < 0 ? { words, text: [] } : { words: words.toSpliced(at, 1), text: words.slice(at, at + 1) };
}

function isQuoted(word: Word): boolean {
  return !flagIn({ ...word, text: word.raw });
}

function isAddress(word: Word): boolean {
  try {
    return addressIn(word) !== undefined;
  } catch {
    return false;
  }
}

/** Before REPO is taken: Terraform's own command names no root. */
export function refuseWithoutRoot([first, , third]: Word[]): void {
  if (first && !third && /_.*\.|^module\./.test(first.text) && isAddress(first))
    throw new Refusal("Name the repository, the branch and the root's directory before the address.");
}

export function readImport([to, id, extra]: Word[]): { address: string; id: string } {
  if (!to || !id) throw new Refusal("Name the root's directory, the resource's address and the object's ID.");
  const address = addressIn(to);
  if (!address)
    throw new Refusal(`${echo(to.text)} is not the address of one resource, such as aws_instance.web["a"].`);
  const { name } = stepsOf(address).at(-1)!;
  if (name.startsWith("module.")) throw new Refusal(`${echo(address)} is a module. Name one resource in it.`);
  if (/^(?:data|ephemeral)\./.test(name))
    throw new Refusal(`${echo(address)} is read anew by every plan, so there is nothing to import.`);
  // The ID is not repeated: for some types it is a secret.
  if (id.quoting === "unclosed") throw new Refusal("The quote in the ID is never closed.");
  if (extra) throw new Refusal("import takes one address and one ID. Put an ID that has spaces in quotes.");
  if (id.text.trim() === "") throw new Refusal("The ID is empty.");
  return { address, id: textOf(id) };
}
