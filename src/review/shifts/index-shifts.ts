import { addressOf, blockAddress, instanceKey, isPosition, type Step, stepsOf } from "../address.ts";
import { actionOf, movedFrom } from "../changes.ts";
import type { Configuration } from "../configuration.ts";
import { type Finding, listed, shortened } from "../findings.ts";
import { append, groupBy } from "../groups.ts";
import { movedBlocks } from "../moved-blocks.ts";
import type { ResourceChange } from "../plan-json.ts";
import type { SecretTest } from "../secrets.ts";
import { type Items, shiftedItems, shiftedRepeats, type Slot } from "./items.ts";
import { type Keying, keyingOf } from "./keys.ts";

const REMEDY = "First change its count to for_each";

/** One finding for each `count` resource or module whose items changed places. */
export function indexShifts(
  resources: ResourceChange[],
  configuration: Configuration,
  isSecret: SecretTest,
): Finding[] {
  const shifts = [...listsIn(resources)].flatMap(([block, slots]) => {
    const byResource = groupBy(slots, (slot) => slot.resource.address.slice(block.length + slot.key.length));
    const columns = [...byResource.values()];
    const unique = columns.flatMap((column) => shiftedItems(column) ?? []);
    const hasRepeats = unique.length === 0;
    const found = hasRepeats ? columns.flatMap((column) => shiftedRepeats(column) ?? []) : unique;
    // In a module, the resource that every instance has gives the keys.
    const [items] = found.toSorted(
      (a, b) => Number(a.sensitive) - Number(b.sensitive) || b.before.size - a.before.size,
    );
    return items ? { block, slots, items, hasRepeats } : [];
  });
  return shifts.map(({ block, slots, items, hasRepeats }) => {
    const steps = stepsOf(block);
    const printable =
      !items.sensitive &&
      !isSecret.address(block) &&
      ![...items.before.values(), ...items.after.values()].some(isSecret.value);
    const involved = new Set(items.shifted.flatMap(({ from, to }) => [from.key, to.key]));
    return {
      kind: "index-shift",
      block: blockAddress(block),
      addresses: slots
        .filter(({ key, resource }) => involved.has(key) && actionOf(resource))
        .map(({ resource }) => resource.address),
      ...(printable && !hasRepeats
        ? withFix(steps, items, configuration)
        : withoutValues(block, items, printable ? "unique" : "not sensitive")),
    };
  });
}

/** For beside the whole fix, whose keys may be other than those that the plan alone suggests. */
export function withoutRemedy(finding: Finding): Finding {
  if (finding.kind !== "index-shift" || finding.fix === undefined) return finding;
  return { ...finding, message: finding.message.split(` ${REMEDY}`)[0] ?? "", fix: undefined };
}

/** The instances under each block that is indexed by position. */
function listsIn(resources: ResourceChange[]): Map<string, Slot[]> {
  const lists = new Map<string, Slot[]>();
  for (const resource of resources.filter(({ deposed }) => !deposed)) {
    const steps = stepsOf(resource.address);
    for (const [depth, { name, key }] of steps.entries()) {
      if (isPosition(key))
        append(lists, addressOf([...steps.slice(0, depth), { name, key: "" }]), { key, resource });
    }
  }
  return lists;
}

function withFix(steps: Step[], items: Items, configuration: Configuration) {
  const block = addressOf(steps);
  const keying = keyingOf(items, steps, configuration);
  const { keyOf, description } = keying;
  const shifted = items.shifted.map(
    ({ item, from, to }) => `${JSON.stringify(keyOf(item))} ${from.key} → ${to.key}`,
  );
  const moves = Array.from(items.before, ([{ key, resource }, item]) => ({
    // When count is new, the object is still at the address without [0].
    from: movedFrom(resource) === block ? block : block + key,
    to: block + instanceKey(keyOf(item)),
  }));
  return {
    message: `${cause(block, shifted)} ${REMEDY}, keyed by ${shortened(description)}, and then add a moved block from each index to its key; moved between indexes does not work.`,
    fix: editsFirst(steps, keying) + movedBlocks(moves),
  };
}

/** The blocks get pasted without the message above them, and fail without these edits. */
function editsFirst(steps: Step[], { list, description }: Keying): string {
  const name = steps.at(-1)?.name ?? "";
  const module = steps.length > 1 ? ` in ${blockAddress(addressOf(steps.slice(0, -1)))}` : "";
  return [
    `First edit ${name}${module}, or these blocks fail with "Moved object still exists":`,
    list
      ? `- replace count with for_each = toset(${list})`
      : `- replace count with a for_each whose keys are ${description}`,
    `- replace ${list ?? "LIST"}[count.index] with each.value`,
    `- where other code reads ${name} by position, read it by key`,
    module
      ? "Then add these to the root module. Every other caller of that module needs its own."
      : "Then add:",
  ]
    .map((line) => `# ${line.replaceAll(/\s/g, " ")}\n`)
    .join("");
}

function withoutValues(block: string, items: Items, keys: "unique" | "not sensitive") {
  const shifted = items.shifted.map(({ from, to }) => `${from.key} → ${to.key}`);
  return {
    message: `${cause(block, shifted)} Use for_each with keys that are ${keys}, and a moved block from each index to its key; moved between indexes does not work.`,
  };
}

function cause(block: string, shifted: string[]): string {
  const items = shifted.length === 1 ? "1 item" : `${shifted.length} items`;
  return `${items} of ${shortened(block)} only shifted (${listed(shifted)}), but Terraform goes by position and replaces or overwrites each with its neighbour, which can reset values under ignore_changes.`;
}
