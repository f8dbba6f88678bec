// SARIF 2.1.0, as far as a summary needs it.
import { z } from "zod";
import { groupBy } from "../../review/groups.ts";
import { counted } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import { parseReport, type StepReport } from "./report.ts";

const LEVELS = ["error", "warning", "note"] as const;
type Level = (typeof LEVELS)[number];

const list = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const level = z.enum([...LEVELS, "none"]).nullish();
const text = z.string().nullish();
const index = z.number().nullish();
const message = z.object({ text, id: text, arguments: list(z.string()) });
const reference = z.object({ id: text, index, toolComponent: z.object({ index }).nullish() });

const component = z.object({
  rules: list(
    z.object({
      id: z.string(),
      defaultConfiguration: z.object({ level }).nullish(),
      messageStrings: z.record(z.string(), z.object({ text })).nullish(),
    }),
  ),
});

const resultSchema = z.object({
  ruleId: text,
  ruleIndex: index,
  rule: reference.nullish(),
  kind: z.enum(["fail", "review", "open", "informational", "pass", "notApplicable"]).nullish(),
  level,
  message,
  baselineState: text,
  suppressions: list(z.object({ status: text })),
  locations: list(
    z.object({
      physicalLocation: z
        .object({
          artifactLocation: z.object({ uri: text }).nullish(),
          region: z.object({ startLine: index }).nullish(),
        })
        .nullish(),
      logicalLocations: list(z.object({ fullyQualifiedName: text, name: text })),
    }),
  ),
});
type Result = z.output<typeof resultSchema>;

const notifications = list(z.object({ level, message: message.nullish() }));
const runSchema = z.object({
  tool: z.object({ driver: component, extensions: list(component) }),
  invocations: list(
    z.object({
      executionSuccessful: z.boolean().nullish(),
      toolExecutionNotifications: notifications,
      toolConfigurationNotifications: notifications,
      ruleConfigurationOverrides: list(
        z.object({ descriptor: reference, configuration: z.object({ level }) }),
      ),
    }),
  ),
  results: z.array(resultSchema).nullish(),
});
type Run = z.output<typeof runSchema>;

const logSchema = z.object({ version: z.literal("2.1.0"), runs: z.array(runSchema).nullable() });

/** An error fails the step. What is suppressed is counted, since the code under review may have done that. */
export function readSarif(stdout: string): StepReport {
  const { runs } = parseReport(stdout, logSchema, "SARIF 2.1.0");
  if (!runs?.length) throw new Refusal("its SARIF has no run, so nothing was scanned");
  const all = runs.flatMap((run) => resultsOf(run).flatMap((result) => describe(result, run) ?? []));
  const open = all.filter(({ isSuppressed }) => !isSuppressed);
  const at = (wanted: Level) => open.filter((result) => result.level === wanted);
  const suppressed = all.filter(({ isSuppressed }) => isSuppressed);
  const counts = LEVELS.flatMap((name) => (at(name).length > 0 ? counted(at(name).length, name) : []));
  return {
    status: at("error").length > 0 ? "failed" : at("warning").length > 0 ? "noted" : "passed",
    summary: [
      counts.join(", ") || "no findings",
      ...(suppressed.length > 0 ? [`${suppressed.length} suppressed`] : []),
    ].join(", "),
    lines: [...LEVELS.flatMap((name) => linesOf(name, at(name))), ...linesOf("suppressed", suppressed)],
  };
}

/** Checkov names no resource of a plan, so one check would fill the card with the same line. */
function linesOf(label: string, results: { line: string }[]): string[] {
  return Array.from(
    groupBy(results, ({ line }) => line),
    ([line, { length }]) => `${label}: ${length > 1 ? `${length} × ` : ""}${line}`,
  );
}

/** Only an empty list of results from a tool that finished means that there are none. */
function resultsOf({ invocations, results }: Run): Result[] {
  const fault = invocations
    .flatMap((it) => [...it.toolExecutionNotifications, ...it.toolConfigurationNotifications])
    .find((notification) => notification.level === "error");
  if (fault || invocations.some(({ executionSuccessful }) => executionSuccessful === false))
    throw new Refusal(
      `its SARIF says that the scan did not finish${fault?.message?.text ? `: ${fault.message.text}` : ""}`,
    );
  if (!results) throw new Refusal("its SARIF has no list of results, so nothing was scanned");
  return results;
}

function describe(result: Result, run: Run) {
  const { kind, suppressions } = result;
  if (kind === "pass" || kind === "notApplicable" || result.baselineState === "absent") return undefined;
  const { rules } = run.tool.extensions[result.rule?.toolComponent?.index ?? -1] ?? run.tool.driver;
  const id = result.ruleId ?? result.rule?.id;
  const rule = rules[result.ruleIndex ?? result.rule?.index ?? -1] ?? rules.find((it) => it.id === id);
  const override = run.invocations
    .flatMap((it) => it.ruleConfigurationOverrides)
    .find(({ descriptor }) => rule && (descriptor.id === rule.id || rules[descriptor.index ?? -1] === rule));
  const given =
    result.level ?? override?.configuration.level ?? rule?.defaultConfiguration?.level ?? "warning";
  const isUndecided = kind === "review" || kind === "open";
  const shown: Level = isUndecided
    ? "warning"
    : kind === "informational" || given === "none"
      ? "note"
      : given;

  const written = result.message.text ?? rule?.messageStrings?.[result.message.id ?? ""]?.text;
  // Trivy writes a form, whose other fields would leave no room for this one.
  const template = /^Artifact: .*?^Message: (.+?)\nLink: /ms.exec(written ?? "")?.[1] ?? written;
  const words = template?.replaceAll(
    /\{(\d+)\}/g,
    (whole, at: string) => result.message.arguments[Number(at)] ?? whole,
  );
  const place = placeOf(result);
  return {
    level: shown,
    isSuppressed:
      suppressions.length > 0 && suppressions.every(({ status }) => (status ?? "accepted") === "accepted"),
    line: [id ?? rule?.id, words, place && `(${place})`].filter(Boolean).join(" "),
  };
}

function placeOf({ locations: [first] }: Result): string | undefined {
  const [logical] = first?.logicalLocations ?? [];
  const { artifactLocation, region } = first?.physicalLocation ?? {};
  // A line of the plan's JSON, in a folder that is gone, tells nobody anything.
  const uri = /(^|\/)plan\.json$/.test(artifactLocation?.uri ?? "") ? undefined : artifactLocation?.uri;
  const file = uri && `${uri}${region?.startLine ? `:${region.startLine}` : ""}`;
  return logical?.fullyQualifiedName || logical?.name || file || undefined;
}
