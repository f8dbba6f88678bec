import { expect, test } from "vitest";
import { entry, reviewOf } from "./plans.ts";

const policy = (statement) =>
  JSON.stringify({ Version: "2012-10-17", Statement: [{ Effect: "Allow", Resource: "*", ...statement }] });
const [NARROW, WIDE] = [policy({ Action: "s3:GetObject" }), policy({ Action: "*" })];

function risksOf(before, after, more = {}) {
  const change = { before: { input: before }, after: { input: after }, ...more };
  return reviewOf([entry("terraform_data.it", ["update"], change)]).risks.map(({ message }) => message);
}

test("a policy that terraform_data holds is judged, at any depth of its input", () => {
  expect(risksOf(NARROW, WIDE)).toEqual(["Allows every action (*) on every resource."]);
  expect(risksOf({ role: { policies: [NARROW] } }, { role: { policies: [NARROW, WIDE] } })).toHaveLength(1);
});

test.each([
  ["a tightening", WIDE, NARROW, {}],
  ["what was already so", WIDE, WIDE, {}],
  ["an input that is not known yet", NARROW, undefined, { after_unknown: { input: true } }],
  ["a key's own policy", NARROW, policy({ Action: "kms:*", Principal: { AWS: "123456789012" } }), {}],
  ["text that only looks like a policy", "a", '{"Version": "2012-10-17", *', {}],
  ["any other wildcard", "a", '{"Statement": [{"Action": "*"}]}', {}],
])("%s is no risk", (_, before, after, more) => expect(risksOf(before, after, more)).toEqual([]));
