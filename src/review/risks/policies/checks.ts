// What makes an AWS policy broader.
import { listed } from "../../findings.ts";
import { groupBy } from "../../groups.ts";
import { child } from "../../values.ts";
import { allAt, isSensitive } from "../attributes.ts";
import { isAnywhere } from "../networks.ts";
import type { Check, Comparison, Reading, Worsening } from "../rule.ts";
import { isUnknown, matches, mayBeAnything, UNKNOWN, UNKNOWN_NAME } from "../unknown.ts";
import {
  ESCALATING_ACTIONS,
  LOG_DELIVERY_ACCOUNTS,
  managedPolicy,
  NARROWING_KEY,
  SHARED_ISSUER,
} from "./aws-names.ts";
import {
  accountOf,
  accountsOf,
  type Condition,
  Coverage,
  grantsOf,
  includesActions,
  type Statement,
  statementsIn,
  UNKNOWN_POLICY,
} from "./statements.ts";

/** Why a grant is a risk: a sentence around the names that the grants with this reason give. */
interface Reason {
  sentence: string;
  name?: string;
}

interface Context extends Comparison<Statement> {
  coverage: Coverage;
  /** The root's own accounts, and those that were admitted before. */
  accounts: Set<string>;
}

type Judge = (grant: Statement, context: Context) => Reason | undefined;

const UNCERTAIN: Reason = { sentence: UNKNOWN_POLICY.message };
const DISCREET = "Broadens a policy that has sensitive values.";
const TO_ANYONE = "Allows NAMES to any principal.";
const READING = /^[^:]+:(describe|list|get(?!object|secret|parameter|item)|view|search|lookup)/i;

const actionOf = ({ actions }: Statement) => (actions.except ? "*" : (actions.names[0] ?? ""));
const principalOf = ({ principals }: Statement) => (principals.except ? "*" : (principals.names[0] ?? ""));
const isEverywhere = ({ resources }: Statement) =>
  resources.except === true || /^(\*|arn:[^:]*:[^:]*(:\*?)*:\*(\/\*)?)$/.test(resources.names[0] ?? "");

/** Values that a stranger's request can have too. */
const WILD = [
  /^[*?:/]*$|^(o|vpce?)-\*$/,
  /^arn:[^:]*:[^:]*:[^:]*:\*(:|$)|^arn:[^:]*:s3:::\*$/,
  // A token's subject, with any owner.
  /^(repo:|project_path:|organization:)([*?:/]*$|\*[:/])|^\*:(ref|environment|pull_request)/,
];

function isWild(value: string): boolean {
  return WILD.some((pattern) => pattern.test(value)) || isAnywhere(value);
}

/** "IfExists" and "ForAllValues" pass a request that lacks the key. */
function limits({ operator, values }: Condition): boolean {
  return !/not|null|ifexists|forallvalues/.test(operator) && values.length > 0 && !values.some(isWild);
}

/** Whether one of the statements denies it to all but known accounts, resources or networks. */
function isDeniedToStrangers(grant: Statement, statements: Statement[], coverage: Coverage): boolean {
  const excludes = ({ key, operator, values }: Condition) =>
    NARROWING_KEY.test(key) && /not/.test(operator) && !values.some(isWild);
  return statements.some(
    (deny) =>
      deny.denies && deny.conditions.every(excludes) && coverage.all({ ...deny, conditions: [] }, grant),
  );
}

function isNarrowed(grant: Statement, { after, coverage }: Context): boolean {
  return (
    grant.conditions.some((condition) => NARROWING_KEY.test(condition.key) && limits(condition)) ||
    isDeniedToStrangers(grant, after, coverage)
  );
}

const wildcardAction: Judge = (grant) => {
  const action = actionOf(grant);
  const where = isEverywhere(grant) && principalOf(grant) === "" ? " on every resource" : "";
  if (grant.policy) return { sentence: "Attaches NAMES.", name: grant.policy };
  if (grant.actions.except) return { sentence: `Allows every action but a few (NotAction)${where}.` };
  if (/^\*(:\*)?$/.test(action)) return { sentence: `Allows every action (*)${where}.` };
  if (isUnknown(action)) return UNCERTAIN;
  const isBroad =
    action.endsWith(":*") ||
    (/^iam:.*\*/i.test(action) && !READING.test(action) && !/^iam:(generate|simulate)/i.test(action));
  return isBroad ? { sentence: `Allows NAMES${where}.`, name: action } : undefined;
};

/** Many actions take no resource but "*", so it counts only where it was narrower, or lets one become an admin. */
const everyResource: Judge = (grant, { own }) => {
  const action = actionOf(grant);
  if (!isEverywhere(grant) || grant.conditions.length > 0 || READING.test(action)) return undefined;
  const wasNarrower = own.some(
    (was) =>
      !was.denies &&
      was.actions.names.includes(action) &&
      !was.actions.except &&
      !grantsOf(was).some(isEverywhere),
  );
  const escalates = ESCALATING_ACTIONS.some((name) => matches(action.toLowerCase(), name.toLowerCase()));
  return wasNarrower || escalates ? { sentence: "Allows NAMES on every resource.", name: action } : undefined;
};

const anyPrincipal =
  (sentence: string): Judge =>
  (grant, context) => {
    const principal = principalOf(grant);
    // Text around an unknown part makes it an ARN, in which AWS allows no wildcard.
    const isOpen =
      principal === "*" || (mayBeAnything(principal) && !/^(Service|Federated) |arn:/.test(principal));
    if (!isOpen || isNarrowed(grant, context)) return undefined;
    const action = actionOf(grant);
    return principal === "*"
      ? { sentence, name: isUnknown(action) ? "actions" : action === "*" ? "every action" : action }
      : UNCERTAIN;
  };

const otherAccount: Judge = (grant, { before, estate, accounts }) => {
  const account = accountsOf(grant).find((id) => !accounts.has(id) && !LOG_DELIVERY_ACCOUNTS.has(id));
  // With no account to compare it with, it is most likely the root's own.
  if (!account || (estate.accounts.size === 0 && before.length === 0)) return undefined;
  return { sentence: "Gives account NAMES access.", name: account };
};

const droppedCondition: Judge = (grant, context) => {
  const { own, coverage } = context;
  const earlier = own.filter(
    (was) =>
      !was.denies &&
      includesActions(was, grant) &&
      coverage.principals(was, grant) &&
      coverage.resources(was, grant),
  );
  const isLifted =
    earlier.length > 0 && earlier.every((was) => isNarrowed(was, context)) && !isNarrowed(grant, context);
  return isLifted && !isUnknown(actionOf(grant))
    ? { sentence: "Drops the condition that limited who may use NAMES.", name: actionOf(grant) }
    : undefined;
};

const anyIdentity: Judge = (grant) => {
  const named = [principalOf(grant), ...grant.conditions.map(({ key }) => key)];
  const issuer = named.map((text) => SHARED_ISSUER.exec(text)?.[0]).find(Boolean);
  const isLimited = grant.conditions.some(
    // These tokens always have a subject, so ForAllValues is as good as none.
    (condition) =>
      !/:(aud|iss)$/.test(condition.key) &&
      limits({ ...condition, operator: condition.operator.replace("forallvalues", "") }),
  );
  return issuer && !isLimited && principalOf(grant).startsWith("Federated ")
    ? { sentence: "Lets any user of NAMES assume the role.", name: issuer }
    : undefined;
};

const widerTrust: Judge = (grant, { before, coverage, estate }) => {
  const principal = principalOf(grant);
  const earlier = before.filter((was) => !was.denies && coverage.principals(was, grant));
  // Another action, such as sts:TagSession, lets nobody else in.
  if (earlier.some((was) => coverage.conditions(was, grant))) return undefined;
  if (earlier.length > 0) return { sentence: "Loosens the conditions for assuming the role." };
  const foreign = accountsOf(grant).find((account) => !estate.accounts.has(account));
  if (principal.startsWith("Service ") || (before.length === 0 && !foreign)) return undefined;
  const account = principal === "*" ? foreign : principal.endsWith(":root") && accountOf(principal);
  const other =
    isUnknown(principal) || principal === "*" ? "another principal" : principal.replace(/^\w+ /, "");
  return { sentence: "Lets NAMES assume the role.", name: account ? `account ${account}` : other };
};

/** Every key has this statement by default. It only lets the account's own IAM policies decide. */
function isDefaultKeyGrant(grant: Statement, { before, after, estate }: Context): boolean {
  const principal = principalOf(grant);
  const isRoot = /^AWS .*:root$/s.test(principal);
  if (!isRoot && principal !== `AWS ${UNKNOWN_NAME}`) return false;
  const account = accountOf(principal);
  if (isRoot && (account === undefined || estate.accounts.has(account))) return true;
  const admins = [...(isRoot ? before : []), ...after]
    .filter(({ denies, actions }) => !denies && actions.names.includes("kms:*"))
    .flatMap(({ principals }) => principals.names);
  // AWS refuses a policy that locks its author out, so a sole admin is the key's own account.
  return admins.length > 0 && admins.every((admin) => admin === principal);
}

function judged(
  judges: Judge[],
  comparison: Comparison<Statement>,
  isExempt?: (grant: Statement, context: Context) => boolean,
): Worsening[] {
  const { before, own, after, estate } = comparison;
  const coverage = new Coverage(own, after);
  const admitted = before.filter(({ denies }) => !denies).flatMap(accountsOf);
  const context = { ...comparison, coverage, accounts: new Set([...estate.accounts, ...admitted]) };
  const reasons = after
    .filter(({ denies }) => !denies)
    .flatMap(grantsOf)
    .flatMap((grant) => {
      const reason = judges.reduce<Reason | undefined>((found, judge) => {
        const next = found && found !== UNCERTAIN ? found : judge(grant, context);
        return next ?? found;
      }, undefined);
      const isOld = () =>
        before.some((was) => !was.denies && coverage.all(was, grant)) &&
        (!isDeniedToStrangers(grant, own, coverage) || isDeniedToStrangers(grant, after, coverage));
      if (!reason || isExempt?.(grant, context) || isOld()) return [];
      return grant.isSensitive ? { sentence: DISCREET } : reason;
    });
  return Array.from(
    groupBy(reasons, ({ sentence }) => sentence),
    ([sentence, group]): Worsening => {
      if (sentence === UNCERTAIN.sentence) return UNKNOWN_POLICY;
      const names = listed([...new Set(group.flatMap(({ name }) => name ?? []))]);
      return {
        kind: "broad-permissions",
        message: sentence.replace("NAMES", () => names),
        discreet: DISCREET,
      };
    },
  );
}

function reading(attribute: string): Pick<Check<Statement>, "attributes" | "fromCode" | "read"> {
  return {
    attributes: [attribute],
    fromCode: [attribute],
    read: (resource) => resource.estate.unknownPolicies.textsOf(resource, attribute).flatMap(statementsIn),
  };
}

const PERMISSIONS: Pick<Check<Statement>, "subject" | "worse"> = {
  subject: "permissions",
  worse: (comparison) =>
    judged([wildcardAction, everyResource], {
      ...comparison,
      // An unreadable statement has an unknown principal, which such a policy never has.
      after: comparison.after.map((statement) => ({ ...statement, principals: { names: [""] } })),
    }),
};

/** A policy of a role, user or group. */
export function identityPolicy(attribute: string): Check<Statement> {
  return { ...PERMISSIONS, ...reading(attribute) };
}

/** Managed policies by their ARNs: those of AWS, and those that the root already has. */
export function attachedPolicies(attribute: string): Check<Statement> {
  const fromRoot = ({ resource, side, estate }: Reading) =>
    estate
      .namedBy(resource, side, { type: "aws_iam_policy", attribute })
      // A new policy is judged itself.
      .filter(({ change }) => change.before && change[side])
      .flatMap((policy) => {
        const text = child(policy.change[side], "policy") ?? child(policy.change.before, "policy");
        const statements = typeof text === "string" ? statementsIn(text) : [];
        return statements.map((statement) => ({ ...statement, isSensitive: isSensitive(policy, "policy") }));
      });
  return {
    ...PERMISSIONS,
    attributes: [attribute],
    fromCode: [attribute],
    read: (resource) => [
      ...resource.estate.unknownPolicies.textsOf(resource, attribute).flatMap(managedPolicy),
      ...fromRoot(resource),
    ],
  };
}

export function trustPolicy(attribute: string): Check<Statement> {
  return {
    subject: "trust",
    ...reading(attribute),
    worse: (comparison) => {
      const open = anyPrincipal("Lets any AWS account assume the role.");
      return judged(
        [
          (grant, context) =>
            open(grant, context) ?? anyIdentity(grant, context) ?? widerTrust(grant, context),
        ],
        comparison,
      );
    },
  };
}

/** The policy of a bucket, key, queue or the like. `whenPublic` is said too if it lets anyone in. */
export function resourcePolicy(
  attribute: string,
  o: { whenPublic?: string; isKey?: boolean } = {},
): Check<Statement> {
  const toAnyone = anyPrincipal(TO_ANYONE);
  return {
    subject: "resource policy",
    ...reading(attribute),
    worse(comparison) {
      const found = judged(
        [toAnyone, wildcardAction, otherAccount, droppedCondition],
        comparison,
        o.isKey ? isDefaultKeyGrant : undefined,
      );
      const isPublic = o.whenPublic && judged([toAnyone], comparison).some(({ uncertain }) => !uncertain);
      return o.whenPublic && isPublic ? [{ kind: "public-access", message: o.whenPublic }, ...found] : found;
    },
  };
}

/** Whether a Deny is still there, perhaps edited. One that turns on other things, such as TLS, is another. */
function succeeds(now: Statement, deny: Statement): boolean {
  const isAlike = now.conditions.some(
    ({ key }) => isUnknown(key) || deny.conditions.some((was) => was.key === key),
  );
  return now.denies && includesActions(now, deny) && (now.conditions.length === 0 || isAlike);
}

/** A risk when an action that was denied no longer is. */
export function denials(attribute: string): Check<Statement> {
  const policy = reading(attribute);
  return {
    subject: "denials",
    isProtection: true,
    ...policy,
    // The provider fills in an optional policy that the code leaves to another resource.
    read: (resource) => {
      const statements = policy.read(resource);
      const isLeftOpen = statements.length === 0 && allAt(resource.values, attribute).includes(UNKNOWN);
      return isLeftOpen ? statementsIn(UNKNOWN) : statements;
    },
    worse({ before, after }) {
      // An unreadable policy has its own risk.
      if (after.some(({ actions }) => actions.names.some(isUnknown))) return [];
      const lifted = before
        .filter(({ denies }) => denies)
        .flatMap(grantsOf)
        .filter((deny) => !after.some((now) => succeeds(now, deny)));
      const message = `No longer denies ${listed([...new Set(lifted.map(actionOf))])}.`;
      return lifted.length > 0
        ? [{ kind: "broad-permissions", message, discreet: "Removes a Deny from a policy." }]
        : [];
    },
  };
}

export function identityDenials(attribute: string): Check<Statement> {
  return { ...denials(attribute), addsUp: true };
}
