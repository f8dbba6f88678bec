import { z } from "zod";
import { configSchema } from "../../src/config/schema.ts";

/** What editors may accept in tfchat.yml. They read 1.10 as a number, where tfchat reads text. */
export function jsonSchema() {
  const schema = z.toJSONSchema(configSchema, {
    target: "draft-7",
    io: "input",
    override: ({ zodSchema, jsonSchema: node }) => {
      // zod leaves out the default of a value that it converts.
      if (zodSchema instanceof z.ZodDefault) node.default = zodSchema.def.defaultValue;
      if (node.type === "array" && node.items instanceof Object && !Array.isArray(node.items)) {
        const { items, minItems } = node;
        for (const key of ["type", "items", "minItems"]) delete node[key];
        node.anyOf = [{ type: "array", items, minItems }, items];
      }
      if (node.type === "string" && node.minLength === 1) Object.assign(node, { type: ["string", "number"] });
    },
  });
  return {
    title: "tfchat.yml",
    ...schema,
    patternProperties: { "^x-": { description: "Holds YAML anchors." } },
  };
}
