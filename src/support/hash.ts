import { createHash } from "node:crypto";
import { stringify } from "safe-stable-stringify";
import { noteGarbage } from "./garbage.ts";
import { slicesOf } from "./slices.ts";

export function sha256(data: string | Uint8Array): string {
  const hash = createHash("sha256");
  for (const part of typeof data === "string" ? slicesOf(data) : [data]) hash.update(part);
  return hash.digest("hex");
}

/** Equal for equal JSON values, whatever the order of their keys. */
export function hashOf(value: unknown): string {
  const json = stringify(value) ?? "";
  noteGarbage(2 * json.length);
  return sha256(json);
}
