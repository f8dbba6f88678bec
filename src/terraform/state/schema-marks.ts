// Before 1.4.6, Terraform's `show -json` leaves unmarked what only a provider's schema calls sensitive.
import { z } from "zod";
import type { StateModule } from "../../review/plan-json.ts";
import { child, markedTexts } from "../../review/values.ts";

export const SHOWS_MARKS_SINCE = "1.4.6";

const blockJson = z.object({
  nesting_mode: z.string().optional(),
  sensitive: z.boolean().optional(),
  get block() {
    return blockJson.optional();
  },
  get nested_type() {
    return blockJson.optional();
  },
  get attributes() {
    return z.record(z.string(), blockJson).optional();
  },
  get block_types() {
    return z.record(z.string(), blockJson).optional();
  },
});
/** A type, a block or an attribute. */
type Block = z.output<typeof blockJson>;

const byType = z.record(z.string(), z.unknown()).optional();
/** What `providers schema -json` prints. */
export const providerSchemasJson = z.object({
  format_version: z.string(),
  provider_schemas: z
    .record(z.string(), z.object({ resource_schemas: byType, data_source_schemas: byType }))
    .default({}),
});

export function hasDataSources(module: StateModule | null | undefined): boolean {
  const { resources, child_modules } = module ?? {};
  return Boolean(resources?.some(({ mode }) => mode === "data") || child_modules?.some(hasDataSources));
}

export function secretsBySchema(
  module: StateModule | null | undefined,
  schemas: z.output<typeof providerSchemasJson>,
): string[] {
  const own = (module?.resources ?? []).flatMap(({ mode, type = "", values }) =>
    Object.values(schemas.provider_schemas).flatMap((provider) => {
      const block = child(mode === "data" ? provider.data_source_schemas : provider.resource_schemas, type);
      return block ? sensitiveIn(values, blockJson.parse(block)) : [];
    }),
  );
  return [...own, ...(module?.child_modules ?? []).flatMap((inner) => secretsBySchema(inner, schemas))];
}

function sensitiveIn(value: unknown, { nesting_mode, ...schema }: Block): string[] {
  if (schema.sensitive) return markedTexts(value, true);
  if (value === null || typeof value !== "object") return [];
  if (nesting_mode && ["list", "set", "map"].includes(nesting_mode))
    return Object.values(value).flatMap((item) => sensitiveIn(item, schema));
  const inner = schema.block ?? schema.nested_type;
  if (inner) return sensitiveIn(value, inner);
  const fields = Object.entries({ ...schema.attributes, ...schema.block_types });
  return fields.flatMap(([name, field]) => sensitiveIn(child(value, name), field));
}
