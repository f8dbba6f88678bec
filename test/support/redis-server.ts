import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";

/** A real Valkey on a loopback port, with a password. What it has acknowledged survives `kill`. */
export class RedisServer {
  readonly password = `redis-${crypto.randomUUID()}`;
  readonly #dir = mkdtempSync(join(tmpdir(), "tfchat-redis-"));
  readonly #certificate = join(this.#dir, "certificate.pem");
  readonly #key = join(this.#dir, "key.pem");
  readonly #port: number;
  readonly #tls: boolean;
  readonly #settings: Record<string, string>;
  #child: ChildProcess | undefined;

  private constructor(port: number, tls: boolean, settings: Record<string, string>) {
    this.#settings = settings;
    this.#port = port;
    this.#tls = tls;
  }

  /** Use `await using`, or call `stop`. */
  static async start({ tls = false, settings = {} } = {}) {
    const server = new RedisServer(await freePort(), tls, settings);
    if (tls) await server.#certify();
    await server.restart();
    return server;
  }

  get url() {
    return `${this.#tls ? "rediss" : "redis"}://:${this.password}@127.0.0.1:${this.#port}`;
  }

  /** What a bot needs to use this server. */
  get env(): Record<string, string> {
    return {
      REDIS_URL: this.url,
      TFCHAT_SECRET_KEY: "a key that every process of the test shares",
      ...(this.#tls && { NODE_EXTRA_CA_CERTS: this.#certificate }),
    };
  }

  /** Runs one command, and resolves with the reply as text. */
  async command(...words: string[]) {
    const tls = this.#tls ? ["--tls", "--cacert", this.#certificate] : [];
    const address = ["-h", "127.0.0.1", "-p", String(this.#port)];
    const { stdout } = await execa("valkey-cli", ["-e", ...address, ...tls, ...words], {
      env: { REDISCLI_AUTH: this.password },
    });
    return stdout;
  }

  async kill() {
    const child = this.#child;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  /** Kills it if it is running, and starts it on the same port and data. */
  async restart() {
    await this.kill();
    const child = spawn("valkey-server", this.#arguments(), { stdio: ["ignore", "pipe", "inherit"] });
    this.#child = child;
    const lines = [];
    for await (const line of createInterface({ input: child.stdout })) {
      if (line.includes("Ready to accept connections")) return void setImmediate(() => child.stdout.resume());
      lines.push(line);
    }
    throw new Error(`valkey-server did not start:\n${lines.join("\n")}`);
  }

  /** Connections stay open, and nothing is answered until `thaw`. */
  freeze() {
    this.#child?.kill("SIGSTOP");
  }

  thaw() {
    this.#child?.kill("SIGCONT");
  }

  async stop() {
    await this.kill();
    rmSync(this.#dir, { recursive: true, force: true });
  }

  [Symbol.asyncDispose]() {
    return this.stop();
  }

  async #certify() {
    await execa`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2
      -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 -keyout ${this.#key} -out ${this.#certificate}`;
  }

  #arguments() {
    const settings = {
      bind: "127.0.0.1",
      port: this.#tls ? 0 : this.#port,
      ...(this.#tls && {
        "tls-port": this.#port,
        "tls-cert-file": this.#certificate,
        "tls-key-file": this.#key,
        "tls-auth-clients": "no",
      }),
      requirepass: this.password,
      dir: this.#dir,
      appendonly: "yes",
      appendfsync: "always",
      save: "",
      ...this.#settings,
    };
    return Object.entries(settings).flatMap(([name, value]) => [
      `--${name}`,
      ...(name === "rename-command" ? [value, ""] : [value]).map(String),
    ]);
  }
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
