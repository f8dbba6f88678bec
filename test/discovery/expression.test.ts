import { expect, test } from "vitest";
import { evaluate, lazily } from "../../src/discovery/expression.ts";
import { displayed, textOf } from "../../src/discovery/values.ts";

test.each([
  ["${(var.env)}", "dev"],
  ["${var.keys[var.env]}", "blue"],
  ['${var.env == "dev" ? "a" : "b"}', "a"],
  ['${var.env != "dev" ? "a" : "b"}', "b"],
  ['x/${var.absent == "dev" ? "a" : "b"}', "x/*"],
  ['${lookup(var.keys, "prod", "none")}', "none"],
  ['${split("/", "a/b")[1]}', "b"],
  ['${join("-", [upper(var.env), 1])}', "DEV-1"],
  ['${format("%s/%03d/%s", var.env, 1, "z")}', "dev/*/z"],
  ['${merge({ a = "1" }, { a = "2", b = "3" }).a}', "2"],
  ["$${path.module}/${var.env}", "${path.module}/dev"],
  ["${var.env}\n", "dev\n"],
  ["${timestamp()}.zip", "*.zip"],
  ["${var.constructor}", "*"],
  ["${var.keys[true]}", "*"],
  ["${local.circle}", "a*"],
  ["${ not HCL", "*"],
])("%j is %j", async (raw, expected) => {
  const scope = { names: { var: { env: "dev", keys: { dev: "blue" } }, local: {} }, functions: {} };
  scope.names.local = lazily({ circle: "a${local.circle}" }, scope);
  expect(displayed(textOf(await evaluate(raw, scope)))).toBe(expected);
});
