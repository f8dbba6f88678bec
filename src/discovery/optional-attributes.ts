import { evaluate, type Scope } from "./expression.ts";
import type { Functions } from "./functions.ts";
import { isBody } from "./hcl.ts";
import { entriesIn } from "./partial-values.ts";

type Filler = (value: unknown) => Promise<unknown>;

/** A type such as `string` is evaluated as an unknown name, and fills in nothing. */
function filled(type: unknown, value: unknown): Promise<unknown> {
  const fill = isBody(type) ? (type.fill as Filler | undefined) : undefined;
  return fill ? fill(value) : Promise.resolve(value);
}

const collection = (item: unknown) => ({
  async fill(value: unknown) {
    const entries = await entriesIn(value);
    if (!entries) return value;
    for (const entry of entries) entry[1] = await filled(item, entry[1]);
    return Array.isArray(value) ? entries.map(([, one]) => one) : Object.fromEntries(entries);
  },
});

const TYPES: Functions = {
  list: collection,
  set: collection,
  map: collection,
  optional: (type, fallback = null) => ({ fill: (value: unknown) => filled(type, value ?? fallback) }),
  object: (attributes) => ({
    async fill(value: unknown) {
      if (!isBody(value)) return value;
      const given = new Map(await entriesIn(value));
      const types = (await entriesIn(attributes)) ?? [];
      for (const entry of types) entry[1] = await filled(entry[1], given.get(entry[0]));
      return Object.fromEntries(types);
    },
  }),
};

/** A variable's value, with the defaults of the `optional` attributes in its type. */
export async function withOptionalAttributes(
  value: unknown,
  type: unknown,
  { forms }: Scope,
): Promise<unknown> {
  if (typeof type !== "string" || !type.includes("optional")) return value;
  // The JSON syntax has a type as a plain string.
  const written = type.startsWith("${") ? type : `\${${type}}`;
  return filled(await evaluate(written, { names: {}, functions: TYPES, forms }), value);
}
