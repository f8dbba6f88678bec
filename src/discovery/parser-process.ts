import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import pLimit from "p-limit";

export type Parsed<T> = { value: T } | { error: string };

/** It takes 80 MB, and what it has parsed is remembered, so it is kept only through one burst of work. */
const IDLE_MS = 5000;

// The parser is WebAssembly that blocks while it works. Even in a thread that has ended it leaves
// 60 MB behind, so it has a process of its own, which ends when it is idle or its parent is gone.
const PROGRAM = `
  const { setImmediate } = require("node:timers/promises");
  const parser = require(process.argv[1]);
  const loaded = parser.parse("", "");
  process.on("message", async ({ method, text }) => {
    await loaded;
    // Once loaded, it answers at once. If it has crashed, it never does.
    process.send(await Promise.race([
      parser[method]("", text).then(
        (value) => ({ value }),
        (error) => error instanceof RangeError
          ? { error: "its expressions are nested too deeply", crashed: true }
          : { error: error.message },
      ),
      setImmediate({ error: "the HCL parser crashed on it", crashed: true }),
    ]));
  });`;

class ParserProcess {
  readonly #child: ChildProcess;
  readonly #ended = new AbortController();
  readonly #idle = setTimeout(() => this.#busy || this.#end(), IDLE_MS).unref();
  #busy = false;

  constructor() {
    const library = createRequire(import.meta.url).resolve("@cdktn/hcl2json");
    // Optimising the WebAssembly costs more time and memory than it saves.
    this.#child = spawn(
      process.execPath,
      ["--liftoff-only", "--input-type=commonjs", "--eval", PROGRAM, library],
      {
        stdio: ["ignore", "ignore", "ignore", "ipc"],
        env: {},
        // Ctrl-C at the bot's terminal must not fail the runs that are finishing.
        detached: true,
      },
    );
    this.#child.on("error", () => this.#end()).on("exit", () => this.#end());
  }

  get ended(): boolean {
    return this.#ended.signal.aborted;
  }

  async ask<T>(request: { method: string; text: string }): Promise<Parsed<T>> {
    this.#setBusy(true);
    try {
      this.#child.send(request);
      const [answer] = await once(this.#child, "message", { signal: this.#ended.signal });
      if (answer.crashed) this.#end();
      return answer;
    } catch (cause) {
      throw new Error(
        "The HCL parser's process ended before it answered. The machine may be short of memory.",
        { cause },
      );
    } finally {
      this.#setBusy(false);
    }
  }

  /** An idle parser does not keep the bot from exiting. */
  #setBusy(busy: boolean): void {
    this.#busy = busy;
    this.#idle.refresh();
    this.#child[busy ? "ref" : "unref"]();
    this.#child.channel?.[busy ? "ref" : "unref"]();
  }

  #end(): void {
    clearTimeout(this.#idle);
    this.#ended.abort();
    this.#child.kill();
  }
}

const oneAtATime = pLimit(1);
let parser: ParserProcess | undefined;

/** Calls a function of @cdktn/hcl2json. A text's own faults come back as `error`; the machine's are thrown. */
export function askParser<T>(method: "parse" | "getExpressionAst", text: string): Promise<Parsed<T>> {
  return oneAtATime(() => {
    if (!parser || parser.ended) parser = new ParserProcess();
    return parser.ask<T>({ method, text });
  });
}
