import { child, keysOf, type Path, valueAt } from "./values.ts";

/** Types that exist only in the state, and the arguments that are all there is to tell one from another. */
export function contentAttributes(type: string): string[] {
  if (type === "terraform_data") return ["input", "triggers_replace"];
  if (type === "null_resource" || type.startsWith("time_")) return ["triggers"];
  return type.startsWith("random_") ? ["keepers"] : [];
}

/** Where a resource keeps its own name: `name`, or `function_name` on `aws_lambda_function`, and the like. */
export function namePaths(type: string, values: unknown): Path[] {
  const isOwnName = (attribute: string) =>
    ["name", "identifier", "filename"].includes(attribute) ||
    (type.endsWith("_bucket") && attribute === "bucket") ||
    type.endsWith(`_${/^(.+)_(?:name|identifier|id)$/.exec(attribute)?.[1] ?? "?"}`);
  const paths: Path[] = keysOf(values)
    .filter(isOwnName)
    .map((attribute) => [attribute]);
  if (child(values, "metadata")) paths.push(["metadata", 0, "name"]);
  return paths.filter((path) => isText(valueAt(values, path)));
}

/** Names given by people, which nothing keeps unique: they suggest a match but never prove one. */
export const LABEL_PATHS: Path[] = [
  ["tags", "Name"],
  ["display_name"],
  ["input", "name"],
  ["triggers", "name"],
];

export function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}
