import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import which from "which";
import { parse } from "yaml";
import { Refusal } from "../support/errors.ts";
import { packageFile } from "./package-files.ts";

/** Their installers often add only a shell function, which names the program in one of these variables. */
export async function findConda(): Promise<string | undefined> {
  for (const name of ["micromamba", process.env.MAMBA_EXE, "mamba", "conda", process.env.CONDA_EXE]) {
    const path = name && (await which(name, { nothrow: true }));
    if (path) return path;
  }
  return undefined;
}

/** A bare name in `packages` takes its version from environment.yml. */
export async function condaInstall(conda: string, prefix: string, packages: string[]): Promise<void> {
  const { channels, dependencies } = parse(await readFile(packageFile("environment.yml"), "utf8")) as {
    channels: string[];
    dependencies: string[];
  };
  const specs = packages.map((name) => dependencies.find((spec) => spec.split(/[<=>]/)[0] === name) ?? name);
  const verb = existsSync(join(prefix, "conda-meta")) ? "install" : "create";
  const sources = ["--override-channels", ...channels.flatMap((channel) => ["--channel", channel])];

  process.stderr.write(`Installing ${packages.join(", ")} into ${prefix}\n`);
  const result = await execa(conda, [verb, "--yes", "--quiet", "--prefix", prefix, ...sources, ...specs], {
    stdin: "ignore",
    all: true,
    reject: false,
  });
  if (result.failed) {
    throw new Refusal(
      `${conda} could not install ${packages.join(", ")}:\n${result.all || result.shortMessage}`,
    );
  }
}
