import { z } from "zod";
import { addressPattern } from "../review/address-pattern.ts";
import { actionSchema } from "../review/changes.ts";
import { riskKindSchema } from "../review/risks/risk.ts";
import { count, oneOrMany, person, text } from "./values.ts";

const CONDITIONS = ["types", "addresses", "actions", "risks"] as const;

/** A pattern that can match nothing would leave its gate open, and nobody would notice. */
function pattern(problemWith: (written: string) => string | undefined) {
  return text.trim().superRefine((written, context) => {
    const outside = written.replaceAll(/\[.*?\](?=\.|$|,)|\{.*?\}/g, "");
    const message = written.startsWith("!")
      ? "cannot start with !: name what it should match"
      : /[,\s]/.test(outside)
        ? "holds several patterns: write a [list]"
        : problemWith(written);
    if (message) context.addIssue({ code: "custom", message });
  });
}

const type = pattern((written) => {
  if (/^([\w*?-]|\{[\w*?,-]+\})+$/.test(written)) return undefined;
  return /^[\w*-]+\.[\w-]/.test(written)
    ? "is an address: put it under addresses"
    : "must be a resource type or a glob, such as aws_iam_*. It is not a regular expression";
});

const address = pattern((written) => {
  if (!addressPattern(written) || /^\.|\.\.|\.$/.test(written.replaceAll(/\[.*\]/g, "[]")))
    return 'must be an address or a glob, such as module.db, aws_iam_role.ci["prod"] or *.aws_kms_key.*';
  if (/^(data|ephemeral|var|local|output)\./.test(written))
    return "names nothing that a plan changes: give the address of a resource or a module";
  return /[.*]/.test(written)
    ? undefined
    : `is not an address: put a type under types, or write module.${written} for a module`;
});

/** The plan's JSON says delete where its text says destroy. */
const action = z.preprocess(
  (written) => (written === "delete" ? "destroy" : written),
  actionSchema.exclude(["unknown", "refresh", "untaint"]),
);

export const approvalRules = oneOrMany(
  z
    .strictObject({
      name: text.max(100, "must be at most 100 characters").optional().describe("What cards call the rule."),
      types: oneOrMany(type, 1).optional().describe("Resource types, or globs such as aws_iam_*."),
      addresses: oneOrMany(address, 1).optional().describe("Resources or modules, or globs of them."),
      actions: oneOrMany(action, 1).optional().describe("What happens to the resource."),
      risks: oneOrMany(riskKindSchema, 1).optional().describe("Kinds of risk that the change has."),
      approvers: oneOrMany(person, 1).describe("Who may approve for this rule."),
      approvals: count.default(1).describe("How many of them must."),
    })
    .refine(
      (rule) => CONDITIONS.some((name) => rule[name]),
      'needs types, addresses, actions or risks. For every resource, write types: "*"',
    ),
);
