import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";

/** The built tfchat, as a real process. */
export class Bot extends EventEmitter {
  /** Every line that it has printed. */
  readonly lines: string[] = [];
  readonly exited: Promise<number | null>;
  readonly #child;
  #ended = false;

  constructor(args: string[], env: Record<string, string>, cwd: string, under: string[] = []) {
    super();
    const bin = process.env.TFCHAT_BIN ?? new URL("../../dist/cli/main.js", import.meta.url).pathname;
    const [file, ...words] = [...under, process.execPath, bin, ...args];
    this.#child = spawn(file!, words, { env, cwd, stdio: ["ignore", "pipe", "pipe"] });
    for (const input of [this.#child.stdout, this.#child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.lines.push(line);
        this.emit("change");
      });
    }
    this.exited = once(this.#child, "close").then(([code]) => {
      this.#ended = true;
      this.emit("change");
      return code;
    });
  }

  get pid() {
    return this.#child.pid!;
  }

  get output() {
    return this.lines.join("\n");
  }

  get isRunning() {
    return !this.#ended;
  }

  /** Sends SIGHUP, and resolves with the log entry that says how the reload went. */
  reload() {
    const outcome = this.logged(/"msg":"(reloaded|refused to reload) the config/, this.lines.length);
    this.signal("SIGHUP");
    return outcome;
  }

  /** Resolves with the first log entry that has this message. */
  async logged(message: string | RegExp, from = 0) {
    const matches = (text: string) =>
      typeof message === "string" ? text.includes(`"msg":${JSON.stringify(message)}`) : message.test(text);
    for (;;) {
      const line = this.lines.slice(from).find((text) => text.startsWith("{") && matches(text));
      if (line) return JSON.parse(line);
      if (this.#ended) throw new Error(`tfchat ended without logging "${message}":\n${this.output}`);
      await once(this, "change");
    }
  }

  signal(name: NodeJS.Signals) {
    this.#child.kill(name);
  }

  async stop(name: NodeJS.Signals = "SIGTERM") {
    this.signal(name);
    this.signal("SIGCONT");
    return this.exited;
  }
}
