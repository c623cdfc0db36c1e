# The types whose external name in Crossplane is a name that the user chooses, by the attribute that gets it.
# The external name of any other type is its id.
named:
  account_alias: [iam_account_alias]
  alarm_name: [cloudwatch_composite_alarm, cloudwatch_metric_alarm]
  analyzer_name: [accessanalyzer_analyzer]
  app_image_config_name: [sagemaker_app_image_config]
  authentication_profile_name: [redshift_authentication_profile]
  branch_name: [amplify_branch]
  bucket: [s3_bucket, s3_directory_bucket]
  calculator_name: [location_route_calculator]
  cell_name: [route53recoveryreadiness_cell]
  certificate_id: [dms_certificate]
  cluster_endpoint_identifier: [neptune_cluster_endpoint, rds_cluster_endpoint]
  cluster_id: [elasticache_cluster]
  cluster_identifier: [docdb_cluster, neptune_cluster, rds_cluster, redshift_cluster]
  cluster_name: [dax_cluster]
  code_repository_name: [sagemaker_code_repository]
  collection_name: [location_geofence_collection]
  config_rule_name: [config_remediation_configuration]
  configuration_set_name: [sesv2_configuration_set]
  connection_name: [apprunner_connection]
  dashboard_name: [cloudwatch_dashboard]
  database_name: [timestreamwrite_database]
  db_cluster_snapshot_identifier: [docdb_cluster_snapshot, neptune_cluster_snapshot]
  db_proxy_endpoint_name: [db_proxy_endpoint]
  db_snapshot_identifier: [db_snapshot]
  deployment_config_name: [codedeploy_deployment_config]
  deployment_group_name: [codedeploy_deployment_group]
  destination_name: [cloudwatch_log_destination_policy]
  device_fleet_name: [sagemaker_device_fleet]
  domain: [ses_domain_dkim, ses_domain_identity]
  domain_name: [apigatewayv2_domain_name, elasticsearch_domain, elasticsearch_domain_saml_options]
  email_identity: [
    sesv2_email_identity, sesv2_email_identity_feedback_attributes, sesv2_email_identity_mail_from_attributes
  ]
  endpoint_id: [dms_endpoint, dms_s3_endpoint]
  endpoint_name: [redshift_endpoint_access, redshiftserverless_endpoint_access]
  environment_name: [amplify_backend_environment]
  fargate_profile_name: [eks_fargate_profile]
  feature_group_name: [sagemaker_feature_group]
  function_name: [lambda_function]
  global_cluster_identifier: [neptune_global_cluster, rds_global_cluster]
  group_name: [ec2_availability_zone_group]
  hsm_client_certificate_identifier: [redshift_hsm_client_certificate]
  hsm_configuration_identifier: [redshift_hsm_configuration]
  identifier: [
    docdb_cluster_instance, neptune_cluster_instance, rds_cluster_instance, redshift_snapshot_schedule,
    securityhub_action_target
  ]
  image_name: [sagemaker_image]
  index_name: [location_place_index]
  key_name: [key_pair]
  lb_name: [lightsail_lb_stickiness_policy]
  model_name: [transcribe_language_model]
  model_package_group_name: [sagemaker_model_package_group]
  monitor_name: [networkmonitor_monitor]
  name: [
    apigatewayv2_stage, app_cookie_stickiness_policy, appautoscaling_policy, appflow_flow,
    appintegrations_event_integration, appmesh_mesh, appstream_image_builder, appsync_datasource, athena_data_catalog,
    athena_database, athena_workgroup, autoscaling_group, autoscaling_lifecycle_hook, autoscaling_policy, backup_vault,
    batch_compute_environment, batch_job_queue, batch_scheduling_policy, bedrockagentcore_api_key_credential_provider,
    bedrockagentcore_oauth2_credential_provider, bedrockagentcore_workload_identity, budgets_budget,
    chime_voice_connector, chime_voice_connector_group, cloudformation_stack_set, cloudfront_function,
    cloudfront_origin_request_policy, cloudsearch_domain, cloudtrail, cloudwatch_event_api_destination,
    cloudwatch_event_archive, cloudwatch_event_bus, cloudwatch_event_connection, cloudwatch_event_rule,
    cloudwatch_log_destination, cloudwatch_log_group, cloudwatch_log_metric_filter, codebuild_project,
    codebuild_report_group, codecommit_approval_rule_template, codedeploy_app, codeguruprofiler_profiling_group,
    codepipeline, codepipeline_webhook, config_config_rule, config_configuration_aggregator,
    config_configuration_recorder, config_configuration_recorder_status, config_conformance_pack,
    config_delivery_channel, dax_parameter_group, dax_subnet_group, db_event_subscription, db_option_group,
    db_parameter_group, db_proxy, db_subnet_group, dms_event_subscription, docdb_cluster_parameter_group,
    docdb_event_subscription, docdb_subnet_group, dynamodb_global_table, dynamodb_table, ecr_repository,
    ecs_capacity_provider, ecs_cluster, ecs_service, eks_cluster, elastic_beanstalk_application,
    elastic_beanstalk_application_version, elastic_beanstalk_configuration_template, elasticache_serverless_cache,
    elasticache_subnet_group, elb, emr_security_configuration, evidently_feature, evidently_segment,
    gamelift_game_session_queue, glacier_vault, glue_catalog_database, glue_catalog_table, glue_classifier,
    glue_connection, glue_crawler, glue_job, glue_security_configuration, glue_trigger, glue_user_defined_function,
    glue_workflow, guardduty_filter, iam_group, iam_instance_profile, iam_policy, iam_role, iam_role_policy,
    iam_saml_provider, iam_server_certificate, iam_user, iot_authorizer, iot_domain_configuration, iot_policy,
    iot_provisioning_template, iot_thing, iot_thing_group, iot_topic_rule, keyspaces_keyspace,
    kinesis_analytics_application, kinesis_stream, kinesisanalyticsv2_application, kms_alias, lambda_alias,
    launch_configuration, lex_bot, lex_bot_alias, lex_intent, lex_slot_type, lightsail_bucket, lightsail_certificate,
    lightsail_container_service, lightsail_disk, lightsail_domain_entry, lightsail_instance, lightsail_lb,
    lightsail_lb_certificate, media_convert_queue, media_store_container, memorydb_acl, memorydb_cluster,
    memorydb_parameter_group, memorydb_snapshot, memorydb_subnet_group, mwaa_environment,
    neptune_cluster_parameter_group, neptune_event_subscription, neptune_parameter_group, neptune_subnet_group,
    networkfirewall_firewall_policy, opensearchserverless_access_policy, opensearchserverless_lifecycle_policy,
    opensearchserverless_security_config, opensearchserverless_security_policy, pipes_pipe, placement_group,
    prometheus_rule_group_namespace, qldb_ledger, rds_cluster_parameter_group, redshift_event_subscription,
    redshift_scheduled_action, redshift_subnet_group, resourcegroups_group, rum_app_monitor, sagemaker_endpoint,
    sagemaker_endpoint_configuration, sagemaker_model, sagemaker_notebook_instance,
    sagemaker_notebook_instance_lifecycle_configuration, schemas_registry, ses_configuration_set, ses_event_destination,
    ses_receipt_filter, ses_template, sfn_activity, sfn_state_machine, signer_signing_profile, sns_platform_application,
    sns_topic, ssm_document, ssm_parameter, ssm_resource_data_sync, swf_domain
  ]
  namespace_name: [redshiftserverless_namespace]
  node_group_name: [eks_node_group]
  pipeline_name: [osis_pipeline]
  policy_name: [cloudwatch_log_account_policy, cloudwatch_log_resource_policy]
  pool_name: [sesv2_dedicated_ip_pool]
  readiness_check_name: [route53recoveryreadiness_readiness_check]
  recovery_group_name: [route53recoveryreadiness_recovery_group]
  registry_name: [glue_registry]
  replication_group_id: [elasticache_replication_group]
  replication_instance_id: [dms_replication_instance]
  replication_subnet_group_id: [dms_replication_subnet_group]
  replication_task_id: [dms_replication_task]
  report_name: [cur_report_definition]
  repository_name: [codecommit_repository, ecrpublic_repository]
  resource_group_name: [applicationinsights_application]
  resource_set_name: [route53recoveryreadiness_resource_set]
  rule_name: [accessanalyzer_archive_rule, xray_sampling_rule]
  scheduled_action_name: [autoscaling_schedule]
  snapshot_name: [kinesisanalyticsv2_application_snapshot, redshiftserverless_snapshot]
  studio_lifecycle_config_name: [sagemaker_studio_lifecycle_config]
  tracker_name: [location_tracker]
  tracking_server_name: [sagemaker_mlflow_tracking_server]
  user_group_id: [elasticache_user_group]
  user_id: [elasticache_user]
  user_name: [appstream_user, memorydb_user, transfer_user]
  username: [cognito_user]
  vocabulary_filter_name: [transcribe_vocabulary_filter]
  vocabulary_name: [transcribe_vocabulary]
  workforce_name: [sagemaker_workforce]
  workgroup_name: [redshiftserverless_workgroup]
  workteam_name: [sagemaker_workteam]

# The import ids of those types, where that is not just the name. It is empty if it cannot be built.
imports:
  accessanalyzer_archive_rule: "{analyzer_name}/{rule_name}"
  amplify_backend_environment: "{app_id}/{environment_name}"
  amplify_branch: "{app_id}/{branch_name}"
  app_cookie_stickiness_policy: "{load_balancer}:{lb_port}:{name}"
  appautoscaling_policy: "{service_namespace}/{resource_id}/{scalable_dimension}/{name}"
  appflow_flow: "arn:$partition:appflow:$region:$account:flow/{name}"
  appstream_user: "{user_name}/{authentication_type}"
  appsync_datasource: "{api_id}-{name}"
  autoscaling_lifecycle_hook: "{autoscaling_group_name}/{name}"
  autoscaling_policy: "{autoscaling_group_name}/{name}"
  autoscaling_schedule: "{autoscaling_group_name}/{scheduled_action_name}"
  batch_job_queue: "arn:$partition:batch:$region:$account:job-queue/{name}"
  batch_scheduling_policy: "arn:$partition:batch:$region:$account:scheduling-policy/{name}"
  budgets_budget: "$account:{name}"
  cloudtrail: "arn:$partition:cloudtrail:$region:$account:trail/{name}"
  cloudwatch_event_rule: "{event_bus_name}/{name}"
  codebuild_report_group: "arn:$partition:codebuild:$region:$account:report-group/{name}"
  codedeploy_deployment_group: "{app_name}:{deployment_group_name}"
  codepipeline_webhook: "arn:$partition:codepipeline:$region:$account:webhook:{name}"
  cognito_user: "{user_pool_id}/{username}"
  db_proxy_endpoint: "{db_proxy_name}/{db_proxy_endpoint_name}"
  ecs_capacity_provider: "arn:$partition:ecs:$region:$account:capacity-provider/{name}"
  ecs_service: "{cluster}/{name}"
  eks_fargate_profile: "{cluster_name}:{fargate_profile_name}"
  eks_node_group: "{cluster_name}:{node_group_name}"
  evidently_feature: "{name}:{project}"
  evidently_segment: "arn:$partition:evidently:$region:$account:segment/{name}"
  glue_catalog_database: "{catalog_id}:{name}"
  glue_catalog_table: "{catalog_id}:{database_name}:{name}"
  glue_connection: "{catalog_id}:{name}"
  glue_registry: "arn:$partition:glue:$region:$account:registry/{registry_name}"
  glue_user_defined_function: "{catalog_id}:{database_name}:{name}"
  guardduty_filter: "{detector_id}:{name}"
  iam_policy: "arn:$partition:iam::$account:policy/[{path}]{name}"
  iam_role_policy: "{role}:{name}"
  iam_saml_provider: "arn:$partition:iam::$account:saml-provider/{name}"
  kinesis_analytics_application: "arn:$partition:kinesisanalytics:$region:$account:application/{name}"
  kinesisanalyticsv2_application: "arn:$partition:kinesisanalytics:$region:$account:application/{name}"
  kinesisanalyticsv2_application_snapshot: "{application_name}/{snapshot_name}"
  lambda_alias: "{function_name}/{name}"
  lex_bot_alias: "{bot_name}:{name}"
  lightsail_domain_entry: ""
  lightsail_lb_certificate: "{lb_name},{name}"
  neptune_cluster_endpoint: "{cluster_identifier}:{cluster_endpoint_identifier}"
  networkfirewall_firewall_policy: "arn:$partition:network-firewall:$region:$account:firewall-policy/{name}"
  opensearchserverless_security_config: "{type}/$account/{name}"
  prometheus_rule_group_namespace: "arn:$partition:aps:$region:$account:rulegroupsnamespace/{workspace_id}/{name}"
  securityhub_action_target: "arn:$partition:securityhub:$region:$account:action/custom/{identifier}"
  sfn_activity: "arn:$partition:states:$region:$account:activity/{name}"
  sfn_state_machine: "arn:$partition:states:$region:$account:stateMachine:{name}"
  sns_platform_application: "arn:$partition:sns:$region:$account:app/GCM/{name}"
  sns_topic: "arn:$partition:sns:$region:$account:{name}"
  transfer_user: "{server_id}/{user_name}"
