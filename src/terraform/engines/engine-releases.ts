import { unescape } from "node:querystring";
import { EnvHttpProxyAgent, fetch } from "undici";
import { z } from "zod";
import { PROGRAMS, type EngineName } from "../../runs/engines.ts";
import { messageOf, Refusal } from "../../support/errors.ts";
import { sha256 } from "../../support/hash.ts";
import { proxySettings } from "../../support/proxy.ts";
import { bytesOf, zipEntries } from "../../support/zip.ts";

const DOWNLOAD_TIMEOUT_MS = 15 * 60_000;
const GO_ARCHITECTURES: Record<string, string> = { x64: "amd64", ia32: "386" };
const PLATFORM = `${process.platform}_${GO_ARCHITECTURES[process.arch] ?? process.arch}`;

const LAYOUTS = {
  terraform: (mirror = "https://releases.hashicorp.com") => ({
    index: `${mirror}/terraform/index.json`,
    versions: z
      .object({ versions: z.record(z.string(), z.unknown()) })
      .transform((index) => Object.keys(index.versions)),
    folder: (version: string) => `${mirror}/terraform/${version}`,
  }),
  opentofu: (mirror?: string) => ({
    index: `${mirror ?? "https://get.opentofu.org/tofu"}/api.json`,
    versions: z
      .object({ versions: z.array(z.object({ id: z.string() })) })
      .transform((index) => index.versions.map(({ id }) => id)),
    folder: (version: string) =>
      `${mirror ?? "https://github.com/opentofu/opentofu/releases/download"}/v${version}`,
  }),
};

/** An engine's release site, or a mirror with the same layout. */
export class ReleaseSite {
  readonly #name: EngineName;
  readonly #layout: ReturnType<(typeof LAYOUTS)[EngineName]>;
  readonly #env: Record<string, string>;
  readonly #silenceMs: number;

  constructor(
    name: EngineName,
    o: { mirror: string | undefined; env: Record<string, string>; silenceMs: number },
  ) {
    this.#name = name;
    this.#layout = LAYOUTS[name](o.mirror?.replace(/\/+$/, ""));
    this.#env = o.env;
    this.#silenceMs = o.silenceMs;
  }

  async versions(): Promise<string[]> {
    const index = await this.#get(this.#layout.index);
    try {
      // Enterprise and other special builds carry a "+".
      return this.#layout.versions
        .parse(JSON.parse(index.toString()))
        .filter((version) => !version.includes("+"));
    } catch {
      throw this.#refusal(this.#layout.index, "it is not a list of releases");
    }
  }

  /** The program itself, from an archive that matches the release's SHA256SUMS. */
  async program(version: string): Promise<Uint8Array> {
    const program = PROGRAMS[this.#name];
    const folder = this.#layout.folder(version);
    const sumsUrl = `${folder}/${program}_${version}_SHA256SUMS`;
    const archiveName = `${program}_${version}_${PLATFORM}.zip`;
    const sums = (await this.#get(sumsUrl)).toString().split("\n");
    const expected = sums
      .map((line) => line.trim().split(/\s+\*?/))
      .find(([, name]) => name === archiveName)?.[0];
    if (!expected) throw this.#refusal(sumsUrl, `it lists no ${archiveName}`);

    const archiveUrl = `${folder}/${archiveName}`;
    const archive = await this.#get(archiveUrl);
    if (sha256(archive) !== expected.toLowerCase()) {
      throw this.#refusal(archiveUrl, "its checksum differs from the one in SHA256SUMS, so it was discarded");
    }
    const file = (await zipEntries(archive).catch(() => undefined))?.get(program);
    const bytes = file && (await bytesOf(file).catch(() => undefined));
    if (!bytes) throw this.#refusal(archiveUrl, `it is not a zip archive with ${program} in it`);
    return bytes;
  }

  async #get(address: string): Promise<Buffer> {
    const { username, password } = new URL(address);
    const login = Buffer.from(unescape(`${username}:${password}`)).toString("base64");
    const dispatcher = new EnvHttpProxyAgent({
      ...proxySettings(this.#env),
      headersTimeout: this.#silenceMs,
      bodyTimeout: this.#silenceMs,
    });
    try {
      const response = await fetch(withoutLogin(address), {
        dispatcher,
        headers: username || password ? { authorization: `Basic ${login}` } : {},
        signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS),
      });
      if (response.status === 404) throw new Error("there is no such file (HTTP 404)");
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      return Buffer.from(await response.arrayBuffer());
    } catch (error) {
      throw this.#refusal(address, messageOf((error as Error).cause ?? error) || messageOf(error));
    } finally {
      await dispatcher.destroy();
    }
  }

  #refusal(address: string, cause: string): Refusal {
    return new Refusal(`Could not use ${withoutLogin(address)}: ${cause}.`);
  }
}

function withoutLogin(address: string): string {
  return Object.assign(new URL(address), { username: "", password: "" }).href;
}
