import type { Configuration } from "../configuration.ts";
import { append, groupBy } from "../groups.ts";
import type { PlanJson, ResourceChange } from "../plan-json.ts";
import type { SecretTest } from "../secrets.ts";
import { isSensitive, type Side, valuesOf } from "./attributes.ts";
import { AWS_RULES, attachmentsOf } from "./aws.ts";
import { AZURE_RULES } from "./azure.ts";
import { DEMO_RULE } from "./demo.ts";
import { Estate } from "./estate.ts";
import { GOOGLE_RULES } from "./google.ts";
import type { CodeValues } from "./policies/unknown-policies.ts";
import { type Risk, riskKindSchema } from "./risk.ts";
import type { Check, Target, Worsening } from "./rule.ts";

export const RULES = [...AWS_RULES, ...GOOGLE_RULES, ...AZURE_RULES, DEMO_RULE];

const CHECKS = groupBy(
  RULES.flatMap(({ types, on, checks }) =>
    types.flatMap((type) => checks.map((check) => ({ type, on, check }))),
  ),
  ({ type }) => type,
);

/** The attributes of a type that the code is asked about when the plan does not know them. */
export function attributesFromCode(type: string): string[] {
  return [...new Set(CHECKS.get(type)?.flatMap(({ check }) => check.fromCode ?? []))];
}

/** One check of one resource. */
class Holder {
  readonly resource: ResourceChange;
  readonly check: Check;
  readonly on: Target | undefined;
  readonly #estate: Estate;
  readonly #items: Partial<Record<Side, unknown[]>> = {};

  constructor(resource: ResourceChange, { check, on }: { check: Check; on?: Target }, estate: Estate) {
    [this.resource, this.check, this.on, this.#estate] = [resource, check, on, estate];
  }

  does(action: string): boolean {
    return this.resource.change.actions.includes(action);
  }

  items(side: Side): unknown[] {
    const { resource } = this;
    if (!resource.change[side]) return [];
    return (this.#items[side] ??= this.check.read({
      resource,
      side,
      values: valuesOf(resource, side),
      estate: this.#estate,
    }));
  }

  targets(side: Side): string[] {
    return this.resource.change[side] ? this.#estate.targetsOf(this.resource, side, this.on) : [];
  }
}

/** The others that hold something of the same subject for a target. */
type Neighbours = (holder: Holder, side: Side, target: string) => Holder[];

/** What the plan makes worse. Certain risks come first, by kind. */
export function findRisks(
  plan: PlanJson,
  configuration: Configuration,
  isSecret: SecretTest,
  code?: CodeValues,
): Risk[] {
  const estate = new Estate(plan, configuration, code);
  const holders = estate.resources.flatMap((resource) =>
    (CHECKS.get(resource.type) ?? []).map((entry) => new Holder(resource, entry, estate)),
  );
  const neighbours = neighboursAmong(holders, estate);
  const attachments = attachmentsOf(estate);
  const risks = new Map<string, Risk>();
  for (const holder of holders) {
    if (!["create", "update", "delete"].some((action) => holder.does(action))) continue;
    const { resource, check } = holder;
    const found = check.isProtection
      ? lostProtections(holder, neighbours, estate)
      : newOpenings(holder, neighbours, estate, attachments(resource));
    for (const { kind, message: full, discreet = full, uncertain } of found) {
      const isHidden =
        check.attributes.some((path) => isSensitive(resource, path)) ||
        [full, ...full.split(/,? |\.$/)].some(isSecret.value);
      const message = isHidden ? discreet : full;
      risks.set(`${resource.address} ${message}`, {
        kind,
        address: resource.address,
        message,
        ...(uncertain && { uncertain }),
      });
    }
  }
  const rank = ({ kind, uncertain }: Risk) => riskKindSchema.options.indexOf(kind) + (uncertain ? 10 : 0);
  return [...risks.values()].toSorted((a, b) => rank(a) - rank(b));
}

function neighboursAmong(holders: Holder[], estate: Estate): Neighbours {
  const bySubject = groupBy(holders, ({ check }) => check.subject);
  const indexes = new Map<string, Map<string, Holder[]>>();
  return (holder, side, target) => {
    const { subject } = holder.check;
    let index = indexes.get(side + subject);
    if (!index) {
      indexes.set(side + subject, (index = new Map()));
      for (const other of bySubject.get(subject) ?? [])
        for (const key of other.items(side).length > 0 ? other.targets(side) : []) append(index, key, other);
    }
    return (index.get(target) ?? []).filter(
      ({ resource }) => resource !== holder.resource && !estate.areApart(resource, holder.resource),
    );
  };
}

/** `attachedTo` are those who get a new policy: it gives them nothing that they had by other means. */
function newOpenings(
  holder: Holder,
  neighbours: Neighbours,
  estate: Estate,
  attachedTo: string[],
): Worsening[] {
  const after = holder.items("after");
  if (after.length === 0) return [];
  const heldFor = (target: string) =>
    neighbours(holder, "before", target).flatMap((other) => other.items("before"));
  return holder.targets("after").flatMap((target) => {
    const own = holder.targets("before").includes(target) ? holder.items("before") : [];
    const before = [...own, ...heldFor(target)];
    return (attachedTo.length > 0 ? attachedTo.map(heldFor) : [[]]).flatMap((more) =>
      holder.check.worse({ before: [...before, ...more], own, after, estate }),
    );
  });
}

function lostProtections(holder: Holder, neighbours: Neighbours, estate: Estate): Worsening[] {
  const { resource, check, on } = holder;
  if (!resource.change.before) {
    // A new resource overrides what its target said itself, and succeeds one that is destroyed.
    const before = holder
      .targets("after")
      .flatMap((target) => neighbours(holder, "before", target))
      .filter((other) => !other.on && ((on && !check.addsUp) || other.does("delete")))
      .flatMap((other) => other.items("before"));
    return before.length > 0 ? check.worse({ before, own: [], after: holder.items("after"), estate }) : [];
  }
  const own = holder.items("before");
  if (own.length === 0 || (!on && !resource.change.after) || estate.losesTarget(resource, on)) return [];
  return holder.targets("before").flatMap((target) => {
    // An unchanged resource may only mirror the setting, as a bucket does its versioning.
    const heirs = neighbours(holder, "after", target).filter(
      (other) =>
        other.does("create") ||
        (other.does("update") &&
          check.worse({ before: other.items("after"), own: [], after: other.items("before"), estate })
            .length > 0),
    );
    const kept = holder.targets("after").includes(target) ? holder.items("after") : [];
    const after = [...kept, ...heirs.flatMap((heir) => heir.items("after"))];
    return check.worse({ before: own, own, after, estate });
  });
}
