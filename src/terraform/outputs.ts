import { z } from "zod";
import { parseJson } from "../support/json.ts";

/** As `output -json` prints them. */
export const outputsJson = z.record(
  z.string(),
  z.object({ sensitive: z.boolean(), value: z.unknown().optional() }),
);

/** The first document in an output to which Terragrunt's hooks, or OpenTofu's warnings, may have added lines. */
export function jsonIn(stdout: string): unknown {
  for (const document of documentsIn(stdout)) return document;
  return parseJson(stdout);
}

/** Every JSON object in an output. The engines print one on a single line, or indent all but its braces. */
export function* documentsIn(stdout: string, parse = parseJson): Generator {
  let start: number | undefined;
  for (const { 0: line, index } of stdout.matchAll(/^\S[^\n]*/gm)) {
    // A hook's last line may lack its newline.
    const opening = line.endsWith("{") ? line.length - 1 : line.search(/\{["}]/);
    const from = line.startsWith("}")
      ? start
      : line.endsWith("}") && opening >= 0
        ? index + opening
        : undefined;
    start = line.endsWith("{") ? index + opening : undefined;
    if (from === undefined) continue;
    try {
      yield parse(stdout.slice(from, index + (line.startsWith("}") ? 1 : line.length)));
    } catch {
      // It only looked like JSON.
    }
  }
}
