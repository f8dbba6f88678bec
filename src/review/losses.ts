import { z } from "zod";
import { addressOf, isPosition, stepsOf } from "./address.ts";
import { actionOf, destroys, GONE } from "./changes.ts";
import { forcingPaths, REPLACE_REASONS } from "./data-loss.ts";
import type { Finding } from "./findings.ts";
import { append, groupBy } from "./groups.ts";
import type { ResourceChange } from "./plan-json.ts";
import { shiftedItems, type Slot } from "./shifts/items.ts";
import { child, textsIn } from "./values.ts";

/** Objects that a plan destroys, replaces or forgets for one reason. */
export const lossSchema = z.object({
  fate: z.enum(["destroyed", "replaced", "restored", "overwritten", "forgotten", "left behind", "gone"]),
  count: z.number(),
  addresses: z.array(z.string()),
  holdsData: z.boolean(),
  /** The attributes that force a replacement. */
  forcedBy: z.array(z.string()),
  /** Any other reason, as a clause. */
  because: z.string().optional(),
  /** For items of a list that only changed places, which people know by their names. */
  shift: z
    .object({
      block: z.string(),
      names: z.array(z.string()),
      removed: z.array(z.string()),
      removedCount: z.number(),
    })
    .optional(),
});
export type Loss = z.output<typeof lossSchema>;

const DESTROY_REASONS = new Map([
  ["delete_because_no_resource_config", "it is no longer in the code"],
  ["delete_because_no_module", "its module is gone"],
  ["delete_because_count_index", "its count is lower"],
  ["delete_because_each_key", "its key was removed from for_each"],
  ["delete_because_wrong_repetition", "its block has gained or lost count or for_each"],
  ["delete_because_no_move_target", "its moved block leads to nothing in the code"],
]);

/** They come back empty too, though that is seldom worth a `data-loss` finding. */
const HAS_CONTENTS = /_(?:queue|log_group|stream|repository|subscription)$/;
/** With one of these, the new object does not start empty. */
const SOURCES = [
  "snapshot_id",
  "snapshot_identifier",
  "snapshot_name",
  "snapshot_arns",
  "snapshot",
  "replicate_source_db",
  "restore_to_point_in_time",
  "restore_source_name",
  "restore_backup_context",
  "s3_import",
  "clone",
  "master_instance_name",
  "source_disk",
  "source_resource_id",
  "source_server_id",
  "creation_source_database_id",
];
const LONGEST_NAME = 200;

/** What holds data comes first, and then the smaller losses, which the larger would hide. */
export function listLosses(
  resources: ResourceChange[],
  findings: Finding[],
  isSecret: (text: string) => boolean,
): Loss[] {
  const named = (kind: Finding["kind"]) =>
    new Set(findings.flatMap((finding) => (finding.kind === kind ? finding.addresses : [])));
  const [withData, shifted] = [named("data-loss"), named("index-shift")];
  const holdsData = ({ address, type }: ResourceChange) => withData.has(address) || HAS_CONTENTS.test(type);
  const lost = new Set(resources.filter((it) => destroys(it) || it.change.actions.includes("forget")));
  const losses: Loss[] = [];

  for (const [block, slots] of lost.size > 0 && shifted.size > 0 ? listsIn(resources) : []) {
    if (!slots.some(({ resource }) => lost.has(resource) && shifted.has(resource.address))) continue;
    const items = shiftedItems(slots);
    const isShowable = (name: string) => name.length <= LONGEST_NAME && !isSecret(name);
    if (!items || items.sensitive || ![...items.before.values()].every(isShowable)) continue;
    const places = new Map(Array.from(items.after, ([slot, name]) => [name, slot]));
    const removed = [...items.before].filter(([, name]) => !places.has(name));
    const kept = [...items.before].filter(
      ([{ resource }, name]) => lost.has(resource) && destroys(resource) && places.has(name),
    );
    const byFate = groupBy(kept, ([, name]) =>
      actionOf(places.get(name)!.resource) === "update" ? "overwritten" : "replaced",
    );
    for (const [index, [fate, entries]] of [...byFate].entries()) {
      // The first sentence also accounts for the items that were meant to go.
      const covered = [...entries, ...(index === 0 ? removed : [])]
        .map(([{ resource }]) => resource)
        .filter((resource) => lost.delete(resource));
      losses.push({
        fate,
        count: entries.length,
        addresses: covered.map(({ address }) => address),
        holdsData: covered.some(holdsData),
        forcedBy: [...new Set(slots.flatMap(({ resource }) => forcingPaths(resource)))],
        shift: {
          block,
          names: entries.map(([, name]) => name),
          removed: removed.map(([, name]) => name),
          removedCount: removed.length,
        },
      });
    }
  }

  const described = Array.from(lost, (resource) => ({
    address: resource.address,
    loss: { ...fateOf(resource, holdsData(resource)), holdsData: holdsData(resource) && destroys(resource) },
  }));
  for (const like of groupBy(described, ({ loss }) => JSON.stringify(loss)).values())
    losses.push({ ...like[0]!.loss, count: like.length, addresses: like.map(({ address }) => address) });
  const isKept = ({ fate }: Loss) => Number(fate === "forgotten" || fate === "left behind");
  return losses.toSorted(
    (a, b) => Number(b.holdsData) - Number(a.holdsData) || isKept(a) - isKept(b) || a.count - b.count,
  );
}

function fateOf(resource: ResourceChange, holdsData: boolean): Pick<Loss, "fate" | "forcedBy" | "because"> {
  const reason = resource.action_reason ?? "";
  if (actionOf(resource) === "replace") {
    const forcedBy = forcingPaths(resource);
    const because = forcedBy.length > 0 ? undefined : REPLACE_REASONS.get(reason);
    if (!destroys(resource)) return { fate: "left behind", forcedBy, because };
    const hasSource = SOURCES.some((name) => textsIn(child(resource.change.after, name)).length > 0);
    return { fate: holdsData && hasSource ? "restored" : "replaced", forcedBy, because };
  }
  if (!destroys(resource)) return { fate: reason === GONE ? "gone" : "forgotten", forcedBy: [] };
  const because = resource.deposed
    ? "it is the old object of an unfinished replacement"
    : DESTROY_REASONS.get(reason);
  return { fate: "destroyed", forcedBy: [], because };
}

/** The instances of each resource along each step of its address that is a position. */
function listsIn(resources: ResourceChange[]): Map<string, Slot[]> {
  const lists = new Map<string, Slot[]>();
  for (const resource of resources.filter(({ deposed }) => !deposed)) {
    const steps = stepsOf(resource.address);
    for (const [depth, { name, key }] of steps.entries())
      if (isPosition(key)) append(lists, addressOf(steps.with(depth, { name, key: "" })), { key, resource });
  }
  return lists;
}
