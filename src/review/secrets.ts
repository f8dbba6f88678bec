import { Redactor } from "../support/redact.ts";
import { likelySecretsIn } from "./likely-secrets.ts";
import type { ConfigModule, PlanJson, StateModule, StateValues } from "./plan-json.ts";
import { child, markedTexts } from "./values.ts";

/** Every value that the plan marks as sensitive, wherever it appears, and every sensitive variable's. */
export function secretsOf(plan: PlanJson): string[] {
  const secrets: string[] = [];
  const collect = (value: unknown, marks: unknown) => markedTexts(value, marks, secrets);

  function collectVariables(
    module: ConfigModule | null | undefined,
    valueOf: (name: string) => unknown,
  ): void {
    for (const [name, variable] of Object.entries(module?.variables ?? {})) {
      collect([variable.default, valueOf(name)], variable.sensitive);
    }
    for (const call of Object.values(module?.module_calls ?? {})) {
      collectVariables(call.module, (name) => child(call.expressions?.[name], "constant_value"));
    }
  }

  const resources = [...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])];
  for (const change of [
    ...resources.map(({ change }) => change),
    ...Object.values(plan.output_changes ?? {}),
  ]) {
    collect(change.before, change.before_sensitive);
    collect(change.after, change.after_sensitive);
    // What is imported, refreshed or forgotten is printed with values that were never in the code.
    if (change.importing) secrets.push(...likelySecretsIn(change.before));
    if (change.actions.includes("refresh") || change.actions.includes("forget"))
      secrets.push(...likelySecretsIn([change.before, change.after]));
  }
  for (const state of [plan.prior_state?.values, plan.planned_values]) secretsInState(state, secrets);
  for (const action of plan.action_invocations ?? []) collect(action.config_values, action.config_sensitive);
  collectVariables(plan.configuration?.root_module, (name) => plan.variables?.[name]?.value);
  return [...new Set(secrets)];
}

/** The marked values of a state, as `show -json` prints it. */
export function secretsInState(state: StateValues | null | undefined, secrets: string[] = []): string[] {
  function collect(module: StateModule | null | undefined): void {
    for (const it of module?.resources ?? []) markedTexts(it.values, it.sensitive_values, secrets);
    module?.child_modules?.forEach(collect);
  }
  collect(state?.root_module);
  for (const { value, sensitive } of Object.values(state?.outputs ?? {}))
    markedTexts(value, sensitive, secrets);
  return secrets;
}

/** Tells what may not go into a `moved` block. A copy of a sensitive value can lose its mark. */
export interface SecretTest {
  value: (text: string) => boolean;
  /** Only its instance keys count. */
  address: (address: string) => boolean;
}

export function secretTest(secrets: string[]): SecretTest {
  const known = new Set(secrets);
  // Most plans have nothing to ask about.
  let made: Redactor | undefined;
  const redactor = () => (made ??= new Redactor().add(known));
  return {
    value: (text) => known.has(text) || redactor().scrub(text) !== text,
    address: (address) => address.includes("[") && redactor().scrubAddress(address) !== address,
  };
}
