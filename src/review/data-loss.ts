import picomatch from "picomatch";
import { actionOf, destroys } from "./changes.ts";
import { DATA_TYPES } from "./data-types.ts";
import { type Finding, listed, type ReviewFacts } from "./findings.ts";
import { groupBy } from "./groups.ts";
import type { ResourceChange } from "./plan-json.ts";
import { child, marksAt, type Path } from "./values.ts";

export const REPLACE_REASONS = new Map([
  ["replace_because_tainted", "it is tainted"],
  ["replace_by_request", "--replace asked for it"],
  ["replace_by_triggers", "its replace_triggered_by fired"],
]);

export function dataLoss(resources: ResourceChange[], facts: ReviewFacts): Finding[] {
  const kinds = Object.entries({ ...DATA_TYPES, resource: facts.dataLossTypes ?? [] }).map(
    ([noun, globs]) => ({
      noun,
      matches: picomatch(globs),
    }),
  );
  const lost = resources.filter((resource) => destroys(resource) && !isPlainParameter(resource));
  return [...groupBy(lost, ({ type }) => type)].flatMap(([type, ofType]) => {
    const noun = kinds.find(({ matches }) => matches(type))?.noun;
    if (!noun) return [];
    return Array.from(groupBy(ofType, replacementCause), ([cause, group]): Finding => {
      const addresses = group.map(({ address }) => address);
      const what = `the ${noun}${addresses.length > 1 ? "s" : ""} ${listed(addresses)}`;
      const message = cause
        ? `The plan replaces ${what} because ${cause}, and the contents are lost. Undo that, or take a backup first.`
        : `The plan destroys ${what}, and the contents are lost. Take a backup first, or keep the object with a moved or removed block.`;
      return { kind: "data-loss", addresses, message };
    });
  });
}

/** Only a SecureString parameter is a secret. */
function isPlainParameter({ type, change }: ResourceChange): boolean {
  const parameterType = child(change.before, "type");
  return type === "aws_ssm_parameter" && (parameterType === "String" || parameterType === "StringList");
}

function replacementCause(resource: ResourceChange): string | undefined {
  if (actionOf(resource) !== "replace") return undefined;
  const paths = forcingPaths(resource);
  if (paths.length > 0) return `a change to ${listed(paths)} forces replacement`;
  return REPLACE_REASONS.get(resource.action_reason ?? "") ?? "of a change that this plan does not name";
}

export function forcingPaths(resource: ResourceChange): string[] {
  return [...new Set(resource.change.replace_paths?.map((path) => printable(path, resource)))].toSorted();
}

/** Stops at a sensitive value, whose keys are sensitive too. */
function printable(path: Path, { change }: ResourceChange): string {
  const hidden = (depth: number) =>
    [change.before_sensitive, change.after_sensitive].some(
      (marks) => marksAt(marks, path.slice(0, depth)) === true,
    );
  return path.filter((_step, depth) => depth === 0 || !hidden(depth)).join(".");
}
