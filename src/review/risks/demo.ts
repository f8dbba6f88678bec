// The demo has no provider, so a terraform_data stands in for its IAM policy.
import { textsAt } from "./attributes.ts";
import { identityPolicy } from "./policies/checks.ts";
import { documentsIn, statementsIn } from "./policies/statements.ts";
import { rule, type Rule } from "./rule.ts";

/** Any other policy in a terraform_data grants nothing: it is there to trigger a replacement, or to be passed on. */
export const DEMO_POLICY_ID = "tfchat-demo";

export const DEMO_RULE: Rule = rule("terraform_data", {
  ...identityPolicy("input"),
  fromCode: [],
  read: ({ values }) =>
    textsAt(values, "input")
      // Most inputs are no JSON, and failing to parse one is slow.
      .filter((text) => text.includes(DEMO_POLICY_ID))
      .filter((text) => textsAt(documentsIn(text), "Id").includes(DEMO_POLICY_ID))
      .flatMap(statementsIn),
});
