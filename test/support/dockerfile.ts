import { readFileSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";

export interface Step {
  stage: string;
  verb: string;
  text: string;
}

export function stepsOf(context: string): Step[] {
  const lines = readFileSync(join(context, "Dockerfile"), "utf8").replaceAll("\\\n", "").split("\n");
  let stage = "";
  return lines.flatMap((line) => {
    const [, verb, text] = /^([A-Z]+) (.*)/.exec(line) ?? [];
    if (verb === "FROM") stage = / AS (\w+)/.exec(text!)?.[1] ?? "image";
    return verb ? [{ stage, verb, text: text! }] : [];
  });
}

export function copyOf({ text }: Step) {
  const words = text.split(/\s+/);
  const from = /^--from=(\w+)/.exec(text)?.[1];
  return { from, sources: words.slice(from ? 1 : 0, -1), target: words.at(-1)! };
}

/** The top-level `names` that Docker sends. The last line of .dockerignore that matches a name decides. */
export function sentOf(context: string, names: string[]): string[] {
  if (!names.includes(".dockerignore")) return names;
  const rules = readFileSync(join(context, ".dockerignore"), "utf8").split("\n").filter(Boolean);
  const decides = (name: string) => rules.findLast((rule) => matching([name], rule.replace("!", "")).length);
  return names.filter((name) => decides(name)?.startsWith("!") ?? true);
}

export function matching(names: string[], source: string): string[] {
  return source === "." ? names : names.filter((name) => picomatch.isMatch(name, source, { dot: true }));
}
