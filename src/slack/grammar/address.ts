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

/** Terraform's spelling: straight double quotes around each key, whose content is left alone. */
function spell(word: Word): string {
  return textOf(word).replaceAll(PART, spellPart);
}

function spellPart(part: string, escapedKey: string | undefined, key: string | undefined): string {
  const content = escapedKey ?? key;
  return content === undefined ? plainName(part) : `["${content}"]`;
}
