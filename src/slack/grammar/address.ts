import { addressPattern } from "../../review/address-pattern.ts";
import { instanceKey } from "../../review/address.ts";
import { Refusal } from "../../support/errors.ts";
import { echo, plainName } from "./typography.ts";
import { STRING_KEY, textOf, type Word } from "./words.ts";

const NAME = String.raw`[\p{ID_Start}_][\p{ID_Continue}\-]*`;
const INSTANCE = String.raw`${NAME}(?:\[(?:\d+|"(?:\\.|[^"\\])*")\])?`;
const MODULE = String.raw`module\.${INSTANCE}`;
const RESOURCE = String.raw`(?!(?:module|data|ephemeral|var|local|output)\.)${NAME}\.${INSTANCE}`;
const MANAGED = new RegExp(String.raw`^(?:${MODULE}\.)*${RESOURCE}$`, "u");
const TARGETABLE = new RegExp(
  String.raw`^(?:${MODULE}\.)*(?:${MODULE}|(?:data\.|ephemeral\.)?${RESOURCE})$`,
  "u",
);
const PART = new RegExp(`${STRING_KEY}|[^.．\\[［]+|[^]`, "gu");
const BARE_KEY = /\["(?:\\.|[^"\\])*"\]|\[([^\]["*]+)\]/g;
/** Each one multiplies the work of a match. */
const MOST_STARS = 4;

export function readTargetAddress(word: Word): string {
  const address = spell(word);
  if (TARGETABLE.test(address)) return address;
  throw new Refusal(`${echo(address)} is not an address, such as module.db or aws_instance.web["a"].`);
}

export function readReplaceAddress(word: Word): string {
  const address = spell(word);
  if (MANAGED.test(address)) return address;
  throw new Refusal(`${echo(address)} is not the address of one resource, such as aws_instance.web["a"].`);
}

/** An address, a module or a glob. */
export function readAddressPattern(word: Word): string {
  const pattern = tidyAddress(word);
  if ((pattern.match(/\*+/g)?.length ?? 0) > MOST_STARS)
    throw new Refusal(`An address may have up to ${MOST_STARS} stars in it.`);
  if (/^(?:data|ephemeral|var|local|output)\./.test(pattern))
    throw new Refusal(`${echo(pattern)} is not a managed resource, and only those have a history.`);
  if (addressPattern(pattern) && !/^\.|^$/.test(pattern)) return pattern;
  throw new Refusal(
    `${echo(pattern)} is not an address or a glob, such as aws_instance.web["a"], module.db or aws_iam_*.`,
  );
}

/** Undefined unless the word is the address of a module or a resource. A shell may have eaten a key's quotes. */
export function addressIn(word: Word): string | undefined {
  const address = tidyAddress(word).replaceAll(BARE_KEY, (key, bare?: string) =>
    bare === undefined || /^\d+$/.test(bare) ? key : instanceKey(bare),
  );
  return TARGETABLE.test(address) ? address : undefined;
}

/** Without the punctuation of the sentence or the error that it was copied from. */
function tidyAddress(word: Word): string {
  return spell(word)
    .trim()
    .replace(/[,.:;]$/, "")
    .replace(/^resource\.(?=[^.[]+\.)/, "");
}

/** Terraform's spelling: straight double quotes around each key, whose content is left alone. */
function spell(word: Word): string {
  return textOf(word).replaceAll(PART, spellPart);
}

function spellPart(part: string, escapedKey: string | undefined, key: string | undefined): string {
  const content = escapedKey ?? key;
  return content === undefined ? plainName(part) : `["${content}"]`;
}
