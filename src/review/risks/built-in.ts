// The engines' own resource, which hands values to provisioners and to other resources.
import { child, textsIn } from "../values.ts";
import { identityPolicy } from "./policies/checks.ts";
import { statementsIn } from "./policies/statements.ts";
import { rule, type Rule } from "./rule.ts";

const POLICY_LANGUAGE = /^\s*\{[^]*"Version"\s*:\s*"20(?:08|12)-10-17"/;

export const BUILT_IN_RULES: Rule[] = [
  rule("terraform_data", {
    ...identityPolicy("input"),
    // An input may be anything, so only what the plan shows to be an identity's policy counts as one.
    fromCode: [],
    read: ({ resource, side }) =>
      textsIn(child(resource.change[side], "input"))
        .filter((text) => POLICY_LANGUAGE.test(text))
        .flatMap(statementsIn)
        .filter(({ principals }) => principals.names.join() === ""),
  }),
];
