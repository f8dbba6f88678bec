// One object of a state as text for people, laid out as `terraform state show` does.
import { isDeepStrictEqual } from "node:util";
import { isNumber, stringifyJson } from "../support/json.ts";
import { MASK, type Redactor } from "../support/redact.ts";
import { stepsOf } from "./address.ts";
import { documentIn, MIRRORS, printable, SHORTEST_COPY } from "./attributes.ts";
import { likelySecretsIn } from "./likely-secrets.ts";
import type { StateModule, StateValues } from "./plan-json.ts";
import type { StateEntry } from "./state-listing.ts";
import { child, hasMark, isObject, keysOf, markedTexts } from "./values.ts";

/** In characters. A longer value would be a hundred pages that hide the others. */
export const LONGEST_ATTRIBUTE = 50_000;
const DEEPEST = 100;
const INDENT = "    ";
const REMOTE_STATE = "terraform_remote_state";

export interface StateObject extends StateEntry {
  values: unknown;
  marks: unknown;
}

/** From `show -json`, whose marks include those of the provider's schema. */
export function objectsIn(state: StateValues | null | undefined): StateObject[] {
  const within = (module: StateModule | null | undefined): StateObject[] => [
    ...(module?.resources ?? []).map(({ address = "", tainted, deposed_key, values, sensitive_values }) => ({
      address,
      tainted,
      deposed: deposed_key,
      values,
      marks: sensitive_values,
    })),
    ...(module?.child_modules ?? []).flatMap(within),
  ];
  return within(state?.root_module);
}

/** Another root's outputs lose their marks on the way, and may have been copied to any object. */
export function likelyRemoteSecrets(objects: StateObject[]): string[] {
  const remote = objects.filter(({ address }) => blockOf(address).at(-2) === REMOTE_STATE);
  return likelySecretsIn(remote.map(({ values }) => values));
}

function blockOf(address: string): string[] {
  return stepsOf(address).at(-1)?.name.split(".") ?? [];
}

/** `known` are all of the state's secrets. A redactor passes over short ones. */
export function describeObject(
  object: StateObject,
  known: string[],
  parent: Redactor,
): { text: string; leftOut: string[] } {
  const { address, values, tainted, deposed } = object;
  const block = blockOf(address);
  const [type, name] = block.slice(-2);
  const marks = type === REMOTE_STATE ? remoteStateMarks(values) : object.marks;
  const secrets = [...known, ...likelySecretsIn(values)];
  const redactor = parent.child().add(secrets);
  // Within one object, even the shortest copy is no chance.
  const copies = new Set([
    ...secrets.filter(({ length }) => length >= SHORTEST_COPY),
    ...markedTexts(values, object.marks),
  ]);
  const writer = new ValueWriter(copies, redactor);

  const names = keysOf(values).filter((key) => child(values, key) !== null);
  const leftOut: string[] = [];
  const texts = names.map((key) => {
    const [value, mark] = [child(values, key), marksOfAttribute(marks, type, key)];
    const { length } = stringifyJson(value);
    if (mark === true || length <= LONGEST_ATTRIBUTE) return writer.field(key, value, mark, 1);
    leftOut.push(key);
    return `(left out: ${length.toLocaleString("en")} characters)`;
  });
  const status = deposed ? ` (deposed object ${deposed})` : tainted ? " (tainted)" : "";
  const lines = [
    `# ${redactor.scrubAddress(address)}:${status}`,
    `${block.length > 2 ? "data" : "resource"} "${type}" "${name}" ${braced(names, texts, 0)}`,
  ];
  return { text: lines.join("\n"), leftOut };
}

/** One that repeats another lacks that one's marks, and a map's keys or a boolean cannot be found by value. */
function marksOfAttribute(marks: unknown, type: string | undefined, key: string): unknown {
  if (marks === true) return true;
  const source = type === "terraform_data" && key === "output" ? "input" : MIRRORS.get(key);
  const [own, repeated] = [child(marks, key), source && child(marks, source)];
  if (!hasMark(own)) return repeated;
  return hasMark(repeated) && !isDeepStrictEqual(own, repeated) ? true : own;
}

/** It holds all of another root's outputs, the sensitive ones too, and marks none. Its config may hold a login. */
function remoteStateMarks(values: unknown): unknown {
  const eachOf = (name: string) => Object.fromEntries(keysOf(child(values, name)).map((key) => [key, true]));
  return { outputs: eachOf("outputs"), defaults: eachOf("defaults"), config: eachOf("config") };
}

class ValueWriter {
  readonly #copies: Set<string>;
  readonly #redactor: Redactor;

  constructor(copies: Set<string>, redactor: Redactor) {
    this.#copies = copies;
    this.#redactor = redactor;
  }

  /** The short values of a JSON secret are known only beside their field's name. */
  field(name: string, value: unknown, marks: unknown, depth: number): string {
    const text = this.#value(value, marks, depth);
    const label = /[\p{L}\w-]*$/u.exec(name.slice(-100))?.[0];
    return this.#redactor.scrub(`${label} = ${text}`).endsWith(text) ? text : MASK;
  }

  #value(value: unknown, marks: unknown, depth: number): string {
    if (marks === true || depth > DEEPEST) return MASK;
    const marksOf = (key: string) => child(marks, key);
    if (Array.isArray(value)) {
      const items = keysOf(value).map(
        (key) => `${INDENT.repeat(depth + 1)}${this.#value(child(value, key), marksOf(key), depth + 1)},\n`,
      );
      return items.length > 0 ? this.#redactor.scrub(`[\n${items.join("")}${INDENT.repeat(depth)}]`) : "[]";
    }
    if (isObject(value)) {
      const keys = Object.keys(value).filter((key) => value[key] !== null);
      const texts = keys.map((key) => this.field(key, value[key], marksOf(key), depth + 1));
      return braced(
        keys.map((key) => this.#key(key)),
        texts,
        depth,
      );
    }
    if (typeof value !== "string" && !isNumber(value)) return stringifyJson(value);
    const whole = String(value);
    const scrubbed = this.#copies.has(whole) ? MASK : this.#redactor.scrub(whole);
    if (scrubbed === MASK || typeof value !== "string") return scrubbed;
    const document = documentIn(value);
    if (document) return `jsonencode(${this.#value(document, undefined, depth)})`;
    // A password in a script may be too short for the redactor.
    const text = likelySecretsIn(value)
      .filter((secret) => this.#copies.has(secret))
      .reduce((rest, secret) => rest.replaceAll(secret, MASK), scrubbed);
    if (!text.trimEnd().includes("\n")) return printable(JSON.stringify(text));
    const lines = text.replace(/\n$/, "").split("\n");
    const body = lines.map(
      (line) => `${INDENT.repeat(depth + 1)}${line.split("\t").map(printable).join("\t")}\n`,
    );
    return `<<-EOT\n${body.join("")}${INDENT.repeat(depth)}EOT`;
  }

  #key(key: string): string {
    const scrubbed = this.#copies.has(key) ? MASK : this.#redactor.scrub(key);
    return /^[\p{L}_][\p{L}\w-]*$/u.test(scrubbed) ? scrubbed : printable(JSON.stringify(scrubbed));
  }
}

function braced(names: string[], texts: string[], depth: number): string {
  if (names.length === 0) return "{}";
  const width = Math.min(
    40,
    names.reduce((most, { length }) => Math.max(most, length), 0),
  );
  const lines = names.map((name, at) => `${INDENT.repeat(depth + 1)}${name.padEnd(width)} = ${texts[at]}\n`);
  return `{\n${lines.join("")}${INDENT.repeat(depth)}}`;
}
