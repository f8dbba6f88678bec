import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { USAGE } from "../../src/slack/grammar/usage.ts";

const commands = readFileSync("docs/commands.md", "utf8");

test("every Slack command and flag is in docs/commands.md", () => {
  const verbs = USAGE.map(({ verb }) => (verb === "form" ? "`/tf`" : `\`/tf ${verb}`));
  const flags = USAGE.flatMap(({ syntax }) => syntax.match(/(?<=\[)--?\w+/g) ?? []);
  expect(flags).toContain("--replace");
  expect([...verbs, ...flags].filter((name) => !commands.includes(name))).toEqual([]);
});

test("every command of the bin is in docs/commands.md", async () => {
  const { stdout } = await execa(process.execPath, [process.env.TFCHAT_BIN, "--help"]);
  const names = stdout.split("Commands:")[1].match(/(?<=^ {2})(?!help)\w+/gm);
  expect(names).toContain("start");
  expect(names.filter((name) => !commands.includes(`\`tfchat ${name}`))).toEqual([]);
});

function anchorsOf(page) {
  const prose = readFileSync(page, "utf8").replace(/```[^]*?```/g, "");
  const headings = prose.match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every link in the manual leads to a file, and to its heading", () => {
  const docs = readdirSync("docs", { recursive: true }).map((name) => `docs/${name}`);
  const pages = [...readdirSync("."), ...docs].filter((name) => name.endsWith(".md"));
  const links = pages.flatMap((page) =>
    (readFileSync(page, "utf8").match(/(?<=\]\()(?!https?:)[^)]+/g) ?? []).map((link) => {
      const [file, anchor] = link.split("#");
      return { page, path: file ? join(dirname(page), file) : page, anchor };
    }),
  );
  expect(links.map(({ path }) => path)).toContain("docs/setup.md");
  expect(
    links.filter(({ path, anchor }) => !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor))),
  ).toEqual([]);
});
