import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };

const BUNDLED = ["demo/page/libraries.ts", "demo/page/library-files.ts"];
const LOADS =
  /^(?:import|export) (?!type\b)[^;=]*?from "([^"]+)";$|\bimport\("([^"]+)"\)|\)\.resolve\("([^"]+)"\)/gm;

test("an install has each package that the source loads, and no other", () => {
  const loaded = readdirSync("src", { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts") && !BUNDLED.includes(file))
    .flatMap((file) => [...readFileSync(`src/${file}`, "utf8").matchAll(LOADS)])
    .map((found) => found[1] ?? found[2] ?? found[3])
    .filter((path) => !/^(\.|node:)/.test(path))
    .map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
  expect(new Set(loaded)).toEqual(new Set(Object.keys(manifest.dependencies)));
});
