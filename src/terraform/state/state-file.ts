import { z } from "zod";
import { instanceKey } from "../../review/address.ts";
import { checkBlocksInState, checkResultsJson, type CheckBlock } from "../../review/check-blocks.ts";
import { realObject, type RealObject } from "../../review/objects.ts";
import type { StateEntry } from "../../review/state-listing.ts";
import { child, isObject, textsIn } from "../../review/values.ts";
import { hashOf } from "../../support/hash.ts";
import type { Skeleton } from "../../support/large-json.ts";
import { documentsIn } from "../outputs.ts";

/** What a Terraform state shows. */
export interface StateFile {
  /** Rises with every change. 0 where there is no state yet. */
  serial: number;
  /** Given when the state is first written, and kept by every copy. Absent where there is no state yet. */
  lineage?: string;
  /** Of its objects and outputs, whichever engine printed them. Secrets are among them. */
  digest: () => string;
  objects: RealObject[];
  /** The managed resources, by address. One with only deposed objects counts as tainted. */
  instances: Map<string, { tainted: boolean }>;
  /** Every object, with those of data sources and the deposed ones. */
  entries: StateEntry[];
  /** Without the sensitive ones. Not yet scrubbed: any may be a copy of a secret. */
  outputs: Record<string, unknown>;
  /** The values of sensitive outputs and attributes. */
  secrets: string[];
  hasDataSources: boolean;
  failedChecks: CheckBlock[];
  /** All of it, as the engine printed it. Absent where there is no state yet. */
  document?: StateDocument;
}

export const NO_STATE: StateFile = {
  serial: 0,
  digest: () => "",
  objects: [],
  instances: new Map(),
  entries: [],
  outputs: {},
  secrets: [],
  hasDataSources: false,
  failedChecks: [],
};

const key = z.union([z.string(), z.number()]);
/** An attribute's name, or an index with its type. */
const pathStep = z.object({ value: z.union([z.string(), z.object({ value: z.unknown() })]) });
const instanceJson = z.object({
  index_key: key.optional(),
  status: z.string().optional(),
  deposed: z.string().optional(),
  attributes: z.unknown().optional(),
  sensitive_attributes: z.array(z.array(pathStep)).nullish(),
});
const resourceJson = z.object({
  module: z.string().optional(),
  mode: z.string(),
  type: z.string(),
  name: z.string(),
  instances: z.array(instanceJson).nullish(),
});
const stateJson = z.object({
  version: z.literal(4),
  serial: z.number(),
  lineage: z.string(),
  outputs: z
    .record(z.string(), z.object({ value: z.unknown(), sensitive: z.boolean().optional() }))
    .nullish(),
  resources: z.array(resourceJson).nullish(),
  check_results: checkResultsJson.nullish(),
});

export type StateDocument = z.output<typeof stateJson>;

/** The states in a text, in order. An encrypted one has no `version`, and is not among them. */
export function statesIn(text: string, parse?: Skeleton["parse"]): StateFile[] {
  return [...documentsIn(text, parse)].flatMap((document) => {
    const { data } = stateJson.safeParse(document);
    // Parsing drops the fields that tfchat does not read.
    return data ? [{ ...stateFrom(data), document: document as StateDocument }] : [];
  });
}

/** Any state, encrypted or not, is one JSON object, and no beginning of one is. */
export function isWholeState(text: string): boolean {
  try {
    const state: unknown = JSON.parse(text);
    return isObject(state) && ("serial" in state || "encrypted_data" in state);
  } catch {
    return false;
  }
}

function stateFrom(state: z.output<typeof stateJson>): StateFile {
  const outputs = Object.entries(state.outputs ?? {});
  const secrets = outputs.flatMap(([, { value, sensitive }]) => (sensitive ? textsIn(value) : []));
  const instances: StateFile["instances"] = new Map();
  const contents: Record<string, unknown> = Object.fromEntries(outputs.map(([name, it]) => [name, it.value]));
  const realObjects: RealObject[] = [];
  const entries: StateEntry[] = [];
  for (const { module, mode, type, name, instances: objects } of state.resources ?? []) {
    for (const { index_key, status, deposed, attributes, sensitive_attributes } of objects ?? []) {
      for (const path of sensitive_attributes ?? []) textsIn(valuesAt(attributes, path), secrets);
      const address =
        [module, mode !== "managed" && mode, type, name].filter(Boolean).join(".") + keyText(index_key);
      entries.push({ address, tainted: status === "tainted", deposed });
      if (mode !== "managed") continue;
      contents[`${address} ${deposed ?? ""}`] = [status, attributes];
      if (!deposed) realObjects.push(...realObject(address, type, attributes));
      if (!deposed) instances.set(address, { tainted: status === "tainted" });
      else if (!instances.has(address)) instances.set(address, { tainted: true });
    }
  }
  return {
    serial: state.serial,
    lineage: state.lineage || undefined,
    digest: () => hashOf(contents),
    objects: realObjects,
    instances,
    entries,
    outputs: Object.fromEntries(outputs.flatMap(([name, it]) => (it.sensitive ? [] : [[name, it.value]]))),
    secrets: [...new Set(secrets)],
    hasDataSources: state.resources?.some(({ mode }) => mode === "data") ?? false,
    failedChecks: checkBlocksInState(state.check_results).filter(({ status }) => status === "failed"),
  };
}

export function keyText(index: z.output<typeof key> | undefined): string {
  if (index === undefined) return "";
  return typeof index === "number" ? `[${index}]` : instanceKey(index);
}

/** All that a path may mean, since only the provider's schema could tell which it does. */
function valuesAt(value: unknown, path: z.output<typeof pathStep>[]): unknown[] {
  const [step, ...rest] = path;
  if (!step) return [value];
  const index = typeof step.value === "string" ? step.value : step.value.value;
  // An element of a set is named by its value, not by its place.
  if (Array.isArray(value) && typeof index !== "number") return value;
  // An attribute of any type, such as terraform_data's input, is stored as {value, type}.
  const isWrapped = isObject(value) && "type" in value && "value" in value;
  return [...valuesAt(child(value, String(index)), rest), ...(isWrapped ? valuesAt(value.value, path) : [])];
}
