import { expect, test } from "vitest";
import { parsePlan } from "../../src/review/plan-json.ts";
import { created, planText } from "../review/plans.ts";
import { risksOf } from "../review/risks/judge.ts";

const UNKNOWN = "The policy is not known until the apply, so a wildcard cannot be ruled out.";
const WILD = "Allows s3:*.";
const COMMON = `
  variable "level" {}
  resource "aws_s3_bucket" "all" { count = 1 }
  resource "aws_s3_bucket" "none" { count = 0 }
  resource "terraform_data" "later" {}
  locals {
    arn   = aws_s3_bucket.all[0].arn
    later = terraform_data.later.output
  }
`;

async function messages(files, address = "aws_iam_policy.it") {
  const resources = [
    created("aws_s3_bucket.all[0]", {}, { arn: true }),
    created("terraform_data.later", {}, { output: true }),
    created(address, {}, { policy: true }),
  ];
  const plan = parsePlan(planText(resources, { variables: { level: { value: "write" } } }));
  return (await risksOf(plan, { "common.tf": COMMON, ...files })).map(({ message }) => message).join(" ");
}

const policy = (statements, more = "") =>
  `resource "aws_iam_policy" "it" {\n${more}\npolicy = jsonencode({ Statement = ${statements} })\n}\n`;
const allowing = (actions, more = "") =>
  policy(`[{ Effect = "Allow", Action = ${actions}, Resource = local.arn }]`, more);

// ACTION is tried as a wildcard and as a single action.
test.each([
  `var.level == "write" && !false ? [ACTION] : ["*"]`,
  `local.later ? ["s3:ListBucket"] : [ACTION]`,
  `concat(["s3:ListBucket"], local.later ? [ACTION] : [])`,
  `distinct(flatten([["s3:ListBucket"], [ACTION]]))`,
  `[for action in [ACTION, "*"] : action if action != "*"]`,
  `[for action in [ACTION] : action if local.later]`,
  `values({ for name, action in { a = ACTION } : name => action })`,
  `lookup({ write = ACTION, read = "*" }, var.level, "*")`,
  `{ (var.level) = ACTION }.write`,
  `merge({ a = "*" }, { a = ACTION })["a"]`,
  `try(aws_s3_bucket.none[0].arn, ACTION)`,
  `length(aws_s3_bucket.none[*].arn) > 0 ? "*" : ACTION`,
  `coalesce(local.later ? null : "s3:ListBucket", ACTION)`,
  `formatlist("%s", compact(["", ACTION]))`,
])("the action in %s is found", async (actions) => {
  const withAction = (action) => messages({ "main.tf": allowing(actions.replace("ACTION", `"${action}"`)) });
  expect([await withAction("s3:*"), await withAction("s3:GetObject")]).toEqual([WILD, ""]);
});

test.each([
  allowing("local.later"),
  allowing('"s3:${local.later}"'),
  allowing('concat(["s3:GetObject"], local.later)'),
  allowing("[for action in local.later : action]"),
  allowing('base64decode("Kg==")'),
  allowing('concat([["*"]]...)'),
  policy("local.later"),
  policy('[merge({ Action = "s3:GetObject" }, local.later)]'),
  policy('[{ (local.later) = "*", Resource = local.arn }]'),
  `${allowing('"s3:GetObject"')} }`,
  "",
])("a wildcard is not ruled out in %s", async (code) => {
  expect(await messages({ "main.tf": code })).toBe(UNKNOWN);
});

test("templates, override files and the JSON syntax are read", async () => {
  const template =
    '{"Statement": [{"Effect": "Allow", "Action": ${jsonencode(actions)}, "Resource": "${arn}/$${aws:username}"}]}';
  const main =
    'resource "aws_iam_policy" "it" {\npolicy = templatefile("${path.module}/p.tpl", { arn = local.arn, actions = ["s3:*"] })\n}\n';
  expect(await messages({ "main.tf": main, "p.tpl": template })).toBe(WILD);
  expect(await messages({ "main.tf": allowing('"s3:GetObject"'), "a_override.tf": allowing('"s3:*"') })).toBe(
    WILD,
  );
  const it = { policy: '${jsonencode({ Statement = { Action = "s3:*", Resource = local.arn } })}' };
  expect(await messages({ "main.tf.json": JSON.stringify({ resource: { aws_iam_policy: { it } } }) })).toBe(
    WILD,
  );
});

test("each instance in a downloaded module is judged by its own values, and the defaults of its type", async () => {
  const files = {
    "main.tf":
      'module "iam" {\nsource = "acme/iam/aws"\narn = local.arn\nteams = { ops = {}, dev = { actions = ["s3:GetObject"] } }\n}\n',
    ".terraform/modules/modules.json": JSON.stringify({
      Modules: [{ Key: "iam", Dir: ".terraform/modules/iam" }],
    }),
    ".terraform/modules/iam/main.tf": `
      variable "arn" {}
      variable "teams" { type = map(object({ actions = optional(list(string), ["s3:*"]) })) }
      locals { arn = var.arn }
      ${allowing("try(each.value.actions, [])", "for_each = var.teams")}`,
  };
  expect(await messages(files, 'module.iam.aws_iam_policy.it["ops"]')).toBe(WILD);
  expect(await messages(files, 'module.iam.aws_iam_policy.it["dev"]')).toBe("");
});
