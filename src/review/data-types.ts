/** Resource types whose contents do not come back when the resource is created again. */
export const DATA_TYPES: Record<string, string[]> = {
  database: [
    "aws_{db_instance,rds_cluster,rds_global_cluster,docdb_cluster,docdbelastic_cluster,neptune_cluster,dsql_cluster}",
    "aws_{dynamodb_table,dynamodb_global_table,keyspaces_keyspace,keyspaces_table,qldb_ledger,lightsail_database}",
    "aws_{redshift_cluster,redshiftserverless_namespace,timestreamwrite_database,timestreamwrite_table}",
    "aws_elasticache_{cluster,replication_group,serverless_cache}",
    "aws_{memorydb_cluster,opensearch_domain,elasticsearch_domain,opensearchserverless_collection,cognito_user_pool}",
    "google_{sql_database_instance,sql_database,alloydb_cluster,spanner_instance,spanner_database,firestore_database}",
    "google_{bigtable_instance,bigtable_table,bigquery_dataset,bigquery_table,redis_instance,redis_cluster}",
    "azurerm_{mssql,sql,mysql,mariadb,postgresql}_{server,database,managed_instance,managed_database}",
    "azurerm_{mysql,postgresql}_flexible_{server,database,server_database}",
    "azurerm_cosmosdb_{account,table,*_database,*_container,*_collection,*_keyspace,*_table,*_graph,*_cluster}",
    "azurerm_{redis_cache,kusto_cluster,kusto_database,synapse_sql_pool,storage_table}",
  ],
  bucket: [
    "aws_{s3_bucket,s3_directory_bucket,s3tables_table_bucket,s3tables_table,glacier_vault}",
    "google_storage_bucket",
    "azurerm_storage_{account,container,data_lake_gen2_filesystem}",
  ],
  volume: [
    "aws_{ebs_volume,efs_file_system,fsx_*_file_system,fsx_*_volume}",
    "google_{compute_disk,compute_region_disk,filestore_instance,netapp_volume}",
    "azurerm_{managed_disk,storage_share,netapp_volume}",
  ],
  key: [
    "aws_kms_{key,external_key,replica_key,replica_external_key}",
    "google_kms_{crypto_key,crypto_key_version,key_ring}",
    "azurerm_key_vault_{key,certificate,managed_hardware_security_module}",
  ],
  secret: [
    "aws_{secretsmanager_secret,ssm_parameter}",
    "google_secret_manager_{secret,regional_secret}",
    "azurerm_{key_vault,key_vault_secret}",
  ],
  backup: [
    "aws_{backup_vault,db_snapshot,db_cluster_snapshot,ebs_snapshot}",
    "google_compute_snapshot",
    "azurerm_{recovery_services_vault,data_protection_backup_vault,snapshot}",
  ],
};
