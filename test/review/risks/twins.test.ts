// Plans written by hand, for what moto cannot run. test/release/risk-attributes.test.ts checks the names.
import { expect, test, vi } from "vitest";
import { RULES } from "../../../src/review/risks/find-risks.ts";
import { parsePlan } from "../../../src/review/plan-json.ts";
import { readFileSync } from "node:fs";
import { entry, reviewOf } from "../plans.ts";
import { filesOf } from "./aws-cases.ts";
import { RECORDING, risksOf } from "./judge.ts";

const [PUBLIC, BROAD, OFF] = ["public-access", "broad-permissions", "protection-off"];
const GONE = Symbol("the resource does not exist");
const allow = (statement) => JSON.stringify({ Statement: { Effect: "Allow", Resource: "*", ...statement } });
const READ = allow({ Action: "s3:GetObject" });
const ALL = allow({ Action: "*" });
const TO_SERVICE = allow({ Action: "x:Get", Principal: { Service: "sns.amazonaws.com" } });
const TO_ALL = allow({ Action: "x:Get", Principal: "*" });
const ADMIN = "arn:aws:iam::aws:policy/AdministratorAccess";
const denying = (Action) => JSON.stringify({ Statement: [{ Effect: "Deny", Action, Resource: "*" }] });
const roles = (role, member) => JSON.stringify({ bindings: [{ role, members: [member] }] });
const AZURE_SSH = { direction: "Inbound", access: "Allow", protocol: "Tcp", destination_port_range: "22" };
const GOOGLE_SSH = { allow: [{ protocol: "tcp", ports: ["22"] }], direction: "INGRESS" };
const POLICY_SSH = (range) => [
  { src_ip_ranges: [range], layer4_configs: [{ ip_protocol: "tcp", ports: ["22"] }] },
];
const flags = (kind, type, ...paths) => paths.map((path) => [kind, type, path, true, false]);
const blocks = (kind, type, ...paths) => paths.map((path) => [kind, type, path, [{ any: "value" }], []]);

/** The kind, type and attribute, a safe value and a risky one, and other attributes. */
const TWINS: any[][] = [
  ...flags(OFF, "aws_lb", "enable_deletion_protection", "access_logs.enabled"),
  ...flags(PUBLIC, "aws_lb", "internal"),
  ...blocks(OFF, "aws_cloudfront_distribution", "logging_config"),
  ...["aws_s3_bucket", "aws_kms_key", "aws_kms_key_policy", "aws_sns_topic"].map((type) => [
    BROAD,
    type,
    "policy",
    denying("x:*"),
    denying("x:Put"),
  ]),
  [BROAD, "aws_iam_role", "inline_policy.policy", denying("x:*"), denying("x:Put")],
  [BROAD, "aws_ssoadmin_permission_set_inline_policy", "inline_policy", denying("x:*"), denying("x:Put")],
  [OFF, "aws_flow_log", "vpc_id", "it", GONE],
  [OFF, "aws_flow_log", "subnet_id", "it", GONE],
  ...flags(OFF, "aws_instance", "disable_api_termination", "root_block_device.encrypted"),
  [OFF, "aws_launch_template", "block_device_mappings.ebs.encrypted", "true", "false"],
  [
    PUBLIC,
    "aws_eks_cluster",
    "vpc_config",
    ...["192.0.2.0/24", "0.0.0.0/0"].map((cidr) => [
      { endpoint_public_access: true, public_access_cidrs: [cidr] },
    ]),
  ],
  ...flags(OFF, "aws_eks_cluster", "deletion_protection"),
  ...blocks(OFF, "aws_eks_cluster", "encryption_config"),
  [OFF, "aws_eks_cluster", "enabled_cluster_log_types", ["audit"], ["api", "scheduler"]],
  [
    BROAD,
    "aws_eks_access_policy_association",
    "policy_arn",
    "x/AmazonEKSViewPolicy",
    "x/AmazonEKSClusterAdminPolicy",
  ],
  [PUBLIC, "aws_lambda_function_url", "authorization_type", "AWS_IAM", "NONE"],
  [BROAD, "aws_lambda_permission", "source_account", "123456789012", null, { principal: "*" }],
  [PUBLIC, "aws_ami_launch_permission", "group", null, "all"],
  [PUBLIC, "aws_s3_bucket", "acl", "private", "public-read"],
  [[PUBLIC, BROAD], "aws_s3_bucket", "policy", TO_SERVICE, TO_ALL],
  ...flags(OFF, "aws_s3_bucket", "versioning.enabled"),
  ...blocks(OFF, "aws_s3_bucket", "logging"),
  ...flags(
    PUBLIC,
    "aws_s3_account_public_access_block",
    "block_public_acls",
    "block_public_policy",
    "ignore_public_acls",
    "restrict_public_buckets",
  ),
  [OFF, "aws_s3_bucket_logging", "target_bucket", "logs", GONE],
  [OFF, "aws_s3_bucket_server_side_encryption_configuration", "id", "it", GONE],
  [
    OFF,
    "aws_s3_bucket_server_side_encryption_configuration",
    "rule.apply_server_side_encryption_by_default.sse_algorithm",
    "aws:kms",
    "AES256",
  ],
  ...blocks(OFF, "aws_s3_bucket_object_lock_configuration", "rule.default_retention"),
  [OFF, "aws_ebs_encryption_by_default", "enabled", true, GONE],
  [PUBLIC, "aws_ebs_snapshot_block_public_access", "state", "block-all-sharing", "unblocked"],
  [PUBLIC, "aws_snapshot_create_volume_permission", "account_id", "123456789012", "all"],
  ...flags(OFF, "aws_efs_file_system", "encrypted"),
  [OFF, "aws_efs_backup_policy", "backup_policy.status", "ENABLED", "DISABLED"],
  [OFF, "aws_backup_plan", "rule.lifecycle.delete_after", 90, 7],
  [OFF, "aws_backup_selection", "name", "all", GONE],
  [OFF, "aws_backup_vault_lock_configuration", "min_retention_days", 7, GONE],
  ...flags(OFF, "aws_rds_cluster", "storage_encrypted"),
  [OFF, "aws_rds_cluster", "skip_final_snapshot", false, true],
  [OFF, "aws_db_instance", "backup_retention_period", 7, 0],
  [OFF, "aws_db_instance", "enabled_cloudwatch_logs_exports", ["audit"], ["slowquery"]],
  [PUBLIC, "aws_db_snapshot", "shared_accounts", ["123456789012"], ["all"]],
  [OFF, "aws_redshift_cluster", "encrypted", "true", "false"],
  [OFF, "aws_redshift_cluster", "automated_snapshot_retention_period", 7, 1],
  ...flags(OFF, "aws_dynamodb_table", "server_side_encryption.enabled"),
  ...flags(
    OFF,
    "aws_elasticache_replication_group",
    "at_rest_encryption_enabled",
    "transit_encryption_enabled",
  ),
  [OFF, "aws_elasticache_cluster", "snapshot_retention_limit", 7, 0],
  ...flags(OFF, "aws_opensearch_domain", "encrypt_at_rest.enabled", "domain_endpoint_options.enforce_https"),
  ...blocks(PUBLIC, "aws_opensearch_domain", "vpc_options"),
  ...flags(OFF, "aws_sqs_queue", "sqs_managed_sse_enabled"),
  [OFF, "aws_sns_topic", "kms_master_key_id", "key", ""],
  [OFF, "aws_kinesis_stream", "encryption_type", "KMS", "NONE"],
  [OFF, "aws_cognito_user_pool", "deletion_protection", "ACTIVE", "INACTIVE"],
  ...flags(
    OFF,
    "aws_cloudtrail",
    "is_multi_region_trail",
    "include_global_service_events",
    "enable_log_file_validation",
  ),
  ...["aws_cloudtrail", "aws_cloudwatch_log_group"].map((type) => [OFF, type, "kms_key_id", "key", null]),
  [OFF, "aws_cloudtrail", "name", "audit", GONE],
  ...flags(OFF, "aws_cloudtrail", "enable_logging"),
  ...flags(OFF, "aws_guardduty_detector", "enable"),
  ...flags(OFF, "aws_config_configuration_recorder_status", "is_enabled"),
  ...flags(OFF, "aws_kms_key", "enable_key_rotation"),
  [BROAD, "aws_iam_role", "managed_policy_arns", [], [ADMIN]],
  [BROAD, "terraform_data", "input", ...[READ, ALL].map((text) => text.replace("{", '{"Id":"tfchat-demo",'))],
  [BROAD, "aws_iam_user", "permissions_boundary", "arn", null],
  ...["role", "user", "group"].flatMap((who) => [
    [BROAD, `aws_iam_${who}_policy`, "policy", READ, ALL],
    [BROAD, `aws_iam_${who}_policy`, "policy", denying("s3:*"), denying("s3:PutObject")],
    [
      BROAD,
      `aws_iam_${who}_policy_attachment`,
      "policy_arn",
      "arn:aws:iam::aws:policy/ReadOnlyAccess",
      "arn:aws-cn:iam::aws:policy/AmazonS3FullAccess",
    ],
    [BROAD, `aws_iam_${who}_policy_attachments_exclusive`, "policy_arns", [], [ADMIN]],
    [BROAD, "aws_iam_policy_attachment", `${who}s`, ["one"], ["one", "two"], { policy_arn: ADMIN }],
  ]),
  [BROAD, "aws_iam_policy", "policy", denying("s3:*"), denying("s3:PutObject")],
  [
    BROAD,
    "aws_ssoadmin_managed_policy_attachment",
    "managed_policy_arn",
    "arn:aws:iam::aws:policy/ReadOnlyAccess",
    ADMIN,
  ],
  [BROAD, "aws_ssoadmin_permission_set_inline_policy", "inline_policy", READ, ALL],
  [BROAD, "aws_organizations_policy", "content", denying("s3:*"), denying("s3:PutObject")],
  ...["aws_kms_key_policy", "aws_sns_topic"].map((type) => [BROAD, type, "policy", TO_SERVICE, TO_ALL]),
  ...[
    "sqs_queue",
    "sns_topic",
    "secretsmanager_secret",
    "ecr_repository",
    "efs_file_system",
    "backup_vault",
    "cloudwatch_event_bus",
    "dynamodb_resource",
  ].flatMap((of) => [
    [BROAD, `aws_${of}_policy`, "policy", TO_SERVICE, TO_ALL],
    [BROAD, `aws_${of}_policy`, "policy", denying("x:*"), denying("x:Put")],
  ]),

  ...RULES.flatMap(({ types }) => types).flatMap((type) => {
    if (/^google_.*_iam_member$/.test(type))
      return [
        [BROAD, type, "role", "roles/viewer", "roles/owner", { member: "user:ann@example.com" }],
        [PUBLIC, type, "member", "group:all@example.com", "allUsers", { role: "roles/viewer" }],
      ];
    if (/^google_.*_iam_binding$/.test(type))
      return [[BROAD, type, "members", ["user:a"], ["user:a", "user:b"], { role: "roles/editor" }]];
    if (/^google_.*_iam_policy$/.test(type))
      return [
        [
          BROAD,
          type,
          "policy_data",
          roles("roles/storage.objectViewer", "user:a"),
          roles("roles/storage.admin", "user:a"),
        ],
      ];
    return type.endsWith("_iam_audit_config")
      ? [[OFF, type, "audit_log_config.log_type", "DATA_READ", GONE]]
      : [];
  }),
  [PUBLIC, "google_compute_firewall", "source_ranges", ["35.235.240.0/20"], ["0.0.0.0/0"], GOOGLE_SSH],
  [PUBLIC, "google_compute_firewall", "source_tags", ["bastion"], [], GOOGLE_SSH],
  [
    PUBLIC,
    "google_compute_firewall",
    "target_tags",
    ["bastion"],
    [],
    { ...GOOGLE_SSH, source_ranges: ["::/0"] },
  ],
  [
    PUBLIC,
    "google_compute_firewall",
    "disabled",
    true,
    false,
    { ...GOOGLE_SSH, source_ranges: ["0.0.0.0/0"] },
  ],
  [
    PUBLIC,
    "google_compute_firewall",
    "allow",
    [{ protocol: "tcp", ports: ["80", "443"] }, { protocol: "icmp" }],
    [{ protocol: "all" }],
    { source_ranges: ["0.0.0.0/0"] },
  ],
  ...[
    "google_compute_firewall_policy_rule",
    "google_compute_network_firewall_policy_rule",
    "google_compute_region_network_firewall_policy_rule",
  ].map((type) => [
    PUBLIC,
    type,
    "match",
    POLICY_SSH("10.0.0.0/8"),
    POLICY_SSH("0.0.0.0/0"),
    { direction: "INGRESS", action: "allow" },
  ]),
  ...blocks(OFF, "google_compute_subnetwork", "log_config"),
  [PUBLIC, "google_storage_bucket", "public_access_prevention", "enforced", "inherited"],
  ...flags(OFF, "google_storage_bucket", "versioning.enabled"),
  ...blocks(OFF, "google_storage_bucket", "logging", "encryption"),
  [OFF, "google_storage_bucket", "retention_policy.retention_period", "86400", "60"],
  [OFF, "google_storage_bucket", "soft_delete_policy.retention_duration_seconds", 604800, 0],
  [PUBLIC, "google_storage_bucket_access_control", "entity", "user-ann", "allUsers"],
  [PUBLIC, "google_storage_bucket_acl", "role_entity", ["READER:user-ann"], ["READER:allUsers"]],
  [PUBLIC, "google_bigquery_dataset", "access.special_group", "projectReaders", "allAuthenticatedUsers"],
  ...blocks(OFF, "google_bigquery_dataset", "default_encryption_configuration"),
  [PUBLIC, "google_bigquery_dataset_access", "iam_member", null, "allUsers"],
  [
    PUBLIC,
    "google_sql_database_instance",
    "settings.ip_configuration.authorized_networks.value",
    "192.0.2.1",
    "0.0.0.0/0",
  ],
  [PUBLIC, "google_sql_database_instance", "settings.ip_configuration.ipv4_enabled", false, true],
  ...flags(
    OFF,
    "google_sql_database_instance",
    "deletion_protection",
    "settings.deletion_protection_enabled",
    "settings.backup_configuration.enabled",
    "settings.backup_configuration.binary_log_enabled",
  ),
  [
    OFF,
    "google_sql_database_instance",
    "settings.backup_configuration.backup_retention_settings.retained_backups",
    30,
    7,
  ],
  [
    OFF,
    "google_sql_database_instance",
    "settings.ip_configuration.ssl_mode",
    "ENCRYPTED_ONLY",
    "ALLOW_UNENCRYPTED_AND_ENCRYPTED",
  ],
  [OFF, "google_project", "deletion_policy", "PREVENT", "DELETE"],
  [
    OFF,
    "google_firestore_database",
    "delete_protection_state",
    "DELETE_PROTECTION_ENABLED",
    "DELETE_PROTECTION_DISABLED",
  ],
  [
    OFF,
    "google_firestore_database",
    "point_in_time_recovery_enablement",
    "POINT_IN_TIME_RECOVERY_ENABLED",
    "POINT_IN_TIME_RECOVERY_DISABLED",
  ],
  [
    PUBLIC,
    "google_container_cluster",
    "master_authorized_networks_config.cidr_blocks.cidr_block",
    "192.0.2.0/24",
    "0.0.0.0/0",
  ],
  ...flags(PUBLIC, "google_container_cluster", "private_cluster_config.enable_private_endpoint"),
  ...blocks(PUBLIC, "google_container_cluster", "master_authorized_networks_config"),
  [OFF, "google_container_cluster", "database_encryption.state", "ENCRYPTED", "DECRYPTED"],
  [PUBLIC, "google_cloud_run_v2_service", "invoker_iam_disabled", false, true],
  ...blocks(OFF, "google_compute_disk", "disk_encryption_key"),
  [OFF, "google_redis_instance", "transit_encryption_mode", "SERVER_AUTHENTICATION", "DISABLED"],
  [OFF, "google_kms_crypto_key", "rotation_period", "7776000s", null],
  [OFF, "google_logging_project_bucket_config", "retention_days", 400, 30],
  [OFF, "google_logging_organization_sink", "disabled", false, true],

  [PUBLIC, "azurerm_network_security_rule", "source_address_prefix", "VirtualNetwork", "Internet", AZURE_SSH],
  [
    PUBLIC,
    "azurerm_network_security_rule",
    "access",
    "Deny",
    "Allow",
    { ...AZURE_SSH, source_address_prefix: "*" },
  ],
  [
    PUBLIC,
    "azurerm_network_security_group",
    "security_rule",
    ...[
      ["80", "443"],
      ["443", "3000-4000"],
    ].map((ports) => [
      {
        ...AZURE_SSH,
        protocol: "*",
        source_address_prefix: "*",
        destination_port_range: "",
        destination_port_ranges: ports,
      },
    ]),
  ],
  [
    BROAD,
    "azurerm_role_assignment",
    "role_definition_name",
    "Reader",
    "Contributor",
    { principal_id: "ann" },
  ],
  [
    BROAD,
    "azurerm_role_assignment",
    "role_definition_id",
    "/roleDefinitions/b24988ac-6180-42a0-ab88-20f7382dd24c",
    "/roleDefinitions/8e3af657-a8ff-443c-a75c-2fe8c4bcb635",
    { principal_id: "ann" },
  ],
  [BROAD, "azurerm_role_definition", "permissions.actions", ["*/read"], ["*"]],
  [OFF, "azurerm_management_lock", "lock_level", "CanNotDelete", GONE],
  [PUBLIC, "azurerm_storage_container", "container_access_type", "private", "blob"],
  [PUBLIC, "azurerm_storage_account", "allow_nested_items_to_be_public", false, true],
  [PUBLIC, "azurerm_storage_account", "network_rules.default_action", "Deny", "Allow"],
  ...flags(
    OFF,
    "azurerm_storage_account",
    "https_traffic_only_enabled",
    "blob_properties.versioning_enabled",
  ),
  ...blocks(OFF, "azurerm_storage_account", "customer_managed_key"),
  [OFF, "azurerm_storage_account", "blob_properties.delete_retention_policy.days", 30, 1],
  [PUBLIC, "azurerm_storage_account_network_rules", "default_action", "Deny", GONE],
  ...flags(OFF, "azurerm_key_vault", "purge_protection_enabled"),
  [OFF, "azurerm_key_vault", "soft_delete_retention_days", 90, 7],
  ...["azurerm_key_vault", "azurerm_mssql_server"].map((type) => [
    PUBLIC,
    type,
    "public_network_access_enabled",
    false,
    true,
  ]),
  ...["mssql", "postgresql", "postgresql_flexible_server", "mysql_flexible_server"].map((of) => [
    PUBLIC,
    `azurerm_${of}_firewall_rule`,
    "end_ip_address",
    "0.0.0.0",
    "255.255.255.255",
    { start_ip_address: "0.0.0.0" },
  ]),
  [PUBLIC, "azurerm_redis_firewall_rule", "end_ip", "0.0.0.0", "255.255.255.255", { start_ip: "0.0.0.0" }],
  [OFF, "azurerm_postgresql_flexible_server", "backup_retention_days", 35, 7],
  ...flags(OFF, "azurerm_mysql_flexible_server", "geo_redundant_backup_enabled"),
  ...flags(OFF, "azurerm_mssql_database", "transparent_data_encryption_enabled"),
  [OFF, "azurerm_mssql_database", "short_term_retention_policy.retention_days", 35, 7],
  ...flags(OFF, "azurerm_mssql_server_extended_auditing_policy", "enabled"),
  [OFF, "azurerm_mssql_server_extended_auditing_policy", "retention_in_days", 0, 7],
  [OFF, "azurerm_redis_cache", "non_ssl_port_enabled", false, true],
  ...flags(OFF, "azurerm_linux_web_app", "https_only"),
  [PUBLIC, "azurerm_container_registry", "anonymous_pull_enabled", false, true],
  [
    PUBLIC,
    "azurerm_kubernetes_cluster",
    "api_server_access_profile.authorized_ip_ranges",
    ["192.0.2.0/24"],
    [],
  ],
  [OFF, "azurerm_managed_disk", "disk_encryption_set_id", "set", null],
  ...flags(OFF, "azurerm_linux_virtual_machine", "encryption_at_host_enabled"),
  [OFF, "azurerm_backup_protected_vm", "backup_policy_id", "daily", GONE],
  [OFF, "azurerm_backup_policy_vm", "retention_daily.count", 30, 7],
  [OFF, "azurerm_log_analytics_workspace", "retention_in_days", 365, 30],
  [OFF, "azurerm_monitor_diagnostic_setting", "enabled_log.category", "AuditEvent", "Requests"],
];

function kindsOf([, type, path, , , others], from, to) {
  const targets = RULES.filter(({ types }) => types.includes(type)).flatMap(({ on }) => on?.attribute ?? []);
  const [first, ...inner] = path.split(".");
  const values = (value) =>
    value === GONE
      ? null
      : {
          ...(targets.length === 1 && { [targets[0]]: "it" }),
          ...others,
          [first]: inner.reduceRight((held, name) => [{ [name]: held }], value),
        };
  const action = from === GONE ? "create" : to === GONE ? "delete" : "update";
  return reviewOf([entry(`${type}.it`, [action], { before: values(from), after: values(to) })]).risks.map(
    ({ kind }) => kind,
  );
}

test("each is a risk one way, and neither the other way nor where it was already so", () => {
  const byName = (outcome) =>
    Object.fromEntries(TWINS.map((twin, index) => [`${index} ${twin[1]}.${twin[2]}`, outcome(twin)]));
  const found = byName((twin) => {
    const [, , , safe, risky] = twin;
    const same = risky === GONE ? safe : risky;
    return [kindsOf(twin, safe, risky), kindsOf(twin, risky, safe), kindsOf(twin, same, same)];
  });
  expect(found).toEqual(byName(([kinds]) => [[kinds].flat(), [], []]));
});

test("every check of every rule has a case here or in the recording", async () => {
  const spies = RULES.flatMap(({ types, checks }) =>
    checks.map((check) => ({ name: `${types[0]}: ${check.subject}`, spy: vi.spyOn(check, "worse") })),
  );
  for (const twin of TWINS) kindsOf(twin, twin[3], twin[4]);
  await risksOf(parsePlan(readFileSync(RECORDING, "utf8")), filesOf("after"));
  const silent = spies.filter(({ spy }) => spy.mock.results.every(({ value }) => value.length === 0));
  for (const { spy } of spies) spy.mockRestore();
  expect(silent.map(({ name }) => name)).toEqual([]);
});
