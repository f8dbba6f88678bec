// Infracost's `--format json`, as far as a summary needs it.
import { z } from "zod";
import { counted } from "../../runs/phrase.ts";
import { Refusal } from "../../support/errors.ts";
import { parseReport, type StepReport } from "./report.ts";

/** Infracost writes amounts as strings, and null where it has no price. */
const amount = z
  .union([
    z
      .string()
      .regex(/^-?\d+(\.\d+)?$/)
      .transform(Number),
    z.number(),
  ])
  .nullish();

const resourceSchema = z.object({
  costComponents: z.array(z.object({ priceNotFound: z.boolean().nullish() })).nullish(),
  get subresources() {
    return z.array(resourceSchema).nullish();
  },
});

const project = z.object({
  breakdown: z.object({ resources: z.array(resourceSchema).nullish() }).nullish(),
  metadata: z.object({ errors: z.array(z.object({ message: z.string() })).nullish() }).nullish(),
  diff: z
    .object({ resources: z.array(z.object({ name: z.string(), monthlyCost: amount })).nullish() })
    .nullish(),
});

const reportSchema = z.object({
  currency: z
    .string()
    .regex(/^([A-Za-z]{3})?$/)
    .optional(),
  projects: z.array(project).nullish(),
  totalMonthlyCost: amount,
  pastTotalMonthlyCost: amount,
  diffTotalMonthlyCost: amount,
  summary: z.object({ totalUnsupportedResources: z.number().nullish() }).nullish(),
});

export function readInfracost(stdout: string): StepReport {
  const report = parseReport(stdout, reportSchema, "Infracost's JSON");
  const { totalMonthlyCost: total, pastTotalMonthlyCost: past, diffTotalMonthlyCost: difference } = report;
  const projects = report.projects ?? [];
  // It then exits with 0, and counts the project as free.
  const [fault] = projects.flatMap(({ metadata }) => metadata?.errors ?? []);
  if (fault) throw new Refusal(`Infracost could not price a project: ${fault.message}`);
  if (typeof difference !== "number")
    throw new Refusal("its output has no monthly difference. Run infracost diff on $TFCHAT_PLAN_JSON");
  if (projects.length === 0 && !total && !difference)
    throw new Refusal("its output has no project, so nothing was priced");

  const money = (value: number, signDisplay: "auto" | "exceptZero" = "auto") =>
    value.toLocaleString("en-US", { style: "currency", currency: report.currency || "USD", signDisplay });
  const range =
    typeof past === "number" && typeof total === "number" ? ` (${money(past)} → ${money(total)})` : "";
  const unpriced =
    (report.summary?.totalUnsupportedResources ?? 0) +
    projects.flatMap(({ breakdown }) => breakdown?.resources ?? []).filter(lacksPrice).length;
  return {
    status: "passed",
    summary: `${money(difference, "exceptZero")} a month${range}${unpriced ? `, ${counted(unpriced, "resource")} not priced` : ""}`,
    lines: projects
      .flatMap(({ diff }) => diff?.resources ?? [])
      .flatMap(({ name, monthlyCost }) => (monthlyCost ? [{ name, monthlyCost }] : []))
      .sort((one, other) => Math.abs(other.monthlyCost) - Math.abs(one.monthlyCost))
      .map(({ name, monthlyCost }) => `${money(monthlyCost, "exceptZero")} ${name}`),
  };
}

/** Infracost counts such a part as free. */
function lacksPrice({ costComponents, subresources }: z.output<typeof resourceSchema>): boolean {
  return Boolean(
    costComponents?.some(({ priceNotFound }) => priceNotFound) || subresources?.some(lacksPrice),
  );
}
