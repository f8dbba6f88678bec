import type { TFExpressionSyntaxTree } from "@cdktn/hcl2json";
import { LRUCache } from "lru-cache";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";

/** A file's attributes and blocks in the shape of Terraform's JSON syntax: expressions are "${…}" strings. */
export type Body = Record<string, unknown>;
export type Syntax = TFExpressionSyntaxTree.ExpressionType;
export type Parsed<T> = { value: T } | { error: string };

const IDLE_MS = 60_000;

// The parser is WebAssembly that blocks while it works and never gives memory back, so it has a thread that can end.
const THREAD = `
  const { parentPort, workerData } = process.getBuiltinModule("node:worker_threads");
  const parser = process.getBuiltinModule("node:module").createRequire(workerData)(workerData);
  const { setImmediate } = process.getBuiltinModule("node:timers/promises");
  const loaded = parser.parse("", "");
  parentPort.on("message", async ({ method, text }) => {
    await loaded;
    // Once loaded, it answers at once. If it has crashed, it never does.
    parentPort.postMessage(await Promise.race([
      parser[method]("", text).then(
        (value) => ({ value }),
        (error) => error instanceof RangeError
          ? { error: "its expressions are nested too deeply", crashed: true }
          : { error: error.message },
      ),
      setImmediate({ error: "the HCL parser crashed on it", crashed: true }),
    ]));
  });`;

const oneAtATime = pLimit(1);
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

function endThread(): void {
  void thread?.terminate();
  thread = undefined;
}

function ask<T>(method: "parse" | "getExpressionAst", text: string): Promise<Parsed<T>> {
  return oneAtATime(async () => {
    clearTimeout(idle);
    const workerData = createRequire(import.meta.url).resolve("@cdktn/hcl2json");
    thread ??= new Worker(THREAD, { eval: true, workerData, execArgv: [] });
    thread.ref();
    thread.postMessage({ method, text });
    try {
      const [answer] = await once(thread, "message");
      if (answer.crashed) endThread();
      return answer;
    } catch (error) {
      endThread();
      throw error;
    } finally {
      thread?.unref();
      idle = setTimeout(endThread, IDLE_MS).unref();
    }
  });
}

export async function parseHcl(text: string): Promise<Parsed<Body>> {
  const parsed = await ask<Body>("parse", text);
  if ("value" in parsed) return parsed;
  const [, line, problem] =
    /^parse config: \[:(\d+),[\d,-]+: (.*?)(?: :\d+,[\d,-]+: [A-Z].*)?\]$/s.exec(parsed.error) ?? [];
  return {
    error: problem ? `line ${line}: ${problem.replaceAll(/ :(\d+),[\d,-]*\d/g, " line $1")}` : parsed.error,
  };
}

const templates = new LRUCache<string, Syntax[]>({
  maxSize: 300_000,
  sizeCalculation: (_, text) => text.length,
});

/** The parts of one of a body's strings, and last a literal that ends in an added newline. Empty if it does not parse. */
export async function parseTemplate(text: string): Promise<Syntax[]> {
  const known = templates.get(text);
  if (known) return known;
  // Like a body's strings, and unlike quoted ones, a heredoc has no backslash escapes.
  const parsed = await ask<Syntax | null>(
    "getExpressionAst",
    `<<TFCHAT_TEMPLATE\n${text}\nTFCHAT_TEMPLATE\n`,
  );
  const parts = "value" in parsed ? (parsed.value?.children ?? []) : [];
  templates.set(text, parts);
  return parts;
}

/** The parser leaves the escapes $${ and %%{ in a string. */
export function unescaped(text: string): string {
  return text.replaceAll(/([$%])\1\{/g, "$1{");
}

export function isBody(value: unknown): value is Body {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The bodies of a block without labels. The JSON syntax allows one object or a list of them. */
export function bodiesOf(value: unknown): Body[] {
  return [value].flat().filter(isBody);
}

/** Each block's first label, and what is under it. "//" is the JSON syntax's comment. */
export function entriesOf(value: unknown): [string, unknown][] {
  return bodiesOf(value).flatMap((body) => Object.entries(body).filter(([key]) => key !== "//"));
}

export function labelled(value: unknown): [string, Body][] {
  return entriesOf(value).flatMap(([label, inner]) =>
    bodiesOf(inner).map((body): [string, Body] => [label, body]),
  );
}

/** Every string in a value, with the name of the attribute that holds it. */
export function stringsIn(value: unknown, attribute = ""): { attribute: string; text: string }[] {
  if (typeof value === "string") return [{ attribute, text: value }];
  if (Array.isArray(value)) return value.flatMap((item) => stringsIn(item, attribute));
  return entriesOf(value).flatMap(([key, inner]) => stringsIn(inner, key));
}
