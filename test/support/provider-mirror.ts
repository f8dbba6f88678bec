import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { installedProviders } from "./providers.ts";

export const OWN_PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
export const OTHER_PLATFORM = "windows_amd64";

/**
 * A network mirror of providers on loopback, for both engines. Each release is a script that starts the installed
 * provider of that name, so a sandbox must mount `installedProviders()`.
 */
export async function startProviderMirror(dir: string, releases: Record<string, string[]>) {
  const [key, cert, config] = ["mirror.key", "mirror.crt", "mirror.tfrc"].map((name) => join(dir, name));
  const subject = ["-subj", "/CN=mirror", "-addext", "subjectAltName=IP:127.0.0.1"];
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"];
  execFileSync("openssl", ["req", "-x509", ...newKey, ...subject, "-keyout", key!, "-out", cert!], {
    stdio: "pipe",
  });

  const requested: string[] = [];
  const server = createServer({ key: readFileSync(key!), cert: readFileSync(cert!) }, (request, response) => {
    requested.push(request.url!);
    const [, , , name = "", file = ""] = request.url!.split("/");
    const versions = releases[name];
    if (!versions) return response.writeHead(404).end();
    if (file.endsWith(".zip")) return response.end(packageOf(name, file));
    const archives = [OWN_PLATFORM, OTHER_PLATFORM].map((platform) => [
      platform,
      { url: file.replace(/\.json$/, `_${platform}.zip`) },
    ]);
    const body =
      file === "index.json"
        ? { versions: Object.fromEntries(versions.map((version) => [version, {}])) }
        : { archives: Object.fromEntries(archives) };
    return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  writeFileSync(
    config!,
    `disable_checkpoint = true\nprovider_installation {\n  network_mirror {\n    url = "${url}"\n  }\n}\n`,
  );
  return {
    url,
    releases,
    requested,
    env: { TF_CLI_CONFIG_FILE: config!, SSL_CERT_FILE: cert!, CHECKPOINT_DISABLE: "1" },
    close: () => server.close().closeAllConnections(),
  };
}

function packageOf(name: string, release: string): Uint8Array {
  let program = join(installedProviders(), "registry.terraform.io/hashicorp", name);
  for (let depth = 0; depth < 3; depth++) program = join(program, readdirSync(program)[0]!);
  const script = strToU8(`#!/bin/sh\n# ${release}\nexec "${program}" "$@"\n`);
  return zipSync({ [`terraform-provider-${name}`]: [script, { os: 3, attrs: 0o100755 << 16 }] });
}
