import { existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import which from "which";

/** The folder in which the provider packages of environment.yml unpack. */
export function installedProviders(): string {
  const prefixes = [resolve(".tools/env"), dirname(dirname(realpathSync(which.sync("terraform"))))];
  const found = prefixes.map((prefix) => join(prefix, "plugins")).find((dir) => existsSync(dir));
  if (!found) throw new Error("No providers are installed. Run npm test, which installs them.");
  return found;
}

/**
 * Writes a CLI config into `dir` under which Terraform and OpenTofu find the installed providers and
 * contact no registry. Returns its path, for TF_CLI_CONFIG_FILE.
 */
export function providerConfig(dir: string): string {
  const installed = installedProviders();
  const source = join(installed, "registry.terraform.io");
  // OpenTofu looks under its own registry's name, and follows links only at the last level.
  const aliases = join(dir, "opentofu-providers");
  for (const name of readdirSync(join(source, "hashicorp"))) {
    for (const version of readdirSync(join(source, "hashicorp", name))) {
      for (const platform of readdirSync(join(source, "hashicorp", name, version))) {
        const path = join("hashicorp", name, version, platform);
        const alias = join(aliases, "registry.opentofu.org", path);
        mkdirSync(dirname(alias), { recursive: true });
        if (!existsSync(alias)) symlinkSync(join(source, path), alias);
      }
    }
  }
  const file = join(dir, "providers.tfrc");
  const mirrors = [installed, aliases].map((path) => `  filesystem_mirror {\n    path = "${path}"\n  }\n`);
  writeFileSync(file, `disable_checkpoint = true\nprovider_installation {\n${mirrors.join("")}}\n`);
  return file;
}
