import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { copyOf, matching, sentOf, stepsOf } from "../support/dockerfile.ts";

const OPERATORS = [".env", "tfchat.yml", "worker.env", "worker-home", ".tfchat", "node_modules"];

test.each([
  [
    "a clone",
    readdirSync(".").filter((name) => name !== "dist"),
    ["src", "scripts", "tsconfig.json", "package-lock.json"],
  ],
  ["the package", ["package.json", ...manifest.files], ["dist"]],
])("%s has all that the Dockerfile copies, and sends none of the operator's files", (_name, names, code) => {
  const sent = sentOf(".", [...names, ...OPERATORS]);
  const copies = stepsOf(".").flatMap((step) => (step.verb === "COPY" ? copyOf(step) : []));
  const sources = copies.flatMap(({ from, sources }) => (from ? [] : sources));
  expect(sources).toContain("environment.yml");
  expect(sources.filter((source) => matching(sent, source).length === 0)).toEqual([]);
  expect(sent).toEqual(expect.arrayContaining(code));
  expect(sent.filter((name) => OPERATORS.includes(name))).toEqual([]);
});

test("compose.yml gives credentials for git and the cloud to the workers alone", () => {
  const { slack, worker } = parse(readFileSync("compose.yml", "utf8"), { merge: true }).services;
  const user = stepsOf(".").findLast(({ verb }) => verb === "USER")!.text;
  expect(worker.env_file).toEqual([{ path: "worker.env", required: false }]);
  expect(worker.volumes).toEqual([...slack.volumes, `./worker-home:/home/${user}:ro`]);
  expect(slack.env_file).toBeUndefined();
});
