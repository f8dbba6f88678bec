// Changes that look like a risk and are none, and the reverse.
import { expect, test } from "vitest";
import { parsePlan } from "../../../src/review/plan-json.ts";
import { created, destroyed, entry, planText, reviewOf } from "../plans.ts";
import { risksOf } from "./judge.ts";

const messages = (...entries) => reviewOf(entries).risks.map(({ message }) => message);
const updated = (type, before, after, same = {}) =>
  entry(`${type}.it`, ["update"], { before: { ...same, ...before }, after: { ...same, ...after } });
const change = (...rest: Parameters<typeof updated>) => messages(updated(...rest)).join(" ");
const policy = (...statements) =>
  JSON.stringify({ Statement: statements.map((statement) => ({ Effect: "Allow", ...statement })) });
const KNOWN = entry("aws_iam_user.a", ["no-op"], { before: { arn: "arn:aws:iam::123456789012:user/a" } });
const SSH = "Opens port 22 to the internet.";

test.each([
  [["0.0.0.0/1", "128.0.0.0/1"], ["0.0.0.0/0"], ""],
  [["0.0.0.0/1"], ["0.0.0.0/0"], SSH],
  [["0.0.0.0/1"], ["64.0.0.0/2"], ""],
  [["0.0.0.0/1"], ["128.0.0.0/1"], SSH],
  [["::/1", "8000::/1"], ["::/0"], ""],
  [["::/0"], ["0.0.0.0/0"], SSH],
  [[], ["224.0.0.0/4", "240.0.0.0/4", "fc00::/7"], ""],
])("SSH from %j to %j: %s", (before, after, expected) => {
  const from = (source_ranges) => ({ source_ranges, source_tags: ["bastion"] });
  const allow = [{ protocol: "tcp", ports: ["22"] }];
  expect(change("google_compute_firewall", from(before), from(after), { allow })).toBe(expected);
});

test.each([
  ["source_address_prefix", "0.0.0.0/0", "Internet", "Opens port 22 to the internet over IPv6."],
  ["source_address_prefix", "*", "0.0.0.0/0", ""],
  ["destination_address_prefix", "10.0.0.0/16", "10.0.1.4", ""],
  ["destination_address_prefix", "10.0.1.0/24", "10.0.0.0/16", SSH],
  ["destination_address_prefix", "VirtualNetwork", "10.0.1.0/24", ""],
  ["destination_address_prefix", "0.0.0.0/0", "*", ""],
])("an Azure rule's %s from %s to %s: %s", (name, before, after, expected) => {
  const rule = {
    network_security_group_name: "it",
    direction: "Inbound",
    access: "Allow",
    protocol: "Tcp",
    source_address_prefix: "*",
    destination_port_range: "22",
  };
  expect(change("azurerm_network_security_rule", { [name]: before }, { [name]: after }, rule)).toBe(expected);
});

test("an unknown protocol is not called every port", () => {
  const rule = { cidr_ipv4: "0.0.0.0/0", from_port: 22, to_port: 22 };
  expect(messages(created("aws_vpc_security_group_ingress_rule.a", rule, { ip_protocol: true }))).toEqual([
    "Opens a port that is not known until the apply to the internet.",
  ]);
});

const deny = (Action, Condition?) => ({ Effect: "Deny", Principal: "*", Action, Resource: "*", Condition });
const TLS = deny("s3:*", { Bool: { "aws:SecureTransport": "false" } });
const ENCRYPTED = deny("s3:PutObject", { Null: { "s3:x-amz-server-side-encryption": "true" } });
const outside = (...ids) => deny("s3:*", { StringNotEquals: { "aws:SourceVpce": ids } });

test.each([
  [[TLS, ENCRYPTED], [TLS], "No longer denies s3:PutObject."],
  [[TLS, outside("a")], [TLS], "No longer denies s3:*."],
  [[deny("s3:*")], [TLS], "No longer denies s3:*."],
  [[TLS, ENCRYPTED], [deny("s3:*")], ""],
  [[outside("a")], [outside("b")], ""],
])("one Deny does not stand in for another: %j to %j", (before, after, expected) => {
  const [was, now] = [before, after].map((statements) => ({ bucket: "it", policy: policy(...statements) }));
  expect(change("aws_s3_bucket_policy", was, now)).toBe(expected);
});

test("a Deny is missed in a policy that is an argument of its resource", () => {
  const [was, now] = [policy(deny("x:Delete")), policy()];
  const lost = "No longer denies x:Delete.";
  for (const type of ["aws_kms_key", "aws_sqs_queue", "aws_s3_bucket"])
    expect(change(type, { policy: was }, { policy: now })).toBe(lost);
  const inline = (text) => ({ name: "app", inline_policy: [{ policy: text }] });
  expect(change("aws_iam_role", inline(was), inline(now))).toBe(lost);

  // A role's policies add up, while a queue has only one.
  const unchanged = (address, values) => entry(address, ["no-op"], { before: values, after: values });
  expect(
    messages(
      unchanged("aws_iam_role.a", inline(was)),
      created("aws_iam_role_policy.a", { role: "app", policy: now }),
    ),
  ).toEqual([]);
  expect(
    messages(
      unchanged("aws_sqs_queue.a", { url: "queue", policy: was }),
      created("aws_sqs_queue_policy.a", { queue_url: "queue", policy: now }),
    ),
  ).toEqual([lost]);
});

test("a role that only mirrors its policies loses no Deny when it is replaced", () => {
  const before = { name: "app", inline_policy: [{ policy: policy(deny("x:Delete")) }] };
  const replaced = { before, after: { name: "app" }, after_unknown: { inline_policy: true } };
  expect(messages(entry("aws_iam_role.a", ["delete", "create"], replaced))).toEqual([]);
});

const anyone = (key, values) => ({
  Principal: "*",
  Action: "x:Get",
  Condition: { StringLike: { [key]: values } },
});

test.each([
  ["aws:SourceVpc", "vpc-*", "Allows x:Get to any principal."],
  ["aws:VpceOrgID", "o-a", ""],
  ["aws:PrincipalAccount", ["123456789012", "999988887777"], "Gives account 999988887777 access."],
  ["aws:PrincipalArn", "arn:aws:iam::999988887777:role/ci-*", "Gives account 999988887777 access."],
  ["aws:PrincipalArn", "arn:aws:iam::123456789012:role/ci-*", ""],
])("any principal with %s like %j: %s", (key, values, expected) => {
  const queue = created("aws_sqs_queue.a", { policy: policy(anyone(key, values)) });
  expect(messages(KNOWN, queue).join()).toBe(expected);
});

test("a new role may trust another account by a condition, or anyone's main branch", () => {
  const role = (statement) =>
    messages(KNOWN, created("aws_iam_role.a", { assume_role_policy: policy(statement) }));
  expect(role(anyone("aws:PrincipalAccount", "999988887777"))).toEqual([
    "Lets account 999988887777 assume the role.",
  ]);
  const issuer = "token.actions.githubusercontent.com";
  const github = (subject) =>
    role({
      ...anyone(`${issuer}:sub`, subject),
      Principal: { Federated: `arn:aws:iam::123456789012:oidc-provider/${issuer}` },
    });
  for (const subject of ["repo:*:ref:refs/heads/main", "repo:*/infra:*", "*:environment:prod"])
    expect(github(subject)).toEqual([`Lets any user of ${issuer} assume the role.`]);
  expect(github("repo:acme/*:ref:refs/heads/main")).toEqual([]);
});

test.each([
  "job-function/SystemAdministrator",
  "AdministratorAccess-Amplify",
  "AWSSSOMasterAccountAdministrator",
])("%s is an admin policy, and less than AdministratorAccess", (name) => {
  const attached = (path) => ({ role: "app", policy_arn: `arn:aws:iam::aws:policy/${path}` });
  const from = (path) => change("aws_iam_role_policy_attachment", attached(path), attached(name));
  expect(from("ReadOnlyAccess")).toBe(`Attaches ${name.split("/").at(-1)}.`);
  expect(from("AdministratorAccess")).toBe("");
});

test.each([
  ["AdministratorAccess", ["Attaches AdministratorAccess."]],
  ["ReadOnlyAccess", []],
])("%s is known by its name where it is looked up only at the apply", async (name, expected) => {
  const lookup = { after: { name }, after_unknown: { arn: true } };
  const plan = planText([
    entry("data.aws_iam_policy.it", ["read"], lookup, { mode: "data" }),
    created("aws_iam_role_policy_attachment.it", { role: "app" }, { policy_arn: true }),
  ]);
  const code = `data "aws_iam_policy" "it" { name = "${name}" }
    resource "aws_iam_role_policy_attachment" "it" { policy_arn = data.aws_iam_policy.it.arn }`;
  const risks = await risksOf(parsePlan(plan), { "main.tf": code });
  expect(risks.map(({ message }) => message)).toEqual(expected);
});

test("an admin of one EKS cluster is not yet an admin of another", () => {
  const admin = (cluster_name) => ({
    cluster_name,
    principal_arn: "ci",
    policy_arn: "x/AmazonEKSClusterAdminPolicy",
  });
  const type = "aws_eks_access_policy_association";
  const moved = (to) => messages(destroyed(`${type}.a`, admin("dev")), created(`${type}.b`, admin(to)));
  expect([moved("dev"), moved("prod")]).toEqual([[], ["Grants admin rights in the cluster."]]);
});

test("a backup rule without a lifecycle keeps its backups for ever", () => {
  const rules = (...days) => ({
    rule: days.map((day) => ({ lifecycle: day ? [{ delete_after: day }] : [] })),
  });
  expect(change("aws_backup_plan", rules(30, 365), rules(30, null))).toBe("");
  expect(change("aws_backup_plan", rules(30, null), rules(30, 7))).toBe(
    "Cuts the retention of backups from no limit to 30 days.",
  );
});

const GROUP = "/subscriptions/1/resourceGroups/app";

test.each([
  ["Contributor", "/subscriptions/1", "Contributor", GROUP, ""],
  ["Contributor", GROUP, "Contributor", GROUP.toLowerCase(), ""],
  ["Contributor", GROUP, "Contributor", "/subscriptions/1", "Grants Contributor to ann."],
  ["Contributor", GROUP, "Contributor", `${GROUP}2`, "Grants Contributor to ann."],
  ["Reader", GROUP, "Key Vault Administrator", GROUP, "Grants Key Vault Administrator to ann."],
  ["Reader", GROUP, "Storage Blob Data Reader", GROUP, ""],
])("an Azure role from %s on %s to %s on %s: %s", (was, wasScope, now, scope, expected) => {
  expect(
    change(
      "azurerm_role_assignment",
      { role_definition_name: was, scope: wasScope },
      { role_definition_name: now, scope },
      { principal_id: "ann" },
    ),
  ).toBe(expected);
});

test("an Azure lock, log setting or backup goes with whatever it was for", () => {
  const guards = [
    destroyed("azurerm_management_lock.a", { scope: "/it" }),
    destroyed("azurerm_backup_protected_vm.a", { source_vm_id: "/it" }),
    destroyed("azurerm_monitor_diagnostic_setting.a", {
      target_resource_id: "/it",
      enabled_log: [{ category: "AuditEvent" }],
    }),
  ];
  expect(messages(...guards)).toHaveLength(3);
  expect(messages(...guards, destroyed("azurerm_windows_virtual_machine.a", { id: "/it" }))).toEqual([]);
});

test.each([
  [{ category: "AuditEvent" }, { category_group: "allLogs" }, ""],
  [{ category: "AuditEvent" }, { category_group: "audit" }, ""],
  [{ category_group: "audit" }, { category_group: "allLogs" }, ""],
  [{ category_group: "allLogs" }, { category_group: "audit" }, ""],
  [{ category_group: "allLogs" }, { category: "Requests" }, "Turns off the allLogs logs."],
])("Azure's logs from %j to %j: %s", (before, after, expected) => {
  const [was, now] = [before, after].map((log) => ({ target_resource_id: "/it", enabled_log: [log] }));
  expect(change("azurerm_monitor_diagnostic_setting", was, now)).toBe(expected);
});

test.each([
  ["allUsers", "objectViewer", "allAuthenticatedUsers", "objectViewer", ""],
  ["allUsers", "objectAdmin", "allUsers", "objectViewer", ""],
  ["allAuthenticatedUsers", "objectViewer", "allUsers", "objectViewer", "objectViewer"],
  ["allUsers", "objectCreator", "allUsers", "objectViewer", "objectViewer"],
  ["allUsers", "objectViewer", "allUsers", "objectAdmin", "objectAdmin"],
])("a Google bucket from %s as %s to %s as %s", (was, wasRole, member, role, expected) => {
  expect(
    change(
      "google_storage_bucket_iam_member",
      { member: was, role: `roles/storage.${wasRole}` },
      { member, role: `roles/storage.${role}` },
      { bucket: "it" },
    ),
  ).toBe(expected && `Grants roles/storage.${expected} to anyone.`);
});

test("a GKE cluster without authorised networks is as open as one that authorises all", () => {
  const none = { master_authorized_networks_config: [] };
  const all = { master_authorized_networks_config: [{ cidr_blocks: [{ cidr_block: "0.0.0.0/0" }] }] };
  expect(change("google_container_cluster", none, all)).toBe("");
  expect(change("google_container_cluster", all, none)).toBe("");
  expect(messages(created("google_container_cluster.a", all))).toHaveLength(1);
});

test("a policy that terraform_data only holds grants nothing", () => {
  const input = JSON.stringify({ Version: "2012-10-17", Statement: [{ Effect: "Allow", Action: "*" }] });
  expect(messages(created("terraform_data.a", { input }))).toEqual([]);
});

test("a sensitive policy is not quoted where it is attached", () => {
  const values = { arn: "arn:it", policy: policy({ Action: "hush:*" }) };
  const marks = { before_sensitive: { policy: true }, after_sensitive: { policy: true } };
  expect(
    messages(
      entry("aws_iam_policy.a", ["no-op"], { before: values, after: values, ...marks }),
      created("aws_iam_role_policy_attachment.a", { role: "app", policy_arn: "arn:it" }),
    ),
  ).toEqual(["Broadens a policy that has sensitive values."]);
});

// The plan has a variable as it was given: from TF_VAR_ or Terragrunt's inputs, a switch is a text.
test.each([
  '!var.admin ? ["s3:ListBucket"] : ["*"]',
  '[for action in ["*"] : action if var.admin]',
  'var.admin && terraform_data.later.output ? ["*"] : []',
])("a switch that is the text false is false in %s", async (actions) => {
  const plan = planText([created("aws_iam_policy.it", {}, { policy: true })], {
    variables: { admin: { value: "false" } },
  });
  const code = `variable "admin" { type = bool }
    resource "aws_iam_policy" "it" { policy = jsonencode({ Statement = [{ Action = ${actions} }] }) }`;
  expect(await risksOf(parsePlan(plan), { "main.tf": code })).toEqual([]);
});
