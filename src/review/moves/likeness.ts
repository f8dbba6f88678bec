import { isPosition } from "../address.ts";
import { movedFrom } from "../changes.ts";
import { contentAttributes, isText, LABEL_PATHS, namePaths } from "../names.ts";
import { agree, child, hasMark, keysOf, textsIn, valueAt } from "../values.ts";
import type { Awaited, Source, Target } from "./instances.ts";

/**
 * - same: its name, or a parent that moved, shows that it is one object, and nothing differs
 * - edited: it has the same name in the same place, with other arguments changed or unknown
 * - alike: nothing known differs, but nothing proves that it is one object
 * - labelled: something differs, and only a label that need not be unique is the same
 */
export type Likeness = "same" | "edited" | "alike" | "labelled";

/** Arguments that say where an object lives: the same name in another place is another object. */
const PLACE =
  /^(region|location|zone|project|namespace|account|bucket|cluster|instance|database|repository|parent|scope|network|owner|.+_(id|arn|name|identifier))$/;
const NOT_A_PLACE = /(^|_)(kms|key|role|policy|certificate|image|display|sku|parameter_group|option_group)_/;
const FREE_TEXT = new Set(["description", "comment", "value", "insecure_value", "content"]);

/** Undefined when they are different objects. */
export function likeness(source: Source, target: Target): Likeness | undefined {
  const { type, provider_name, change } = target.resource;
  if (source.resource.type !== type || source.resource.provider_name !== provider_name) return undefined;
  const { before } = source.resource.change;
  if (changesRegion(before, target)) return undefined;
  const content = contentAttributes(type);

  const differing: string[] = [];
  const settled: string[] = [];
  const open: string[] = [];
  for (const attribute of keysOf(change.after)) {
    if (
      agree(child(before, attribute), child(change.after, attribute), child(change.after_unknown, attribute))
    )
      continue;
    // Under ignore_changes the state has the real secret and the code a placeholder.
    if (content.length > 0 || !hasMark(child(change.after_sensitive, attribute))) differing.push(attribute);
  }
  for (const awaited of target.awaited) {
    ({ differing, settled, open })[throughParents(awaited, source, target)].push(awaited.attribute);
  }

  const names = namePaths(type, before);
  const sameName = names.some(
    (path) => valueAt(before, path) === valueAt(change.after, path) || settled.includes(String(path[0])),
  );
  const identifies = (attribute: string) =>
    attribute === "metadata"
      ? !sameMetadata(before, change.after)
      : names.some(([name]) => name === attribute) ||
        isPlace(attribute, before) ||
        namesake(type) === attribute;
  if (differing.some(identifies)) return labelled(before, change.after, names.length);

  const named = content.length === 0 && (sameName || repeatsId(source, target, settled));
  const certain = isValidBlock(source, target) && !open.some(identifies);
  if (differing.length > 0)
    return named ? (certain ? "edited" : "labelled") : labelled(before, change.after, names.length);
  if (!certain) return "alike";
  if (open.length > 0) return named ? "edited" : "alike";
  const hasContent = content.some((attribute) => hasText(child(change.after, attribute)));
  return named || hasContent || settled.length > 0 ? "same" : "alike";
}

/** Before version 6 of the AWS provider, a resource has no region of its own, and only the old ARN tells. */
function changesRegion(before: unknown, { resource, providerRegion }: Target): boolean {
  if (!providerRegion || isText(child(resource.change.after, "region"))) return false;
  const arn = child(before, "arn");
  const was = (isText(arn) && arn.split(":")[3]) || child(before, "region");
  return isText(was) && was !== providerRegion;
}

/** In DNS, one name serves several objects. This is the argument that tells them apart. */
function namesake(type: string): string | undefined {
  if (type === "aws_route53_zone") return "vpc";
  return type.endsWith("_record") ? "type" : undefined;
}

/** What the old value of an argument that is now unknown says, given where its parents came from. */
function throughParents({ attribute, parents }: Awaited, source: Source, target: Target) {
  if (parents.length === 0) return "open";
  if (parents.some(({ parent }) => !parent.source)) {
    return parents.every(({ parent }) => parent.isNew) ? "differing" : "open";
  }
  const old = textsIn(child(source.resource.change.before, attribute));
  const read = parents.filter((reference) =>
    parentValues(reference).some((value) => old.some((text) => contains(text, value))),
  );
  // A function of the parent's value, such as its hash, leaves no trace of it.
  if (read.length === 0) return isPlace(attribute, undefined) ? "differing" : "open";
  // An assumed key is believed if the old child also shared its parent's, or had none.
  const ownKey = source.steps.at(-1)?.key;
  const believed = ({ assumedKey, parent }: Awaited["parents"][number]) =>
    !assumedKey || !ownKey || parent.source?.steps.at(-1)?.key === ownKey;
  return read.every(believed) && agreeWhereKnown(source, target, attribute) ? "settled" : "open";
}

function agreeWhereKnown(source: Source, { resource: { change } }: Target, attribute: string): boolean {
  const old = child(source.resource.change.before, attribute);
  return agree(old, child(change.after, attribute), child(change.after_unknown, attribute));
}

/** What a reference to a moved parent will turn out to be. */
export function parentValues({ parent, attribute }: Awaited["parents"][number]): string[] {
  const before = parent.source?.resource.change.before;
  return textsIn((attribute ? [attribute] : ["id", "arn"]).map((name) => child(before, name)));
}

/** Whether the old id is made of values that the target repeats, as in `NAME` or `ROLE/POLICY_ARN`. */
function repeatsId(source: Source, target: Target, settled: string[]): boolean {
  const { before } = source.resource.change;
  const id = child(before, "id");
  if (!isText(id)) return false;
  const repeated = keysOf(before)
    .filter((key) => !FREE_TEXT.has(key))
    .filter((key) => settled.includes(key) || child(before, key) === child(target.resource.change.after, key))
    .map((key) => child(before, key))
    .filter(isText)
    .filter((value) => contains(id, value))
    .toSorted((one, other) => other.length - one.length);
  const rest = repeated.reduce((text, value) => text.replace(value, ""), id);
  return repeated.length > 0 && !/[\p{L}\p{N}]/u.test(rest);
}

function isPlace(attribute: string, before: unknown): boolean {
  if (PLACE.test(attribute) && !NOT_A_PLACE.test(attribute)) return true;
  const value = child(before, attribute);
  if (!isText(value) || FREE_TEXT.has(attribute)) return false;
  return [child(before, "id"), child(before, "arn")].some((id) => isText(id) && contains(id, value));
}

/** Kubernetes keeps name and namespace in one block, beside labels that may be edited. */
function sameMetadata(before: unknown, after: unknown): boolean {
  const at = (values: unknown, field: string) => valueAt(values, ["metadata", 0, field]);
  return ["name", "namespace"].every((field) => at(before, field) === at(after, field));
}

function labelled(before: unknown, after: unknown, ownNames: number): Likeness | undefined {
  const same = LABEL_PATHS.some(
    (path) => isText(valueAt(before, path)) && valueAt(before, path) === valueAt(after, path),
  );
  return same && ownNames === 0 ? "labelled" : undefined;
}

/** Terraform refuses a move between two indexes of one block, or away from a block that is still declared. */
export function isValidBlock({ resource, steps, namesOthers }: Source, target: Target): boolean {
  const reindexed =
    steps.length === target.steps.length &&
    steps.every(({ name, key }, depth) => {
      const other = target.steps[depth];
      return (
        name === other?.name &&
        (key === other.key || [key, other.key].every((each) => isPosition(each) && !each.includes('"')))
      );
    });
  // Between two addresses without a key, a moved block takes every instance along.
  const wholeBlocks = !steps.at(-1)?.key && !target.steps.at(-1)?.key;
  const inUse =
    namesOthers || target.namesOthers || resource.action_reason === "delete_because_wrong_repetition";
  // Any explicit block turns off the move to [0] that Terraform implied when count was added.
  const impliedMove = `${movedFrom(resource)}[0]` === resource.address;
  return !reindexed && !(wholeBlocks && inUse) && !impliedMove;
}

function hasText(value: unknown): boolean {
  return isText(value) || keysOf(value).some((key) => hasText(child(value, key)));
}

/** Whether `part` occurs in `text` other than inside a longer word. */
function contains(text: string, part: string): boolean {
  const isWord = (character: string) => /[\p{L}\p{N}]/u.test(character);
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) {
    if (!isWord(text.charAt(at - 1)) && !isWord(text.charAt(at + part.length))) return true;
  }
  return false;
}
