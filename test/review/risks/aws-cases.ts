// Changes that test/release/risks-aws.test.ts makes with the real AWS provider on moto. Each is a module.
// `risks` are the messages that it must give, and a case without any is a harmless twin.
// `planOnly` are those given without the code, where they differ.
const UNKNOWN = "The policy is not known until the apply, so a wildcard cannot be ruled out.";
const [OWN, OTHER] = ["arn:aws:iam::123456789012", "arn:aws:iam::999988887777"];

const json = (...statements) =>
  `jsonencode({ Version = "2012-10-17", Statement = [${statements.map((text) => `{ ${text.includes("Effect") ? "" : 'Effect = "Allow", '}${text} }`).join(", ")}] })`;
const block = (type, body, name = "it") =>
  `resource "${type}" "${name}" {\n${body.replaceAll("; ", "\n")}\n}\n`;

const rule = (from, to = from, source = 'cidr_blocks = ["0.0.0.0/0"]') =>
  `from_port = ${from}; to_port = ${to}; protocol = "tcp"; ${source}`;
const inline = (...rules) =>
  block("aws_security_group", `name = "NAME"; ${rules.map((text) => `ingress {; ${text}; }`).join("; ")}`);
const GROUP = inline();
const separate = (type, text) =>
  GROUP +
  block("aws_security_group_rule", `type = "${type}"; security_group_id = aws_security_group.it.id; ${text}`);
const modern = (body) =>
  GROUP +
  block("aws_vpc_security_group_ingress_rule", `security_group_id = aws_security_group.it.id; ${body}`);
const PRIVATE = 'cidr_blocks = ["10.0.0.0/8"]';

const BUCKET = block("aws_s3_bucket", 'bucket = "NAME"');
const ofBucket = (type, body, name?) =>
  block(`aws_s3_bucket_${type}`, `bucket = aws_s3_bucket.it.id; ${body}`, name);
const blocked = (policy, name?) =>
  ofBucket(
    "public_access_block",
    `block_public_acls = true; ignore_public_acls = true; restrict_public_buckets = true; block_public_policy = ${policy}`,
    name,
  );
const versioned = (state, name?) =>
  ofBucket("versioning", `versioning_configuration { status = "${state}" }`, name);
const bucketPolicy = (...statements) =>
  BUCKET +
  ofBucket(
    "policy",
    `policy = ${json(...statements.map((text) => `${text}, Resource = "\${aws_s3_bucket.it.arn}/*"`))}`,
  );
const READ = `Action = "s3:GetObject", Principal = { AWS = "${OWN}:root" }`;
const TLS_ONLY =
  'Effect = "Deny", Action = "s3:*", Principal = "*", Condition = { Bool = { "aws:SecureTransport" = "false" } }';

const policy = (...statements) => block("aws_iam_policy", `name = "NAME"; policy = ${json(...statements)}`);
const GET = 'Action = "s3:GetObject", Resource = "arn:aws:s3:::logs/*"';
const ALL = 'Action = "*", Resource = "*"';
const EC2 = 'Principal = { Service = "ec2.amazonaws.com" }';
const role = (trusted = [EC2], more = "") =>
  block(
    "aws_iam_role",
    `name = "NAME"; assume_role_policy = ${json(...trusted.map((text) => `Action = "sts:AssumeRole", ${text}`))}; ${more}`,
  );
const attached = (arn, name?) =>
  block("aws_iam_role_policy_attachment", `role = aws_iam_role.it.name; policy_arn = ${arn}`, name);
const managed = (name) => `"arn:aws:iam::aws:policy/${name}"`;
const github = (subject) =>
  role([
    `Principal = { Federated = "${OWN}:oidc-provider/token.actions.githubusercontent.com" }, Condition = { StringLike = { "token.actions.githubusercontent.com:sub" = "${subject}" } }`,
  ]);
const key = (...more) =>
  block(
    "aws_kms_key",
    `policy = ${json(`Principal = { AWS = "${OWN}:root" }, Action = "kms:*", Resource = "*"`, ...more)}`,
  );
const QUEUE = block("aws_sqs_queue", 'name = "NAME"');
const queuePolicy = (condition) =>
  QUEUE +
  block(
    "aws_sqs_queue_policy",
    `queue_url = aws_sqs_queue.it.id; policy = ${json(`Principal = "*", Action = "sqs:SendMessage", Resource = aws_sqs_queue.it.arn${condition}`)}`,
  );

const document = (body, name = "it") =>
  `data "aws_iam_policy_document" "${name}" {\n${body.replaceAll("; ", "\n")}\n}\n`;
const onBucket = (action, more = "") =>
  `statement {; actions = [${action}]; resources = [aws_s3_bucket.it.arn]; ${more}; }`;
const given = (text) => block("aws_iam_policy", `name = "NAME"; policy = ${text}`);
const FROM_DOCUMENT = given("data.aws_iam_policy_document.it.json");
const heredoc = (action) =>
  given(
    `<<-EOT\n  {"Statement": [{"Effect": "Allow", "Action": "${action}", "Resource": "\${aws_s3_bucket.it.arn}/*"}]}\n  EOT`,
  );
const toRole = (who) =>
  BUCKET +
  role() +
  document(onBucket('"s3:ListBucket"', `principals {; type = "AWS"; identifiers = [${who}]; }`)) +
  ofBucket("policy", "policy = data.aws_iam_policy_document.it.json");
const LATER = block("terraform_data", 'input = "*"');
const combined = (action) =>
  BUCKET +
  document(
    `dynamic "statement" {; for_each = [${action}]; content {; actions = [statement.value]; resources = [aws_s3_bucket.it.arn]; }; }`,
    "part",
  ) +
  document(onBucket('"*"'), "unused") +
  `variable "all" { default = false }\n` +
  document(
    'count = 1; source_policy_documents = compact([data.aws_iam_policy_document.part.json, var.all ? data.aws_iam_policy_document.unused.json : ""])',
  ) +
  `locals {\n policy = replace(data.aws_iam_policy_document.it[0].json, "_ID_", aws_s3_bucket.it.id)\n}\n` +
  given("local.policy");

const database = (body) =>
  block(
    "aws_db_instance",
    `identifier = "NAME"; engine = "postgres"; instance_class = "db.t3.micro"; allocated_storage = 10; username = "app"; password = "not-a-real-one"; ${body}`,
  );
const table = (isOn) =>
  block(
    "aws_dynamodb_table",
    `name = "NAME"; hash_key = "id"; billing_mode = "PAY_PER_REQUEST"; attribute {; name = "id"; type = "S"; }; deletion_protection_enabled = ${isOn}; point_in_time_recovery { enabled = ${isOn} }`,
  );
const volume = (isOn) =>
  block("aws_ebs_volume", `availability_zone = "us-east-1a"; size = 1; encrypted = ${isOn}`);
const cluster = (body) =>
  block(
    "aws_rds_cluster",
    `cluster_identifier = "NAME"; engine = "aurora-postgresql"; master_username = "app"; master_password = "not-a-real-one"; ${body}`,
  );
const logGroup = (name, days) =>
  block("aws_cloudwatch_log_group", `name = "/NAME/${name}"; retention_in_days = ${days}`);

const TO_DATABASE = "Opens port 5432 to the internet.";
const UNBLOCKED = "Lifts the block on public access.";
const EVERYTHING = "Allows every action (*) on every resource.";

export const CASES: Record<
  string,
  { before?: string; after?: string; risks?: string[]; planOnly?: string[] }
> = {
  "port-opened": {
    before: inline(rule(5432, 5432, PRIVATE)),
    after: inline(rule(5432)),
    risks: [TO_DATABASE],
  },
  "port-closed": { before: inline(rule(5432)), after: inline(rule(5432, 5432, PRIVATE)) },
  "ports-narrowed": { before: inline(rule(0, 65535)), after: inline(rule(22)) },
  "web-ports": { before: inline(rule(22)), after: inline(rule(22), rule(80), rule(443)) },
  "ipv6-too": {
    before: inline(rule(22)),
    after: inline(rule(22), rule(22, 22, 'ipv6_cidr_blocks = ["::/0"]')),
    risks: ["Opens port 22 to the internet over IPv6."],
  },
  "new-rule": { after: separate("ingress", rule(5432)), risks: [TO_DATABASE] },
  "new-egress": { after: separate("egress", rule(5432)) },
  "all-protocols": {
    before: GROUP,
    after: modern('ip_protocol = "-1"; cidr_ipv4 = "0.0.0.0/0"'),
    risks: ["Opens every port to the internet."],
  },
  "rule-changes-type": {
    before: separate("ingress", rule(22)),
    after: modern('ip_protocol = "tcp"; from_port = 22; to_port = 22; cidr_ipv4 = "0.0.0.0/0"'),
  },
  "rule-leaves-group": { before: inline(rule(22)), after: separate("ingress", rule(22)) },
  "group-replaced": {
    before: separate("ingress", rule(22)),
    after: separate("ingress", rule(22)).replace('"NAME"', '"NAME-2"'),
  },
  "group-moved": {
    before: inline(rule(22)),
    after: `${inline(rule(22)).replace('"it"', '"new"')}moved {\nfrom = aws_security_group.it\nto = aws_security_group.new\n}\n`,
  },
  "group-renamed": {
    before: separate("ingress", rule(22)),
    after: separate("ingress", rule(22)).replaceAll(/\bit\b/g, "new"),
  },

  "block-lifted": { before: BUCKET + blocked(true), after: BUCKET + blocked(false), risks: [UNBLOCKED] },
  "block-removed": { before: BUCKET + blocked(true), after: BUCKET, risks: [UNBLOCKED] },
  "block-tightened": { before: BUCKET + blocked(false), after: BUCKET + blocked(true) },
  "blocks-renamed": {
    before: BUCKET + blocked(true) + versioned("Enabled"),
    after: BUCKET + blocked(true, "new") + versioned("Enabled", "new"),
  },
  "bucket-goes-too": { before: BUCKET + blocked(true) + versioned("Enabled") },
  "new-bucket": { after: BUCKET + blocked(true) + versioned("Suspended") },
  "versioning-off": {
    before: BUCKET + versioned("Enabled"),
    after: BUCKET + versioned("Suspended"),
    risks: ["Turns off versioning."],
  },
  "versioning-removed": {
    before: BUCKET + versioned("Enabled"),
    after: BUCKET,
    risks: ["Turns off versioning."],
  },
  "versioning-on": { before: BUCKET + versioned("Suspended"), after: BUCKET + versioned("Enabled") },
  "public-acl": {
    before: BUCKET,
    after: BUCKET + ofBucket("acl", 'acl = "public-read"'),
    risks: ["Makes the bucket public."],
  },
  "private-acl": { before: BUCKET, after: BUCKET + ofBucket("acl", 'acl = "private"') },
  "public-policy": {
    before: bucketPolicy(READ),
    after: bucketPolicy('Action = "s3:GetObject", Principal = "*"'),
    risks: ["Makes the bucket public.", "Allows s3:GetObject to any principal."],
  },
  "organisation-only": {
    before: bucketPolicy(READ),
    after: bucketPolicy(
      'Action = "s3:GetObject", Principal = "*", Condition = { StringEquals = { "aws:PrincipalOrgID" = "o-abc123" } }',
    ),
  },
  "deny-added": { before: bucketPolicy(READ), after: bucketPolicy(READ, TLS_ONLY) },
  "deny-removed": {
    before: bucketPolicy(READ, TLS_ONLY),
    after: bucketPolicy(READ),
    risks: ["No longer denies s3:*."],
  },
  "bucket-shared": {
    before: bucketPolicy(READ),
    after: bucketPolicy(READ, READ.replace(OWN, OTHER)),
    risks: ["Gives account 999988887777 access."],
  },

  "policy-widened": { before: policy(GET), after: policy(ALL), risks: [EVERYTHING] },
  "policy-narrowed": { before: policy(ALL), after: policy('Action = "s3:*", Resource = "*"') },
  "service-wildcard": {
    before: policy(GET),
    after: policy(GET.replace("GetObject", "*")),
    risks: ["Allows s3:*."],
  },
  "resource-widened": {
    before: policy(GET),
    after: policy('Action = "s3:GetObject", Resource = "*"'),
    risks: ["Allows s3:GetObject on every resource."],
  },
  "resource-demanded": {
    before: policy(GET),
    after: policy(
      GET,
      'Action = ["ec2:Describe*", "ecr:GetAuthorizationToken", "cloudwatch:PutMetricData"], Resource = "*"',
    ),
  },
  "not-action": {
    after: policy('NotAction = "iam:*", Resource = "*"'),
    risks: ["Allows every action but a few (NotAction) on every resource."],
  },
  "deny-everything": { after: policy(`Effect = "Deny", ${ALL}`) },
  "inline-policy": {
    before: role(),
    after: role([EC2], `inline_policy {; name = "all"; policy = ${json(ALL)}; }`),
    risks: [EVERYTHING],
  },
  "policy-changes-place": {
    before: role() + block("aws_iam_role_policy", `role = aws_iam_role.it.id; policy = ${json(ALL)}`),
    after: role() + policy(ALL) + attached("aws_iam_policy.it.arn"),
  },
  "admin-attached": {
    before: role(),
    after: role() + attached(managed("AdministratorAccess")),
    risks: ["Attaches AdministratorAccess."],
  },
  "reader-attached": { before: role(), after: role() + attached(managed("ReadOnlyAccess")) },
  "admin-stepped-down": {
    before: role() + attached(managed("AdministratorAccess")),
    after: role() + attached(managed("PowerUserAccess")),
  },
  "own-admin-attached": {
    before: role() + policy(ALL),
    after: role() + policy(ALL) + attached("aws_iam_policy.it.arn"),
    risks: [EVERYTHING],
  },
  "new-role": { after: role([EC2, `Principal = { AWS = "${OWN}:root" }`]) },
  "trusts-all": {
    before: role(),
    after: role(['Principal = { AWS = "*" }']),
    risks: ["Lets any AWS account assume the role."],
  },
  "trusts-other": {
    before: role(),
    after: role([EC2, `Principal = { AWS = "${OTHER}:root" }`]),
    risks: ["Lets account 999988887777 assume the role."],
  },
  "trust-narrowed": {
    before: role([`Principal = { AWS = "${OTHER}:root" }`]),
    after: role([`Principal = { AWS = "${OTHER}:role/ci" }`]),
  },
  "subject-widened": {
    before: github("repo:acme/app:*"),
    after: github("repo:acme/*"),
    risks: ["Loosens the conditions for assuming the role."],
  },
  "subject-narrowed": { before: github("repo:acme/*"), after: github("repo:acme/app:*") },
  "any-subject": {
    after: github("repo:*"),
    risks: ["Lets any user of token.actions.githubusercontent.com assume the role."],
  },
  "one-subject": { after: github("repo:acme/app:*") },
  "default-key": { after: key() + block("aws_kms_key", "", "plain") },
  "open-key": {
    before: key(),
    after: key('Principal = { AWS = "*" }, Action = "kms:Decrypt", Resource = "*"'),
    risks: ["Allows kms:Decrypt to any principal."],
  },
  "open-queue": {
    after: queuePolicy(""),
    risks: ["Allows sqs:SendMessage to any principal."],
    planOnly: [UNKNOWN],
  },
  "queue-for-topic": {
    after:
      block("aws_sns_topic", 'name = "NAME"') +
      queuePolicy(', Condition = { ArnEquals = { "aws:SourceArn" = aws_sns_topic.it.arn } }'),
    planOnly: [UNKNOWN],
  },

  "encoded-wildcard": {
    after: BUCKET + policy('Action = ["s3:*"], Resource = [aws_s3_bucket.it.arn]'),
    risks: ["Allows s3:*."],
    planOnly: [UNKNOWN],
  },
  "encoded-read": {
    after: BUCKET + policy('Action = ["s3:GetObject"], Resource = ["${aws_s3_bucket.it.arn}/*"]'),
    planOnly: [UNKNOWN],
  },
  "encoded-later": {
    after: LATER + policy('Action = terraform_data.it.output, Resource = "*"'),
    risks: [UNKNOWN],
  },
  "encoded-inline": {
    after:
      BUCKET +
      role(
        [EC2],
        `inline_policy {; name = "s3"; policy = ${json('Action = "s3:*", Resource = aws_s3_bucket.it.arn')}; }`,
      ),
    risks: ["Allows s3:*."],
    planOnly: [UNKNOWN],
  },
  "encoded-as-before": {
    before: BUCKET + policy('Action = "s3:*", Resource = aws_s3_bucket.it.arn'),
    after: BUCKET.replace("NAME", "NAME-2") + policy('Action = "s3:*", Resource = aws_s3_bucket.it.arn'),
    planOnly: [UNKNOWN],
  },
  "heredoc-wildcard": {
    after: BUCKET + heredoc("*"),
    risks: ["Allows every action (*)."],
    planOnly: [UNKNOWN],
  },
  "heredoc-read": { after: BUCKET + heredoc("s3:GetObject"), planOnly: [UNKNOWN] },
  "deferred-wildcard": {
    after: BUCKET + document(onBucket('"s3:*"')) + FROM_DOCUMENT,
    risks: ["Allows s3:*."],
  },
  "deferred-read": { after: BUCKET + document(onBucket('"s3:ListBucket"')) + FROM_DOCUMENT },
  "deferred-later": {
    after: BUCKET + LATER + document(onBucket("terraform_data.it.output")) + FROM_DOCUMENT,
    risks: [UNKNOWN],
  },
  "deferred-to-role": { after: toRole("aws_iam_role.it.arn") },
  "deferred-to-later": { after: LATER + toRole("terraform_data.it.output"), risks: [UNKNOWN] },
  "combined-wildcard": { after: combined('"s3:*"'), risks: ["Allows s3:*."], planOnly: [UNKNOWN] },
  "combined-read": { after: combined('"s3:ListBucket"'), planOnly: [UNKNOWN] },
  "deferred-default-key": {
    after:
      `data "aws_caller_identity" "me" { depends_on = [terraform_data.it] }\n${LATER}` +
      document(
        'statement {; actions = ["kms:*"]; resources = ["*"]; principals {; type = "AWS"; identifiers = ["arn:aws:iam::${data.aws_caller_identity.me.account_id}:root"]; }; }',
      ) +
      block("aws_kms_key", "policy = data.aws_iam_policy_document.it.json"),
  },
  "policy-left-null": {
    after: `variable "policy" {\ntype = string\ndefault = null\n}\n${block("aws_sns_topic", 'name = "NAME"; policy = var.policy')}`,
  },

  "cluster-unguarded": {
    before: cluster("deletion_protection = true; backup_retention_period = 14"),
    after: cluster("backup_retention_period = 1"),
    risks: ["Turns off deletion protection.", "Cuts the retention of backups from 14 days to 1 day."],
  },
  "cluster-guarded": {
    before: cluster("backup_retention_period = 1"),
    after: cluster("deletion_protection = true; backup_retention_period = 14"),
  },
  // Moto cannot finish making an instance or a trail, so no case starts with one.
  "public-database": {
    after: database("publicly_accessible = true"),
    risks: ["Makes it publicly accessible."],
  },
  "new-database": { after: database("skip_final_snapshot = true") },
  "table-unguarded": {
    before: table(true),
    after: table(false),
    risks: ["Turns off deletion protection.", "Turns off point-in-time recovery."],
  },
  "table-guarded": { before: table(false), after: table(true) },
  "volume-decrypted": {
    before: volume(true),
    after: volume(false),
    risks: ["Turns off encryption at rest."],
  },
  "volume-encrypted": { before: volume(false), after: volume(true) },
  "log-cut": {
    before: logGroup("audit", 365),
    after: logGroup("audit", 7),
    risks: ["Cuts the retention of audit logs from 365 days to 7 days."],
  },
  "log-kept": { before: logGroup("audit", 365), after: logGroup("audit", 0) },
  "app-log-cut": { before: logGroup("app", 365), after: logGroup("app", 7) },
};

export function filesOf(side: "before" | "after"): Record<string, string> {
  const names = Object.keys(CASES);
  return {
    "main.tf": names.map((name) => `module "${name}" { source = "./${name}" }\n`).join(""),
    ...Object.fromEntries(
      names.map((name) => [`${name}/main.tf`, (CASES[name][side] ?? "").replaceAll("NAME", name)]),
    ),
  };
}
