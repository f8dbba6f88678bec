import type { PlanOutput } from "./plan-output.ts";

export interface PlanText {
  /** The diff, without refresh lines; "" if unchanged. */
  text: string;
  /** Set if `text` is only the outline of a long diff. Valid until the folder is released. */
  wholeText?: () => AsyncIterable<string>;
  /** Summaries only: the details may quote values. */
  warnings: string[];
  /** Whether a `check` block may not have passed. Only the plan's JSON tells which. */
  warnsOfChecks: boolean;
  counts: { add: number; change: number; destroy: number } | undefined;
  imports?: boolean;
}

const FIRST_LINE =
  /^(?:Note: Objects have changed outside|(?:Terraform|OpenTofu) (?:used the selected providers|will perform the following)|Changes to Outputs:)/m;
const TOTALS = /^Plan: .*?(\d+) to add, (\d+) to change, (\d+) to destroy/gm;
const AFTER_THE_DIFF = /^(?:Warning: |─{10,}$|Saved the plan to: |You can apply this plan to save)/m;
/** A refresh-only plan ends so when the engine finds nothing worth printing, although it compared no code. */
const MATCHES_CODE = /^No changes\. Your infrastructure still matches the configuration\.$[^]*/m;
/** A failed assertion, any other fault within a check block, or the list of -compact-warnings, which has no places. */
const CHECK_WARNING = /^(?:Warning: Check block |  on .*, in check "|Warnings:$)/m;

/** Cuts the diff out of what `plan -no-color` printed. Values in it are indented, so they match nothing here. */
export function readPlanText(stdout: string, changed: boolean, expand?: PlanOutput["expand"]): PlanText {
  const warnings = [...new Set(stdout.match(/(?<=^Warning: ).+/gm))];
  const warnsOfChecks = CHECK_WARNING.test(stdout);
  if (!changed) return { text: "", warnings, warnsOfChecks, counts: { add: 0, change: 0, destroy: 0 } };
  const body = stdout.slice(Math.max(stdout.search(FIRST_LINE), 0));
  const totals = [...body.matchAll(TOTALS)].at(-1);
  const lastPart = totals?.index ?? Math.max(body.search(/^Changes to Outputs:/m), 0);
  const end = body.slice(lastPart).search(AFTER_THE_DIFF);
  const text = (end < 0 ? body : body.slice(0, lastPart + end)).replace(MATCHES_CODE, "").trim();
  return {
    text,
    wholeText: expand && (() => expand(text)),
    warnings,
    warnsOfChecks,
    counts: totals && { add: Number(totals[1]), change: Number(totals[2]), destroy: Number(totals[3]) },
    imports: totals?.[0].includes(" to import, "),
  };
}

const NAMED_IN_ERROR = new RegExp(
  [
    String.raw`^  with (?<address>\S.*),$`,
    String.raw`\b(?<mode>resource|data|ephemeral)\s"(?<type>\w+_\w+)"\s"(?<name>[^"\s]+)"`,
    String.raw`(?:, in|^ +\d+:) (?<keyword>module|check|output|variable) "(?<label>[^"\s]+)"`,
  ].join("|"),
  "gm",
);

/** The addresses of the blocks that the engine's errors are about. A failed plan has no JSON to list them. */
export function blocksInErrors(text: string): string[] {
  return Array.from(text.matchAll(NAMED_IN_ERROR), ({ groups }) => {
    const { address, mode, type, name, keyword, label } = groups ?? {};
    if (keyword) return `${keyword === "variable" ? "var" : keyword}.${label}`;
    return address ?? `${mode === "resource" ? "" : `${mode}.`}${type}.${name}`;
  });
}
