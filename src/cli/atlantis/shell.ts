// Reads the simple part of sh, and runs nothing.

/** Stands for a value that only a running Atlantis knows. */
export const UNKNOWN = "\uE000";
/** Stands for the project's absolute folder. */
export const PROJECT_DIR = "\uE001";
/** Starts a `${NAME}` that the server's environment filled in, to tell it from the same text in quotes. */
export const FROM_SERVER = "\uE002";

export type Variables = (name: string) => string;

const VARIABLE = String.raw`\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`;
const TOKEN = new RegExp(
  String.raw`'[^']*'|"(?:[^"\\]|\\.)*"|\\.|${VARIABLE}|(?<=^|\s)#[^\n]*|&&|[^\s'"\\$;&|<>()*?\x60]+|.`,
  "gs",
);
const IN_DOUBLE_QUOTES = new RegExp(String.raw`\\["\\$\x60\n]|${VARIABLE}|\$[({]|\x60`, "g");
const KEYWORDS = new Set(["if", "for", "while", "until", "case", "cd", "pushd", "{"]);

const nameIn = (reference: string) => reference.replaceAll(/[${}]/g, "");

/** Fills in variables, and takes all else as it is written. */
function expand(written: string, variables: Variables): string {
  return written.replaceAll(new RegExp(VARIABLE, "g"), (reference) => variables(nameIn(reference)));
}

/** Each command's words. Undefined if the script has more than commands, quotes and plain variables. */
export function commandsIn(script: string, variables: Variables): string[][] | undefined {
  const commands: string[][] = [];
  let words: string[] = [];
  let word: string | undefined;
  let simple = true;
  const append = (part: string) => (word = (word ?? "") + part);
  const quoted = (special: string) => {
    if (special.startsWith("\\")) return special === "\\\n" ? "" : special.slice(1);
    simple &&= /\w/.test(special);
    return simple ? variables(nameIn(special)) : "";
  };

  for (const token of [...(script.match(TOKEN) ?? []), "\n"]) {
    if (token === "\\\n" || (token.startsWith("#") && word === undefined)) continue;
    if (/^(\s|;|&&)$/.test(token)) {
      if (word !== undefined) words.push(word);
      word = undefined;
      if (/[ \t\r]/.test(token) || words.length === 0) continue;
      commands.push(words);
      words = [];
    } else if (/^['"\\$&|<>()*?`]$/.test(token)) simple = false;
    else if (token.startsWith("'")) append(token.slice(1, -1));
    else if (token.startsWith('"')) append(token.slice(1, -1).replaceAll(IN_DOUBLE_QUOTES, quoted));
    else if (token.startsWith("\\")) append(token.slice(1));
    else {
      const value = token.startsWith("$") ? variables(nameIn(token)) : token;
      if (value) append(value);
    }
  }
  return simple && !commands.some(([first = ""]) => KEYWORDS.has(first)) ? commands : undefined;
}

/**
 * The arguments in `extra_args`. Atlantis long passed them through sh, so many files quote for it or put several in
 * one item. Newer releases pass each item whole, which is the only reading of a bare list, map or space in a value.
 */
export function extraArguments(items: string[], variables: Variables): string[] {
  const isWhole = (item: string) =>
    /^(-[\w-]+=)?[\w.-]+=([[{]|[^'"\s]*\s+[^-\s])/.test(item) && !item.includes("\\");
  return items.flatMap((item) => {
    if (/\$\(|`|\$\{\w*[^\w}]/.test(item.replaceAll(/'[^']*'/g, "")))
      return item.replace(/[$`].*/s, UNKNOWN).split(/\s+/);
    const [only, ...others] = (isWhole(item) ? undefined : commandsIn(item, variables)) ?? [];
    return only && others.length === 0 ? only : item.trim() ? expand(item, variables) : [];
  });
}

export function isKnown(value: string): boolean {
  return !value.includes(UNKNOWN) && !value.includes(PROJECT_DIR);
}

/** As `env` and `backend_config` spell it: `${NAME}` is the worker's variable, and `$${NAME}` is text. */
export function withReferences(value: string): string {
  return value.replaceAll(/\$(?=\{[A-Za-z_]\w*\})/g, () => "$$").replaceAll(FROM_SERVER, "$");
}

export function forPeople(value: string): string {
  return value.replaceAll(UNKNOWN, "…").replaceAll(PROJECT_DIR, "$DIR").replaceAll(FROM_SERVER, "$");
}
