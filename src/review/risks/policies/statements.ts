// AWS policy documents, and whether one statement allows all that another does.
import { child, isObject, keysOf } from "../../values.ts";
import { allAt, textsAt } from "../attributes.ts";
import type { Worsening } from "../rule.ts";
import { isUnknown, matches, mayBeAnything, mayBecome, UNKNOWN } from "../unknown.ts";

export const UNKNOWN_POLICY: Worsening = {
  kind: "broad-permissions",
  message: "The policy is not known until the apply, so a wildcard cannot be ruled out.",
  uncertain: true,
};

/** Some names, or with `except` all but them, as in NotAction. */
export interface Names {
  names: string[];
  except?: boolean;
}

export interface Condition {
  /** Both in lower case. */
  operator: string;
  key: string;
  values: string[];
}

export interface Statement {
  denies: boolean;
  /** Like "AWS arn:aws:iam::123456789012:root" or "Service ec2.amazonaws.com". Everyone is "*". */
  principals: Names;
  actions: Names;
  resources: Names;
  conditions: Condition[];
  /** The managed policy that it stands for. */
  policy?: string;
  /** It is of another resource's policy, which is marked as sensitive. */
  isSensitive?: boolean;
}

export const EVERYTHING: Names = { names: ["*"] };

/** What a policy's text holds: one document, several if the code chooses among them, or UNKNOWN. */
export function documentsIn(text: string): unknown[] {
  try {
    // oxlint-disable-next-line no-control-regex -- The marks of unknown values are control characters.
    const escaped = text.replaceAll(/[\0-\u0008]/g, (mark) => JSON.stringify(mark).slice(1, -1));
    return allAt(JSON.parse(escaped)).map((document) => (isObject(document) ? document : UNKNOWN));
  } catch {
    return text.trim() === "" ? [] : [UNKNOWN];
  }
}

export function statementsIn(text: string): Statement[] {
  return documentsIn(text).flatMap(writtenStatements).map(statementOf);
}

export function writtenStatements(document: unknown): unknown[] {
  return keysOf(document).some(isUnknown) ? [UNKNOWN] : allAt(document, "Statement");
}

function statementOf(written: unknown): Statement {
  if (!isObject(written) || keysOf(written).some(isUnknown)) {
    const anything = { names: [UNKNOWN] };
    return { denies: false, principals: anything, actions: anything, resources: EVERYTHING, conditions: [] };
  }
  const namesOf = (key: string, read: (value: unknown) => string[], absent: Names): Names => {
    const [names, excepted] = [read(written[key]), read(written[`Not${key}`])];
    if (excepted.length > 0) return { names: excepted, except: true };
    return names.length > 0 ? { names } : absent;
  };
  const texts = (value: unknown) => textsAt(value, "");
  return {
    denies: textsAt(written, "Effect").join().toLowerCase() === "deny",
    principals: namesOf("Principal", principalsIn, { names: [""] }),
    actions: namesOf("Action", texts, { names: [] }),
    resources: namesOf("Resource", texts, EVERYTHING),
    conditions: conditionsIn(written.Condition),
  };
}

function principalsIn(value: unknown): string[] {
  return allAt(value).flatMap((principal) => {
    if (!isObject(principal)) return principal === "*" ? "*" : UNKNOWN;
    return keysOf(principal).flatMap((type) =>
      textsAt(principal[type], "").map((name) => {
        if (name === "*") return name;
        // AWS itself rewrites an account's ID in this way.
        return `${type} ${name.replace(/^(?:arn:[\w-]+:iam::)?(\d{12})(?::root)?$/, "arn:aws:iam::$1:root")}`;
      }),
    );
  });
}

function conditionsIn(value: unknown): Condition[] {
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([operator, tests]) =>
    (isObject(tests) ? keysOf(tests) : []).map((key) => ({
      operator: operator.toLowerCase(),
      key: key.toLowerCase(),
      values: textsAt(child(tests, key), ""),
    })),
  );
}

export function accountOf(principal: string): string | undefined {
  return /^AWS arn:[^:]+:(?:iam|sts)::(\d{12}):/.exec(principal)?.[1];
}

/** The accounts that a statement admits: by name, or by a condition on any principal. */
export function accountsOf({ principals, conditions }: Statement): string[] {
  const admitted = conditions
    .filter(({ key, operator }) => /^aws:principal(account|arn)$/.test(key) && !/not/.test(operator))
    .flatMap(({ values }) => principalsIn({ AWS: values }));
  return principals.names
    .flatMap((name) => (name === "*" ? admitted : name))
    .flatMap((name) => accountOf(name) ?? []);
}

/** One statement for each principal, action and resource. */
export function grantsOf(statement: Statement): Statement[] {
  const each = (all: Names): Names[] => (all.except ? [all] : all.names.map((name) => ({ names: [name] })));
  return each(statement.principals).flatMap((principals) =>
    each(statement.actions).flatMap((actions) =>
      each(statement.resources).map((resources) => ({ ...statement, principals, actions, resources })),
    ),
  );
}

type Covers = (wide: string, narrow: string) => boolean;

const coversAction: Covers = (wide, narrow) =>
  matches(wide.toLowerCase().replace("*:*", "*"), narrow.toLowerCase());

const coversPrincipal: Covers = (wide, narrow) =>
  wide === "*" ||
  wide === narrow ||
  (wide.endsWith(":root") && accountOf(wide) !== undefined && accountOf(wide) === accountOf(narrow));

function includes(wide: Names, narrow: Names, covers: Covers): boolean {
  const within = (name: string, { names }: Names) =>
    (!isUnknown(name) && names.includes(name)) || names.some((other) => covers(other, name));
  if (!wide.except)
    return narrow.except ? within("*", wide) : narrow.names.every((name) => within(name, wide));
  if (narrow.except) return wide.names.every((name) => within(name, narrow));
  return (
    narrow.names.every((name) => !isUnknown(name) && !within(name, wide)) &&
    !wide.names.some((name) => within(name, narrow))
  );
}

export function includesActions(wide: Statement, narrow: Statement): boolean {
  return includes(wide.actions, narrow.actions, coversAction);
}

/** Compares the statements of a policy after a change with those before it. */
export class Coverage {
  /** Names that the policy no longer has. An unknown name may be one of them, of a resource that is replaced. */
  readonly #gone: Set<string>;

  constructor(before: Statement[], after: Statement[]) {
    const namesIn = (statements: Statement[]) =>
      statements.flatMap(({ principals, resources, conditions }) => [
        ...principals.names,
        ...resources.names,
        ...conditions.flatMap(({ key, values }) => [key, ...values]),
      ]);
    const kept = new Set(namesIn(after));
    this.#gone = new Set(namesIn(before).filter((name) => !kept.has(name)));
  }

  all(wide: Statement, narrow: Statement): boolean {
    return (
      includesActions(wide, narrow) &&
      this.principals(wide, narrow) &&
      this.resources(wide, narrow) &&
      this.conditions(wide, narrow)
    );
  }

  principals(wide: Statement, narrow: Statement): boolean {
    return includes(
      wide.principals,
      narrow.principals,
      (was, now) => coversPrincipal(was, now) || (!mayBeAnything(now) && this.#mayBe(was, now)),
    );
  }

  resources(wide: Statement, narrow: Statement): boolean {
    return includes(
      wide.resources,
      narrow.resources,
      (was, now) => matches(was, now) || this.#mayBe(was, now),
    );
  }

  /** Whether every condition of `wide` holds whenever those of `narrow` do. */
  conditions(wide: Statement, narrow: Statement): boolean {
    return wide.conditions.every((was) =>
      narrow.conditions.some(
        (now) => (was.key === now.key || this.#mayBe(was.key, now.key)) && this.#implies(now, was),
      ),
    );
  }

  #implies(now: Condition, was: Condition): boolean {
    const isSame = (one: string, other: string) => one === other || this.#mayBe(one, other);
    if (/not/.test(was.operator))
      return (
        was.operator === now.operator &&
        was.values.every((old) => now.values.some((value) => isSame(old, value)))
      );
    const isLiteral = now.values.every((value) => !/[*?]/.test(value));
    const base = ({ operator }: Condition) => operator.replace(/like|equals/, "");
    if (![base(was), base(was).replace(/^forallvalues:|ifexists$/g, "")].includes(base(now))) return false;
    const isPattern = /like|arn/.test(was.operator);
    if (!isPattern && /like/.test(now.operator) && !isLiteral) return false;
    return now.values.every((value) =>
      was.values.some((old) => isSame(old, value) || (isPattern && matches(old, value))),
    );
  }

  #mayBe(was: string, now: string): boolean {
    return isUnknown(now) && this.#gone.has(was) && mayBecome(now, was);
  }
}
