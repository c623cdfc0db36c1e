# The built-in mapping of hashicorp/azurerm. Azure's own create overwrites, so the plugin checks first, and
# fails with "needs to be imported". The types in overwrites are those whose source has no such check.
plugin: azurerm
refusesDuplicates: true
# An id includes its subscription, whatever the credentials.
config: {singleTenant: true}
overwrites: [
  azurerm_*_active_slot, azurerm_*_security_alert_policy, azurerm_*_transparent_data_encryption,
  azurerm_*_vulnerability_assessment, azurerm_app_service_source_control_token,
  azurerm_application_insights_smart_detection_rule, azurerm_cdn_frontdoor_custom_domain_association,
  azurerm_chaos_studio_target, azurerm_container_app_environment_certificate,
  azurerm_cosmosdb_postgresql_*_configuration, azurerm_frontdoor_custom_https_configuration,
  azurerm_frontdoor_rules_engine, azurerm_iotcentral_organization, azurerm_iothub_fallback_route,
  azurerm_log_analytics_workspace_table, azurerm_managed_disk_sas_token, azurerm_managed_redis_geo_replication,
  azurerm_mssql_database_vulnerability_assessment_rule_baseline, azurerm_mysql_flexible_server_configuration,
  azurerm_palo_alto_local_rulestack_outbound_*_association, azurerm_postgresql_configuration,
  azurerm_postgresql_flexible_server_configuration, azurerm_postgresql_flexible_server_virtual_endpoint,
  azurerm_role_management_policy, azurerm_security_center_auto_provisioning, azurerm_sentinel_alert_rule_anomaly_*,
  azurerm_sentinel_alert_rule_fusion, azurerm_signalr_service_network_acl,
  azurerm_site_recovery_hyperv_replication_policy_association, azurerm_site_recovery_services_vault_hyperv_site,
  azurerm_storage_account_queue_properties, azurerm_storage_account_static_website,
  azurerm_stream_analytics_job_schedule, azurerm_synapse_workspace_*aad_admin, azurerm_synapse_workspace_key,
  azurerm_virtual_desktop_host_pool_registration_info, azurerm_virtual_network_dns_servers,
]
types:
  azurerm_container_registry: {holdsData: true}
  azurerm_cosmosdb_account: {holdsData: true}
  azurerm_cosmosdb_cassandra_keyspace: {holdsData: true}
  azurerm_cosmosdb_cassandra_table: {holdsData: true, expires: [{limits: [default_ttl]}]}
  azurerm_cosmosdb_gremlin_database: {holdsData: true}
  azurerm_cosmosdb_gremlin_graph: {holdsData: true, expires: [{limits: [default_ttl]}]}
  azurerm_cosmosdb_mongo_collection: {holdsData: true, expires: [{limits: [default_ttl_seconds]}]}
  azurerm_cosmosdb_mongo_database: {holdsData: true}
  azurerm_cosmosdb_postgresql_cluster: {holdsData: true}
  azurerm_cosmosdb_sql_container: {holdsData: true, expires: [{limits: [default_ttl]}]}
  azurerm_cosmosdb_sql_database: {holdsData: true}
  azurerm_cosmosdb_table: {holdsData: true}
  azurerm_data_protection_backup_vault: {holdsData: true}
  azurerm_eventhub: {holdsData: true}
  azurerm_key_vault: {holdsData: true}
  azurerm_key_vault_certificate: {holdsData: true}
  azurerm_key_vault_key: {holdsData: true}
  azurerm_kusto_cluster: {holdsData: true}
  azurerm_kusto_database: {holdsData: true, expires: [{limits: [soft_delete_period]}]}
  azurerm_log_analytics_workspace: {holdsData: true}
  azurerm_log_analytics_workspace_table: {expires: [{limits: [retention_in_days]}, {limits: [total_retention_in_days]}]}
  azurerm_managed_disk: {holdsData: true}
  azurerm_mssql_database: {holdsData: true}
  azurerm_mssql_managed_database: {holdsData: true}
  azurerm_mssql_managed_instance: {holdsData: true}
  azurerm_mssql_server: {holdsData: true}
  azurerm_mysql_flexible_database: {holdsData: true}
  azurerm_mysql_flexible_server: {holdsData: true, advances: {storage.size_gb: storage.auto_grow_enabled}}
  azurerm_netapp_volume: {holdsData: true}
  azurerm_postgresql_database: {holdsData: true}
  azurerm_postgresql_flexible_server: {holdsData: true, advances: {storage_mb: auto_grow_enabled}}
  azurerm_postgresql_flexible_server_database: {holdsData: true}
  azurerm_postgresql_server: {holdsData: true}
  azurerm_recovery_services_vault: {holdsData: true}
  azurerm_redis_cache: {holdsData: true}
  azurerm_search_service: {holdsData: true}
  azurerm_servicebus_queue: {holdsData: true, expires: [{limits: [default_message_ttl]}]}
  azurerm_servicebus_subscription: {holdsData: true, expires: [{limits: [default_message_ttl]}]}
  azurerm_servicebus_topic: {holdsData: true, expires: [{limits: [default_message_ttl]}]}
  azurerm_snapshot: {holdsData: true}
  azurerm_storage_account: {holdsData: true}
  azurerm_storage_blob: {holdsData: true}
  azurerm_storage_container: {holdsData: true}
  azurerm_storage_data_lake_gen2_filesystem: {holdsData: true}
  azurerm_storage_management_policy:
    expires:
      - {rules: rule, when: {enabled: "true"}, scope: [filters], limits: [actions.base_blob.delete_after_days_since_modification_greater_than]}
      - {rules: rule, when: {enabled: "true"}, scope: [filters], limits: [actions.base_blob.delete_after_days_since_last_access_time_greater_than]}
      - {rules: rule, when: {enabled: "true"}, scope: [filters], limits: [actions.base_blob.delete_after_days_since_creation_greater_than]}
      - {rules: rule, when: {enabled: "true"}, scope: [filters], limits: [actions.snapshot.delete_after_days_since_creation_greater_than]}
      - {rules: rule, when: {enabled: "true"}, scope: [filters], limits: [actions.version.delete_after_days_since_creation]}
  azurerm_storage_queue: {holdsData: true}
  azurerm_storage_share: {holdsData: true}
  azurerm_storage_table: {holdsData: true}
  azurerm_synapse_sql_pool: {holdsData: true}
