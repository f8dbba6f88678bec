import { ingress } from "./ingress.ts";
import { AZURE_ASSIGNMENT, AZURE_DEFINITION } from "./roles.ts";
import { ANY_TYPE, on, rule, type Rule } from "./rule.ts";
import {
  allOf,
  anyOf,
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
  ownKey,
  protects,
  retention,
  versioning,
} from "./settings.ts";

const SECURITY_RULE = {
  when: allOf(is("direction", "Inbound"), is("access", "Allow")),
  sources: ["source_address_prefix", "source_address_prefixes"],
  protocol: "protocol",
  ports: ["destination_port_range", "destination_port_ranges"],
  destinations: ["destination_address_prefix", "destination_address_prefixes"],
};

/** From 0.0.0.0 to 0.0.0.0 is Azure's way to admit its own services, and not the internet. */
const everyAddress = (start: string, end: string) =>
  opens(
    allOf(isLike(start, /^[01]\./), isLike(end, /^2(2[3-9]|[3-5]\d)\./)),
    "Opens the database to the internet.",
  );

const OPEN_CLUSTER = "Opens the cluster's API to the internet.";
const RANGES = "api_server_access_profile.authorized_ip_ranges";

export const AZURE_RULES: Rule[] = [
  rule("azurerm_network_security_group", ingress({ ...SECURITY_RULE, rules: "security_rule" })),
  rule(
    "azurerm_network_security_rule",
    on("azurerm_network_security_group", "network_security_group_name"),
    ingress(SECURITY_RULE),
  ),
  rule("azurerm_role_assignment", on("principal", "principal_id"), AZURE_ASSIGNMENT),
  rule("azurerm_role_definition", AZURE_DEFINITION),
  rule(
    "azurerm_management_lock",
    on(ANY_TYPE, "scope"),
    protects(EXISTS, "Removes a lock against deletion."),
  ),
  rule(
    "azurerm_storage_container",
    opens(is("container_access_type", "blob", "container"), "Makes the container public."),
  ),
  rule(
    "azurerm_storage_account",
    protects(
      is("allow_nested_items_to_be_public", false),
      "Lifts the block on public access.",
      "public-access",
    ),
    keptPrivate(
      anyOf(is("public_network_access_enabled", false), is("network_rules.default_action", "Deny")),
    ),
    encryptionInTransit(is("https_traffic_only_enabled")),
    ownKey(isSet("customer_managed_key")),
    versioning(is("blob_properties.versioning_enabled")),
    retention("blob_properties.delete_retention_policy.days", { of: "copies of deleted blobs" }),
  ),
  rule(
    "azurerm_storage_account_network_rules",
    on("azurerm_storage_account", "storage_account_id"),
    keptPrivate(is("default_action", "Deny")),
  ),
  rule(
    "azurerm_key_vault",
    protects(is("purge_protection_enabled"), "Turns off purge protection."),
    retention("soft_delete_retention_days", { of: "copies of deleted secrets" }),
    keptPrivate(anyOf(is("public_network_access_enabled", false), is("network_acls.default_action", "Deny"))),
  ),
  rule(
    [
      "azurerm_mssql_server",
      "azurerm_postgresql_flexible_server",
      "azurerm_cosmosdb_account",
      "azurerm_redis_cache",
      "azurerm_container_registry",
    ],
    keptPrivate(is("public_network_access_enabled", false)),
  ),
  rule(
    "azurerm_mssql_firewall_rule",
    on("azurerm_mssql_server", "server_id"),
    everyAddress("start_ip_address", "end_ip_address"),
  ),
  rule(
    "azurerm_postgresql_flexible_server_firewall_rule",
    on("azurerm_postgresql_flexible_server", "server_id"),
    everyAddress("start_ip_address", "end_ip_address"),
  ),
  rule(
    "azurerm_postgresql_firewall_rule",
    on("azurerm_postgresql_server", "server_name"),
    everyAddress("start_ip_address", "end_ip_address"),
  ),
  rule(
    "azurerm_mysql_flexible_server_firewall_rule",
    on("azurerm_mysql_flexible_server", "server_name"),
    everyAddress("start_ip_address", "end_ip_address"),
  ),
  rule(
    "azurerm_redis_firewall_rule",
    on("azurerm_redis_cache", "redis_cache_name"),
    everyAddress("start_ip", "end_ip"),
  ),
  rule(
    ["azurerm_postgresql_flexible_server", "azurerm_mysql_flexible_server"],
    retention("backup_retention_days", { of: "backups" }),
    protects(is("geo_redundant_backup_enabled"), "Stops copying backups to another region."),
  ),
  rule(
    "azurerm_mssql_database",
    encryption(is("transparent_data_encryption_enabled")),
    retention("short_term_retention_policy.retention_days", { of: "backups" }),
  ),
  rule(
    "azurerm_mssql_server_extended_auditing_policy",
    on("azurerm_mssql_server", "server_id"),
    protects(not(is("enabled", false)), "Turns off audit logs."),
    retention("retention_in_days", { of: "audit logs", zeroIsForever: true }),
  ),
  rule("azurerm_redis_cache", encryptionInTransit(not(is("non_ssl_port_enabled")))),
  rule(
    [
      "azurerm_linux_web_app",
      "azurerm_windows_web_app",
      "azurerm_linux_function_app",
      "azurerm_windows_function_app",
    ],
    encryptionInTransit(is("https_only")),
  ),
  rule("azurerm_container_registry", opens(is("anonymous_pull_enabled"), "Lets anyone pull its images.")),
  rule(
    "azurerm_kubernetes_cluster",
    protects(
      anyOf(is("private_cluster_enabled"), allOf(isSet(RANGES), not(hasAnywhere(RANGES)))),
      OPEN_CLUSTER,
      "public-access",
    ),
  ),
  rule("azurerm_managed_disk", ownKey(isSet("disk_encryption_set_id"))),
  rule(
    ["azurerm_linux_virtual_machine", "azurerm_windows_virtual_machine"],
    encryption(is("encryption_at_host_enabled")),
  ),
  rule("azurerm_backup_protected_vm", on(ANY_TYPE, "source_vm_id"), protects(EXISTS, "Turns off backups.")),
  rule("azurerm_backup_policy_vm", retention("retention_daily.count", { of: "backups" })),
  rule("azurerm_log_analytics_workspace", retention("retention_in_days", { of: "logs" })),
  rule(
    "azurerm_monitor_diagnostic_setting",
    on(ANY_TYPE, "target_resource_id"),
    logs(["enabled_log.category", "enabled_log.category_group"], /audit|administrative|security|allLogs/i, [
      "allLogs",
      "audit",
    ]),
  ),
];
