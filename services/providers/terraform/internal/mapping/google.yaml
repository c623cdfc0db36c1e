# The built-in mapping of hashicorp/google. Google's APIs answer a create of a name that is taken with 409.
# The types in overwrites set a whole policy, patch a setting that always exists, or take over what they find.
plugin: google
refusesDuplicates: true
partialUpdates: true
# An id includes its project, whatever the credentials.
config: {singleTenant: true}
# These name a secret in Secret Manager.
shown: [secret, cloud_secret, credentials_secret, secret_env]
overwrites: [
  google_*_access_approval_settings, google_*_access_control, google_*_acl, google_*_iam_audit_config,
  google_*_iam_binding, google_*_iam_member, google_*_iam_member_remove, google_*_iam_policy,
  google_*_intelligence_config, google_*organization_policy, google_access_context_manager_access_levels,
  google_access_context_manager_service_perimeters, google_apigee_addons_config, google_apigee_api,
  google_apigee_control_plane_access, google_apigee_environment_addons_config, google_apigee_flowhook,
  google_apigee_sharedflow, google_apigee_sharedflow_deployment, google_apigee_sync_authorization,
  google_app_engine_*_app_version, google_app_engine_application_url_dispatch_rules,
  google_app_engine_service_network_settings, google_app_engine_service_split_traffic, google_apphub_boundary,
  google_bigquery_bi_reservation, google_bigquery_dataset_access, google_bigtable_gc_policy,
  google_billing_project_info, google_binary_authorization_policy, google_ces_app_root_agent_association,
  google_chronicle_rule_deployment, google_compute_instance_settings, google_compute_network_peering_routes_config,
  google_compute_preview_feature, google_compute_project_cloud_armor_tier,
  google_compute_project_default_network_tier, google_compute_project_metadata, google_compute_router_nat_address,
  google_compute_router_route_policy, google_compute_shared_vpc_host_project,
  google_compute_shared_vpc_service_project, google_compute_snapshot_settings, google_data_lineage_config,
  google_dataplex_entry, google_dialogflow_agent, google_dialogflow_cx_generative_settings,
  google_dialogflow_fulfillment, google_discovery_engine_acl_config, google_discovery_engine_cmek_config,
  google_discovery_engine_serving_config, google_discovery_engine_user_store, google_discovery_engine_widget_config,
  google_document_ai_processor_default_version, google_endpoints_service, google_eventarc_google_channel_config,
  google_firebase_app_check_*_config, google_firebase_app_hosting_default_domain, google_firebase_app_hosting_traffic,
  google_firebase_project, google_firebase_remote_config_remote_config, google_firestore_field,
  google_gke_hub_feature, google_gke_hub_feature_membership, google_iap_settings, google_identity_platform_config,
  google_kms_autokey_config, google_kms_project_autokey_config, google_logging_*_bucket_config,
  google_logging_*_settings, google_memorystore_instance_desired_user_created_endpoints,
  google_model_armor_floorsetting, google_network_connectivity_group, google_project_default_service_accounts,
  google_project_usage_export_bucket, google_redis_cluster_user_created_connections,
  google_resource_manager_capability, google_service_networking_vpc_service_controls, google_sql_user,
  google_vertex_ai_cache_config, google_vertex_ai_rag_engine_config, google_vmwareengine_subnet,
]
types:
  google_alloydb_cluster: {holdsData: true}
  google_artifact_registry_repository:
    holdsData: true
    expires:
      - {rules: cleanup_policies, when: {action: DELETE}, scope: [condition]}
      - {when: {cleanup_policy_dry_run: "false", cleanup_policies.action: DELETE}, scope: [cleanup_policy_dry_run]}
  google_bigquery_dataset: {holdsData: true}
  google_bigquery_table:
    holdsData: true
    expires: [{limits: [expiration_time]}, {limits: [time_partitioning.expiration_ms]}]
  google_bigtable_instance: {holdsData: true, trims: [cluster]}
  google_bigtable_table: {holdsData: true, trims: [column_family]}
  google_compute_disk: {holdsData: true}
  google_compute_instance: {masked: [metadata]}
  google_compute_instance_from_template: {masked: [metadata]}
  google_compute_instance_template: {masked: [metadata]}
  google_compute_project_metadata: {masked: [metadata]}
  google_compute_project_metadata_item: {masked: [value]}
  google_compute_region_disk: {holdsData: true}
  google_compute_region_instance_template: {masked: [metadata]}
  google_compute_snapshot: {holdsData: true}
  google_container_node_pool: {advances: {version: management.auto_upgrade}}
  google_dns_record_set: {lookup: {import: "[{project}/]{managed_zone}/{name}/{type}"}}
  google_filestore_instance: {holdsData: true}
  google_firestore_database: {holdsData: true}
  google_firestore_field: {expires: [{rules: ttl_config}]}
  google_healthcare_dataset: {holdsData: true}
  google_kms_crypto_key: {holdsData: true}
  google_logging_billing_account_bucket_config: &logBucket {holdsData: true, expires: [{limits: [retention_days]}]}
  google_logging_folder_bucket_config: *logBucket
  google_logging_organization_bucket_config: *logBucket
  google_logging_project_bucket_config: *logBucket
  google_memorystore_instance: {holdsData: true}
  google_netapp_volume: {holdsData: true}
  google_pubsub_subscription: {holdsData: true, expires: [{limits: [expiration_policy.ttl]}]}
  google_redis_cluster: {holdsData: true}
  google_redis_instance: {holdsData: true}
  google_secret_manager_secret: {holdsData: true, expires: [{limits: [expire_time]}, {limits: [ttl]}]}
  google_sourcerepo_repository: {holdsData: true}
  google_spanner_database: {holdsData: true}
  google_spanner_instance: {holdsData: true}
  google_sql_database: {holdsData: true}
  google_sql_database_instance: {holdsData: true, advances: {settings.disk_size: settings.disk_autoresize}}
  google_storage_bucket:
    holdsData: true
    expires: [{rules: lifecycle_rule, when: {action.type: Delete}, scope: [condition]}]
  google_storage_bucket_object:
    holdsData: true
    lookup: {read: "{bucket}-{name}", names: [bucket, name], noImport: true}
    content: {fingerprint: md5hash, keptBy: [deletion_policy, event_based_hold, retention, temporary_hold, timeouts]}

  # These creates succeed for a role that is granted or a service that is enabled, and a delete would take that away.
  google_project_iam_member:
    lookup:
      import: "{project} {role} {member}"
      notFound: &noBinding Cannot find binding
      unless: &conditional {condition: title}
  google_service_account_iam_member:
    lookup: {import: "{service_account_id} {role} {member}", notFound: *noBinding, unless: *conditional}
  google_storage_bucket_iam_member:
    lookup: {import: "{bucket} {role} {member}", notFound: *noBinding, unless: *conditional}
  google_project_service:
    lookup: {import: "{project}/{service}", unless: {project: "^$"}}
