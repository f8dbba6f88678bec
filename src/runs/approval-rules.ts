// Which approval rules a list of changes triggers.
import picomatch from "picomatch";
import { z } from "zod";
import { addressPattern } from "../review/address-pattern.ts";
import { stepsOf } from "../review/address.ts";
import { actionSchema, actionsIn, type Action, type Change } from "../review/changes.ts";
import { groupBy } from "../review/groups.ts";
import { riskKindSchema, type Risk, type RiskKind } from "../review/risks/risk.ts";
import { hashOf } from "../support/hash.ts";

const SHOWN = 5;

/** One change must meet all that are given. */
export interface Condition {
  types?: string[];
  addresses?: string[];
  actions?: Action[];
  risks?: RiskKind[];
}

export interface ApprovalRule extends Condition {
  name?: string;
  approvers: string[];
  approvals: number;
}

const triggerSchema = z.object({
  address: z.string(),
  /** Absent for a risk in something that the plan only reads. */
  action: actionSchema.optional(),
  /** Those that the rule asks about. */
  risks: z.array(riskKindSchema).optional(),
});
export type Trigger = z.output<typeof triggerSchema>;

const matchSchema = z.object({ count: z.number(), shown: z.array(triggerSchema) });
export type Match = z.output<typeof matchSchema>;

/** By `conditionKey`, for every rule that the changes were judged by, met or not. */
export const ruleMatchesSchema = z.record(z.string(), matchSchema);
export type RuleMatches = z.output<typeof ruleMatchesSchema>;

/** Who approves is no part of it, so a plan's matches outlast a change of people. */
export function conditionKey({ types, addresses, actions, risks }: Condition): string {
  return hashOf([types, addresses, actions, risks].map((given) => given?.toSorted() ?? [])).slice(0, 16);
}

/** The lists must be whole and unmasked, since a rule may name a key that is also a secret. Only `mask`ed addresses are kept. */
export function matchRules(
  rules: Condition[],
  { changes, risks = [], countsAs = [] }: { changes: Change[]; risks?: Risk[]; countsAs?: Action[] },
  mask: (address: string) => string,
): RuleMatches | undefined {
  if (rules.length === 0) return undefined;
  const risksAt = groupBy(risks, ({ address }) => address);
  const changed = new Set(changes.map(({ address }) => address));
  const subjects: Subject[] = [
    ...changes.map((change) => ({ ...change, actions: [...actionsIn(change), ...countsAs] })),
    ...[...risksAt.keys()].flatMap((address) => (changed.has(address) ? [] : { address, actions: [] })),
  ];
  const matches = rules.map((rule) => {
    const asked = (address: string) =>
      rule.risks?.filter((kind) => risksAt.get(address)?.some((risk) => risk.kind === kind));
    const isMeant = testFor(rule);
    const found = subjects.filter((one) => asked(one.address)?.length !== 0 && isMeant(one));
    const shown = found
      .slice(0, SHOWN)
      .map(({ address, action }) => ({ address: mask(address), action, risks: asked(address) }));
    return [conditionKey(rule), { count: found.length, shown }] as const;
  });
  return Object.fromEntries(matches);
}

type Subject = Pick<Trigger, "address" | "action"> & { from?: string; actions: Action[] };

function testFor({ types, addresses, actions }: Condition): (subject: Subject) => boolean {
  const isType = types && picomatch(types, { nocase: true, nonegate: true });
  const patterns = addresses?.map(addressPattern);
  const isAt = (address: string) =>
    (isType?.(typeOf(address)) ?? true) &&
    (patterns?.some((pattern) => pattern?.test(address) ?? true) ?? true);
  return (subject) =>
    (actions?.some((action) => subject.actions.includes(action)) ?? true) &&
    // Or a move would take a resource from under its rule.
    (isAt(subject.address) || (subject.from !== undefined && isAt(subject.from)));
}

function typeOf(address: string): string {
  return stepsOf(address).at(-1)?.name.split(".").at(-2) ?? "";
}

/** Its name, or else its condition in the words of tfchat.yml. */
export function ruleLabel({ name, types, addresses, actions, risks }: ApprovalRule): string {
  const given = Object.entries({ types, addresses, actions, risks });
  return name ?? given.flatMap(([key, values]) => (values ? `${key}: ${values.join(", ")}` : [])).join("; ");
}
