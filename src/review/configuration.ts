import { addressOf, type Step, stepsOf } from "./address.ts";
import { isText } from "./names.ts";
import type { ConfigModule, ConfigResource, ModuleCall, PlanJson } from "./plan-json.ts";
import { child, keysOf } from "./values.ts";

/** A resource instance that an expression reads. */
export interface Reference {
  address: string;
  attribute: string | undefined;
  /** The plan omits computed indexes, so the reader's own key stood in for one. */
  assumedKey: boolean;
}

const OWN_KEY = new Set(["count.index", "each.key", "each.value"]);
const AWS_REGION = /^[a-z]+(-[a-z]+)+-\d+$/;
const NOT_RESOURCES = /^(local|path|terraform|count|self|data|ephemeral)\./;

/** Look-ups in the plan's `configuration`, which has blocks and references but no expression text or locals. */
export class Configuration {
  readonly #plan: PlanJson;
  readonly #resources = new Map<string, ConfigResource>();
  readonly #calls = new Map<string, ModuleCall>();

  constructor(plan: PlanJson) {
    this.#plan = plan;
    this.#index(plan.configuration?.root_module, "");
  }

  resource(steps: Step[]): ConfigResource | undefined {
    return this.#resources.get(blockOf(steps));
  }

  /** The resource block or module call at this address. */
  block(steps: Step[]): ConfigResource | ModuleCall | undefined {
    return this.resource(steps) ?? this.#calls.get(blockOf(steps));
  }

  /** The resources that an expression in the block at `reader` reads, through variables and module outputs. */
  references(reader: Step[], expression: unknown, visited = new Set<unknown>()): Reference[] {
    if (visited.has(expression)) return [];
    visited.add(expression);
    const module = reader.slice(0, -1);
    const written = referencesIn(expression);
    const ownKey = written.some((text) => OWN_KEY.has(text)) ? (reader.at(-1)?.key ?? "") : "";

    return written.flatMap((text): Reference[] => {
      const [first] = stepsOf(text);
      if (!first || NOT_RESOURCES.test(text)) return [];
      const attribute = /^\.([\w-]+)/.exec(text.slice(first.name.length + first.key.length))?.[1];
      if (text.startsWith("var.")) {
        const argument = this.#calls.get(blockOf(module))?.expressions?.[first.name.slice("var.".length)];
        return this.references(module, argument, visited);
      }
      if (text.startsWith("each.")) {
        // for_each = aws_s3_bucket.all: each.value is the bucket that has this instance's key.
        return this.references(reader, this.resource(reader)?.for_each_expression, visited)
          .filter((collection) => first.name === "each.value" && !collection.attribute)
          .map(({ address }) => ({ address: address + reader.at(-1)?.key, attribute, assumedKey: true }));
      }
      const block = this.block([...module, first]);
      const assumedKey = first.key === "" && ownKey !== "" && isRepeated(block);
      const steps = [...module, assumedKey ? { ...first, key: ownKey } : first];
      if (!text.startsWith("module.")) return [{ address: addressOf(steps), attribute, assumedKey }];
      const output = this.#calls.get(blockOf(steps))?.module?.outputs?.[attribute ?? ""];
      return output
        ? this.references([...steps, { name: "output", key: "" }], output.expression, visited)
        : [];
    });
  }

  /** The values of the variables that an expression in `module` reads, as far as the plan holds them. */
  variableValues(module: Step[], expression: unknown): unknown[] {
    return referencesIn(expression).flatMap((text) => {
      const name = /^var\.([\w-]+)$/.exec(text)?.[1];
      if (!name) return [];
      if (module.length === 0) return [this.#plan.variables?.[name]?.value];
      const call = this.#calls.get(blockOf(module));
      const argument = call?.expressions?.[name];
      if (!argument) return [call?.module?.variables?.[name]?.default];
      return [child(argument, "constant_value"), ...this.variableValues(module.slice(0, -1), argument)];
    });
  }

  /** The AWS region that a resource's provider block names, where the plan shows it. */
  providerRegion(steps: Step[]): string | undefined {
    const key = this.resource(steps)?.provider_config_key ?? "";
    const provider = this.#plan.configuration?.provider_config?.[key];
    const region = provider?.expressions?.region;
    const module = provider?.module_address ? stepsOf(provider.module_address) : [];
    const values = [child(region, "constant_value"), ...this.variableValues(module, region)];
    return values.filter(isText).find((value) => AWS_REGION.test(value));
  }

  #index(module: ConfigModule | null | undefined, prefix: string): void {
    for (const resource of module?.resources ?? []) this.#resources.set(prefix + resource.address, resource);
    for (const [name, call] of Object.entries(module?.module_calls ?? {})) {
      this.#calls.set(`${prefix}module.${name}`, call);
      this.#index(call.module, `${prefix}module.${name}.`);
    }
  }
}

function blockOf(steps: Step[]): string {
  return steps.map(({ name }) => name).join(".");
}

function isRepeated(block: unknown): boolean {
  return keysOf(block).some((key) => key === "count_expression" || key === "for_each_expression");
}

/** Terraform lists `a.b.id` and then `a.b`; this keeps only the first. */
function referencesIn(expression: unknown): string[] {
  const references = child(expression, "references");
  if (!Array.isArray(references)) return [];
  return references.map(String).filter((text, index, all) => {
    const previous = all[index - 1] ?? "";
    return !previous.startsWith(`${text}.`) && !previous.startsWith(`${text}[`);
  });
}
