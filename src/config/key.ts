import { isDeepStrictEqual } from "node:util";
import { z } from "zod";

/** A key that is set in layers: by the repository, and then by each rule that matches. */
interface Key<Schema extends z.ZodType = z.ZodType, Value = unknown> {
  schema: Schema;
  input: boolean;
  merges: boolean;
  replans: boolean;
  shared?(this: void, own: Value, sharer: Value): Value;
  /** The value in force, from those that the layers give, earliest first. */
  resolve(given: z.output<Schema>[]): Value;
}

type Table = Record<string, Key>;

export type Resolved<Keys extends Table> = { [Name in keyof Keys]: ReturnType<Keys[Name]["resolve"]> };

interface Traits {
  /** For the description, where the default would not explain itself or no value could say it. */
  defaultInWords?: string;
  /**
   * The key bears on what a root is made from, as opposed to who may apply it. Stored approvals and promotion
   * rest on a hash of these keys, so give a new one no `default`: that would change every root's hash.
   */
  input?: true;
  /** A plan that was made under another value is made again. An input does this too. */
  replans?: true;
}

/** A layer may give part of a value, such as one check. The default, and so the result, has every part. */
interface Layering<Given, Value = Required<Given>> {
  default: Value;
  /** Without it, a later layer's value replaces an earlier one's. */
  merge?(this: void, earlier: Value, later: Given): Value;
  /** The value for a root that shares its state with another. Without it, the root keeps its own. */
  shared?(this: void, own: Value, sharer: Value): Value;
}

export const byName = <T extends object>(earlier: T, later: Partial<T>): T => ({ ...earlier, ...later });

export const both = <T>(own: T[], sharer: T[]): T[] => [...new Set([...own, ...sharer])];

/** For gates, as `merge` and `shared`: a narrower rule drops none, and one that two rules give counts once. */
export const addUp = <T>(earlier: T[], later: T[]): T[] => [
  ...earlier,
  ...later.filter((item) => !earlier.some((known) => isDeepStrictEqual(known, item))),
];

export function key<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  declared: Traits & Layering<z.output<Schema>>,
): Key<Schema, Required<z.output<Schema>>>;
export function key<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  declared: Traits,
): Key<Schema, z.output<Schema> | undefined>;
export function key(
  schema: z.ZodType,
  description: string,
  {
    default: initial,
    defaultInWords,
    merge,
    shared,
    input,
    replans,
  }: Traits & Partial<Layering<unknown, unknown>>,
): Key {
  const isScalar = typeof initial === "string" || typeof initial === "number" || typeof initial === "boolean";
  const shown = defaultInWords ?? (isScalar ? String(initial) : undefined);
  return {
    schema: schema.describe(shown ? `${description} Default: ${shown}.` : description),
    input: input ?? false,
    merges: merge !== undefined,
    replans: replans ?? input ?? false,
    shared,
    resolve: (given) => given.reduce((earlier, later) => (merge ? merge(earlier, later) : later), initial),
  };
}

/** What one layer may hold. */
export function schemaOf<Keys extends Table>(keys: Keys) {
  const shape = Object.fromEntries(Object.entries(keys).map(([name, { schema }]) => [name, schema]));
  return z.strictObject(shape as { [Name in keyof Keys]: Keys[Name]["schema"] }).partial();
}

/** Every key's value in force. With no layers, these are the defaults. */
export function resolve<Keys extends Table>(keys: Keys, layers: Record<string, unknown>[]): Resolved<Keys> {
  const values = Object.entries(keys).map(([name, declared]) => {
    const given = layers.map((layer) => layer[name]).filter((value) => value !== undefined);
    return [name, declared.resolve(given)];
  });
  return Object.fromEntries(values) as Resolved<Keys>;
}

export function namesOf<Keys extends Table>(keys: Keys, trait: "input" | "merges" | "replans" | "shared") {
  return Object.keys(keys).filter((name) => keys[name]?.[trait]) as (keyof Keys & string)[];
}
