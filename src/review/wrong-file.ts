import { isObject } from "./values.ts";

const REMEDY =
  "Get plan JSON with: terraform plan -out=tfplan && terraform show -json tfplan > plan.json (or the same with tofu).";
const EVENT_STREAM =
  "This is the event stream of plan -json or apply -json, which holds no attribute values.";

/** Says what a file that is not JSON is instead. */
export function describeOtherText(text: string): string {
  if (text.startsWith("PK\u0003\u0004")) {
    return "This is a binary plan file. Convert it in its root's folder with: terraform show -json PLAN > plan.json (or the same with tofu).";
  }
  return `${kindOfText(text.slice(0, 100_000))} ${REMEDY}`;
}

/** Says what a JSON document that is not a plan is instead. */
export function describeOtherJson(document: unknown): string {
  return `${kindOfJson(isObject(document) ? document : {})} ${REMEDY}`;
}

function kindOfText(start: string): string {
  if (start === "") return "This file is empty.";
  if (start.includes("\0")) return "This file is binary, or text in an encoding other than UTF-8.";
  if (start.includes('"@level"')) return EVENT_STREAM;
  if (start.startsWith("{")) {
    return "This is not valid JSON: it was cut short, edited or wrapped, or other output follows it.";
  }
  if (start.includes('"format_version"')) {
    return "Other output, such as a wrapper's log lines, comes before the JSON in this file.";
  }
  if (/will perform the following actions|No changes\.|Plan: .*\d+ to add/.test(start)) {
    return "This is a plan as text for people, not as JSON.";
  }
  return "This file is not JSON.";
}

function kindOfJson(document: Record<string, unknown>): string {
  if ("@level" in document) return EVENT_STREAM;
  if ("encrypted_data" in document) return "This is an encrypted OpenTofu plan or state file.";
  if ("lineage" in document || "serial" in document) return "This is a state file, not a plan.";
  if ("valid" in document) return "This is the output of validate -json, not a plan.";
  if ("provider_schemas" in document) return "This is a provider schema, not a plan.";
  if ("format_version" in document)
    return "This is state, which show -json prints when it is given no plan file.";
  return "This JSON is not a plan: it has no format_version.";
}
