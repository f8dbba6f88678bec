// Checks of the roles that Google Cloud and Azure give to members.
import { listed } from "../findings.ts";
import { groupBy } from "../groups.ts";
import { allAt, textsAt } from "./attributes.ts";
import { documentsIn, UNKNOWN_POLICY } from "./policies/statements.ts";
import type { Check, Comparison, Worsening } from "./rule.ts";
import { isUnknown, matches, UNKNOWN } from "./unknown.ts";

interface Binding {
  role: string;
  member: string;
  condition: string;
  /** In Azure, the ID of what the role is for, which includes all that is below it. */
  scope?: string;
}

const EVERYONE = ["allUsers", "allAuthenticatedUsers"];
const GOOGLE_ADMIN =
  /^roles\/(owner|editor|admin|writer|\w+\.admin|iam\.(security|role|organizationRole|serviceAccount|serviceAccountKey)Admin|resourcemanager\.\w+Admin)$/;

/** The IDs of built-in roles are the same in every tenant. */
const AZURE_ADMINS = new Map([
  ["8e3af657-a8ff-443c-a75c-2fe8c4bcb635", "Owner"],
  ["b24988ac-6180-42a0-ab88-20f7382dd24c", "Contributor"],
  ["18d7d88d-d35e-4fb5-a5c3-7773c20a72d9", "User Access Administrator"],
  ["f58310d9-a9f6-439a-9e8d-f62e7b41a168", "Role Based Access Control Administrator"],
]);

const AZURE_ADMIN_NAME = /\b(Owner|Administrator|Cluster Admin( Role)?)$/i;

/** Roles that include every other that is reported, so that a step down from them is no risk. */
const OWNERS = ["roles/owner", "Owner"];

function bindingsOf(values: unknown, members: string): Binding[] {
  const [role = UNKNOWN] = textsAt(values, "role");
  const condition = textsAt(values, "condition.expression").join();
  return textsAt(values, members).map((member) => ({ role, member, condition }));
}

/** A step down is from an owner, or to reading what one could manage. */
function includesRole(wide: string, narrow: string): boolean {
  const managed = /^(.+)(admin|editor|owner)$/i.exec(wide)?.[1];
  return (
    [narrow, ...OWNERS].includes(wide) ||
    (managed !== undefined && /^(viewer|reader)$/i.test(narrow.replace(managed, "")))
  );
}

function includesScope({ scope: wide }: Binding, { scope: narrow }: Binding): boolean {
  return wide === undefined || `${narrow}/`.startsWith(`${wide}/`);
}

function newBindings({ before, own, after }: Comparison<Binding>): Binding[] {
  // A member or a scope that is replaced has an unknown name.
  const gone = own.filter((was) => !after.some(({ member }) => member === was.member));
  return after.filter((now) => {
    const members = now.member === "allAuthenticatedUsers" ? EVERYONE : [now.member];
    const earlier = isUnknown(now.member) ? gone : before.filter(({ member }) => members.includes(member));
    return !earlier.some(
      (was) =>
        includesRole(was.role, now.role) &&
        ["", now.condition].includes(was.condition) &&
        (isUnknown(now.scope) ? own.includes(was) : includesScope(was, now)),
    );
  });
}

function adminRoles(bindings: Binding[]): Worsening[] {
  return Array.from(
    groupBy(bindings, ({ role }) => role),
    ([role, given]) => {
      const members = given.map(({ member }) => (isUnknown(member) ? "a new member" : member));
      const message = `Grants ${listed([role])} to ${listed([...new Set(members)])}.`;
      return { kind: "broad-permissions", message, discreet: "Grants an admin role." };
    },
  );
}

const GOOGLE: Pick<Check<Binding>, "subject" | "worse"> = {
  subject: "Google roles",
  worse(comparison) {
    const added = newBindings(comparison);
    const open = added.filter(({ member }) => EVERYONE.includes(member));
    const roles = listed([...new Set(open.map(({ role }) => (isUnknown(role) ? "a role" : role)))]);
    const toAll: Worsening = {
      kind: "public-access",
      message: `Grants ${roles} to anyone.`,
      discreet: "Grants a role to anyone.",
    };
    return [
      ...(open.length > 0 ? [toAll] : []),
      ...adminRoles(added.filter(({ role }) => GOOGLE_ADMIN.test(role))),
      ...(added.some(({ condition }) => condition === UNREAD) ? [UNKNOWN_POLICY] : []),
    ];
  },
};

const UNREAD = `${UNKNOWN}policy`;

function isNotable({ role, member }: Binding): boolean {
  return GOOGLE_ADMIN.test(role) || EVERYONE.includes(member);
}

export function googleMembers(members: "member" | "members"): Check<Binding> {
  return {
    ...GOOGLE,
    attributes: ["role", members, "condition.expression"],
    read: ({ values }) => bindingsOf(values, members).filter(isNotable),
  };
}

export const GOOGLE_POLICY: Check<Binding> = {
  ...GOOGLE,
  attributes: ["policy_data"],
  fromCode: ["policy_data"],
  read: (reading) =>
    reading.estate.unknownPolicies
      .textsOf(reading, "policy_data")
      .flatMap((text) =>
        documentsIn(text).flatMap((document) =>
          allAt(document, "bindings").flatMap((binding) =>
            isUnknown(binding)
              ? { role: UNKNOWN, member: UNKNOWN, condition: UNREAD }
              : bindingsOf(binding, "members").filter(isNotable),
          ),
        ),
      ),
};

export const AZURE_ASSIGNMENT: Check<Binding> = {
  subject: "Azure roles",
  attributes: ["role_definition_name", "role_definition_id", "principal_id", "condition", "scope"],
  read({ values }) {
    const [name = "", id = ""] = ["role_definition_name", "role_definition_id"].map((path) =>
      textsAt(values, path).join(),
    );
    const role =
      [...AZURE_ADMINS].find(
        ([known, role]) => id.toLowerCase().endsWith(known) || name.toLowerCase() === role.toLowerCase(),
      )?.[1] ?? AZURE_ADMIN_NAME.exec(name)?.input;
    const [member = UNKNOWN] = textsAt(values, "principal_id");
    const scope = textsAt(values, "scope").join().toLowerCase();
    return role ? [{ role, member, scope, condition: textsAt(values, "condition").join() }] : [];
  },
  worse: (comparison) => adminRoles(newBindings(comparison)),
};

export const AZURE_DEFINITION: Check<string> = {
  subject: "Azure actions",
  attributes: ["permissions.actions", "permissions.data_actions"],
  read: ({ values }) =>
    textsAt(values, "permissions.actions", "permissions.data_actions").filter((action) =>
      /^([^/]+\/)?\*(\/write)?$/.test(action),
    ),
  worse({ before, after }) {
    const added = after.filter(
      (action) => !before.some((was) => matches(was.toLowerCase(), action.toLowerCase())),
    );
    const message = added.includes("*") ? "Allows every action (*)." : `Allows ${listed(added)}.`;
    return added.length > 0
      ? [{ kind: "broad-permissions", message, discreet: "Allows a wildcard action." }]
      : [];
  },
};
