import { expect, test } from "vitest";
import { maskReview } from "../../../src/review/mask.ts";
import { scrubDetail, summarise } from "../../../src/runs/summary.ts";
import { Redactor } from "../../../src/support/redact.ts";
import { created, destroyed, entry, reviewOf } from "../plans.ts";

const [OWN, OTHER] = ["arn:aws:iam::123456789012", "arn:aws:iam::999988887777"];
const policy = (statements) =>
  JSON.stringify({ Statement: [statements].flat().map((statement) => ({ Effect: "Allow", ...statement })) });
const messages = (...entries) => reviewOf(entries).risks.map(({ message }) => message);

function changing(type, attribute, before, after) {
  const values = (statements) => statements && { bucket: "it", [attribute]: policy(statements) };
  const known = entry("aws_iam_user.known", ["no-op"], { before: { arn: `${OWN}:user/known` } });
  return messages(
    known,
    entry(`${type}.it`, [before ? "update" : "create"], { before: values(before), after: values(after) }),
  ).join(" ");
}

const anyone = (Condition?) => ({ Principal: "*", Action: "sqs:SendMessage", Resource: "queue", Condition });
const OPEN = "Allows sqs:SendMessage to any principal.";
const fromSns = (Condition?) => ({ ...anyone(Condition), Principal: { Service: "sns.amazonaws.com" } });
const topic = (name) => ({ ArnEquals: { "aws:SourceArn": `arn:aws:sns:us-east-1:123456789012:${name}` } });

test.each([
  [null, anyone({ IpAddress: { "aws:SourceIp": "192.0.2.0/24" } }), ""],
  [null, anyone({ IpAddress: { "aws:SourceIp": ["192.0.2.0/24", "0.0.0.0/0"] } }), OPEN],
  [null, anyone({ Bool: { "aws:SecureTransport": true } }), OPEN],
  [null, anyone({ StringEquals: { "AWS:SourceOwner": "123456789012" } }), ""],
  [null, anyone({ StringEqualsIfExists: { "aws:SourceAccount": "123456789012" } }), OPEN],
  [null, anyone({ "ForAllValues:StringLike": { "aws:PrincipalOrgPaths": "o-a/*" } }), OPEN],
  [null, anyone({ StringNotEquals: { "aws:PrincipalOrgID": "o-a" } }), OPEN],
  [null, anyone({ ArnLike: { "aws:PrincipalArn": "arn:aws:iam::*:role/ci" } }), OPEN],
  [null, [anyone(), { ...anyone({ StringNotEquals: { "aws:SourceVpce": "vpce-1" } }), Effect: "Deny" }], ""],
  [null, [anyone(), { ...anyone({ Bool: { "aws:SecureTransport": false } }), Effect: "Deny" }], OPEN],
  [null, { NotPrincipal: { AWS: `${OWN}:root` }, Action: "sqs:SendMessage" }, OPEN],
  [null, { Effect: "Deny", NotPrincipal: { AWS: `${OWN}:root` }, Action: "sqs:*" }, ""],
  [
    [anyone(), { ...anyone({ NotIpAddress: { "aws:SourceIp": "192.0.2.0/24" } }), Effect: "Deny" }],
    anyone(),
    `${OPEN} No longer denies sqs:SendMessage.`,
  ],
  [anyone(topic("a")), anyone(), OPEN],
  [anyone(), anyone(topic("a")), ""],
  [fromSns(topic("a")), fromSns(), "Drops the condition that limited who may use sqs:SendMessage."],
  [fromSns(topic("a")), [fromSns(topic("a")), fromSns(topic("b"))], ""],
  [fromSns(), { ...fromSns(), Action: "SQS:*" }, "Allows SQS:*."],
  [null, { ...anyone(), Principal: { AWS: "999988887777" } }, "Gives account 999988887777 access."],
  [
    { ...anyone(), Principal: { AWS: `${OTHER}:root` } },
    { ...anyone(), Principal: { AWS: "999988887777" } },
    "",
  ],
  [null, { ...anyone(), Principal: { AWS: "arn:aws:iam::127311923021:root" } }, ""],
])("a queue's policy from %j to %j: %s", (before, after, expected) => {
  expect(changing("aws_sqs_queue", "policy", before, after)).toBe(expected);
});

const on = (Action, Resource: any = "*", Condition?) => ({ Action, Resource, Condition });
const MFA = { Bool: { "aws:MultiFactorAuthPresent": "true" } };

test.each([
  [on("s3:*", "a"), on("s3:*", ["a", "b"]), "Allows s3:*."],
  [on("s3:*", "a/*"), on(["S3:*"], ["a/b/*"]), ""],
  [on("s3:*", "*", MFA), on("s3:*"), "Allows s3:* on every resource."],
  [on("s3:*"), on("s3:*", "*", MFA), ""],
  [on(["s3:*", "ec2:*"]), [on("ec2:*"), on("s3:*"), on("sqs:SendMessage", "queue")], ""],
  [
    { NotAction: ["iam:*", "kms:*"] },
    { NotAction: "iam:*" },
    "Allows every action but a few (NotAction) on every resource.",
  ],
  [{ NotAction: "iam:*" }, { NotAction: ["iam:*", "kms:*"] }, ""],
  [{ NotAction: "iam:*" }, on("s3:*"), ""],
  [{ NotAction: "iam:Put*" }, on("iam:*"), "Allows iam:* on every resource."],
  [null, on(["iam:Get*", "iam:List*", "kms:GenerateDataKey*", "s3:Get*"]), ""],
  [null, on("iam:Put*", "role"), "Allows iam:Put*."],
  [null, on("iam:PassRole"), "Allows iam:PassRole on every resource."],
  [null, on("iam:PassRole", "*", { StringEquals: { "iam:PassedToService": "ecs-tasks.amazonaws.com" } }), ""],
  [
    on("s3:GetObject", "a"),
    { Action: "s3:GetObject", NotResource: "b" },
    "Allows s3:GetObject on every resource.",
  ],
  [on("ec2:DescribeInstances", "a"), on("ec2:DescribeInstances"), ""],
])("an identity's policy from %j to %j: %s", (before, after, expected) => {
  expect(changing("aws_iam_policy", "policy", before, after)).toBe(expected);
});

const trusts = (Principal, Condition?, Action: any = "sts:AssumeRole") => ({ Principal, Condition, Action });
const VENDOR = { AWS: `${OTHER}:root` };
const GITHUB = { Federated: `${OWN}:oidc-provider/token.actions.githubusercontent.com` };
const claim = (operator, name, value) => ({
  [operator]: { [`token.actions.githubusercontent.com:${name}`]: value },
});
const LOOSER = "Loosens the conditions for assuming the role.";

test.each([
  [trusts(VENDOR, { StringEquals: { "sts:ExternalId": "x" } }), trusts(VENDOR), LOOSER],
  [trusts(VENDOR), trusts(VENDOR, MFA), ""],
  [trusts(VENDOR), trusts(VENDOR, undefined, ["sts:AssumeRole", "sts:TagSession"]), ""],
  [
    trusts({ AWS: `${OWN}:role/ci` }),
    trusts({ AWS: `${OWN}:root` }),
    "Lets account 123456789012 assume the role.",
  ],
  [
    trusts({ Service: "ec2.amazonaws.com" }),
    trusts({ Service: ["ec2.amazonaws.com", "ssm.amazonaws.com"] }),
    "",
  ],
  [null, trusts({ AWS: "*" }, { StringEquals: { "aws:PrincipalOrgID": "o-a" } }), ""],
  [
    null,
    trusts(GITHUB, claim("StringEquals", "aud", "sts.amazonaws.com")),
    "Lets any user of token.actions.githubusercontent.com assume the role.",
  ],
  [
    trusts(GITHUB, claim("StringLike", "sub", "repo:a/b:*")),
    trusts(GITHUB, claim("StringEquals", "sub", "repo:a/b:ref:main")),
    "",
  ],
  [
    trusts(GITHUB, claim("StringEquals", "sub", "repo:a/b:*")),
    trusts(GITHUB, claim("StringLike", "sub", "repo:a/b:*")),
    LOOSER,
  ],
])("a role's trust from %j to %j: %s", (before, after, expected) => {
  expect(changing("aws_iam_role", "assume_role_policy", before, after)).toBe(expected);
});

test("the default statement of a key's policy is for one account", () => {
  const admin = (arn) => ({ Principal: { AWS: `${arn}:root` }, Action: "kms:*" });
  expect(changing("aws_kms_key", "policy", null, admin(OWN))).toBe("");
  expect(changing("aws_kms_key", "policy", admin(OWN), [admin(OWN), admin(OTHER)])).toBe("Allows kms:*.");
});

const ssh = (group, from = 22, to = from) => ({
  security_group_id: group,
  ip_protocol: "tcp",
  from_port: from,
  to_port: to,
  cidr_ipv4: "0.0.0.0/0",
});
const RULE = "aws_vpc_security_group_ingress_rule";
const SSH = ["Opens port 22 to the internet."];

test("an opening is old only for the same target", () => {
  const replaced = (before, after) => entry(`${RULE}.a`, ["delete", "create"], { before, after });
  expect(messages(replaced(ssh("sg-1"), ssh("sg-2")))).toEqual(SSH);
  expect(messages(created(`${RULE}.a`, ssh(null)))).toEqual(SSH);
  expect(messages(destroyed(`${RULE}.a`, ssh("sg-1")), created(`${RULE}.b`, ssh("sg-2")))).toEqual(SSH);
  expect(
    messages(
      destroyed(`${RULE}.a`, ssh("sg-1", 22)),
      destroyed(`${RULE}.b`, ssh("sg-1", 23)),
      created(`${RULE}.c`, ssh("sg-1", 22, 23)),
    ),
  ).toEqual([]);
  expect(
    messages(
      entry(`${RULE}.a`, ["update"], { before: ssh("sg-1"), after: ssh("sg-1"), importing: { id: "a" } }),
    ),
  ).toEqual([]);
  expect(messages(created(`${RULE}.a`, { ...ssh("sg-1"), cidr_ipv4: "128.0.0.0/1" }))).toEqual(SSH);
});

test("a port that is unknown is not called every port", () => {
  const { risks } = reviewOf([created(`${RULE}.a`, ssh("sg-1"), { from_port: true, to_port: true })]);
  expect(risks).toMatchObject([
    { message: expect.stringContaining("not known until the apply"), uncertain: true },
  ]);
});

test("Google's stored names are those that the code has", () => {
  const open = (bucket) => ({ bucket, role: "roles/storage.objectViewer", member: "allUsers" });
  const renamed = (to) =>
    messages(
      destroyed("google_storage_bucket_iam_member.a", open("b/site")),
      created("google_storage_bucket_iam_member.b", open(to)),
    );
  expect([renamed("site"), renamed("logs")]).toEqual([[], ["Grants roles/storage.objectViewer to anyone."]]);
});

test("destroying a policy that only denies is a risk, unless its role goes too", () => {
  const guard = destroyed("aws_iam_role_policy.a", {
    role: "app",
    policy: policy({ Effect: "Deny", Action: "iam:*" }),
  });
  expect(messages(guard)).toEqual(["No longer denies iam:*."]);
  expect(messages(guard, destroyed("aws_iam_role.a", { name: "app" }))).toEqual([]);
});

test("a protection is lost neither by forgetting it, nor with its resource, nor where it is unknown", () => {
  const before = { deletion_protection: true, backup_retention_period: 7, identifier: "db" };
  expect(messages(entry("aws_cloudtrail.a", ["forget"], { before: { name: "a" } }))).toEqual([]);
  expect(messages(destroyed("aws_db_instance.a", before))).toEqual([]);
  const after_unknown = { backup_retention_period: true, deletion_protection: true };
  expect(
    messages(entry("aws_db_instance.a", ["delete", "create"], { before, after: {}, after_unknown })),
  ).toEqual([]);
  expect(
    messages(
      destroyed("aws_db_instance.a", before),
      created("aws_db_instance.b", { ...before, deletion_protection: false }),
    ),
  ).toEqual(["Turns off deletion protection."]);
});

test("no message has a sensitive value, however short", () => {
  const wide = { policy: policy(on("hush:*")) };
  const port = entry(`${RULE}.a`, ["create"], {
    after: ssh("sg-1", 77),
    after_sensitive: { from_port: true },
  });
  expect(
    messages(port, entry("aws_iam_policy.a", ["create"], { after: wide, after_sensitive: { policy: true } })),
  ).toEqual(["Opens a port to the internet.", "Broadens a policy that has sensitive values."]);
  expect(reviewOf([created("aws_iam_policy.a", wide)], { secrets: ["hush:*"] }).risks).toMatchObject([
    { message: "Broadens a policy that has sensitive values." },
  ]);
});

test("the stored plan keeps the odd risk among many alike, and counts all", () => {
  const many = Array.from({ length: 80 }, (_, index) =>
    created(`${RULE}.a[${index}]`, ssh(`sg-${index}`, index === 70 ? 5432 : 22)),
  );
  const redactor = new Redactor();
  const review = maskReview(reviewOf([...many, destroyed("aws_cloudtrail.a", { name: "a" })]), redactor);
  const { risks, riskCount, riskKinds } = summarise(review, scrubDetail(review, "", [], redactor));
  expect([risks?.length, riskCount, riskKinds]).toEqual([20, 81, ["public-access", "protection-off"]]);
  expect(risks?.slice(-2).map(({ address }) => address)).toEqual([`${RULE}.a[70]`, "aws_cloudtrail.a"]);
});
