import type { ChangeGroup } from "./change-groups.ts";
import type { Counts } from "./changes.ts";
import { describeCheckBlock } from "./check-blocks.ts";
import type { Finding } from "./findings.ts";
import { groupBy } from "./groups.ts";
import type { Review } from "./review.ts";
import { describeGroup, describeLoss, describeRisks, wordsAsText } from "./wording.ts";

const MOST_PER_ACTION = 50;

/** A review for the terminal: the counts, what is lost and why, the risks, the findings, then what changes. */
export function reviewText({
  counts,
  changes,
  outputs,
  findings,
  losses,
  risks,
  groups,
  drift,
  checkBlocks,
  warnings,
}: Review): string {
  const unchanged = changes.length === 0 && outputs.length === 0 && warnings.length === 0;
  const lists = groupBy(groups, ({ action, standsOut }) => `${action} ${standsOut}`);
  const resources = [...lists.values()].flatMap((list) => capped(list.flatMap(groupLines)));
  const drifted = drift.map(
    ({ address, action, attributes }) =>
      `${address}: ${action === "delete" ? "deleted" : attributes.join(", ")}`,
  );
  const sections = [
    unchanged ? "No changes." : summary(counts),
    ...warnings.map((warning) => `Warning: ${warning}`),
    section("Lost", capped(losses.map((loss) => wordsAsText(describeLoss(loss))))),
    section(
      "Risks",
      capped(
        describeRisks(risks).map(({ kind, names, message }) => `[${kind}] ${wordsAsText(names)}: ${message}`),
      ),
    ),
    ...findings.map(findingText),
    section("Resources", resources),
    section("Outputs", capped(outputs.map(({ name, action }) => `${action.padEnd(8)}${name}`))),
    section(
      "Check blocks",
      capped(checkBlocks.map((block) => `${block.address}: ${describeCheckBlock(block)}`)),
    ),
    section("Changed outside Terraform", capped(drifted)),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

function summary(counts: Counts): string {
  const rare = (["move", "import", "forget"] as const).filter((name) => counts[name] > 0);
  const parts = (["add", "change", "destroy", ...rare] as const).map((name) => `${counts[name]} to ${name}`);
  return `Plan: ${parts.join(", ")}.`;
}

/** The fix is not indented, so that it pastes as `fmt` wants it. */
function findingText({ kind, message, fix }: Finding): string {
  return `[${kind}] ${message}${fix ? `\n\n${fix.trimEnd()}` : ""}`;
}

function groupLines(group: ChangeGroup): string[] {
  const lines = describeGroup(group, { addresses: MOST_PER_ACTION, attributes: Infinity });
  return lines.map(({ text }) => `${group.action.padEnd(8)}${text}`);
}

function capped(lines: string[]): string[] {
  const more = lines.length - MOST_PER_ACTION;
  return more > 0 ? [...lines.slice(0, MOST_PER_ACTION), `… and ${more} more (--json lists all)`] : lines;
}

function section(title: string, lines: string[]): string {
  return lines.length > 0 ? [`${title}:`, ...lines.map((line) => `  ${line}`)].join("\n") : "";
}
