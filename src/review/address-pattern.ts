import { instanceKey } from "./address.ts";

const ANY_KEY = String.raw`(?:\[(?:"(?:[^"\\]|\\.)*"|\d+)\])?`;
/** A key in double quotes, in escaped ones as for a shell, in single or curly ones, or in none. */
const KEY =
  /\[\s*(?:"(?<spelled>(?:[^"\\]|\\.)*)"|\\"(?<escaped>.*?)\\"|['‘’“”](?<quoted>.*?)['‘’“”]|(?<bare>[^\]["'‘’“”]+?))\s*\]/u;
const TOKEN = new RegExp(String.raw`${KEY.source}|\{(?<choices>[\p{ID_Continue},\-]+)\}|\*+|[^]`, "gu");

const literal = (text: string) => text.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Tests addresses as `-target` would: a block stands for its instances, and a module for all that is in it.
 * `*` is any text, dots included. Brackets are always a key. Undefined if the pattern is not an address.
 */
export function addressPattern(pattern: string): RegExp | undefined {
  const text = pattern.normalize();
  // What is in any module is at the top as well.
  const anywhere = /^\*+\./.exec(text)?.[0] ?? "";
  let source = anywhere && String.raw`(?:.*\.)?`;
  for (const { 0: token, groups = {} } of text.slice(anywhere.length).matchAll(TOKEN)) {
    const { spelled, escaped, quoted, bare, choices } = groups;
    const raw = quoted ?? bare;
    const key = spelled ?? escaped ?? (raw === undefined ? undefined : instanceKey(raw).slice(2, -2));
    if (key !== undefined) source += String.raw`\["?${key.split(/\*+/).map(literal).join(".*")}"?\]`;
    else if (choices) source += `(?:${choices.replaceAll(",", "|")})`;
    else if (token.startsWith("*")) source += ".*";
    else if (token === "?") source += ".";
    else if (token === ".") source += String.raw`${ANY_KEY}\.`;
    else if (/[\p{ID_Continue}-]/u.test(token)) source += token;
    else return undefined;
  }
  return new RegExp(String.raw`^${source}(?=$|[.[])`, "su");
}

/** The pattern for the same blocks, whatever their keys. */
export function withoutKeys(pattern: string): string {
  return pattern.replaceAll(new RegExp(KEY, "gu"), "");
}

export interface AddressWords {
  names: string[];
  keys: string[];
}

/** Words that every address which the pattern matches has in it, however its keys are escaped. */
export function wordsRequiredBy(pattern: string): AddressWords {
  const text = pattern.normalize();
  const names = withoutKeys(text).replaceAll(/\{.*?\}/g, "*");
  const keys = text.match(new RegExp(KEY, "gu"))?.join() ?? "";
  return { names: names.match(/[\p{ID_Continue}-]+/gu) ?? [], keys: keys.match(/[\w-]+/g) ?? [] };
}
