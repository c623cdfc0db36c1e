# The types of hashicorp/aws that Crossplane's AWS provider publishes, by the service in their API group.
# table.go says what the keys mean. Types are named without "aws_".
acronyms: [
  ACL, AMI, API, BGP, CloudFormation, DB, DHCP, DKIM, DNS, DNSSEC, EBS, EC2, EIP, ELB, GraphQL, HSM, HTTP, IP, IPSet,
  IPv4, IPv6, KMS, LB, NAT, OpenID, RedshiftServerless, SAML, SMS, SQL, SSH, SSL, UI, URL, VPC, VPN, XSS
]
services:
  accessanalyzer:
    v1beta1: [accessanalyzer_archive_rule]
    v1beta2: [accessanalyzer_analyzer]
  account:
    v1beta1: [account_alternate_contact, account_primary_contact, account_region]
  acm:
    v1beta1: [acm_certificate_validation]
    v1beta2: [acm_certificate]
  acmpca:
    v1beta1: [acmpca_certificate_authority_certificate, acmpca_permission, acmpca_policy]
    v1beta2: [acmpca_certificate, acmpca_certificate_authority]
  amp:
    prefixes: [prometheus]
    v1beta1: [prometheus_alert_manager_definition, prometheus_rule_group_namespace, prometheus_scraper]
    v1beta2: [prometheus_workspace]
  amplify:
    v1beta1: [amplify_backend_environment, amplify_branch, amplify_webhook]
    v1beta2: [amplify_app]
  apigateway:
    v1beta1: [
      api_gateway_account, api_gateway_api_key, api_gateway_authorizer, api_gateway_base_path_mapping,
      api_gateway_client_certificate, api_gateway_deployment, api_gateway_documentation_version,
      api_gateway_gateway_response, api_gateway_integration_response, api_gateway_method, api_gateway_method_response,
      api_gateway_model, api_gateway_request_validator, api_gateway_resource, api_gateway_rest_api_policy,
      api_gateway_usage_plan_key, api_gateway_vpc_link
    ]
    v1beta2: [
      api_gateway_documentation_part, api_gateway_domain_name, api_gateway_integration, api_gateway_method_settings,
      api_gateway_rest_api, api_gateway_stage, api_gateway_usage_plan
    ]
  apigatewayv2:
    v1beta1: [
      apigatewayv2_api_mapping, apigatewayv2_deployment, apigatewayv2_integration_response, apigatewayv2_model,
      apigatewayv2_route, apigatewayv2_route_response, apigatewayv2_vpc_link
    ]
    v1beta2: [
      apigatewayv2_api, apigatewayv2_authorizer, apigatewayv2_domain_name, apigatewayv2_integration, apigatewayv2_stage
    ]
  appautoscaling:
    v1beta1: [appautoscaling_target]
    v1beta2: [appautoscaling_policy, appautoscaling_scheduled_action]
  appconfig:
    v1beta1: [
      appconfig_application, appconfig_configuration_profile, appconfig_deployment, appconfig_deployment_strategy,
      appconfig_environment, appconfig_extension, appconfig_extension_association,
      appconfig_hosted_configuration_version
    ]
  appflow:
    v1beta2: [appflow_flow]
  appintegrations:
    v1beta2: [appintegrations_event_integration]
  applicationinsights:
    v1beta1: [applicationinsights_application]
  appmesh:
    v1beta2: [
      appmesh_gateway_route, appmesh_mesh, appmesh_route, appmesh_virtual_gateway, appmesh_virtual_node,
      appmesh_virtual_router, appmesh_virtual_service
    ]
  apprunner:
    v1beta1: [apprunner_auto_scaling_configuration_version, apprunner_connection, apprunner_vpc_connector]
    v1beta2: [apprunner_observability_configuration, apprunner_service]
  appstream:
    v1beta1: [appstream_fleet_stack_association, appstream_user, appstream_user_stack_association]
    v1beta2: [appstream_directory_config, appstream_fleet, appstream_image_builder, appstream_stack]
  appsync:
    v1beta1: [appsync_api_cache, appsync_api_key]
    v1beta2: [appsync_datasource, appsync_function, appsync_graphql_api, appsync_resolver]
  athena:
    v1beta1: [athena_data_catalog, athena_named_query]
    v1beta2: [athena_database, athena_workgroup]
  autoscaling:
    v1beta1: [autoscaling_lifecycle_hook, autoscaling_notification, autoscaling_schedule]
    v1beta2: [autoscaling_attachment, autoscaling_group_tag, autoscaling_policy, launch_configuration]
    v1beta3: [autoscaling_group]
    kinds: {autoscaling_group: AutoscalingGroup}
  autoscalingplans:
    v1beta2: [autoscalingplans_scaling_plan]
  backup:
    v1beta1: [
      backup_global_settings, backup_region_settings, backup_selection, backup_vault, backup_vault_lock_configuration,
      backup_vault_notifications, backup_vault_policy
    ]
    v1beta2: [backup_framework, backup_plan, backup_report_plan]
  batch:
    v1beta1: [batch_compute_environment, batch_job_queue]
    v1beta2: [batch_job_definition, batch_scheduling_policy]
  bedrock:
    v1beta1: [bedrock_guardrail, bedrock_inference_profile]
  bedrockagent:
    v1beta1: [bedrockagent_agent]
  bedrockagentcore:
    v1beta1: [
      bedrockagentcore_agent_runtime, bedrockagentcore_agent_runtime_endpoint,
      bedrockagentcore_api_key_credential_provider, bedrockagentcore_browser, bedrockagentcore_code_interpreter,
      bedrockagentcore_evaluator, bedrockagentcore_gateway, bedrockagentcore_gateway_target, bedrockagentcore_harness,
      bedrockagentcore_memory, bedrockagentcore_memory_strategy, bedrockagentcore_oauth2_credential_provider,
      bedrockagentcore_online_evaluation_config, bedrockagentcore_policy, bedrockagentcore_policy_engine,
      bedrockagentcore_resource_policy, bedrockagentcore_token_vault_cmk, bedrockagentcore_workload_identity
    ]
  budgets:
    v1beta2: [budgets_budget, budgets_budget_action]
  ce:
    v1beta1: [ce_anomaly_monitor]
  chime:
    v1beta1: [
      chime_voice_connector, chime_voice_connector_group, chime_voice_connector_logging,
      chime_voice_connector_origination, chime_voice_connector_termination,
      chime_voice_connector_termination_credentials
    ]
    v1beta2: [chime_voice_connector_streaming]
  cloud9:
    v1beta1: [cloud9_environment_ec2, cloud9_environment_membership]
  cloudcontrol:
    prefixes: [cloudcontrolapi]
    v1beta1: [cloudcontrolapi_resource]
  cloudformation:
    v1beta1: [cloudformation_stack]
    v1beta2: [cloudformation_stack_set, cloudformation_stack_set_instance]
  cloudfront:
    v1beta1: [
      cloudfront_function, cloudfront_key_group, cloudfront_origin_access_control, cloudfront_origin_access_identity,
      cloudfront_public_key, cloudfront_vpc_origin
    ]
    v1beta2: [
      cloudfront_cache_policy, cloudfront_distribution, cloudfront_field_level_encryption_config,
      cloudfront_field_level_encryption_profile, cloudfront_monitoring_subscription, cloudfront_origin_request_policy,
      cloudfront_realtime_log_config, cloudfront_response_headers_policy
    ]
  cloudsearch:
    v1beta1: [cloudsearch_domain_service_access_policy]
    v1beta2: [cloudsearch_domain]
  cloudtrail:
    v1beta1: [cloudtrail, cloudtrail_event_data_store]
    kinds: {cloudtrail: Trail}
  cloudwatch:
    v1beta1: [cloudwatch_dashboard, cloudwatch_metric_stream]
    v1beta2: [cloudwatch_composite_alarm, cloudwatch_metric_alarm]
  cloudwatchevents:
    prefixes: [cloudwatch_event]
    v1beta1: [
      cloudwatch_event_api_destination, cloudwatch_event_archive, cloudwatch_event_bus, cloudwatch_event_bus_policy,
      cloudwatch_event_rule
    ]
    v1beta2: [cloudwatch_event_connection, cloudwatch_event_permission, cloudwatch_event_target]
  cloudwatchlogs:
    prefixes: [cloudwatch_log, cloudwatch_query]
    v1beta1: [
      cloudwatch_log_account_policy, cloudwatch_log_destination, cloudwatch_log_destination_policy,
      cloudwatch_log_group, cloudwatch_log_resource_policy, cloudwatch_log_stream, cloudwatch_log_subscription_filter,
      cloudwatch_query_definition
    ]
    v1beta2: [cloudwatch_log_metric_filter]
  codeartifact:
    v1beta1: [
      codeartifact_domain, codeartifact_domain_permissions_policy, codeartifact_repository,
      codeartifact_repository_permissions_policy
    ]
  codebuild:
    v1beta1: [codebuild_project, codebuild_report_group, codebuild_source_credential, codebuild_webhook]
  codecommit:
    v1beta1: [
      codecommit_approval_rule_template, codecommit_approval_rule_template_association, codecommit_repository,
      codecommit_trigger
    ]
  codeguruprofiler:
    v1beta1: [codeguruprofiler_profiling_group]
  codepipeline:
    v1beta2: [codepipeline, codepipeline_custom_action_type, codepipeline_webhook]
  codestarconnections:
    v1beta1: [codestarconnections_connection]
    v1beta2: [codestarconnections_host]
  codestarnotifications:
    v1beta1: [codestarnotifications_notification_rule]
  cognitoidentity:
    v1beta1: [
      cognito_identity_pool, cognito_identity_pool_provider_principal_tag, cognito_identity_pool_roles_attachment
    ]
    kinds: {cognito_identity_pool_provider_principal_tag: CognitoIdentityPoolProviderPrincipalTag}
  cognitoidp:
    prefixes: [cognito]
    v1beta1: [
      cognito_identity_provider, cognito_resource_server, cognito_user, cognito_user_group, cognito_user_in_group,
      cognito_user_pool_client, cognito_user_pool_domain, cognito_user_pool_ui_customization
    ]
    v1beta2: [cognito_risk_configuration, cognito_user_pool]
  configservice:
    prefixes: [config]
    v1beta1: [config_configuration_recorder_status, config_conformance_pack]
    v1beta2: [
      config_config_rule, config_configuration_aggregator, config_configuration_recorder, config_delivery_channel,
      config_remediation_configuration
    ]
    kinds: {config_configuration_recorder_status: AWSConfigurationRecorderStatus}
  connect:
    v1beta1: [
      connect_contact_flow, connect_contact_flow_module, connect_instance, connect_lambda_function_association,
      connect_phone_number, connect_security_profile, connect_vocabulary
    ]
    v1beta2: [
      connect_bot_association, connect_instance_storage_config, connect_quick_connect, connect_routing_profile,
      connect_user, connect_user_hierarchy_structure
    ]
    v1beta3: [connect_hours_of_operation, connect_queue]
  cur:
    v1beta1: [cur_report_definition]
  dataexchange:
    v1beta1: [dataexchange_data_set, dataexchange_revision]
  datapipeline:
    v1beta1: [datapipeline_pipeline]
  datasync:
    v1beta2: [datasync_location_s3, datasync_task]
  dax:
    v1beta1: [dax_parameter_group, dax_subnet_group]
    v1beta2: [dax_cluster]
  deploy:
    prefixes: [codedeploy]
    v1beta1: [codedeploy_app]
    v1beta2: [codedeploy_deployment_config, codedeploy_deployment_group]
  detective:
    v1beta1: [detective_graph, detective_invitation_accepter, detective_member]
  devicefarm:
    v1beta1: [
      devicefarm_device_pool, devicefarm_instance_profile, devicefarm_network_profile, devicefarm_project,
      devicefarm_upload
    ]
    v1beta2: [devicefarm_test_grid_project]
  directconnect:
    prefixes: [dx]
    v1beta1: [
      dx_bgp_peer, dx_connection, dx_connection_association, dx_gateway, dx_gateway_association,
      dx_gateway_association_proposal, dx_hosted_private_virtual_interface,
      dx_hosted_private_virtual_interface_accepter, dx_hosted_public_virtual_interface,
      dx_hosted_public_virtual_interface_accepter, dx_hosted_transit_virtual_interface,
      dx_hosted_transit_virtual_interface_accepter, dx_lag, dx_private_virtual_interface, dx_public_virtual_interface,
      dx_transit_virtual_interface
    ]
  dlm:
    v1beta2: [dlm_lifecycle_policy]
  dms:
    v1beta1: [
      dms_certificate, dms_event_subscription, dms_replication_instance, dms_replication_subnet_group,
      dms_replication_task, dms_s3_endpoint
    ]
    v1beta2: [dms_endpoint]
  docdb:
    v1beta1: [
      docdb_cluster, docdb_cluster_instance, docdb_cluster_parameter_group, docdb_cluster_snapshot,
      docdb_event_subscription, docdb_global_cluster, docdb_subnet_group
    ]
  ds:
    prefixes: [directory_service]
    v1beta1: [directory_service_conditional_forwarder]
    v1beta2: [directory_service_directory, directory_service_shared_directory]
  dsql:
    v1beta1: [dsql_cluster, dsql_cluster_peering]
  dynamodb:
    v1beta1: [
      dynamodb_contributor_insights, dynamodb_global_table, dynamodb_kinesis_streaming_destination,
      dynamodb_resource_policy, dynamodb_table_item, dynamodb_table_replica, dynamodb_tag
    ]
    v1beta2: [dynamodb_table]
  ec2:
    v1beta1: [
      ami, ami_copy, ami_launch_permission, customer_gateway, default_network_acl, default_route_table,
      default_security_group, default_subnet, default_vpc, default_vpc_dhcp_options, ebs_default_kms_key,
      ebs_encryption_by_default, ebs_snapshot, ebs_snapshot_copy, ebs_volume, ec2_availability_zone_group,
      ec2_capacity_block_reservation, ec2_capacity_reservation, ec2_carrier_gateway, ec2_fleet, ec2_host,
      ec2_instance_state, ec2_managed_prefix_list, ec2_managed_prefix_list_entry, ec2_network_insights_analysis,
      ec2_network_insights_path, ec2_serial_console_access, ec2_subnet_cidr_reservation, ec2_tag,
      ec2_traffic_mirror_filter, ec2_transit_gateway, ec2_transit_gateway_connect, ec2_transit_gateway_connect_peer,
      ec2_transit_gateway_multicast_domain, ec2_transit_gateway_multicast_domain_association,
      ec2_transit_gateway_multicast_group_member, ec2_transit_gateway_multicast_group_source,
      ec2_transit_gateway_peering_attachment, ec2_transit_gateway_peering_attachment_accepter,
      ec2_transit_gateway_policy_table, ec2_transit_gateway_prefix_list_reference, ec2_transit_gateway_route,
      ec2_transit_gateway_route_table, ec2_transit_gateway_route_table_association,
      ec2_transit_gateway_route_table_propagation, ec2_transit_gateway_vpc_attachment,
      ec2_transit_gateway_vpc_attachment_accepter, egress_only_internet_gateway, eip, eip_association, internet_gateway,
      key_pair, main_route_table_association, nat_gateway, network_acl, network_acl_rule, network_interface,
      network_interface_attachment, network_interface_sg_attachment, placement_group, route_table,
      route_table_association, security_group, security_group_rule, snapshot_create_volume_permission,
      spot_datafeed_subscription, subnet, volume_attachment, vpc, vpc_dhcp_options, vpc_dhcp_options_association,
      vpc_endpoint_connection_accepter, vpc_endpoint_connection_notification, vpc_endpoint_route_table_association,
      vpc_endpoint_security_group_association, vpc_endpoint_service, vpc_endpoint_service_allowed_principal,
      vpc_endpoint_subnet_association, vpc_ipam, vpc_ipam_pool, vpc_ipam_pool_cidr_allocation, vpc_ipam_scope,
      vpc_ipv4_cidr_block_association, vpc_ipv6_cidr_block_association, vpc_security_group_egress_rule,
      vpc_security_group_ingress_rule, vpn_connection_route, vpn_gateway, vpn_gateway_attachment,
      vpn_gateway_route_propagation
    ]
    v1beta2: [
      ebs_snapshot_import, ec2_traffic_mirror_filter_rule, flow_log, instance, launch_template, route,
      spot_fleet_request, spot_instance_request, vpc_endpoint, vpc_ipam_pool_cidr, vpc_peering_connection,
      vpc_peering_connection_accepter, vpc_peering_connection_options, vpn_connection
    ]
    kinds: {
      vpc_security_group_egress_rule: SecurityGroupEgressRule, vpc_security_group_ingress_rule: SecurityGroupIngressRule
    }
  ecr:
    v1beta1: [
      ecr_lifecycle_policy, ecr_pull_through_cache_rule, ecr_registry_policy, ecr_registry_scanning_configuration,
      ecr_repository_creation_template, ecr_repository_policy
    ]
    v1beta2: [ecr_replication_configuration, ecr_repository]
  ecrpublic:
    v1beta1: [ecrpublic_repository_policy]
    v1beta2: [ecrpublic_repository]
  ecs:
    v1beta1: [ecs_account_setting_default, ecs_cluster_capacity_providers]
    v1beta2: [ecs_capacity_provider, ecs_cluster, ecs_service, ecs_task_definition]
  efs:
    v1beta1: [efs_file_system_policy, efs_mount_target]
    v1beta2: [efs_access_point, efs_backup_policy, efs_file_system, efs_replication_configuration]
  eks:
    v1beta1: [
      eks_access_entry, eks_access_policy_association, eks_addon, eks_capability, eks_fargate_profile,
      eks_pod_identity_association
    ]
    v1beta2: [eks_cluster, eks_identity_provider_config, eks_node_group]
  elasticache:
    v1beta1: [
      elasticache_cluster, elasticache_global_replication_group, elasticache_parameter_group,
      elasticache_serverless_cache, elasticache_subnet_group, elasticache_user_group
    ]
    v1beta2: [elasticache_replication_group, elasticache_user]
  elasticbeanstalk:
    v1beta1: [elastic_beanstalk_application_version, elastic_beanstalk_configuration_template]
    v1beta2: [elastic_beanstalk_application]
  elasticsearch:
    v1beta1: [elasticsearch_domain_policy]
    v1beta2: [elasticsearch_domain, elasticsearch_domain_saml_options]
  elastictranscoder:
    v1beta2: [elastictranscoder_pipeline, elastictranscoder_preset]
  elb:
    prefixes: [load_balancer]
    v1beta1: [
      app_cookie_stickiness_policy, elb_attachment, lb_cookie_stickiness_policy, lb_ssl_negotiation_policy,
      load_balancer_backend_server_policy, load_balancer_listener_policy, load_balancer_policy, proxy_protocol_policy
    ]
    v1beta2: [elb]
  elbv2:
    v1beta1: [lb_listener_certificate, lb_target_group_attachment, lb_trust_store]
    v1beta2: [lb, lb_listener, lb_listener_rule, lb_target_group]
  emr:
    v1beta1: [emr_security_configuration]
  emrcontainers:
    v1beta1: [emrcontainers_virtual_cluster]
  emrserverless:
    v1beta2: [emrserverless_application]
  evidently:
    v1beta1: [evidently_segment]
    v1beta2: [evidently_feature, evidently_project]
  firehose:
    prefixes: [kinesis_firehose]
    v1beta2: [kinesis_firehose_delivery_stream]
  fis:
    v1beta2: [fis_experiment_template]
  fsx:
    v1beta1: [fsx_backup]
    v1beta2: [
      fsx_data_repository_association, fsx_lustre_file_system, fsx_ontap_file_system, fsx_ontap_storage_virtual_machine,
      fsx_windows_file_system
    ]
  gamelift:
    v1beta1: [gamelift_game_session_queue]
    v1beta2: [gamelift_alias, gamelift_build, gamelift_fleet, gamelift_script]
  glacier:
    v1beta1: [glacier_vault_lock]
    v1beta2: [glacier_vault]
  globalaccelerator:
    v1beta1: [globalaccelerator_endpoint_group, globalaccelerator_listener]
    v1beta2: [globalaccelerator_accelerator]
  glue:
    v1beta1: [
      glue_catalog_table_optimizer, glue_registry, glue_resource_policy, glue_schema, glue_user_defined_function,
      glue_workflow
    ]
    v1beta2: [
      glue_catalog_database, glue_catalog_table, glue_classifier, glue_connection, glue_crawler,
      glue_data_catalog_encryption_settings, glue_job, glue_security_configuration, glue_trigger
    ]
  grafana:
    v1beta1: [
      grafana_license_association, grafana_role_association, grafana_workspace_api_key,
      grafana_workspace_saml_configuration
    ]
    v1beta2: [grafana_workspace]
  guardduty:
    v1beta1: [guardduty_malware_protection_plan, guardduty_member]
    v1beta2: [guardduty_detector, guardduty_filter]
  iam:
    v1beta1: [
      iam_access_key, iam_account_alias, iam_account_password_policy, iam_group, iam_group_membership,
      iam_group_policy_attachment, iam_instance_profile, iam_openid_connect_provider, iam_policy, iam_role,
      iam_role_policy, iam_role_policy_attachment, iam_saml_provider, iam_server_certificate, iam_service_linked_role,
      iam_service_specific_credential, iam_signing_certificate, iam_user, iam_user_group_membership,
      iam_user_login_profile, iam_user_policy_attachment, iam_user_ssh_key, iam_virtual_mfa_device
    ]
  identitystore:
    v1beta1: [identitystore_group, identitystore_group_membership]
    v1beta2: [identitystore_user]
  imagebuilder:
    v1beta1: [imagebuilder_component]
    v1beta2: [
      imagebuilder_container_recipe, imagebuilder_distribution_configuration, imagebuilder_image,
      imagebuilder_image_pipeline, imagebuilder_image_recipe, imagebuilder_infrastructure_configuration
    ]
  inspector:
    v1beta1: [inspector_assessment_target, inspector_assessment_template, inspector_resource_group]
  inspector2:
    v1beta1: [inspector2_enabler]
  iot:
    v1beta1: [
      iot_authorizer, iot_certificate, iot_domain_configuration, iot_logging_options, iot_policy, iot_policy_attachment,
      iot_role_alias, iot_thing, iot_thing_group_membership, iot_thing_principal_attachment
    ]
    v1beta2: [
      iot_indexing_configuration, iot_provisioning_template, iot_thing_group, iot_thing_type, iot_topic_rule,
      iot_topic_rule_destination
    ]
  ivs:
    v1beta1: [ivs_channel]
    v1beta2: [ivs_recording_configuration]
  kafka:
    prefixes: [msk]
    v1beta1: [
      msk_cluster_policy, msk_configuration, msk_replicator, msk_scram_secret_association,
      msk_single_scram_secret_association, msk_vpc_connection
    ]
    v1beta2: [msk_serverless_cluster]
    v1beta3: [msk_cluster]
  kafkaconnect:
    prefixes: [mskconnect]
    v1beta1: [mskconnect_worker_configuration]
    v1beta2: [mskconnect_connector, mskconnect_custom_plugin]
  kendra:
    v1beta2: [
      kendra_data_source, kendra_experience, kendra_index, kendra_query_suggestions_block_list, kendra_thesaurus
    ]
  keyspaces:
    v1beta1: [keyspaces_keyspace]
    v1beta2: [keyspaces_table]
  kinesis:
    v1beta1: [kinesis_stream_consumer]
    v1beta2: [kinesis_stream]
  kinesisanalytics:
    v1beta2: [kinesis_analytics_application]
  kinesisanalyticsv2:
    v1beta1: [kinesisanalyticsv2_application_snapshot]
    v1beta2: [kinesisanalyticsv2_application]
  kinesisvideo:
    v1beta1: [kinesis_video_stream]
  kms:
    v1beta1: [
      kms_alias, kms_ciphertext, kms_external_key, kms_grant, kms_key, kms_replica_external_key, kms_replica_key
    ]
  lakeformation:
    v1beta1: [lakeformation_data_lake_settings, lakeformation_resource]
    v1beta2: [lakeformation_permissions]
  lambda:
    v1beta1: [
      lambda_invocation, lambda_layer_version, lambda_layer_version_permission, lambda_permission,
      lambda_provisioned_concurrency_config, lambda_runtime_management_config
    ]
    v1beta2: [
      lambda_alias, lambda_code_signing_config, lambda_event_source_mapping, lambda_function,
      lambda_function_event_invoke_config, lambda_function_url
    ]
  lexmodels:
    prefixes: [lex]
    v1beta1: [lex_slot_type]
    v1beta2: [lex_bot, lex_bot_alias, lex_intent]
  licensemanager:
    v1beta1: [licensemanager_association, licensemanager_license_configuration]
  lightsail:
    v1beta1: [
      lightsail_bucket, lightsail_certificate, lightsail_disk, lightsail_disk_attachment, lightsail_domain,
      lightsail_domain_entry, lightsail_instance_public_ports, lightsail_key_pair, lightsail_lb,
      lightsail_lb_attachment, lightsail_lb_certificate, lightsail_lb_stickiness_policy, lightsail_static_ip,
      lightsail_static_ip_attachment
    ]
    v1beta2: [lightsail_container_service, lightsail_instance]
  location:
    v1beta1: [location_geofence_collection, location_route_calculator, location_tracker, location_tracker_association]
    v1beta2: [location_place_index]
  macie2:
    v1beta1: [macie2_account, macie2_custom_data_identifier, macie2_invitation_accepter, macie2_member]
    v1beta2: [macie2_classification_job, macie2_findings_filter]
  mediaconvert:
    v1beta2: [media_convert_queue]
  medialive:
    v1beta1: [medialive_input_security_group]
    v1beta2: [medialive_channel, medialive_input, medialive_multiplex]
  mediapackage:
    v1beta1: [media_package_channel]
  mediastore:
    v1beta1: [media_store_container, media_store_container_policy]
  memorydb:
    v1beta1: [
      memorydb_acl, memorydb_cluster, memorydb_multi_region_cluster, memorydb_parameter_group, memorydb_snapshot,
      memorydb_subnet_group
    ]
    v1beta2: [memorydb_user]
  mq:
    v1alpha1: [mq_user]
    v1beta1: [mq_configuration]
    v1beta2: [mq_broker]
  mwaa:
    v1beta1: [mwaa_environment]
  neptune:
    v1beta1: [
      neptune_cluster_endpoint, neptune_cluster_instance, neptune_cluster_parameter_group, neptune_cluster_snapshot,
      neptune_event_subscription, neptune_global_cluster, neptune_parameter_group, neptune_subnet_group
    ]
    v1beta2: [neptune_cluster]
  networkfirewall:
    v1beta2: [
      networkfirewall_firewall, networkfirewall_firewall_policy, networkfirewall_logging_configuration,
      networkfirewall_rule_group
    ]
  networkmanager:
    v1beta1: [
      networkmanager_attachment_accepter, networkmanager_connection, networkmanager_core_network,
      networkmanager_customer_gateway_association, networkmanager_global_network, networkmanager_link_association,
      networkmanager_transit_gateway_connect_peer_association, networkmanager_transit_gateway_registration
    ]
    v1beta2: [
      networkmanager_connect_attachment, networkmanager_device, networkmanager_link, networkmanager_site,
      networkmanager_vpc_attachment
    ]
  networkmonitor:
    v1beta1: [networkmonitor_monitor, networkmonitor_probe]
  oam:
    v1beta1: [oam_sink]
  opensearch:
    v1beta1: [opensearch_domain_policy]
    v1beta2: [opensearch_domain, opensearch_domain_saml_options]
  opensearchserverless:
    v1beta1: [
      opensearchserverless_access_policy, opensearchserverless_collection, opensearchserverless_collection_group,
      opensearchserverless_lifecycle_policy, opensearchserverless_security_config, opensearchserverless_security_policy,
      opensearchserverless_vpc_endpoint
    ]
  organizations:
    v1beta1: [
      organizations_account, organizations_delegated_administrator, organizations_organization,
      organizations_organizational_unit, organizations_policy, organizations_policy_attachment
    ]
  osis:
    v1beta1: [osis_pipeline]
  pinpoint:
    v1beta1: [pinpoint_sms_channel]
    v1beta2: [pinpoint_app]
  pipes:
    v1beta1: [pipes_pipe]
  qldb:
    v1beta1: [qldb_ledger]
    v1beta2: [qldb_stream]
  quicksight:
    v1beta1: [quicksight_group, quicksight_user]
  ram:
    v1beta1: [ram_principal_association, ram_resource_association, ram_resource_share, ram_resource_share_accepter]
  rds:
    prefixes: [db]
    v1beta1: [
      db_cluster_snapshot, db_event_subscription, db_instance_automated_backups_replication,
      db_instance_role_association, db_option_group, db_parameter_group, db_proxy, db_proxy_endpoint, db_proxy_target,
      db_snapshot, db_snapshot_copy, db_subnet_group, rds_cluster_activity_stream, rds_cluster_endpoint,
      rds_cluster_instance, rds_cluster_parameter_group, rds_cluster_role_association, rds_global_cluster,
      rds_instance_state
    ]
    v1beta2: [db_proxy_default_target_group, rds_cluster]
    v1beta3: [db_instance]
    kinds: {
      db_instance_automated_backups_replication: DBInstanceAutomatedBackupsReplication, db_snapshot_copy: DBSnapshotCopy
    }
  redshift:
    v1beta1: [
      redshift_authentication_profile, redshift_endpoint_access, redshift_event_subscription,
      redshift_hsm_client_certificate, redshift_hsm_configuration, redshift_parameter_group,
      redshift_snapshot_copy_grant, redshift_snapshot_schedule, redshift_snapshot_schedule_association,
      redshift_subnet_group, redshift_usage_limit
    ]
    v1beta2: [redshift_cluster, redshift_scheduled_action]
  redshiftserverless:
    v1beta1: [
      redshiftserverless_endpoint_access, redshiftserverless_namespace, redshiftserverless_resource_policy,
      redshiftserverless_snapshot, redshiftserverless_usage_limit, redshiftserverless_workgroup
    ]
    kinds: {redshiftserverless_namespace: RedshiftServerlessNamespace}
  resourcegroups:
    v1beta2: [resourcegroups_group]
  rolesanywhere:
    v1beta1: [rolesanywhere_profile]
  route53:
    v1beta1: [
      route53_delegation_set, route53_health_check, route53_hosted_zone_dnssec, route53_query_log,
      route53_resolver_config, route53_traffic_policy, route53_traffic_policy_instance,
      route53_vpc_association_authorization, route53_zone, route53_zone_association
    ]
    v1beta2: [route53_record]
  route53profiles:
    v1beta1: [route53profiles_association, route53profiles_profile, route53profiles_resource_association]
  route53recoverycontrolconfig:
    v1beta1: [
      route53recoverycontrolconfig_cluster, route53recoverycontrolconfig_control_panel,
      route53recoverycontrolconfig_routing_control
    ]
    v1beta2: [route53recoverycontrolconfig_safety_rule]
  route53recoveryreadiness:
    v1beta1: [
      route53recoveryreadiness_cell, route53recoveryreadiness_readiness_check, route53recoveryreadiness_recovery_group
    ]
    v1beta2: [route53recoveryreadiness_resource_set]
  route53resolver:
    v1beta1: [
      route53_resolver_dnssec_config, route53_resolver_endpoint, route53_resolver_query_log_config,
      route53_resolver_query_log_config_association, route53_resolver_rule, route53_resolver_rule_association
    ]
  rum:
    v1beta1: [rum_metrics_destination]
    v1beta2: [rum_app_monitor]
  s3:
    v1beta1: [
      s3_bucket_abac, s3_bucket_accelerate_configuration, s3_bucket_cors_configuration, s3_bucket_notification,
      s3_bucket_object, s3_bucket_policy, s3_bucket_public_access_block, s3_bucket_request_payment_configuration,
      s3_directory_bucket, s3_object_copy
    ]
    v1beta2: [
      s3_bucket, s3_bucket_acl, s3_bucket_analytics_configuration, s3_bucket_intelligent_tiering_configuration,
      s3_bucket_inventory, s3_bucket_lifecycle_configuration, s3_bucket_logging, s3_bucket_metric,
      s3_bucket_object_lock_configuration, s3_bucket_ownership_controls, s3_bucket_replication_configuration,
      s3_bucket_server_side_encryption_configuration, s3_bucket_versioning, s3_bucket_website_configuration, s3_object
    ]
  s3control:
    prefixes: [s3]
    v1beta1: [
      s3_account_public_access_block, s3control_access_point_policy, s3control_object_lambda_access_point_policy
    ]
    v1beta2: [
      s3_access_point, s3control_multi_region_access_point, s3control_multi_region_access_point_policy,
      s3control_object_lambda_access_point, s3control_storage_lens_configuration
    ]
  s3vectors:
    v1beta1: [s3vectors_index, s3vectors_vector_bucket, s3vectors_vector_bucket_policy]
  sagemaker:
    v1beta1: [
      sagemaker_image, sagemaker_image_version, sagemaker_mlflow_tracking_server, sagemaker_model_package_group,
      sagemaker_model_package_group_policy, sagemaker_notebook_instance_lifecycle_configuration,
      sagemaker_servicecatalog_portfolio_status, sagemaker_studio_lifecycle_config
    ]
    v1beta2: [
      sagemaker_app, sagemaker_app_image_config, sagemaker_code_repository, sagemaker_device, sagemaker_device_fleet,
      sagemaker_domain, sagemaker_endpoint, sagemaker_endpoint_configuration, sagemaker_feature_group, sagemaker_model,
      sagemaker_notebook_instance, sagemaker_space, sagemaker_user_profile, sagemaker_workforce, sagemaker_workteam
    ]
  scheduler:
    v1beta1: [scheduler_schedule_group]
    v1beta2: [scheduler_schedule]
  schemas:
    v1beta1: [schemas_discoverer, schemas_registry, schemas_schema]
  secretsmanager:
    v1beta1: [secretsmanager_secret, secretsmanager_secret_policy, secretsmanager_secret_version]
    v1beta2: [secretsmanager_secret_rotation]
  securityhub:
    v1beta1: [
      securityhub_account, securityhub_action_target, securityhub_finding_aggregator, securityhub_invite_accepter,
      securityhub_member, securityhub_product_subscription, securityhub_standards_subscription
    ]
    v1beta2: [securityhub_insight]
  serverlessrepo:
    prefixes: [serverlessapplicationrepository]
    v1beta1: [serverlessapplicationrepository_cloudformation_stack]
  servicecatalog:
    v1beta1: [
      servicecatalog_budget_resource_association, servicecatalog_constraint, servicecatalog_portfolio,
      servicecatalog_portfolio_share, servicecatalog_principal_portfolio_association,
      servicecatalog_product_portfolio_association, servicecatalog_provisioning_artifact, servicecatalog_tag_option,
      servicecatalog_tag_option_resource_association
    ]
    v1beta2: [servicecatalog_product, servicecatalog_service_action]
  servicediscovery:
    v1beta1: [
      service_discovery_http_namespace, service_discovery_private_dns_namespace, service_discovery_public_dns_namespace
    ]
    v1beta2: [service_discovery_service]
  servicequotas:
    v1beta1: [servicequotas_service_quota]
  ses:
    v1beta1: [
      ses_active_receipt_rule_set, ses_domain_dkim, ses_domain_identity, ses_domain_mail_from, ses_email_identity,
      ses_identity_notification_topic, ses_identity_policy, ses_receipt_filter, ses_receipt_rule, ses_receipt_rule_set,
      ses_template
    ]
    v1beta2: [ses_configuration_set, ses_event_destination]
  sesv2:
    v1beta1: [
      sesv2_dedicated_ip_pool, sesv2_email_identity_feedback_attributes, sesv2_email_identity_mail_from_attributes
    ]
    v1beta2: [sesv2_configuration_set, sesv2_configuration_set_event_destination, sesv2_email_identity]
  sfn:
    v1beta1: [sfn_activity]
    v1beta2: [sfn_state_machine]
  signer:
    v1beta1: [signer_signing_profile_permission]
    v1beta2: [signer_signing_job, signer_signing_profile]
  sns:
    v1beta1: [sns_platform_application, sns_sms_preferences, sns_topic, sns_topic_policy, sns_topic_subscription]
  sqs:
    v1beta1: [sqs_queue, sqs_queue_policy, sqs_queue_redrive_allow_policy, sqs_queue_redrive_policy]
  ssm:
    v1beta1: [
      ssm_activation, ssm_default_patch_baseline, ssm_document, ssm_maintenance_window, ssm_maintenance_window_target,
      ssm_parameter, ssm_patch_baseline, ssm_patch_group, ssm_service_setting
    ]
    v1beta2: [ssm_association, ssm_maintenance_window_task, ssm_resource_data_sync]
  ssoadmin:
    v1beta1: [
      ssoadmin_account_assignment, ssoadmin_instance_access_control_attributes, ssoadmin_managed_policy_attachment,
      ssoadmin_permission_set, ssoadmin_permission_set_inline_policy
    ]
    v1beta2: [ssoadmin_customer_managed_policy_attachment, ssoadmin_permissions_boundary_attachment]
  swf:
    v1beta1: [swf_domain]
  timestreaminfluxdb:
    v1beta1: [timestreaminfluxdb_db_cluster, timestreaminfluxdb_db_instance]
  timestreamwrite:
    v1beta1: [timestreamwrite_database]
    v1beta2: [timestreamwrite_table]
  transcribe:
    v1beta1: [transcribe_vocabulary, transcribe_vocabulary_filter]
    v1beta2: [transcribe_language_model]
  transfer:
    v1beta1: [transfer_ssh_key, transfer_tag]
    v1beta2: [transfer_connector, transfer_server, transfer_user, transfer_workflow]
  verifiedaccess:
    v1beta1: [
      verifiedaccess_endpoint, verifiedaccess_group, verifiedaccess_instance,
      verifiedaccess_instance_logging_configuration, verifiedaccess_instance_trust_provider_attachment,
      verifiedaccess_trust_provider
    ]
  vpc:
    v1beta1: [vpc_network_performance_metric_subscription]
  vpclattice:
    v1beta1: [
      vpclattice_access_log_subscription, vpclattice_auth_policy, vpclattice_listener, vpclattice_listener_rule,
      vpclattice_resource_configuration, vpclattice_resource_gateway, vpclattice_resource_policy, vpclattice_service,
      vpclattice_service_network, vpclattice_service_network_resource_association,
      vpclattice_service_network_service_association, vpclattice_service_network_vpc_association,
      vpclattice_target_group, vpclattice_target_group_attachment
    ]
  waf:
    v1beta1: [waf_geo_match_set, waf_ipset, waf_rate_based_rule, waf_regex_pattern_set, waf_rule]
    v1beta2: [
      waf_byte_match_set, waf_regex_match_set, waf_size_constraint_set, waf_sql_injection_match_set, waf_web_acl,
      waf_xss_match_set
    ]
  wafregional:
    v1beta1: [
      wafregional_geo_match_set, wafregional_ipset, wafregional_rate_based_rule, wafregional_regex_pattern_set,
      wafregional_rule
    ]
    v1beta2: [
      wafregional_byte_match_set, wafregional_regex_match_set, wafregional_size_constraint_set,
      wafregional_sql_injection_match_set, wafregional_web_acl, wafregional_xss_match_set
    ]
  wafv2:
    v1beta1: [
      wafv2_ip_set, wafv2_regex_pattern_set, wafv2_rule_group, wafv2_web_acl, wafv2_web_acl_association,
      wafv2_web_acl_logging_configuration, wafv2_web_acl_rule_group_association
    ]
  workspaces:
    v1beta1: [workspaces_ip_group]
    v1beta2: [workspaces_directory]
  xray:
    v1beta1: [xray_encryption_config, xray_sampling_rule]
    v1beta2: [xray_group]
