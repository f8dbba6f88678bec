import { resolve } from "node:path";
import { expect, test } from "vitest";
import { RULES } from "../../src/review/risks/find-risks.ts";
import { workspace } from "../review/workspace.ts";

/** Another folder of providers lets the rules be checked against other versions. */
const MIRROR = resolve(process.env.TFCHAT_TEST_SCHEMA_PROVIDERS ?? ".tools/schemas/plugins");

/** Into a block, or into the type of an attribute, such as ["set", ["object", {…}]]. */
function inside(schema, name) {
  if (Array.isArray(schema)) return schema[0] === "object" ? schema[1][name] : inside(schema[1], name);
  const attribute = schema?.attributes?.[name];
  return schema?.block_types?.[name]?.block ?? attribute?.nested_type ?? attribute?.type;
}

test.each(["aws", "google", "azurerm"])(
  "every attribute that a risk rule reads is in the schema of %s",
  { timeout: 300_000 },
  async (provider) => {
    // Only the schema is asked for, so the provider is never configured and calls nothing.
    const root = await workspace(
      "terraform",
      {
        "main.tf": `terraform {\n required_providers {\n ${provider} = { source = "hashicorp/${provider}" }\n }\n}\n`,
      },
      {},
      [MIRROR],
    );
    const { stdout } = await root.run(["providers", "schema", "-json"]);
    const schemas =
      JSON.parse(stdout).provider_schemas[`registry.terraform.io/hashicorp/${provider}`].resource_schemas;

    const read = RULES.flatMap(({ types, on, checks }) => [
      // No resource stands for an organisation.
      ...(on && on.type !== "google_organization" ? [on.type] : []),
      ...types.flatMap((type) =>
        [on?.attribute ?? [], ...checks.map(({ attributes }) => attributes)]
          .flat()
          .map((path) => `${type}.${path}`),
      ),
    ]).filter((path) => path.startsWith(`${provider}_`));
    const missing = read.filter((path) => {
      const [type, ...names] = path.split(".");
      return names.reduce(inside, schemas[type]?.block) === undefined;
    });
    expect(read.length).toBeGreaterThan(50);
    expect(missing).toEqual([]);
  },
);
