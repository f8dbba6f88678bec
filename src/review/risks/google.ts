import { ingress } from "./ingress.ts";
import { GOOGLE_POLICY, googleMembers } from "./roles.ts";
import { on, ON_ACCOUNT, rule, type Rule } from "./rule.ts";
import {
  accessLogs,
  allOf,
  anyOf,
  backups,
  deletionProtection,
  encryptionInTransit,
  hasAnywhere,
  is,
  isSet,
  keptPrivate,
  logs,
  not,
  opens,
  ownKey,
  pointInTimeRecovery,
  protects,
  retention,
  versioning,
  was,
} from "./settings.ts";

const EVERYONE = ["allUsers", "allAuthenticatedUsers"];
const PUBLIC_BUCKET = "Makes the bucket public.";
const PUBLIC_DATASET = "Makes the dataset public.";
const OPEN_CLUSTER = "Opens the cluster's API to the internet.";
const HAS_NETWORKS = isSet("master_authorized_networks_config");
const ADMITS_ALL = hasAnywhere("master_authorized_networks_config.cidr_blocks.cidr_block");
const BUCKET = on("google_storage_bucket", "bucket");

/** Each of these has an `_iam_member`, an `_iam_binding` and an `_iam_policy`, which name it in this attribute. */
const WITH_IAM = {
  google_organization: "org_id",
  google_folder: "folder",
  google_project: "project",
  google_service_account: "service_account_id",
  google_storage_bucket: "bucket",
  google_bigquery_dataset: "dataset_id",
  google_bigquery_table: "table_id",
  google_spanner_instance: "instance",
  google_spanner_database: "database",
  google_kms_key_ring: "key_ring_id",
  google_kms_crypto_key: "crypto_key_id",
  google_secret_manager_secret: "secret_id",
  google_pubsub_topic: "topic",
  google_pubsub_subscription: "subscription",
  google_artifact_registry_repository: "repository",
  google_cloud_run_service: "service",
  google_cloud_run_v2_service: "name",
  google_cloudfunctions_function: "cloud_function",
  google_cloudfunctions2_function: "cloud_function",
  google_compute_instance: "instance_name",
  google_compute_image: "image",
  google_compute_snapshot: "name",
};

export const GOOGLE_RULES: Rule[] = [
  ...Object.entries(WITH_IAM).flatMap(([type, attribute]) => [
    rule(`${type}_iam_member`, on(type, attribute), googleMembers("member")),
    rule(`${type}_iam_binding`, on(type, attribute), googleMembers("members")),
    rule(`${type}_iam_policy`, on(type, attribute), GOOGLE_POLICY),
  ]),
  ...(["google_organization", "google_folder", "google_project"] as const).map((type) =>
    rule(`${type}_iam_audit_config`, on(type, WITH_IAM[type]), logs("audit_log_config.log_type")),
  ),
  rule(
    "google_compute_firewall",
    on("google_compute_network", "network"),
    ingress({
      when: not(anyOf(is("direction", "EGRESS"), is("disabled"))),
      sources: ["source_ranges"],
      openWithout: ["source_tags", "source_service_accounts"],
      services: "allow",
      protocol: "protocol",
      ports: ["ports"],
      destinations: ["target_tags", "target_service_accounts"],
    }),
  ),
  ...[
    "google_compute_firewall_policy",
    "google_compute_network_firewall_policy",
    "google_compute_region_network_firewall_policy",
  ].map((policy) =>
    rule(
      `${policy}_rule`,
      on(policy, "firewall_policy"),
      ingress({
        when: allOf(is("direction", "INGRESS"), is("action", "allow"), not(is("disabled"))),
        sources: ["match.src_ip_ranges"],
        services: "match.layer4_configs",
        protocol: "ip_protocol",
        ports: ["ports"],
        destinations: ["target_service_accounts"],
      }),
    ),
  ),
  rule("google_compute_subnetwork", protects(isSet("log_config"), "Removes flow logs.")),
  rule(
    "google_storage_bucket",
    protects(
      is("public_access_prevention", "enforced"),
      "Lifts the block on public access.",
      "public-access",
    ),
    versioning(is("versioning.enabled")),
    accessLogs(isSet("logging")),
    ownKey(isSet("encryption")),
    retention("retention_policy.retention_period", { of: "locked objects", unit: "seconds" }),
    retention("soft_delete_policy.retention_duration_seconds", {
      of: "copies of deleted objects",
      unit: "seconds",
    }),
  ),
  rule(
    ["google_storage_bucket_access_control", "google_storage_default_object_access_control"],
    BUCKET,
    opens(is("entity", ...EVERYONE), PUBLIC_BUCKET),
  ),
  rule(
    "google_storage_bucket_acl",
    BUCKET,
    opens(
      anyOf(
        is("predefined_acl", "publicRead", "publicReadWrite", "authenticatedRead"),
        is(
          "role_entity",
          ...EVERYONE.flatMap((who) => ["READER", "WRITER", "OWNER"].map((role) => `${role}:${who}`)),
        ),
      ),
      PUBLIC_BUCKET,
    ),
  ),
  rule(
    "google_bigquery_dataset",
    opens(
      anyOf(is("access.special_group", ...EVERYONE), is("access.iam_member", ...EVERYONE)),
      PUBLIC_DATASET,
    ),
    ownKey(isSet("default_encryption_configuration")),
  ),
  rule(
    "google_bigquery_dataset_access",
    on("google_bigquery_dataset", "dataset_id"),
    opens(anyOf(is("special_group", ...EVERYONE), is("iam_member", ...EVERYONE)), PUBLIC_DATASET),
  ),
  rule(
    "google_sql_database_instance",
    opens(
      hasAnywhere("settings.ip_configuration.authorized_networks.value"),
      "Opens the database to the internet.",
    ),
    keptPrivate(is("settings.ip_configuration.ipv4_enabled", false)),
    deletionProtection(is("settings.deletion_protection_enabled")),
    backups(is("settings.backup_configuration.enabled")),
    pointInTimeRecovery(
      anyOf(
        is("settings.backup_configuration.point_in_time_recovery_enabled"),
        is("settings.backup_configuration.binary_log_enabled"),
      ),
    ),
    retention("settings.backup_configuration.backup_retention_settings.retained_backups", {
      of: "backups",
      unit: "copies",
    }),
    encryptionInTransit(
      is("settings.ip_configuration.ssl_mode", "ENCRYPTED_ONLY", "TRUSTED_CLIENT_CERTIFICATE_REQUIRED"),
    ),
  ),
  rule(
    [
      "google_sql_database_instance",
      "google_compute_instance",
      "google_container_cluster",
      "google_bigquery_table",
      "google_bigtable_instance",
      "google_spanner_database",
    ],
    deletionProtection(is("deletion_protection")),
  ),
  rule("google_project", deletionProtection(is("deletion_policy", "PREVENT"))),
  rule(
    "google_firestore_database",
    deletionProtection(is("delete_protection_state", "DELETE_PROTECTION_ENABLED")),
    pointInTimeRecovery(is("point_in_time_recovery_enablement", "POINT_IN_TIME_RECOVERY_ENABLED")),
  ),
  rule(
    "google_container_cluster",
    opens(anyOf(ADMITS_ALL, was(not(HAS_NETWORKS))), OPEN_CLUSTER),
    keptPrivate(is("private_cluster_config.enable_private_endpoint")),
    protects(allOf(HAS_NETWORKS, not(ADMITS_ALL)), OPEN_CLUSTER, "public-access"),
    ownKey(is("database_encryption.state", "ENCRYPTED")),
  ),
  rule("google_cloud_run_v2_service", opens(is("invoker_iam_disabled"), "Lets anyone call the service.")),
  rule("google_compute_disk", ownKey(isSet("disk_encryption_key"))),
  rule("google_redis_instance", encryptionInTransit(is("transit_encryption_mode", "SERVER_AUTHENTICATION"))),
  rule("google_kms_crypto_key", protects(isSet("rotation_period"), "Turns off key rotation.")),
  rule("google_logging_project_bucket_config", retention("retention_days", { of: "logs" })),
  rule(
    ["google_logging_organization_sink", "google_logging_folder_sink"],
    ON_ACCOUNT,
    protects(not(is("disabled")), "Stops an export of logs."),
  ),
];
