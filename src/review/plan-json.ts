import { z } from "zod";
import { Refusal } from "../support/errors.ts";
import { LongNumber, parseJson } from "../support/json.ts";
import { checksJson } from "./check-blocks.ts";
import { isObject } from "./values.ts";
import { describeOtherJson, describeOtherText } from "./wrong-file.ts";

const KNOWN_MAJOR_FORMATS = ["0", "1"];

const anything = z.unknown().optional();
const byName = <T extends z.ZodType>(item: T) => z.record(z.string(), item).nullish();

const pathStep = z.union([z.string(), z.number(), z.instanceof(LongNumber).transform(String)]);

const change = z.object({
  actions: z.array(z.string()).min(1),
  before: anything,
  after: anything,
  after_unknown: anything,
  before_sensitive: anything,
  after_sensitive: anything,
  replace_paths: z.array(z.array(pathStep)).nullish(),
  importing: anything,
});

const resourceChange = z.object({
  address: z.string(),
  previous_address: z.string().nullish(),
  mode: z.string().default("managed"),
  type: z.string(),
  provider_name: z.string().nullish(),
  deposed: z.string().nullish(),
  action_reason: z.string().nullish(),
  change,
});

const configResource = z.object({
  address: z.string(),
  provider_config_key: z.string().nullish(),
  expressions: byName(z.unknown()),
  count_expression: anything,
  for_each_expression: anything,
});

const configModule = z.object({
  resources: z.array(configResource).nullish(),
  variables: byName(z.object({ default: anything, sensitive: z.boolean().nullish() })),
  outputs: byName(z.object({ expression: anything })),
  get module_calls() {
    return z.record(z.string(), moduleCall).nullish();
  },
});

const moduleCall = z.object({
  expressions: byName(z.unknown()),
  count_expression: anything,
  for_each_expression: anything,
  get module() {
    return configModule.nullish();
  },
});

const providerConfig = z.object({ module_address: z.string().nullish(), expressions: byName(z.unknown()) });

const stateModule = z.object({
  resources: z
    .array(
      z.object({
        address: z.string().optional(),
        mode: z.string().optional(),
        type: z.string().optional(),
        values: anything,
        sensitive_values: anything,
        tainted: z.boolean().nullish(),
        deposed_key: z.string().nullish(),
      }),
    )
    .nullish(),
  get child_modules() {
    return z.array(stateModule).nullish();
  },
});

export const stateValues = z.object({
  outputs: byName(z.object({ value: anything, sensitive: z.boolean().nullish() })),
  root_module: stateModule.nullish(),
});

/** Only what the review reads. A malformed entry fails the whole plan: a dropped one could hide a destroy. */
const planJson = z.object({
  format_version: z.string().optional(),
  errored: z.boolean().nullish(),
  complete: z.boolean().nullish(),
  variables: byName(z.object({ value: anything })),
  resource_changes: z.array(resourceChange).nullish(),
  resource_drift: z.array(resourceChange).nullish(),
  output_changes: byName(change),
  action_invocations: z
    .array(z.looseObject({ address: z.string(), config_values: anything, config_sensitive: anything }))
    .nullish(),
  deferred_changes: z.array(z.unknown()).nullish(),
  checks: checksJson.nullish(),
  planned_values: stateValues.nullish(),
  prior_state: z.object({ values: stateValues.nullish() }).nullish(),
  configuration: z
    .object({ root_module: configModule.nullish(), provider_config: byName(providerConfig) })
    .nullish(),
});

export type PlanJson = z.infer<typeof planJson>;
export type ResourceChange = z.infer<typeof resourceChange>;
export type ValueChange = z.infer<typeof change>;
export type ConfigModule = z.infer<typeof configModule>;
export type ConfigResource = z.infer<typeof configResource>;
export type ModuleCall = z.infer<typeof moduleCall>;
export type StateValues = z.infer<typeof stateValues>;
export type StateModule = z.infer<typeof stateModule>;

/** Reads the output of `terraform show -json PLAN` (0.12 onward) or `tofu show -json PLAN`. */
export function parsePlan(text: string, parse = parseJson): PlanJson {
  const document = documentIn(text.trim(), parse);
  if (!isObject(document) || typeof document.format_version !== "string") {
    throw new Refusal(describeOtherJson(document));
  }
  const version = document.format_version;
  if (!KNOWN_MAJOR_FORMATS.includes(version.split(".")[0] ?? "")) {
    throw new Refusal(
      `This file has format version ${version.slice(0, 20)}, and tfchat knows only plan formats 0.x and 1.x. Upgrade tfchat.`,
    );
  }
  if (!["planned_values", "resource_changes", "output_changes", "errored"].some((key) => key in document)) {
    throw new Refusal(describeOtherJson(document));
  }
  const parsed = planJson.safeParse(document);
  if (parsed.success) return parsed.data;
  const [problem] = parsed.error.issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
  throw new Refusal(
    `This plan JSON is damaged at ${problem}. Write it again with: terraform show -json PLAN`,
  );
}

function documentIn(text: string, parse: typeof parseJson): unknown {
  try {
    return parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold secrets.
    throw new Refusal(describeOtherText(text));
  }
}
