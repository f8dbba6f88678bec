import { closest } from "fastest-levenshtein";
import { z } from "zod";
import { addressOf, stepsOf, type Step } from "./address.ts";
import type { ConfigModule, PlanJson, StateModule } from "./plan-json.ts";

/** An address that was asked for, and that the engine passed over without a word. */
export const unmatchedSchema = z.object({
  flag: z.enum(["--target", "--replace"]),
  address: z.string(),
  nearest: z.string().optional(),
});
export type Unmatched = z.output<typeof unmatchedSchema>;

export function describeUnmatched({ flag, address, nearest }: Unmatched): string {
  const hint = nearest ? ` Did you mean ${nearest}?` : "";
  return `${flag} ${address} matches nothing.${nearest === address ? " No --target includes it." : hint}`;
}

export function unmatchedIn(
  plan: PlanJson,
  { targets = [], replace = [] }: { targets?: string[]; replace?: string[] },
): Unmatched[] {
  if (targets.length + replace.length === 0) return [];
  const planned = plannedIn(plan).map(stepsOf);
  const instances = [...planned, ...inState(plan).map(({ address = "" }) => stepsOf(address))];
  // A block that has no instance now, such as one with count = 0, is still no mistake.
  const blocks = blocksOutsideRepeats(plan.configuration?.root_module).map(stepsOf);
  const known = [...instances, ...blocks];
  const missed = (flag: Unmatched["flag"], address: string, candidates: string[]) => ({
    flag,
    address,
    nearest: candidates.length > 0 ? closest(address, [...new Set(candidates)]) : undefined,
  });
  const reaches = (target: Step[]) => known.some((steps) => contains(target, steps));
  const names = (wanted: Step[]) =>
    planned.some((steps) => contains(wanted, steps) && contains(steps, wanted));
  const resources = (instances.length > 0 ? instances : blocks).filter(isManaged);
  return [
    ...targets
      .filter((address) => !reaches(stepsOf(address)))
      .map((address) => missed("--target", address, known.flatMap(waysToTarget))),
    ...replace
      .filter((address) => !names(stepsOf(address)))
      .map((address) => missed("--replace", address, resources.map(addressOf))),
  ];
}

/** What the state or the code certainly has, and the plan says nothing about. A full plan lists even what it leaves alone. */
export function leftOutOf(plan: PlanJson): string[] {
  const planned = new Set(plannedIn(plan));
  const stored = inState(plan).flatMap(({ address, mode }) => (mode === "managed" && address) || []);
  const declared = (plan.configuration?.root_module?.resources ?? [])
    .filter((block) => !isRepeated(block) && isManaged(stepsOf(block.address)))
    .map(({ address }) => address);
  return [...new Set([...stored, ...declared])].filter((address) => !planned.has(address));
}

function plannedIn({ resource_changes }: PlanJson): string[] {
  return (resource_changes ?? []).flatMap(({ address, previous_address }) =>
    [address, previous_address ?? []].flat(),
  );
}

function inState({ prior_state }: PlanJson) {
  const within = (module: StateModule | null | undefined): NonNullable<StateModule["resources"]> => [
    ...(module?.resources ?? []),
    ...(module?.child_modules ?? []).flatMap(within),
  ];
  return within(prior_state?.values?.root_module);
}

/** Inside a module with count or for_each, an address without that module's key matches nothing. */
function blocksOutsideRepeats(module: ConfigModule | null | undefined): string[] {
  return [
    ...(module?.resources ?? []).map(({ address }) => address),
    ...Object.entries(module?.module_calls ?? {}).flatMap(([name, call]) => [
      `module.${name}`,
      ...(isRepeated(call) ? [] : blocksOutsideRepeats(call.module)).map(
        (inner) => `module.${name}.${inner}`,
      ),
    ]),
  ];
}

function isRepeated(block: { count_expression?: unknown; for_each_expression?: unknown }): boolean {
  return block.count_expression !== undefined || block.for_each_expression !== undefined;
}

function isManaged(steps: Step[]): boolean {
  return !/^(module|data|ephemeral)\./.test(steps.at(-1)?.name ?? "");
}

/** As the engines have it: only the last step may leave out its key, and then stands for every instance. */
export function contains(target: Step[], address: Step[]): boolean {
  return target.every(({ name, key }, index) => {
    const other = address[index];
    const anyKey = key === "" && index === target.length - 1;
    return other?.name === name && (anyKey || valueOf(key) === valueOf(other.key));
  });
}

/** One key can be spelled with escapes or without. */
function valueOf(key: string): string {
  try {
    return JSON.stringify(JSON.parse(key)).normalize();
  } catch {
    return key;
  }
}

function waysToTarget(steps: Step[]): string[] {
  return steps.flatMap(({ name, key }, index) =>
    ["", key].map((last) => addressOf([...steps.slice(0, index), { name, key: last }])),
  );
}
