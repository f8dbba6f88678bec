import type { ResourceChange } from "../plan-json.ts";
import type { Side } from "./attributes.ts";
import type { Estate } from "./estate.ts";
import type { Risk } from "./risk.ts";

/** A resource, before or after the change. */
export interface Reading {
  resource: ResourceChange;
  side: Side;
  values: unknown;
  estate: Estate;
}

export interface Comparison<Item> {
  /** With what other resources held for the same target, if the check is of an opening. */
  before: Item[];
  /** What this resource itself held. */
  own: Item[];
  /** With what other resources take over, if the check is of a protection. */
  after: Item[];
  estate: Estate;
}

export interface Worsening extends Omit<Risk, "address"> {
  /** In place of a message that quotes values, where they are sensitive. */
  discreet?: string;
}

/** Reads items from a resource, such as open ports, and says which are worse after than before. */
export interface Check<Item = unknown> {
  /** Checks of one subject read the same items, so that an item may pass from one resource to another. */
  subject: string;
  /** A protection is worse when it goes. Anything else is an opening, which is worse when it comes. */
  isProtection?: boolean;
  /** A target has the items of all its resources, as a role has its policies. Otherwise a new one overrides. */
  addsUp?: boolean;
  /** Dotted paths of all that it reads. They are tested against the providers' schemas. */
  attributes: string[];
  /** Those that the code is asked about when the plan does not know them. */
  fromCode?: string[];
  read(reading: Reading): Item[];
  worse(comparison: Comparison<Item>): Worsening[];
}

/** What a resource applies to, as a bucket policy does to a bucket. */
export interface Target {
  type: string;
  /** Names it. Without one, the target is the account, which outlives every resource. */
  attribute?: string;
  /** The type has other attributes that name a target, each with its own rule. */
  isAlternative?: boolean;
}

export interface Rule {
  types: string[];
  /** By default, the resource itself. */
  on?: Target;
  checks: Check[];
}

export function rule(types: string | string[], ...rest: [Target | Check, ...Check[]]): Rule {
  const [first, ...checks] = rest;
  return "read" in first
    ? { types: [types].flat(), checks: [first, ...checks] }
    : { types: [types].flat(), on: first, checks };
}

export function on(type: string, attribute: string): Target {
  return { type, attribute };
}

export function orOn(type: string, attribute: string): Target {
  return { type, attribute, isAlternative: true };
}

/** The type of a target that is named by an ID, and may be a resource of any type. */
export const ANY_TYPE = "any";

export const ON_ACCOUNT: Target = { type: "account" };
