import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { environmentSchema } from "../../src/config/environment.ts";
import { parseConfig } from "../../src/config/load.ts";
import { rootKeys } from "../../src/config/root-keys.ts";
import { configSchema, repoSchema } from "../../src/config/schema.ts";
import { jsonSchema } from "./json-schema.ts";

/** Every key beneath a node of the JSON schema, spelt as the manual spells it: `drift[].cron`. */
function keysOf(node, path = "") {
  if (node.items) return keysOf(node.items, `${path}[]`);
  // A list's other form is its one item.
  const list = node.anyOf?.find((form) => form.items);
  const forms = node.anyOf?.filter((form) => JSON.stringify(form) !== JSON.stringify(list?.items)) ?? [];
  return [
    ...forms.flatMap((form) => keysOf(form, path)),
    ...Object.entries(node.properties ?? {}).flatMap(([name, key]) => {
      const whole = path ? `${path}.${name}` : name;
      return [{ name: whole, description: key.description }, ...keysOf(key, whole)];
    }),
  ];
}

const topKeys = keysOf(jsonSchema());
const repoKeys = keysOf(jsonSchema().properties.repos.additionalProperties);

test("tfchat.schema.json is current (renew it with: npx vitest run documentation --update)", async () => {
  await expect(`${JSON.stringify(jsonSchema(), null, 2)}\n`).toMatchFileSnapshot("../../tfchat.schema.json");
});

test("every key has a description for editors", () => {
  expect(repoKeys.map(({ name }) => name)).toContain("drift[].remind_hours");
  expect([...topKeys, ...repoKeys].filter((key) => !key.description)).toEqual([]);
});

const isOfRoot = (name) => /^(?:rules\[\]\.)?(\w+)/.exec(name)[1] in rootKeys.shape;
const namesOf = (keys) => keys.map(({ name }) => name.replace(/^steps\.\w+\[\]/, "steps.PHASE[]"));

const SECTIONS = {
  "Top level": namesOf(topKeys),
  Repositories: namesOf(repoKeys).filter((name) => !isOfRoot(name)),
  // A rule takes the same keys, which are listed once.
  Roots: namesOf(repoKeys).filter((name) => isOfRoot(name) && !name.startsWith("rules[]")),
  Environment: Object.keys(environmentSchema.shape),
};

/** The names in the first column of each table of keys or variables, with the `##` heading above them. */
const rows = readFileSync("docs/configuration.md", "utf8")
  .split(/^## /m)
  .flatMap((section) =>
    [...section.matchAll(/^\| (?:Key|Variable) +\|.*\n.*\n((?:\|.*\n)+)/gm)]
      .flatMap(([, body]) => body.match(/^\|[^|]+/gm))
      .flatMap((cell) => cell.split(","))
      .map((name) => ({ heading: section.split("\n")[0], name: name.replaceAll(/[|`]/g, "").trim() })),
  );

test.for(Object.entries(SECTIONS))(
  'docs/configuration.md lists under "%s" each whole key once, and no other',
  ([section, names]) => {
    const listed = rows.filter(({ heading }) => heading === section).map(({ name }) => name);
    expect(listed.toSorted()).toEqual([...new Set<string>(names)].toSorted());
  },
);

test("docs/configuration.md lists keys under no other heading", () => {
  expect(rows.filter(({ heading }) => !(heading in SECTIONS))).toEqual([]);
});

const pages = [
  ...readdirSync(".").filter((name) => name.endsWith(".md")),
  ...readdirSync("docs", { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** An example is of tfchat.yml, unless its fence names another file, as in: yaml title="compose.yml". */
const examples = pages.flatMap((page) => {
  const markdown = readFileSync(page, "utf8");
  return [...markdown.matchAll(/^( *)```ya?ml\b(.*)\n([^]*?)^\1```/gim)].map((found) => ({
    place: `${page}:${markdown.slice(0, found.index).split("\n").length}`,
    file: /title="(.+?)"/.exec(found[2])?.[1] ?? "tfchat.yml",
    text: found[3].replaceAll(new RegExp(`^${found[1]}`, "gm"), ""),
  }));
});

const REQUIRED = { url: "https://github.com/acme/infra.git", channels: "C0INFRA", approvers: "S0SRE" };

/** Puts an excerpt where its keys belong. It is moved as text, since the loader reads 1.10 otherwise than YAML does. */
function completed(text) {
  const data = parse(text, { merge: true });
  if (Array.isArray(data)) return completed(`rules:\n${text}`);
  if ("repos" in data) return text;
  const required = Object.entries(REQUIRED).filter(([key]) => !(key in data));
  const repo = `repos:\n  infra:\n${required.map(([key, value]) => `    ${key}: ${value}\n`).join("")}`;
  const isOfTop = Object.keys(data).some((key) => key in configSchema.shape && !(key in repoSchema.shape));
  return isOfTop ? text + repo : repo + text.replaceAll(/^(?=.)/gm, "    ");
}

test("the manual has whole examples and excerpts", () => {
  expect(new Set(examples.map(({ text }) => /^repos:/m.test(text)))).toEqual(new Set([true, false]));
});

test.for(examples)("the example of $file at $place loads", ({ place, file, text }) => {
  const loaded = file === "tfchat.yml" ? parseConfig(completed(text), place) : parse(text);
  expect(loaded).toBeInstanceOf(Object);
});
