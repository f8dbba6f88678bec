import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";

export const LOCK = ".terraform.lock.hcl";

export function requiring(constraints: Record<string, string>) {
  const entries = Object.entries(constraints).map(
    ([name, version]) =>
      `    ${name} = {\n      source  = "hashicorp/${name}"\n      version = "${version}"\n    }\n`,
  );
  return `terraform {\n  required_providers {\n${entries.join("")}  }\n}\n`;
}

/** The lock file that a person gets from `init -upgrade` and `providers lock`. */
export async function bareLock(
  dir: string,
  mirror: { url: string; env: Record<string, string> },
  {
    code,
    lock,
    platforms,
    engine = "terraform",
  }: { code: string; lock?: string; platforms: string[]; engine?: string },
) {
  const cwd = mkdtempSync(join(dir, "bare-"));
  writeFileSync(join(cwd, "main.tf"), code);
  if (lock) writeFileSync(join(cwd, LOCK), lock);
  const run = execa({ cwd, extendEnv: false, env: { PATH: process.env.PATH, HOME: cwd, ...mirror.env } });
  await run`${engine} init -upgrade`;
  await run`${engine} providers lock -net-mirror=${mirror.url} ${platforms.map((one) => `-platform=${one}`)}`;
  return readFileSync(join(cwd, LOCK), "utf8");
}
