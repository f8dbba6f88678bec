// Installs the npm packages unless they match the lock file. It runs first, so it can use none of them.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`tfchat needs Node 20.19 or later. This is ${process.versions.node}.`);
  process.exit(1);
}
if (process.platform === "win32") {
  console.error("tfchat runs on Linux and macOS. On Windows, use WSL.");
  process.exit(1);
}

const read = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled([dir, { version, optional }]) {
  const manifest = `${dir || "."}/package.json`;
  return existsSync(manifest) ? read(manifest).version === version : optional;
}

if (!Object.entries(read("package-lock.json").packages).every(isInstalled)) {
  console.error("Installing npm packages");
  const args = ["install", "--no-save", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  process.exitCode = spawnSync("npm", [...args, "--loglevel=error"], { stdio: "inherit" }).status ?? 1;
}
