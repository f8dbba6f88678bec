// The text that a policy data source will give, from its arguments.
import { child, isObject } from "../../values.ts";
import { allAt, textsAt } from "../attributes.ts";
import { UNKNOWN } from "../unknown.ts";
import { documentsIn, writtenStatements } from "./statements.ts";

/** The data sources that only write a policy, and the attributes that hold it. */
export const DOCUMENT_TYPES = new Map([
  ["aws_iam_policy_document", ["json", "minified_json"]],
  ["google_iam_policy", ["policy_data"]],
]);

export const SOURCE_DOCUMENTS = ["source_policy_documents", "source_json"];
export const OVERRIDE_DOCUMENTS = ["override_policy_documents", "override_json"];

export function documentText(type: string, values: unknown): string {
  if (type === "google_iam_policy") return JSON.stringify({ bindings: allAt(values, "binding") });
  const included = (paths: string[]) =>
    textsAt(values, ...paths)
      .flatMap(documentsIn)
      .flatMap(writtenStatements);
  const layers = [
    included(SOURCE_DOCUMENTS),
    allAt(values, "statement").map(statementOf),
    included(OVERRIDE_DOCUMENTS),
  ];
  // A later statement takes the place of an earlier one with its ID.
  const statements = layers.reduce((earlier, later) => {
    const ids = textsAt(later, "Sid").filter((id) => !id.includes(UNKNOWN));
    return [...earlier.filter((statement) => !ids.includes(String(child(statement, "Sid")))), ...later];
  });
  return JSON.stringify({ Statement: statements });
}

function statementOf(block: unknown): unknown {
  if (!isObject(block)) return UNKNOWN;
  const principals = (path: string) =>
    allAt(block, path).map((one) =>
      isObject(one) ? { [textsAt(one, "type").join()]: one.identifiers } : UNKNOWN,
    );
  const conditions = new Map<string, Record<string, string[]>>();
  for (const condition of allAt(block, "condition").filter(isObject)) {
    const [test, variable] = [textsAt(condition, "test").join(), textsAt(condition, "variable").join()];
    const tests = conditions.get(test);
    conditions.set(test, {
      ...tests,
      [variable]: [...textsAt(child(tests, variable), ""), ...textsAt(condition, "values")],
    });
  }
  // The data source's way to write a policy variable.
  const texts = (path: string) => textsAt(block, path).map((text) => text.replaceAll("&{", "${"));
  return {
    Sid: block.sid,
    Effect: block.effect ?? "Allow",
    Action: texts("actions"),
    NotAction: texts("not_actions"),
    Resource: texts("resources"),
    NotResource: texts("not_resources"),
    Principal: principals("principals"),
    NotPrincipal: principals("not_principals"),
    Condition: JSON.parse(JSON.stringify(Object.fromEntries(conditions)).replaceAll("&{", "${")),
  };
}
