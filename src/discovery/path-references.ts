import { posix } from "node:path";
import { alternativesAt, alternativesOf } from "./alternatives.ts";
import { plainText } from "./documents.ts";
import { evaluate, evaluateSyntax, type Scope } from "./expression.ts";
import type { Functions } from "./functions.ts";
import { isBody, parseTemplate } from "./hcl.ts";
import {
  FILE_ATTRIBUTE,
  FILE_FUNCTION,
  FOLDER_ATTRIBUTE,
  PATH_HINT,
  RUNS_PROGRAM,
  type Mention,
} from "./mentions.ts";
import { isWithin } from "./names.ts";
import type { Reader, Spread } from "./reader.ts";
import type { Syntax } from "./syntax.ts";
import { readingCallsIn } from "./templates.ts";
import {
  absolute,
  fromDir,
  isInCheckout,
  isKnown,
  patternOf,
  textOf,
  UNKNOWN,
  UNKNOWN_INPUT,
} from "./values.ts";

// Evaluating file() costs a read, which is seldom needed: its argument is enough.
const READS_FILE = /\bfile\s*\(/;

const ANYTHING: Spread = { dir: ".", take: "possible" };

/** These name files that the plan itself makes, from inputs that are followed where they are given. */
const MADE_BY_PLAN = /\b(archive_file|local_file|local_sensitive_file)\.[\w-]+/;
const ARCHIVED = /^source_(dir|file|path)$/;
const DATA_FILE = /(?<!\.tf|\.tofu)\.(ya?ml|json)$/;
const WILDCARD = /\*\*\/|[*?]|\{.*\}|\[.*?\]/g;
const MAX_TEMPLATE_DEPTH = 5;

/** Where code stands: relative paths start from `cwd`, and the code itself is in `dir`. */
export interface Place {
  reader: Reader;
  cwd: string;
  dir: string;
  /** The templates that led here. */
  templates?: string[];
}

/** `whole`: a folder's content is certainly read, as for an archive. Otherwise the text may only be a place to work in. */
export function needPath({ reader, cwd, dir }: Place, text: string, whole = false): void {
  if (text === "" || text.startsWith(UNKNOWN)) return;
  const [known = ""] = text.split(UNKNOWN);
  const cut = isKnown(text) ? text.length : known.lastIndexOf("/") + 1;
  const place = reader.need(fromDir(cwd, text.slice(0, cut)));
  if (place.kind !== "folder") return;
  const rest = text.slice(cut);
  const around = isWithin(cwd, place.path) || isWithin(dir, place.path);
  if (rest !== "" || !around) reader.spreads.push({ dir: place.path, take: "possible" });
  if (/[^/]/.test(rest.replaceAll(UNKNOWN, "")))
    reader.spreads.push({ dir: place.path, take: "all", pattern: patternOf(rest) });
  else if (whole || (rest !== "" && !around)) reader.spreads.push({ dir: place.path, take: "all" });
  else if (rest !== "" || !around) reader.spreads.push({ dir: place.path, take: "loose" });
}

/** For a text that is certainly a path, and so could be any if its start is unknown. */
function needCertainPath(place: Place, text: string, whole = false): void {
  if (text.startsWith(UNKNOWN)) place.reader.spreads.push(ANYTHING);
  needPath(place, text, whole);
}

function noteUnknownPath({ reader }: Place, text: string, written: string): void {
  if (isKnown(text) || text === UNKNOWN_INPUT || MADE_BY_PLAN.test(written)) return;
  if (text.startsWith(UNKNOWN) || text.includes("/../", text.indexOf(UNKNOWN)))
    reader.mayReadAnything ??= "reads a path that only a plan can tell";
  else reader.hasOpenPath = true;
}

/** An unknown part of a path is taken to stay in its folder, unless the root's data has paths that lead out. */
export async function notePathsInData(reader: Reader): Promise<void> {
  if (!reader.hasOpenPath || reader.mayReadAnything) return;
  const matched = reader.spreads.flatMap(({ dir, pattern }) => (pattern ? reader.below(dir, pattern) : []));
  const data = [...new Set([...reader.files, ...matched])].filter((file) => DATA_FILE.test(file));
  const texts = await reader.glanceAll(data, plainText).catch(() => undefined);
  if (!texts) {
    // A partial clone may lack a large file, which then may hold anything.
    reader.trace.incomplete = true;
    reader.mayReadAnything = "may read the paths in data files that this clone lacks";
    return;
  }
  const leadingOut = data.find((_, index) => /(^|[\s"',:[])\.\.\//.test(texts[index] ?? ""));
  if (leadingOut) reader.mayReadAnything = `may read the paths in ${leadingOut}`;
}

async function followCalls(template: string, scope: Scope, place: Place): Promise<void> {
  for (const call of readingCallsIn(template))
    for (const part of await parseTemplate(call)) await search(part, scope, place);
}

/** A template's own paths count from the working folder too, and it sees only the variables that it is given. */
async function followTemplates(place: Place, text: string, scope: Scope): Promise<void> {
  const { reader, cwd, templates = [] } = place;
  if (text.startsWith(UNKNOWN) || templates.length >= MAX_TEMPLATE_DEPTH) return;
  const named = fromDir(cwd, text);
  const [known = ""] = named.split(UNKNOWN);
  const folder = known.slice(0, Math.max(known.lastIndexOf("/"), 0)) || ".";
  const pattern = patternOf(named.slice(folder === "." ? 0 : folder.length + 1));
  const paths = isKnown(named) ? [named] : reader.below(folder, pattern);
  for (const path of paths.filter((other) => !templates.includes(other))) {
    const inner = { ...place, templates: [...templates, path] };
    await followCalls((await reader.read(path, plainText)) ?? "", scope, inner);
  }
}

export function fileFunctions({ reader, cwd }: Place): Functions {
  return {
    abspath: (path) =>
      textOf(path).startsWith(UNKNOWN) ? UNKNOWN : posix.resolve(absolute(cwd), textOf(path)),
    file: (path) => (isKnown(textOf(path)) ? reader.read(fromDir(cwd, textOf(path)), plainText) : UNKNOWN),
  };
}

/** A text may be a path, or a command line with paths in it. */
function needPathsIn(place: Place, text: string): void {
  if (!text.includes("\n")) needPath(place, text);
  for (const word of text.split(/[\s"'=;,()<>|&]+/)) {
    if (word !== text && (/^\.\.?\//.test(word) || isInCheckout(word))) needPath(place, word);
  }
}

async function search(node: Syntax, scope: Scope, place: Place, attribute = ""): Promise<void> {
  const argument = async (index: number) => textOf(await evaluateSyntax(node.children[index], scope));
  async function templateScope(): Promise<Scope> {
    const given = await evaluateSyntax(node.children[1], scope);
    return { names: isBody(given) ? given : {}, functions: scope.functions };
  }
  if (node.type === "function" && node.meta.name === "templatestring") {
    await followCalls(await argument(0), await templateScope(), place);
  } else if (node.type === "function" && node.meta.name === "mark_glob_as_read") {
    needPath(place, (await argument(0)).replaceAll(WILDCARD, UNKNOWN), true);
  } else if (node.type === "function" && node.meta.name === "fileset") {
    const glob = (await argument(1)).replaceAll(WILDCARD, UNKNOWN);
    for (const folder of await alternativesAt(node.children[0], scope)) {
      noteUnknownPath(place, folder, node.meta.value);
      needCertainPath(place, `${folder}/${glob}`, true);
    }
  } else if (node.type === "function" && FILE_FUNCTION.test(node.meta.name)) {
    const isTemplate = node.meta.name === "templatefile" || attribute === "template";
    for (const path of await alternativesAt(node.children[0], scope)) {
      noteUnknownPath(place, path, node.meta.value);
      needCertainPath(place, path);
      if (isTemplate) await followTemplates(place, path, await templateScope());
    }
  } else if (node.type === "function" && node.meta.name === "read_terragrunt_config") {
    await evaluateSyntax(node, scope);
  } else if (
    (node.type === "template" || node.type === "function") &&
    PATH_HINT.test(node.meta.value) &&
    !READS_FILE.test(node.meta.value)
  ) {
    needPathsIn(place, textOf(await evaluateSyntax(node, scope)));
  }
  // The folder that a fileset searches is not read as a whole.
  const inner = node.type === "function" && node.meta.name === "fileset" ? [] : node.children;
  for (const child of inner) await search(child, scope, place);
}

/** Makes inputs of the files and folders that these strings name. */
export async function followMentions(mentions: Mention[], scope: Scope, place: Place): Promise<void> {
  for (const { attribute, text } of mentions) {
    if (attribute === RUNS_PROGRAM) {
      place.reader.spreads.push(ANYTHING);
      if (text) place.reader.mayReadAnything ??= `runs a program through ${text}`;
      continue;
    }
    if (ARCHIVED.test(attribute)) {
      for (const path of await alternativesOf(text, scope)) {
        noteUnknownPath(place, path, text);
        needPath(place, path, true);
      }
    }
    if (FOLDER_ATTRIBUTE.test(attribute)) needCertainPath(place, textOf(await evaluate(text, scope)), true);
    const parts = text.includes("${") ? await parseTemplate(text) : [];
    const alone = parts.length === 2 && parts[0]?.type === "function";
    if (!alone || !READS_FILE.test(text)) {
      const value = textOf(await evaluate(text, scope));
      if (FILE_ATTRIBUTE.test(attribute) && value.startsWith(UNKNOWN)) place.reader.spreads.push(ANYTHING);
      needPathsIn(place, value);
    }
    for (const part of parts) await search(part, scope, place, attribute);
  }
}
