import type { ResourceChange } from "../plan-json.ts";
import { child, hasMark, isObject, keysOf } from "../values.ts";
import { UNKNOWN } from "./unknown.ts";

export type Side = "before" | "after";

/** The value, with a stand-in for each part that is unknown. */
export function withUnknowns(value: unknown, marks: unknown, standIn = UNKNOWN): unknown {
  if (marks === true) return standIn;
  if (!hasMark(marks)) return value;
  const at = (key: string | number) => withUnknowns(child(value, key), child(marks, key), standIn);
  if (Array.isArray(marks)) return (Array.isArray(value) ? value : marks).map((_, index) => at(index));
  return Object.fromEntries([...keysOf(value), ...keysOf(marks)].map((key) => [key, at(key)]));
}

export function valuesOf({ change }: ResourceChange, side: Side): unknown {
  return side === "before" ? change.before : withUnknowns(change.after, change.after_unknown);
}

/** All that is set at a dotted path, through every list on the way. An unknown block gives one UNKNOWN. */
export function allAt(value: unknown, path = ""): unknown[] {
  if (Array.isArray(value)) return value.flatMap((item) => allAt(item, path));
  if (value === null || value === undefined || value === "") return [];
  if (path === "" || value === UNKNOWN) return [value];
  const [first = "", ...rest] = path.split(".");
  return allAt(child(value, first), rest.join("."));
}

export function textsAt(value: unknown, ...paths: string[]): string[] {
  return paths.flatMap((path) => allAt(value, path)).flatMap((item) => (isObject(item) ? [] : String(item)));
}

export function isSensitive({ change }: ResourceChange, path: string): boolean {
  const isMarked = (marks: unknown, [first, ...rest]: string[]): boolean => {
    if (marks === true || first === undefined) return hasMark(marks);
    if (Array.isArray(marks)) return marks.some((item) => isMarked(item, [first, ...rest]));
    return isMarked(child(marks, first), rest);
  };
  return [change.before_sensitive, change.after_sensitive].some((marks) => isMarked(marks, path.split(".")));
}
