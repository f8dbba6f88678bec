import { parsePlan } from "../../src/review/plan-json.ts";
import { reviewPlan } from "../../src/review/review.ts";

/** An entry of `resource_changes`, for providers and engine versions that the tests cannot run. */
export function entry(address, actions, change = {}, rest = {}) {
  const type = /([\w-]+)\.[\w-]+(\[[^\]]*\])?$/.exec(address)[1];
  return {
    address,
    mode: "managed",
    type,
    change: { actions, before: null, after: null, ...change },
    ...rest,
  };
}

export const destroyed = (address, before = {}, rest = {}) => entry(address, ["delete"], { before }, rest);
export const created = (address, after = {}, unknown = {}) =>
  entry(address, ["create"], { after, after_unknown: { id: true, ...unknown } });

export const planText = (entries, rest = {}) =>
  JSON.stringify({ format_version: "1.2", resource_changes: entries, ...rest });
export const reviewOf = (entries, facts = {}, rest = {}) =>
  reviewPlan(parsePlan(planText(entries, rest)), facts);
