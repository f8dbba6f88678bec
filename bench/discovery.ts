import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { execa } from "execa";
import { stringsIn } from "../src/discovery/hcl.ts";
import { isCode, isWithin } from "../src/discovery/names.ts";
import { askParser } from "../src/discovery/parser-process.ts";
import { parsePlainHcl } from "../src/discovery/plain-hcl.ts";
import { fullParts, plainParts } from "../src/discovery/syntax.ts";
import type { Tree } from "../src/git/tree.ts";
import { compileCheaply } from "../src/support/compiler.ts";
import { cpuOf } from "./processes.ts";

// What is measured is the compiled code, since tsx adds work to each function.
const compiled = (path: string) => join(import.meta.dirname, "../dist", path);
const { rulesOf }: typeof import("../src/cli/roots/rules.ts") = await import(compiled("cli/roots/rules.js"));
const { discoverRoots }: typeof import("../src/discovery/layout.ts") = await import(
  compiled("discovery/layout.js")
);
const { LocalClone }: typeof import("../src/git/local-clone.ts") = await import(
  compiled("git/local-clone.js")
);

const LATER_COMMITS = 9;

const command = new Command("npx tsx bench/discovery.ts")
  .description("Measures how long it takes to find the roots of a local repository. Run npm run build first.")
  .argument("<path>")
  .option("--compare", "also checks that both HCL parsers read each file and expression alike")
  .parse();

/** On top of `parent`, with a comment added to one file. */
async function commitEdit(dir: string, parent: Tree, path: string): Promise<string> {
  const git = async (args: string[], input = "") => {
    const identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
    return (await execa("git", ["-C", dir, ...identity, ...args], { input })).stdout;
  };
  const blob = await git(
    ["hash-object", "-w", "--stdin"],
    `${(await parent.read([path])).get(path)}\n# Edited\n`,
  );
  await git(["read-tree", parent.commit]);
  await git(["update-index", "--cacheinfo", `100644,${blob},${path}`]);
  return git(["commit-tree", "-p", parent.commit, await git(["write-tree"])], "Edit one file");
}

/** The full parser's tree has more fields than discovery uses. */
function isPartOf(part: unknown, whole: unknown): boolean {
  if (typeof part !== "object" || !part || typeof whole !== "object" || !whole) return part === whole;
  if (Array.isArray(part) && part.length !== Object.keys(whole).length) return false;
  return Object.entries(part).every(([key, value]) => isPartOf(value, Reflect.get(whole, key)));
}

async function compareExpressions(templates: Set<string>): Promise<void> {
  let plain = 0;
  for (const template of templates) {
    const parts = plainParts(template);
    if (!parts) continue;
    plain++;
    if (isPartOf(parts, await fullParts(template))) continue;
    console.log(`The parsers differ on ${template}`);
    process.exitCode = 1;
  }
  console.log(`Compared ${plain} of ${templates.size} different expressions.`);
}

async function compareParsers(tree: Tree): Promise<void> {
  const paths = [...tree.entries.keys()].filter((path) => /\.(tf|tofu|tfvars|hcl)$/.test(path));
  const texts = new Map([...(await tree.read(paths))].map(([path, text]) => [text, path]));
  const templates = new Set<string>();
  let plain = 0;
  for (const [text, path] of texts) {
    const value = parsePlainHcl(text);
    if (!value) continue;
    plain++;
    for (const string of stringsIn(value)) if (string.text.includes("${")) templates.add(string.text);
    if (JSON.stringify({ value }) === JSON.stringify(await askParser("parse", text))) continue;
    console.log(`The parsers differ on ${path}.`);
    process.exitCode = 1;
  }
  console.log(`Compared ${plain} of ${texts.size} different files. The rest need the full parser.`);
  await compareExpressions(templates);
}

const copy = await mkdtemp(join(tmpdir(), "tfchat-bench-"));
try {
  await execa("git", ["clone", "--bare", "--shared", command.args[0]!, copy]);
  const start = cpuOf(process.pid);
  await execa(process.execPath, [compiled("cli/main.js"), "roots", copy]);
  console.log(`tfchat roots, with Node's start: ${(cpuOf(process.pid) - start).toFixed(2)} CPU-seconds.`);
  compileCheaply();
  await LocalClone.at(copy, async (clone) => {
    const repo = await rulesOf(clone, undefined);
    const measure = async (commit: string) => {
      const before = cpuOf(process.pid);
      const layout = await discoverRoots(await clone.tree(commit), repo);
      return { ...layout, seconds: cpuOf(process.pid) - before };
    };
    let { tree, roots, seconds } = await measure(await clone.commitOf("HEAD"));
    console.log(
      `${roots.length} roots in ${tree.entries.size} files. Cold, in a running process: ${seconds.toFixed(2)} CPU-seconds.`,
    );
    const paths = roots
      .toSorted((a, b) => b.files.length - a.files.length)
      .flatMap(({ dir, files }) => files.find((file) => isWithin(file, dir) && isCode(file)) ?? []);
    const later: number[] = [];
    for (let round = 0; round < LATER_COMMITS && paths.length > 0; round++) {
      ({ tree, seconds } = await measure(await commitEdit(copy, tree, paths[round % paths.length]!)));
      later.push(seconds);
    }
    console.log(`After each commit of one file: ${later.map((each) => each.toFixed(2)).join(", ")}.`);
    if (command.opts().compare) await compareParsers(tree);
  });
} finally {
  await rm(copy, { recursive: true, force: true });
}
