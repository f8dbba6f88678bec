import { append } from "../groups.ts";
import type { ResourceChange } from "../plan-json.ts";
import { textsAt } from "./attributes.ts";
import type { Estate } from "./estate.ts";
import { ingress } from "./ingress.ts";
import {
  attachedPolicies,
  denials,
  identityDenials,
  identityPolicy,
  resourcePolicy,
  trustPolicy,
} from "./policies/checks.ts";
import { on, ON_ACCOUNT, orOn, rule, type Rule } from "./rule.ts";
import {
  accessLogs,
  allOf,
  anyOf,
  backups,
  deletionProtection,
  encryption,
  encryptionInTransit,
  EXISTS,
  hasAnywhere,
  is,
  isLike,
  isSet,
  keptPrivate,
  logs,
  not,
  opens,
  opensEach,
  ownKey,
  pointInTimeRecovery,
  protects,
  retention,
  type Setting,
  versioning,
} from "./settings.ts";

const BUCKET = on("aws_s3_bucket", "bucket");
const GROUP = on("aws_security_group", "security_group_id");
const IDENTITIES = ["role", "user", "group"];
const PUBLIC_BUCKET = "Makes the bucket public.";
const PUBLIC_ACL = is("acl", "public-read", "public-read-write", "authenticated-read");
const EVERYONE = /\/(AllUsers|AuthenticatedUsers)$/;
const PORTS = { from: "from_port", to: "to_port" };
const CIDRS = ["cidr_blocks", "ipv6_cidr_blocks"];
const AUDIT_LOG = /audit|authenticator|useractivity|connectionlog/i;

const BLOCKS = ["block_public_acls", "block_public_policy", "ignore_public_acls", "restrict_public_buckets"];
const UNBLOCKED = "Lifts the block on public access.";

/** A log group that is named like an audit log, or that a trail or a flow log writes to. */
const IS_AUDIT_LOG: Setting = anyOf(
  isLike("name", /audit|cloudtrail|flow-?logs?|^\/aws\/eks\/.+\/cluster$/i),
  {
    attributes: ["arn"],
    holds: ({ values, estate }) =>
      [...estate.ofType("aws_cloudtrail"), ...estate.ofType("aws_flow_log")]
        .flatMap(({ change }) => textsAt(change.before, "cloud_watch_logs_group_arn", "log_destination"))
        .some((arn) => textsAt(values, "arn").includes(arn.replace(/:\*$/, ""))),
  },
);

const NETWORK: Rule[] = [
  rule(
    ["aws_security_group", "aws_default_security_group"],
    ingress({ rules: "ingress", sources: CIDRS, protocol: "protocol", ports: PORTS }),
  ),
  rule(
    "aws_security_group_rule",
    GROUP,
    ingress({ when: is("type", "ingress"), sources: CIDRS, protocol: "protocol", ports: PORTS }),
  ),
  rule(
    "aws_vpc_security_group_ingress_rule",
    GROUP,
    ingress({ sources: ["cidr_ipv4", "cidr_ipv6"], protocol: "ip_protocol", ports: PORTS }),
  ),
  rule(
    ["aws_lb", "aws_alb"],
    deletionProtection(is("enable_deletion_protection")),
    accessLogs(is("access_logs.enabled")),
    keptPrivate(is("internal")),
  ),
  rule("aws_cloudfront_distribution", accessLogs(isSet("logging_config"))),
  rule("aws_flow_log", orOn("aws_vpc", "vpc_id"), protects(EXISTS, "Removes flow logs.")),
  rule("aws_flow_log", orOn("aws_subnet", "subnet_id"), protects(EXISTS, "Removes flow logs.")),
];

const COMPUTE: Rule[] = [
  rule(
    "aws_instance",
    deletionProtection(is("disable_api_termination")),
    encryption(is("root_block_device.encrypted")),
  ),
  rule("aws_launch_template", encryption(is("block_device_mappings.ebs.encrypted"))),
  rule(
    "aws_eks_cluster",
    opens(
      allOf(is("vpc_config.endpoint_public_access"), hasAnywhere("vpc_config.public_access_cidrs")),
      "Opens the cluster's API to the internet.",
    ),
    deletionProtection(is("deletion_protection")),
    ownKey(isSet("encryption_config")),
    logs("enabled_cluster_log_types", AUDIT_LOG),
  ),
  rule(
    "aws_eks_access_policy_association",
    on("aws_iam_role", "principal_arn"),
    opensEach(
      "cluster_name",
      isLike("policy_arn", /\/AmazonEKSClusterAdminPolicy$/),
      "Grants admin rights in the cluster.",
      "broad-permissions",
    ),
  ),
  rule(
    "aws_lambda_function_url",
    on("aws_lambda_function", "function_name"),
    opens(is("authorization_type", "NONE"), "Lets anyone call the function's URL."),
  ),
  rule(
    "aws_lambda_permission",
    on("aws_lambda_function", "function_name"),
    opens(
      allOf(
        is("principal", "*"),
        not(anyOf(isSet("source_arn"), isSet("source_account"), isSet("principal_org_id"))),
      ),
      "Lets any principal invoke the function.",
      "broad-permissions",
    ),
  ),
  rule(
    "aws_ami_launch_permission",
    on("aws_ami", "image_id"),
    opens(is("group", "all"), "Makes the image public."),
  ),
];

const STORAGE: Rule[] = [
  rule(
    "aws_s3_bucket",
    opens(anyOf(PUBLIC_ACL, isLike("grant.uri", EVERYONE)), PUBLIC_BUCKET),
    resourcePolicy("policy", { whenPublic: PUBLIC_BUCKET }),
    denials("policy"),
    versioning(is("versioning.enabled")),
    accessLogs(isSet("logging")),
  ),
  rule(
    "aws_s3_bucket_acl",
    BUCKET,
    opens(anyOf(PUBLIC_ACL, isLike("access_control_policy.grant.grantee.uri", EVERYONE)), PUBLIC_BUCKET),
  ),
  rule(
    "aws_s3_bucket_policy",
    BUCKET,
    resourcePolicy("policy", { whenPublic: PUBLIC_BUCKET }),
    denials("policy"),
  ),
  rule(
    "aws_s3_bucket_public_access_block",
    BUCKET,
    // A bucket starts with all four on, so a new block can lift them too.
    opens(anyOf(...BLOCKS.map((name) => not(is(name)))), UNBLOCKED),
    ...BLOCKS.map((name) => ({ ...protects(is(name), UNBLOCKED, "public-access"), subject: name })),
  ),
  rule(
    "aws_s3_account_public_access_block",
    ON_ACCOUNT,
    ...BLOCKS.map((name) => ({ ...protects(is(name), UNBLOCKED, "public-access"), subject: name })),
  ),
  rule("aws_s3_bucket_versioning", BUCKET, versioning(is("versioning_configuration.status", "Enabled"))),
  rule("aws_s3_bucket_logging", BUCKET, accessLogs(EXISTS)),
  rule(
    "aws_s3_bucket_server_side_encryption_configuration",
    BUCKET,
    protects(EXISTS, "Removes the bucket's encryption settings."),
    protects(
      isLike("rule.apply_server_side_encryption_by_default.sse_algorithm", /^aws:kms/),
      "Stops encrypting with KMS.",
    ),
  ),
  rule(
    "aws_s3_bucket_object_lock_configuration",
    BUCKET,
    protects(isSet("rule.default_retention"), "Stops locking new objects."),
  ),
  rule("aws_ebs_volume", encryption(is("encrypted"))),
  rule(
    "aws_ebs_encryption_by_default",
    ON_ACCOUNT,
    protects(not(is("enabled", false)), "Stops encrypting new volumes by default."),
  ),
  rule(
    "aws_ebs_snapshot_block_public_access",
    ON_ACCOUNT,
    protects(isLike("state", /^block/), UNBLOCKED, "public-access"),
  ),
  rule(
    "aws_snapshot_create_volume_permission",
    on("aws_ebs_snapshot", "snapshot_id"),
    opens(is("account_id", "all"), "Makes the snapshot public."),
  ),
  rule("aws_efs_file_system", encryption(is("encrypted"))),
  rule(
    "aws_efs_backup_policy",
    on("aws_efs_file_system", "file_system_id"),
    backups(is("backup_policy.status", "ENABLED")),
  ),
  rule("aws_backup_plan", retention("rule.lifecycle.delete_after", { of: "backups", zeroIsForever: true })),
  rule("aws_backup_selection", ON_ACCOUNT, protects(EXISTS, "Takes resources out of a backup plan.")),
  rule(
    "aws_backup_vault_lock_configuration",
    on("aws_backup_vault", "backup_vault_name"),
    protects(EXISTS, "Removes the lock of a backup vault."),
  ),
];

const DATABASES: Rule[] = [
  rule(
    [
      "aws_db_instance",
      "aws_rds_cluster_instance",
      "aws_redshift_cluster",
      "aws_redshiftserverless_workgroup",
      "aws_dms_replication_instance",
      "aws_mq_broker",
    ],
    opens(is("publicly_accessible"), "Makes it publicly accessible."),
  ),
  rule(
    ["aws_db_instance", "aws_rds_cluster", "aws_docdb_cluster", "aws_neptune_cluster"],
    deletionProtection(is("deletion_protection")),
    encryption(is("storage_encrypted")),
    retention("backup_retention_period", { of: "backups" }),
    protects(not(is("skip_final_snapshot")), "Turns off the final snapshot before a deletion."),
  ),
  rule(
    ["aws_db_instance", "aws_rds_cluster", "aws_docdb_cluster"],
    logs("enabled_cloudwatch_logs_exports", AUDIT_LOG),
  ),
  rule(
    ["aws_db_snapshot", "aws_db_cluster_snapshot", "aws_db_snapshot_copy"],
    opens(is("shared_accounts", "all"), "Makes the snapshot public."),
  ),
  rule(
    "aws_redshift_cluster",
    encryption(is("encrypted")),
    retention("automated_snapshot_retention_period", { of: "backups" }),
  ),
  rule(
    "aws_dynamodb_table",
    deletionProtection(is("deletion_protection_enabled")),
    pointInTimeRecovery(is("point_in_time_recovery.enabled")),
    protects(is("server_side_encryption.enabled"), "Stops encrypting with KMS."),
  ),
  rule(
    "aws_elasticache_replication_group",
    encryption(is("at_rest_encryption_enabled")),
    encryptionInTransit(is("transit_encryption_enabled")),
  ),
  rule(
    ["aws_elasticache_replication_group", "aws_elasticache_cluster"],
    retention("snapshot_retention_limit", { of: "backups" }),
  ),
  rule(
    ["aws_opensearch_domain", "aws_elasticsearch_domain"],
    encryption(is("encrypt_at_rest.enabled")),
    encryptionInTransit(is("domain_endpoint_options.enforce_https")),
    keptPrivate(isSet("vpc_options")),
  ),
  rule("aws_sqs_queue", encryption(anyOf(is("sqs_managed_sse_enabled"), isSet("kms_master_key_id")))),
  rule("aws_sns_topic", encryption(isSet("kms_master_key_id"))),
  rule("aws_kinesis_stream", encryption(is("encryption_type", "KMS"))),
  rule("aws_cognito_user_pool", deletionProtection(is("deletion_protection", "ACTIVE"))),
];

const AUDIT: Rule[] = [
  rule("aws_cloudtrail", ON_ACCOUNT, protects(not(is("enable_logging", false)), "Stops the audit trail.")),
  rule(
    "aws_cloudtrail",
    protects(is("is_multi_region_trail"), "Stops recording other regions."),
    protects(is("include_global_service_events"), "Stops recording global services, such as IAM."),
    protects(is("enable_log_file_validation"), "Turns off the validation of log files."),
    ownKey(isSet("kms_key_id")),
  ),
  rule(
    "aws_cloudwatch_log_group",
    retention("retention_in_days", { of: "audit logs", zeroIsForever: true, when: IS_AUDIT_LOG }),
    ownKey(isSet("kms_key_id")),
  ),
  rule("aws_guardduty_detector", ON_ACCOUNT, protects(not(is("enable", false)), "Turns off GuardDuty.")),
  rule(
    "aws_config_configuration_recorder_status",
    ON_ACCOUNT,
    protects(is("is_enabled"), "Stops AWS Config's recorder."),
  ),
  rule("aws_kms_key", protects(is("enable_key_rotation"), "Turns off key rotation.")),
];

const PERMISSIONS: Rule[] = [
  rule("aws_iam_policy", identityPolicy("policy"), denials("policy")),
  rule(
    "aws_iam_role",
    trustPolicy("assume_role_policy"),
    identityPolicy("inline_policy.policy"),
    identityDenials("inline_policy.policy"),
    attachedPolicies("managed_policy_arns"),
  ),
  rule(
    ["aws_iam_role", "aws_iam_user"],
    protects(isSet("permissions_boundary"), "Removes the permissions boundary.", "broad-permissions"),
  ),
  ...IDENTITIES.flatMap((identity) => [
    rule(
      `aws_iam_${identity}_policy`,
      on(`aws_iam_${identity}`, identity),
      identityPolicy("policy"),
      identityDenials("policy"),
    ),
    rule(
      `aws_iam_${identity}_policy_attachment`,
      on(`aws_iam_${identity}`, identity),
      attachedPolicies("policy_arn"),
    ),
    rule(
      `aws_iam_${identity}_policy_attachments_exclusive`,
      on(`aws_iam_${identity}`, `${identity}_name`),
      attachedPolicies("policy_arns"),
    ),
    rule(
      "aws_iam_policy_attachment",
      orOn(`aws_iam_${identity}`, `${identity}s`),
      attachedPolicies("policy_arn"),
    ),
  ]),
  rule(
    "aws_ssoadmin_managed_policy_attachment",
    on("aws_ssoadmin_permission_set", "permission_set_arn"),
    attachedPolicies("managed_policy_arn"),
  ),
  rule(
    "aws_ssoadmin_permission_set_inline_policy",
    on("aws_ssoadmin_permission_set", "permission_set_arn"),
    identityPolicy("inline_policy"),
    denials("inline_policy"),
  ),
  rule("aws_organizations_policy", denials("content")),
  rule("aws_kms_key", resourcePolicy("policy", { isKey: true }), denials("policy")),
  rule(
    "aws_kms_key_policy",
    on("aws_kms_key", "key_id"),
    resourcePolicy("policy", { isKey: true }),
    denials("policy"),
  ),
  rule(
    ["aws_sqs_queue", "aws_sns_topic", "aws_secretsmanager_secret"],
    resourcePolicy("policy"),
    denials("policy"),
  ),
  ...Object.entries({
    aws_sqs_queue_policy: on("aws_sqs_queue", "queue_url"),
    aws_sns_topic_policy: on("aws_sns_topic", "arn"),
    aws_secretsmanager_secret_policy: on("aws_secretsmanager_secret", "secret_arn"),
    aws_ecr_repository_policy: on("aws_ecr_repository", "repository"),
    aws_efs_file_system_policy: on("aws_efs_file_system", "file_system_id"),
    aws_backup_vault_policy: on("aws_backup_vault", "backup_vault_name"),
    aws_cloudwatch_event_bus_policy: on("aws_cloudwatch_event_bus", "event_bus_name"),
    aws_dynamodb_resource_policy: on("aws_dynamodb_table", "resource_arn"),
  }).map(([type, target]) => rule(type, target, resourcePolicy("policy"), denials("policy"))),
];

export const AWS_RULES = [...NETWORK, ...COMPUTE, ...STORAGE, ...DATABASES, ...AUDIT, ...PERMISSIONS];

/** For a new managed policy, the keys of the roles, users and groups that the plan attaches it to. */
export function attachmentsOf(estate: Estate): (policy: ResourceChange) => string[] {
  let holders: Map<ResourceChange, string[]> | undefined;
  const index = () => {
    const found = new Map<ResourceChange, string[]>();
    for (const identity of IDENTITIES)
      for (const attachment of estate.ofType(`aws_iam_${identity}_policy_attachment`))
        for (const policy of estate.namedBy(attachment, "after", on("aws_iam_policy", "policy_arn")))
          for (const key of estate.targetsOf(attachment, "after", on(`aws_iam_${identity}`, identity)))
            append(found, policy, key);
    return found;
  };
  return (policy) =>
    policy.type === "aws_iam_policy" && !policy.change.before
      ? ((holders ??= index()).get(policy) ?? [])
      : [];
}
