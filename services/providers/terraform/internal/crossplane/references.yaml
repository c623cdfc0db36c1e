# What Crossplane's Ref, Refs and Selector fields refer to, as TYPE.ATTRIBUTE. Types are named without "aws_".
# A type's own entry comes first, then that of its service, and then the common one.
references:
  # By the name of an attribute, at any depth of any type.
  common:
    bucket: s3_bucket.id
    bucket_arn: s3_bucket.arn
    execution_role_arn: iam_role.arn
    iam_role_arn: iam_role.arn
    kms_key_id: kms_key.id
    role: iam_role.arn
    role_arn: iam_role.arn
    secret_arn: secretsmanager_secret.arn
    security_group_ids: security_group.id
    security_groups: security_group.id
    sns_topic_arn: sns_topic.arn
    subnet_id: subnet.id
    subnet_ids: subnet.id
    subnets: subnet.id
    topic_arn: sns_topic.arn
    vpc_id: vpc.id
    vpc_security_group_ids: security_group.id

  # The same, within one service.
  services:
    acmpca: {certificate_authority_arn: acmpca_certificate_authority.id}
    amp: {workspace_id: prometheus_workspace.id}
    amplify: {app_id: amplify_app.id}
    apigateway: {
      api_id: api_gateway_rest_api.id, http_method: api_gateway_method.http_method, resource_id: api_gateway_resource.id,
      rest_api_id: api_gateway_rest_api.id, stage_name: api_gateway_stage.stage_name
    }
    apigatewayv2: {api_id: apigatewayv2_api.id}
    appautoscaling: {
      resource_id: appautoscaling_target.resource_id, scalable_dimension: appautoscaling_target.scalable_dimension,
      service_namespace: appautoscaling_target.service_namespace
    }
    appconfig: {
      application_id: appconfig_application.id,
      configuration_profile_id: appconfig_configuration_profile.configuration_profile_id
    }
    appflow: {bucket_name: s3_bucket_policy.bucket}
    appmesh: {
      mesh_name: appmesh_mesh.id, virtual_node: appmesh_virtual_node.name,
      virtual_router_name: appmesh_virtual_router.name
    }
    appstream: {stack_name: appstream_stack.name}
    appsync: {api_id: appsync_graphql_api.id, data_source: appsync_datasource.name}
    autoscaling: {autoscaling_group_name: autoscaling_group.name, launch_template_id: launch_template.id}
    backup: {backup_vault_name: backup_vault.name}
    bedrockagentcore: {
      api_key_arn: secretsmanager_secret.arn, encryption_key_arn: kms_key.arn, kms_key_arn: kms_key.id,
      lambda_arn: lambda_function.arn, memory_execution_role_arn: iam_role.arn,
      provider_arn: bedrockagentcore_oauth2_credential_provider.credential_provider_arn
    }
    chime: {voice_connector_id: chime_voice_connector.id}
    cloudwatch: {ok_actions: sns_topic.arn}
    cloudwatchevents: {event_bus_name: cloudwatch_event_bus.name, kms_key_identifier: kms_key.id}
    cloudwatchlogs: {log_group_name: cloudwatch_log_group.name}
    codecommit: {repository_name: codecommit_repository.repository_name}
    cognitoidentity: {identity_pool_id: cognito_identity_pool.id}
    cognitoidp: {lambda_arn: lambda_function.arn, user_pool_id: cognito_user_pool.id}
    connect: {instance_id: connect_instance.id, key_id: kms_key.arn}
    detective: {graph_arn: detective_graph.graph_arn}
    devicefarm: {project_arn: devicefarm_project.arn}
    directconnect: {
      associated_gateway_id: vpn_gateway.id, connection_id: dx_connection.id, dx_gateway_id: dx_gateway.id,
      vpn_gateway_id: vpn_gateway.id
    }
    dms: {kms_key_arn: kms_key.id}
    ds: {directory_id: directory_service_directory.id}
    dynamodb: {kms_key_arn: kms_key.arn, table_name: dynamodb_table.name}
    ec2: {
      allocation_id: eip.id, egress_only_gateway_id: egress_only_internet_gateway.id, gateway_id: internet_gateway.id,
      instance_id: instance.id, ipam_pool_id: vpc_ipam_pool.id, ipv4_ipam_pool_id: vpc_ipam_pool.id,
      network_interface_id: network_interface.id, prefix_list_id: ec2_managed_prefix_list.id,
      referenced_security_group_id: security_group.id, route_table_id: route_table.id,
      security_group_id: security_group.id, snapshot_id: ebs_snapshot.id,
      transit_gateway_attachment_id: ec2_transit_gateway_vpc_attachment.id, transit_gateway_id: ec2_transit_gateway.id,
      transit_gateway_multicast_domain_id: ec2_transit_gateway_multicast_domain.id,
      transit_gateway_route_table_id: ec2_transit_gateway_route_table.id, volume_id: ebs_volume.id,
      vpc_endpoint_id: vpc_endpoint.id, vpc_endpoint_service_id: vpc_endpoint_service.id,
      vpc_peering_connection_id: vpc_peering_connection.id, vpn_gateway_id: vpn_gateway.id
    }
    ecr: {kms_key: kms_key.arn, repository: ecr_repository.name}
    efs: {file_system_id: efs_file_system.id}
    eks: {cluster_name: eks_cluster.name}
    elasticache: {subnet_group_name: elasticache_subnet_group.name}
    elb: {load_balancer_name: elb.name, policy_names: load_balancer_policy.policy_name}
    elbv2: {listener_arn: lb_listener.arn, target_group_arn: lb_target_group.id}
    firehose: {table_name: glue_catalog_table.name}
    fsx: {file_system_id: fsx_lustre_file_system.id}
    gamelift: {bucket: s3_bucket.bucket}
    glue: {
      connection_name: glue_connection.name, crawler_name: glue_crawler.name, database_name: glue_catalog_database.name,
      job_name: glue_job.name, kms_key_arn: kms_key.arn
    }
    grafana: {workspace_id: grafana_workspace.id}
    guardduty: {detector_id: guardduty_detector.id}
    iam: {group: iam_group.name, policy_arn: iam_policy.arn, role: iam_role.name, user: iam_user.name}
    imagebuilder: {
      component_arn: imagebuilder_component.arn, image_recipe_arn: imagebuilder_image_recipe.arn,
      infrastructure_configuration_arn: imagebuilder_infrastructure_configuration.arn
    }
    iot: {target_arn: sns_topic.arn}
    kafka: {client_subnets: subnet.id, cluster_arn: msk_cluster.arn}
    kendra: {credentials: secretsmanager_secret.arn, index_id: kendra_index.id}
    lambda: {function_name: lambda_function.function_name, kms_key_arn: kms_key.id}
    lightsail: {instance_name: lightsail_instance.name}
    memorydb: {kms_key_arn: kms_key.id}
    neptune: {
      cluster_identifier: neptune_cluster.cluster_identifier, neptune_subnet_group_name: neptune_subnet_group.name
    }
    networkfirewall: {resource_arn: networkfirewall_rule_group.arn}
    networkmanager: {
      core_network_id: networkmanager_core_network.id, device_id: networkmanager_device.id,
      global_network_id: networkmanager_global_network.id, site_id: networkmanager_site.id
    }
    opensearch: {domain_name: opensearch_domain.domain_name}
    ram: {resource_share_arn: ram_resource_share.arn}
    rds: {
      cluster_identifier: rds_cluster.id, db_cluster_identifier: rds_cluster.id,
      db_instance_identifier: db_instance.identifier, db_proxy_name: db_proxy.name,
      db_subnet_group_name: db_subnet_group.name, master_user_secret_kms_key_id: kms_key.key_id,
      monitoring_role_arn: iam_role.arn, performance_insights_kms_key_id: kms_key.id
    }
    redshift: {cluster_identifier: redshift_cluster.id}
    route53: {hosted_zone_id: route53_zone.id}
    route53profiles: {profile_id: route53profiles_profile.id}
    route53recoverycontrolconfig: {
      cluster_arn: route53recoverycontrolconfig_cluster.id,
      control_panel_arn: route53recoverycontrolconfig_control_panel.id
    }
    route53resolver: {resource_id: vpc.id}
    sagemaker: {
      client_id: cognito_user_pool_client.id, domain_id: sagemaker_domain.id,
      user_pool: cognito_user_pool_domain.user_pool_id
    }
    secretsmanager: {secret_id: secretsmanager_secret.id}
    servicecatalog: {
      portfolio_id: servicecatalog_portfolio.id, product_id: servicecatalog_product.id,
      resource_id: servicecatalog_product.id
    }
    sesv2: {configuration_set_name: sesv2_configuration_set.configuration_set_name}
    sfn: {kms_key_id: kms_key.arn}
    signer: {profile_name: signer_signing_profile.name}
    sqs: {queue_url: sqs_queue.id}
    ssm: {baseline_id: ssm_patch_baseline.id, service_role_arn: iam_role.arn, window_id: ssm_maintenance_window.id}
    ssoadmin: {permission_set_arn: ssoadmin_permission_set.arn}
    timestreaminfluxdb: {bucket_name: s3_bucket.bucket, vpc_subnet_ids: subnet.id}
    transfer: {server_id: transfer_server.id}
    verifiedaccess: {verifiedaccess_instance_id: verifiedaccess_instance.id}
    vpclattice: {
      service_identifier: vpclattice_service.id, service_network_identifier: vpclattice_service_network.id,
      target_group_identifier: vpclattice_target_group.id, vpc_identifier: vpc.id
    }
    waf: {data_id: waf_ipset.id}
    wafregional: {data_id: wafregional_ipset.id}
    wafv2: {web_acl_arn: wafv2_web_acl.arn}

  # By the path of an attribute.
  types:
    acm_certificate: {certificate_authority_arn: acmpca_certificate_authority.id}
    acm_certificate_validation: {certificate_arn: acm_certificate.id}
    acmpca_permission: {certificate_authority_arn: acmpca_certificate_authority.arn}
    acmpca_policy: {resource_arn: acmpca_certificate_authority.arn}
    ami_copy: {source_ami_id: ami.id}
    ami_launch_permission: {image_id: ami.id}
    amplify_app: {compute_role_arn: iam_role.arn, iam_service_role_arn: iam_role.arn}
    amplify_webhook: {branch_name: amplify_branch.branch_name}
    api_gateway_account: {cloudwatch_role_arn: iam_role.arn}
    api_gateway_authorizer: {authorizer_credentials: iam_role.arn, authorizer_uri: lambda_function.invoke_arn}
    api_gateway_base_path_mapping: {domain_name: api_gateway_domain_name.domain_name}
    api_gateway_domain_name: {
      certificate_arn: acm_certificate_validation.certificate_arn,
      regional_certificate_arn: acm_certificate_validation.certificate_arn
    }
    api_gateway_integration: {
      connection_id: api_gateway_vpc_link.id, integration_target: lb.arn, uri: lambda_function.invoke_arn
    }
    api_gateway_integration_response: {status_code: api_gateway_method_response.status_code}
    api_gateway_method: {authorizer_id: api_gateway_authorizer.id}
    api_gateway_resource: {parent_id: api_gateway_rest_api.root_resource_id}
    api_gateway_rest_api: {endpoint_configuration.vpc_endpoint_ids: vpc_endpoint.id}
    api_gateway_stage: {deployment_id: api_gateway_deployment.id}
    api_gateway_usage_plan: {api_stages.stage: api_gateway_stage.stage_name}
    api_gateway_usage_plan_key: {key_id: api_gateway_api_key.id, usage_plan_id: api_gateway_usage_plan.id}
    api_gateway_vpc_link: {target_arns: lb.arn}
    apigatewayv2_api_mapping: {domain_name: apigatewayv2_domain_name.domain_name, stage: apigatewayv2_stage.id}
    apigatewayv2_authorizer: {authorizer_uri: lambda_function.invoke_arn}
    apigatewayv2_domain_name: {domain_name_configuration.certificate_arn: acm_certificate.arn}
    apigatewayv2_integration: {
      connection_id: apigatewayv2_vpc_link.id, credentials_arn: iam_role.arn, integration_uri: lambda_function.invoke_arn
    }
    apigatewayv2_integration_response: {integration_id: apigatewayv2_integration.id}
    apigatewayv2_route: {authorizer_id: apigatewayv2_authorizer.id, target: apigatewayv2_integration.id}
    apigatewayv2_route_response: {route_id: apigatewayv2_route.id}
    apigatewayv2_stage: {deployment_id: apigatewayv2_deployment.id}
    app_cookie_stickiness_policy: {load_balancer: elb.name}
    appconfig_configuration_profile: {retrieval_role_arn: iam_role.arn}
    appconfig_deployment: {
      configuration_version: appconfig_hosted_configuration_version.version_number,
      deployment_strategy_id: appconfig_deployment_strategy.id, environment_id: appconfig_environment.environment_id,
      kms_key_identifier: kms_key.arn
    }
    appconfig_environment: {monitor.alarm_arn: cloudwatch_metric_alarm.arn, monitor.alarm_role_arn: iam_role.arn}
    appconfig_extension: {action_point.action.uri: sns_topic.arn}
    appconfig_extension_association: {extension_arn: appconfig_extension.arn, resource_arn: appconfig_application.arn}
    appmesh_gateway_route: {
      spec.http_route.action.target.virtual_service.virtual_service_name: appmesh_virtual_service.name,
      virtual_gateway_name: appmesh_virtual_gateway.name
    }
    appmesh_virtual_gateway: {spec.listener.tls.certificate.acm.certificate_arn: acm_certificate.arn}
    appmesh_virtual_node: {spec.service_discovery.aws_cloud_map.namespace_name: service_discovery_http_namespace.name}
    appmesh_virtual_service: {spec.provider.virtual_node.virtual_node_name: appmesh_virtual_node.name}
    apprunner_service: {
      network_configuration.egress_configuration.vpc_connector_arn: apprunner_vpc_connector.arn,
      observability_configuration.observability_configuration_arn: apprunner_observability_configuration.arn,
      source_configuration.authentication_configuration.connection_arn: apprunner_connection.arn
    }
    appstream_fleet_stack_association: {fleet_name: appstream_fleet.name}
    appstream_user_stack_association: {
      authentication_type: appstream_user.authentication_type, user_name: appstream_user.user_name
    }
    appsync_datasource: {dynamodb_config.table_name: dynamodb_table.name, service_role_arn: iam_role.arn}
    appsync_graphql_api: {
      log_config.cloudwatch_logs_role_arn: iam_role.arn, merged_api_execution_role_arn: iam_role.arn,
      user_pool_config.user_pool_id: cognito_user_pool.id
    }
    appsync_resolver: {pipeline_config.functions: appsync_function.function_id}
    athena_named_query: {database: athena_database.name, workgroup: athena_workgroup.id}
    athena_workgroup: {configuration.result_configuration.encryption_configuration.kms_key_arn: kms_key.arn}
    autoscaling_attachment: {
      alb_target_group_arn: lb_target_group.arn, elb: elb.id, lb_target_group_arn: lb_target_group.arn
    }
    autoscaling_group: {
      launch_configuration: launch_configuration.name, launch_template.id: launch_template.id,
      placement_group: placement_group.id, service_linked_role_arn: iam_role.arn, vpc_zone_identifier: subnet.id
    }
    autoscaling_notification: {group_names: autoscaling_group.name}
    backup_plan: {rule.target_vault_name: backup_vault.name}
    backup_selection: {not_resources: db_instance.arn, plan_id: backup_plan.id, resources: db_instance.arn}
    backup_vault: {kms_key_arn: kms_key.arn}
    batch_compute_environment: {
      compute_resources.instance_role: iam_instance_profile.arn, compute_resources.placement_group: placement_group.name,
      service_role: iam_role.arn
    }
    batch_job_queue: {
      compute_environment_order.compute_environment: batch_compute_environment.arn,
      scheduling_policy_arn: batch_scheduling_policy.arn
    }
    bedrock_guardrail: {kms_key_arn: kms_key.arn}
    bedrockagent_agent: {agent_resource_role_arn: iam_role.arn, customer_encryption_key_arn: kms_key.arn}
    bedrockagentcore_agent_runtime: {
      filesystem_configuration.efs_access_point.access_point_arn: efs_access_point.arn,
      filesystem_configuration.s3_files_access_point.access_point_arn: s3_access_point.arn
    }
    bedrockagentcore_agent_runtime_endpoint: {agent_runtime_id: bedrockagentcore_agent_runtime.agent_runtime_id}
    bedrockagentcore_browser: {recording.s3_location.bucket: s3_bucket.bucket}
    bedrockagentcore_gateway: {
      interceptor_configuration.interceptor.lambda.arn: lambda_function.arn,
      policy_engine_configuration.arn: bedrockagentcore_policy_engine.policy_engine_arn
    }
    bedrockagentcore_gateway_target: {
      credential_provider_configuration.api_key.provider_arn: bedrockagentcore_api_key_credential_provider.credential_provider_arn,
      gateway_identifier: bedrockagentcore_gateway.gateway_id,
      private_endpoint.managed_vpc_resource.routing_domain: lb.dns_name,
      private_endpoint.managed_vpc_resource.vpc_identifier: vpc.id,
      private_endpoint.self_managed_lattice_resource.resource_configuration_identifier: vpclattice_resource_configuration.arn,
      target_configuration.http.agentcore_runtime.arn: bedrockagentcore_agent_runtime.agent_runtime_arn,
      target_configuration.mcp.api_gateway.rest_api_id: api_gateway_rest_api.id
    }
    bedrockagentcore_harness: {
      environment.agentcore_runtime_environment.agent_runtime_arn: bedrockagentcore_agent_runtime.agent_runtime_arn,
      environment.agentcore_runtime_environment.filesystem_configuration.efs_access_point.access_point_arn: efs_access_point.arn,
      environment.agentcore_runtime_environment.filesystem_configuration.s3_files_access_point.access_point_arn: s3_access_point.arn,
      memory.agentcore_memory_configuration.arn: bedrockagentcore_memory.arn,
      memory.agentcore_memory_configuration.retrieval_config.strategy_id: bedrockagentcore_memory_strategy.memory_strategy_id,
      tool.config.agentcore_browser.browser_arn: bedrockagentcore_browser.browser_arn,
      tool.config.agentcore_code_interpreter.code_interpreter_arn: bedrockagentcore_code_interpreter.code_interpreter_arn,
      tool.config.agentcore_gateway.gateway_arn: bedrockagentcore_gateway.gateway_arn
    }
    bedrockagentcore_memory: {stream_delivery_resources.resource.kinesis.data_stream_arn: kinesis_stream.arn}
    bedrockagentcore_memory_strategy: {memory_id: bedrockagentcore_memory.id}
    bedrockagentcore_online_evaluation_config: {
      data_source_config.cloudwatch_logs.log_group_names: cloudwatch_log_group.name,
      evaluation_execution_role_arn: iam_role.arn, evaluator.evaluator_id: bedrockagentcore_evaluator.evaluator_id
    }
    bedrockagentcore_policy: {policy_engine_id: bedrockagentcore_policy_engine.policy_engine_id}
    bedrockagentcore_token_vault_cmk: {kms_configuration.kms_key_arn: kms_key.arn}
    budgets_budget_action: {
      budget_name: budgets_budget.name, definition.iam_action_definition.policy_arn: iam_policy.arn,
      definition.iam_action_definition.roles: iam_role.name
    }
    cloud9_environment_membership: {environment_id: cloud9_environment_ec2.id, user_arn: iam_user.arn}
    cloudformation_stack_set: {administration_role_arn: iam_role.arn}
    cloudformation_stack_set_instance: {stack_set_name: cloudformation_stack_set.name}
    cloudfront_distribution: {
      ordered_cache_behavior.function_association.function_arn: cloudfront_function.arn,
      ordered_cache_behavior.lambda_function_association.lambda_arn: lambda_function.qualified_arn,
      origin.origin_access_control_id: cloudfront_origin_access_control.id,
      origin.s3_origin_config.origin_access_identity: cloudfront_origin_access_identity.cloudfront_access_identity_path
    }
    cloudfront_field_level_encryption_config: {
      query_arg_profile_config.query_arg_profiles.items.profile_id: cloudfront_field_level_encryption_profile.id
    }
    cloudfront_field_level_encryption_profile: {encryption_entities.items.public_key_id: cloudfront_public_key.id}
    cloudfront_key_group: {items: cloudfront_public_key.id}
    cloudfront_monitoring_subscription: {distribution_id: cloudfront_distribution.id}
    cloudfront_realtime_log_config: {endpoint.kinesis_stream_config.stream_arn: kinesis_stream.id}
    cloudfront_vpc_origin: {vpc_origin_endpoint_config.arn: lb.arn}
    cloudsearch_domain_service_access_policy: {domain_name: cloudsearch_domain.id}
    cloudtrail: {cloud_watch_logs_role_arn: iam_role.arn, s3_bucket_name: s3_bucket.id}
    cloudwatch_composite_alarm: {alarm_actions: sns_topic.arn}
    cloudwatch_event_api_destination: {connection_arn: cloudwatch_event_connection.arn}
    cloudwatch_event_archive: {event_source_arn: cloudwatch_event_bus.arn}
    cloudwatch_event_permission: {condition.value: organizations_organization.id}
    cloudwatch_event_target: {ecs_target.task_definition_arn: ecs_task_definition.arn, rule: cloudwatch_event_rule.name}
    cloudwatch_log_destination: {target_arn: kinesis_stream.id}
    cloudwatch_log_group: {kms_key_id: kms_key.arn}
    cloudwatch_log_subscription_filter: {destination_arn: kinesis_stream.id}
    cloudwatch_metric_alarm: {alarm_actions: autoscaling_policy.arn}
    cloudwatch_metric_stream: {firehose_arn: kinesis_firehose_delivery_stream.arn}
    codeartifact_domain: {encryption_key: kms_key.arn}
    codeartifact_domain_permissions_policy: {domain: codeartifact_domain.domain}
    codeartifact_repository: {
      domain: codeartifact_domain.domain, upstream.repository_name: codeartifact_repository.repository
    }
    codeartifact_repository_permissions_policy: {
      domain: codeartifact_domain.domain, repository: codeartifact_repository.repository
    }
    codebuild_project: {cache.location: s3_bucket.bucket, service_role: iam_role.arn}
    codebuild_report_group: {export_config.s3_destination.encryption_key: kms_key.arn}
    codebuild_webhook: {project_name: codebuild_project.name}
    codecommit_approval_rule_template_association: {approval_rule_template_name: codecommit_approval_rule_template.name}
    codecommit_trigger: {trigger.destination_arn: sns_topic.arn}
    codedeploy_deployment_group: {
      app_name: codedeploy_app.name, ecs_service.cluster_name: ecs_cluster.name,
      ecs_service.service_name: ecs_service.name, load_balancer_info.elb_info.name: elb.name,
      load_balancer_info.target_group_pair_info.prod_traffic_route.listener_arns: lb_listener.arn,
      load_balancer_info.target_group_pair_info.target_group.name: lb_target_group.name, service_role_arn: iam_role.arn,
      trigger_configuration.trigger_target_arn: sns_topic.arn
    }
    codepipeline: {artifact_store.location: s3_bucket.bucket}
    codepipeline_webhook: {target_pipeline: codepipeline.name}
    codestarnotifications_notification_rule: {resource: codecommit_repository.arn, target.address: sns_topic.arn}
    cognito_identity_pool: {
      cognito_identity_providers.client_id: cognito_user_pool_client.id, saml_provider_arns: iam_saml_provider.arn
    }
    cognito_identity_pool_provider_principal_tag: {identity_provider_name: cognito_user_pool.endpoint}
    cognito_user_in_group: {group_name: cognito_user_group.name, username: cognito_user.username}
    cognito_user_pool: {
      lambda_config.create_auth_challenge: lambda_function.arn, lambda_config.custom_message: lambda_function.arn,
      lambda_config.define_auth_challenge: lambda_function.arn, lambda_config.kms_key_id: kms_key.arn,
      lambda_config.post_authentication: lambda_function.arn, lambda_config.post_confirmation: lambda_function.arn,
      lambda_config.pre_authentication: lambda_function.arn, lambda_config.pre_sign_up: lambda_function.arn,
      lambda_config.pre_token_generation: lambda_function.arn, lambda_config.user_migration: lambda_function.arn,
      lambda_config.verify_auth_challenge_response: lambda_function.arn, sms_configuration.sns_caller_arn: iam_role.arn
    }
    cognito_user_pool_client: {analytics_configuration.application_id: pinpoint_app.application_id}
    cognito_user_pool_domain: {certificate_arn: acm_certificate.arn}
    cognito_user_pool_ui_customization: {client_id: cognito_user_pool_client.id}
    config_config_rule: {source.source_identifier: lambda_function.arn}
    config_delivery_channel: {s3_bucket_name: s3_bucket.bucket}
    connect_bot_association: {lex_bot.name: lex_bot.name}
    connect_instance: {directory_id: directory_service_directory.id}
    connect_instance_storage_config: {
      storage_config.kinesis_firehose_config.firehose_arn: kinesis_firehose_delivery_stream.arn,
      storage_config.kinesis_stream_config.stream_arn: kinesis_stream.arn,
      storage_config.s3_config.bucket_name: s3_bucket.id
    }
    connect_lambda_function_association: {function_arn: lambda_function.arn}
    connect_phone_number: {target_arn: connect_instance.arn}
    connect_queue: {hours_of_operation_id: connect_hours_of_operation.hours_of_operation_id}
    connect_routing_profile: {default_outbound_queue_id: connect_queue.queue_id}
    connect_user: {
      routing_profile_id: connect_routing_profile.routing_profile_id,
      security_profile_ids: connect_security_profile.security_profile_id
    }
    cur_report_definition: {s3_bucket: s3_bucket.bucket}
    dataexchange_revision: {data_set_id: dataexchange_data_set.id}
    datasync_location_s3: {s3_bucket_arn: s3_bucket.arn, s3_config.bucket_access_role_arn: iam_role.arn}
    datasync_task: {
      cloudwatch_log_group_arn: cloudwatch_log_group.arn, destination_location_arn: datasync_location_s3.id,
      source_location_arn: datasync_location_s3.id
    }
    db_event_subscription: {sns_topic: sns_topic.arn, source_ids: db_instance.identifier}
    db_instance: {
      kms_key_id: kms_key.arn, parameter_group_name: db_parameter_group.name, replicate_source_db: db_instance.identifier
    }
    db_instance_automated_backups_replication: {source_db_instance_arn: db_instance.arn}
    db_proxy: {vpc_subnet_ids: subnet.id}
    db_snapshot_copy: {source_db_snapshot_identifier: db_snapshot.db_snapshot_arn}
    default_network_acl: {default_network_acl_id: vpc.default_network_acl_id, ingress.cidr_block: default_vpc.cidr_block}
    default_route_table: {default_route_table_id: vpc.default_route_table_id}
    dlm_lifecycle_policy: {policy_details.schedule.cross_region_copy_rule.cmk_arn: kms_key.arn}
    dms_endpoint: {
      kms_key_arn: kms_key.arn, secrets_manager_access_role_arn: iam_role.arn, service_access_role: iam_role.arn
    }
    dms_event_subscription: {source_ids: dms_replication_task.replication_task_id}
    dms_replication_instance: {replication_subnet_group_id: dms_replication_subnet_group.id}
    dms_replication_task: {
      replication_instance_arn: dms_replication_instance.replication_instance_arn,
      source_endpoint_arn: dms_endpoint.endpoint_arn, target_endpoint_arn: dms_endpoint.endpoint_arn
    }
    dms_s3_endpoint: {server_side_encryption_kms_key_id: kms_key.arn, service_access_role_arn: iam_role.arn}
    docdb_cluster: {db_cluster_parameter_group_name: docdb_cluster_parameter_group.name}
    docdb_cluster_instance: {cluster_identifier: docdb_cluster.cluster_identifier}
    docdb_cluster_snapshot: {db_cluster_identifier: docdb_cluster.id}
    docdb_event_subscription: {source_ids: docdb_cluster.id}
    docdb_global_cluster: {source_db_cluster_identifier: docdb_cluster.arn}
    dsql_cluster_peering: {clusters: dsql_cluster.arn, identifier: dsql_cluster.identifier}
    dx_bgp_peer: {virtual_interface_id: dx_private_virtual_interface.id}
    dx_connection_association: {lag_id: dx_lag.id}
    dx_gateway_association_proposal: {dx_gateway_owner_account_id: dx_gateway.owner_account_id}
    dx_hosted_private_virtual_interface_accepter: {virtual_interface_id: dx_hosted_private_virtual_interface.id}
    dx_hosted_public_virtual_interface_accepter: {virtual_interface_id: dx_hosted_public_virtual_interface.id}
    dx_hosted_transit_virtual_interface_accepter: {virtual_interface_id: dx_hosted_transit_virtual_interface.id}
    dynamodb_kinesis_streaming_destination: {stream_arn: kinesis_stream.id}
    dynamodb_resource_policy: {resource_arn: dynamodb_table.arn}
    dynamodb_table_replica: {global_table_arn: dynamodb_table.arn, kms_key_arn: kms_key.id}
    ebs_default_kms_key: {key_arn: kms_key.arn}
    ebs_snapshot_copy: {source_snapshot_id: ebs_snapshot.id}
    ec2_fleet: {
      launch_template_config.launch_template_specification.launch_template_id: launch_template.id,
      launch_template_config.launch_template_specification.version: launch_template.latest_version
    }
    ec2_managed_prefix_list: {entry.cidr: vpc_ipv4_cidr_block_association.cidr_block}
    ec2_managed_prefix_list_entry: {cidr: vpc.cidr_block}
    ec2_network_insights_analysis: {network_insights_path_id: ec2_network_insights_path.id}
    ec2_network_insights_path: {destination: network_interface.id, source: network_interface.id}
    ec2_traffic_mirror_filter_rule: {traffic_mirror_filter_id: ec2_traffic_mirror_filter.id}
    ec2_transit_gateway_connect: {transport_attachment_id: ec2_transit_gateway_vpc_attachment.id}
    ec2_transit_gateway_connect_peer: {transit_gateway_attachment_id: ec2_transit_gateway_connect.id}
    ec2_transit_gateway_peering_attachment: {peer_transit_gateway_id: ec2_transit_gateway.id}
    ec2_transit_gateway_peering_attachment_accepter: {
      transit_gateway_attachment_id: ec2_transit_gateway_peering_attachment.id
    }
    ec2_transit_gateway_prefix_list_reference: {
      transit_gateway_route_table_id: ec2_transit_gateway.association_default_route_table_id
    }
    ecr_pull_through_cache_rule: {custom_role_arn: iam_role.arn}
    ecrpublic_repository_policy: {repository_name: ecrpublic_repository.repository_name}
    ecs_capacity_provider: {auto_scaling_group_provider.auto_scaling_group_arn: autoscaling_group.arn}
    ecs_cluster_capacity_providers: {cluster_name: ecs_cluster.name}
    ecs_service: {
      cluster: ecs_cluster.name, iam_role: iam_role.arn, load_balancer.target_group_arn: lb_target_group.id,
      task_definition: ecs_task_definition.arn
    }
    efs_file_system: {kms_key_id: kms_key.arn}
    efs_replication_configuration: {source_file_system_id: efs_file_system.id}
    eip: {instance: instance.id, network_interface: network_interface.id}
    eks_access_entry: {cluster_name: eks_cluster.id, principal_arn: iam_role.arn}
    eks_access_policy_association: {cluster_name: eks_cluster.id, principal_arn: eks_access_entry.principal_arn}
    eks_addon: {service_account_role_arn: iam_role.arn}
    eks_fargate_profile: {pod_execution_role_arn: iam_role.arn}
    eks_node_group: {
      node_role_arn: iam_role.arn, remote_access.source_security_group_ids: security_group.id,
      version: eks_cluster.version
    }
    eks_pod_identity_association: {target_role_arn: iam_role.arn}
    elastic_beanstalk_application: {appversion_lifecycle.service_role: iam_role.arn}
    elastic_beanstalk_application_version: {key: s3_object.key}
    elastic_beanstalk_configuration_template: {application: elastic_beanstalk_application.name}
    elasticache_cluster: {
      parameter_group_name: elasticache_parameter_group.id, replication_group_id: elasticache_replication_group.id
    }
    elasticache_global_replication_group: {primary_replication_group_id: elasticache_replication_group.id}
    elasticache_replication_group: {
      global_replication_group_id: elasticache_global_replication_group.global_replication_group_id
    }
    elasticache_user_group: {user_ids: elasticache_user.user_id}
    elasticsearch_domain: {log_publishing_options.cloudwatch_log_group_arn: cloudwatch_log_group.arn}
    elasticsearch_domain_policy: {domain_name: elasticsearch_domain.domain_name}
    elastictranscoder_pipeline: {input_bucket: s3_bucket.id}
    elb: {instances: instance.id}
    elb_attachment: {elb: elb.name, instance: instance.id}
    emrcontainers_virtual_cluster: {container_provider.id: eks_cluster.name}
    evidently_feature: {project: evidently_project.name}
    fis_experiment_template: {
      experiment_report_configuration.data_sources.cloudwatch_dashboard.dashboard_arn: cloudwatch_dashboard.dashboard_arn,
      experiment_report_configuration.outputs.s3_configuration.bucket_name: s3_bucket.bucket
    }
    flow_log: {deliver_cross_account_role: iam_role.arn, log_destination: cloudwatch_log_group.arn}
    fsx_ontap_file_system: {preferred_subnet_id: subnet.id}
    fsx_ontap_storage_virtual_machine: {file_system_id: fsx_ontap_file_system.id}
    fsx_windows_file_system: {
      active_directory_id: directory_service_directory.id, kms_key_id: kms_key.arn,
      self_managed_active_directory.domain_join_service_account_secret: secretsmanager_secret.arn
    }
    gamelift_build: {storage_location.key: s3_object.key}
    gamelift_fleet: {build_id: gamelift_build.id, instance_role_arn: iam_role.arn}
    gamelift_game_session_queue: {destinations: gamelift_fleet.arn, notification_target: sns_topic.arn}
    gamelift_script: {storage_location.key: s3_object.key}
    glacier_vault: {notification.sns_topic: sns_topic.arn}
    glacier_vault_lock: {vault_name: glacier_vault.name}
    globalaccelerator_endpoint_group: {listener_arn: globalaccelerator_listener.id}
    globalaccelerator_listener: {accelerator_arn: globalaccelerator_accelerator.id}
    glue_catalog_table: {view_definition.representations.validation_connection: glue_connection.name}
    glue_connection: {
      physical_connection_requirements.availability_zone: subnet.availability_zone,
      physical_connection_requirements.security_group_id_list: security_group.id
    }
    glue_crawler: {catalog_target.tables: glue_catalog_table.name}
    glue_data_catalog_encryption_settings: {
      data_catalog_encryption_settings.connection_password_encryption.aws_kms_key_id: kms_key.arn,
      data_catalog_encryption_settings.encryption_at_rest.sse_aws_kms_key_id: kms_key.arn
    }
    glue_job: {connections: glue_connection.name}
    glue_schema: {registry_arn: glue_registry.arn}
    guardduty_malware_protection_plan: {protected_resource.s3_bucket.bucket_name: s3_bucket.id}
    guardduty_member: {account_id: guardduty_detector.account_id}
    iam_group_membership: {users: iam_user.name}
    iam_role: {managed_policy_arns: iam_policy.arn}
    iam_role_policy: {role: iam_role.id}
    iam_service_specific_credential: {user_name: iam_user.name}
    iam_user_group_membership: {groups: iam_group.name}
    iam_user_ssh_key: {username: iam_user.name}
    identitystore_group_membership: {group_id: identitystore_group.group_id, member_id: identitystore_user.user_id}
    imagebuilder_container_recipe: {target_repository.repository_name: ecr_repository.name}
    imagebuilder_image: {distribution_configuration_arn: imagebuilder_distribution_configuration.arn}
    imagebuilder_infrastructure_configuration: {
      instance_profile_name: iam_instance_profile.name, key_pair: key_pair.key_name,
      logging.s3_logs.s3_bucket_name: s3_bucket.bucket
    }
    inspector_assessment_target: {resource_group_arn: inspector_resource_group.arn}
    inspector_assessment_template: {target_arn: inspector_assessment_target.arn}
    iot_authorizer: {authorizer_function_arn: lambda_function.arn}
    iot_domain_configuration: {server_certificate_arns: acm_certificate.arn}
    iot_policy_attachment: {policy: iot_policy.name, target: iot_certificate.arn}
    iot_provisioning_template: {provisioning_role_arn: iam_role.arn}
    iot_thing_group: {parent_group_name: iot_thing_group.name}
    iot_thing_principal_attachment: {principal: iot_certificate.arn, thing: iot_thing.name}
    kendra_data_source: {configuration.s3_configuration.bucket_name: s3_bucket.id}
    kendra_thesaurus: {source_s3_path.key: s3_object.key}
    keyspaces_table: {keyspace_name: keyspaces_keyspace.name}
    kinesis_analytics_application: {
      cloudwatch_logging_options.log_stream_arn: cloudwatch_log_stream.arn,
      inputs.kinesis_stream.resource_arn: kinesis_stream.id,
      outputs.kinesis_firehose.resource_arn: kinesis_firehose_delivery_stream.arn
    }
    kinesis_firehose_delivery_stream: {
      elasticsearch_configuration.domain_arn: elasticsearch_domain.arn,
      iceberg_configuration.destination_table_configuration.database_name: glue_catalog_database.name,
      opensearch_configuration.domain_arn: opensearch_domain.arn,
      opensearchserverless_configuration.collection_endpoint: opensearchserverless_collection.collection_endpoint
    }
    kinesis_stream_consumer: {stream_arn: kinesis_stream.id}
    kinesisanalyticsv2_application: {
      application_configuration.application_code_configuration.code_content.s3_content_location.file_key: s3_object.key,
      application_configuration.sql_application_configuration.input.kinesis_streams_input.resource_arn: kinesis_stream.id,
      application_configuration.sql_application_configuration.output.kinesis_firehose_output.resource_arn: kinesis_firehose_delivery_stream.arn,
      application_configuration.sql_application_configuration.output.lambda_output.resource_arn: lambda_function.arn,
      cloudwatch_logging_options.log_stream_arn: cloudwatch_log_stream.arn, service_execution_role: iam_role.arn
    }
    kinesisanalyticsv2_application_snapshot: {application_name: kinesisanalyticsv2_application.name}
    kms_alias: {target_key_id: kms_key.id}
    kms_ciphertext: {key_id: kms_key.id}
    kms_grant: {grantee_principal: iam_role.arn, key_id: kms_key.arn}
    kms_replica_external_key: {primary_key_arn: kms_external_key.arn}
    kms_replica_key: {primary_key_arn: kms_key.arn}
    lakeformation_data_lake_settings: {admins: iam_user.arn}
    lakeformation_permissions: {
      data_location.arn: lakeformation_resource.arn, database.name: glue_catalog_database.name,
      table_with_columns.name: glue_catalog_table.name
    }
    lambda_code_signing_config: {allowed_publishers.signing_profile_version_arns: signer_signing_profile.arn}
    lambda_event_source_mapping: {
      destination_config.on_failure.destination_arn: sqs_queue.arn, function_name: lambda_function.arn
    }
    lambda_function: {
      dead_letter_config.target_arn: sqs_queue.arn, file_system_config.arn: efs_access_point.arn,
      layers: lambda_layer_version.arn, logging_config.log_group: cloudwatch_log_group.name,
      replacement_security_group_ids: security_group.id, s3_bucket: s3_bucket.bucket
    }
    lambda_function_event_invoke_config: {
      destination_config.on_failure.destination: sqs_queue.arn, destination_config.on_success.destination: sns_topic.arn
    }
    lambda_layer_version: {s3_bucket: s3_object.bucket, s3_key: s3_object.key}
    lambda_layer_version_permission: {
      layer_name: lambda_layer_version.layer_name, version_number: lambda_layer_version.version
    }
    lambda_permission: {qualifier: lambda_alias.name}
    launch_template: {
      block_device_mappings.ebs.kms_key_id: kms_key.arn, iam_instance_profile.arn: iam_instance_profile.arn,
      iam_instance_profile.name: iam_instance_profile.name, security_group_names: security_group.id
    }
    lb: {access_logs.bucket: s3_bucket.bucket}
    lb_cookie_stickiness_policy: {load_balancer: elb.id}
    lb_listener: {default_action.forward.target_group.arn: lb_target_group.id, load_balancer_arn: lb.id}
    lb_listener_certificate: {certificate_arn: acm_certificate.arn}
    lb_listener_rule: {
      action.authenticate_cognito.user_pool_arn: cognito_user_pool.arn,
      action.authenticate_cognito.user_pool_client_id: cognito_user_pool_client.id,
      action.authenticate_cognito.user_pool_domain: cognito_user_pool_domain.domain,
      action.forward.target_group.arn: lb_target_group.arn, action.target_group_arn: lb_target_group.arn
    }
    lb_ssl_negotiation_policy: {load_balancer: elb.id}
    licensemanager_association: {
      license_configuration_arn: licensemanager_license_configuration.arn, resource_arn: instance.arn
    }
    lightsail_disk_attachment: {disk_name: lightsail_disk.name}
    lightsail_domain_entry: {domain_name: lightsail_domain.domain_name}
    lightsail_lb_attachment: {lb_name: lightsail_lb.name}
    lightsail_lb_certificate: {lb_name: lightsail_lb.id}
    lightsail_static_ip_attachment: {static_ip_name: lightsail_static_ip.name}
    load_balancer_policy: {policy_attribute.value: load_balancer_policy.policy_name}
    location_tracker_association: {
      consumer_arn: location_geofence_collection.collection_arn, tracker_name: location_tracker.tracker_name
    }
    media_store_container_policy: {container_name: media_store_container.name}
    medialive_channel: {input_attachments.input_id: medialive_input.id}
    medialive_input: {input_security_groups: medialive_input_security_group.id}
    memorydb_cluster: {
      acl_name: memorydb_acl.name, parameter_group_name: memorydb_parameter_group.name,
      subnet_group_name: memorydb_subnet_group.name
    }
    memorydb_snapshot: {cluster_name: memorydb_cluster.name}
    mq_broker: {configuration.id: mq_configuration.id, data_replication_primary_broker_arn: mq_broker.arn}
    mq_user: {broker_id: mq_broker.id}
    msk_cluster: {
      configuration_info.arn: msk_configuration.arn, encryption_info.encryption_at_rest_kms_key_arn: kms_key.arn,
      logging_info.broker_logs.cloudwatch_logs.log_group: cloudwatch_log_group.name,
      logging_info.broker_logs.firehose.delivery_stream: kinesis_firehose_delivery_stream.name,
      logging_info.broker_logs.s3.bucket: s3_bucket.bucket
    }
    msk_replicator: {
      kafka_cluster.amazon_msk_cluster.msk_cluster_arn: msk_cluster.arn,
      kafka_cluster.vpc_config.security_groups_ids: security_group.id,
      replication_info_list.source_kafka_cluster_arn: msk_cluster.arn,
      replication_info_list.target_kafka_cluster_arn: msk_cluster.arn, service_execution_role_arn: iam_role.arn
    }
    msk_scram_secret_association: {secret_arn_list: secretsmanager_secret.id}
    msk_vpc_connection: {target_cluster_arn: msk_cluster.arn}
    mskconnect_connector: {
      log_delivery.worker_log_delivery.cloudwatch_logs.log_group: cloudwatch_log_group.name,
      log_delivery.worker_log_delivery.firehose.delivery_stream: kinesis_firehose_delivery_stream.name,
      log_delivery.worker_log_delivery.s3.bucket: s3_bucket.bucket,
      plugin.custom_plugin.arn: mskconnect_custom_plugin.arn, service_execution_role_arn: iam_role.arn,
      worker_configuration.arn: mskconnect_worker_configuration.arn
    }
    mskconnect_custom_plugin: {location.s3.file_key: s3_object.key}
    mwaa_environment: {kms_key: kms_key.id, source_bucket_arn: s3_bucket.arn}
    nat_gateway: {availability_zone_address.allocation_ids: eip.id, secondary_allocation_ids: eip.id}
    neptune_cluster: {
      iam_roles: iam_role.name, kms_key_arn: kms_key.id,
      neptune_cluster_parameter_group_name: neptune_cluster_parameter_group.name,
      replication_source_identifier: neptune_cluster.cluster_identifier,
      snapshot_identifier: neptune_cluster_snapshot.db_cluster_snapshot_identifier
    }
    neptune_cluster_instance: {neptune_parameter_group_name: neptune_parameter_group.name}
    neptune_cluster_snapshot: {db_cluster_identifier: neptune_cluster.cluster_identifier}
    neptune_event_subscription: {source_ids: neptune_cluster_instance.id}
    neptune_global_cluster: {source_db_cluster_identifier: neptune_cluster.arn}
    network_acl_rule: {network_acl_id: network_acl.id}
    network_interface_sg_attachment: {network_interface_id: instance.primary_network_interface_id}
    networkfirewall_firewall: {
      firewall_policy_arn: networkfirewall_firewall_policy.arn, transit_gateway_id: ec2_transit_gateway.id
    }
    networkfirewall_logging_configuration: {firewall_arn: networkfirewall_firewall.arn}
    networkfirewall_rule_group: {
      rule_group.reference_sets.ip_set_references.ip_set_reference.reference_arn: ec2_managed_prefix_list.arn
    }
    networkmanager_attachment_accepter: {
      attachment_id: networkmanager_vpc_attachment.id, attachment_type: networkmanager_vpc_attachment.attachment_type
    }
    networkmanager_connect_attachment: {
      edge_location: networkmanager_vpc_attachment.edge_location,
      transport_attachment_id: networkmanager_vpc_attachment.id
    }
    networkmanager_connection: {connected_device_id: networkmanager_device.id}
    networkmanager_customer_gateway_association: {customer_gateway_arn: customer_gateway.arn}
    networkmanager_link_association: {link_id: networkmanager_link.id}
    networkmanager_transit_gateway_connect_peer_association: {
      transit_gateway_connect_peer_arn: ec2_transit_gateway_connect_peer.arn
    }
    networkmanager_transit_gateway_registration: {transit_gateway_arn: ec2_transit_gateway.arn}
    networkmanager_vpc_attachment: {subnet_arns: subnet.arn, vpc_arn: vpc.arn}
    networkmonitor_probe: {monitor_name: networkmonitor_monitor.monitor_name, source_arn: subnet.arn}
    opensearch_domain: {
      encrypt_at_rest.kms_key_id: kms_key.arn, log_publishing_options.cloudwatch_log_group_arn: cloudwatch_log_group.arn
    }
    opensearchserverless_collection: {
      collection_group_name: opensearchserverless_collection_group.name, encryption_config.kms_key_arn: kms_key.arn
    }
    organizations_delegated_administrator: {account_id: organizations_account.id}
    organizations_policy_attachment: {policy_id: organizations_policy.id}
    osis_pipeline: {pipeline_role_arn: iam_role.arn}
    pinpoint_sms_channel: {application_id: pinpoint_app.application_id}
    pipes_pipe: {
      enrichment: cloudwatch_event_api_destination.arn,
      log_configuration.cloudwatch_logs_log_destination.log_group_arn: cloudwatch_log_group.arn, source: sqs_queue.arn,
      target: sqs_queue.arn
    }
    prometheus_scraper: {
      destination.amp.workspace_arn: prometheus_workspace.arn, role_configuration.source_role_arn: iam_role.arn,
      source.eks.cluster_arn: eks_cluster.arn
    }
    prometheus_workspace: {kms_key_arn: kms_key.id}
    proxy_protocol_policy: {load_balancer: elb.name}
    qldb_ledger: {kms_key: kms_key.id}
    qldb_stream: {kinesis_configuration.stream_arn: kinesis_stream.id, ledger_name: qldb_ledger.id}
    ram_principal_association: {principal: organizations_organization.arn}
    ram_resource_share_accepter: {share_arn: ram_principal_association.resource_share_arn}
    rds_cluster: {
      db_cluster_parameter_group_name: rds_cluster_parameter_group.name,
      db_instance_parameter_group_name: db_parameter_group.name, kms_key_id: kms_key.arn,
      restore_to_point_in_time.source_cluster_identifier: rds_cluster.cluster_identifier,
      s3_import.bucket_name: s3_bucket.bucket
    }
    rds_cluster_activity_stream: {resource_arn: rds_cluster.arn}
    rds_cluster_endpoint: {excluded_members: rds_cluster_instance.id, static_members: rds_cluster_instance.id}
    rds_cluster_instance: {db_parameter_group_name: db_parameter_group.name}
    rds_global_cluster: {source_db_cluster_identifier: rds_cluster.arn}
    rds_instance_state: {identifier: db_instance.identifier}
    redshift_cluster: {default_iam_role_arn: iam_role.arn, iam_roles: iam_role.name}
    redshift_endpoint_access: {
      cluster_identifier: redshift_cluster.cluster_identifier, subnet_group_name: redshift_subnet_group.id
    }
    redshift_event_subscription: {source_ids: redshift_cluster.id}
    redshift_scheduled_action: {iam_role: iam_role.arn}
    redshift_snapshot_schedule_association: {schedule_identifier: redshift_snapshot_schedule.id}
    redshiftserverless_namespace: {default_iam_role_arn: iam_role.arn, iam_roles: iam_role.name}
    redshiftserverless_resource_policy: {resource_arn: redshiftserverless_snapshot.arn}
    redshiftserverless_snapshot: {namespace_name: redshiftserverless_workgroup.namespace_name}
    redshiftserverless_usage_limit: {resource_arn: redshiftserverless_workgroup.arn}
    rolesanywhere_profile: {role_arns: iam_role.arn}
    route: {destination_prefix_list_id: ec2_managed_prefix_list.id, nat_gateway_id: nat_gateway.id}
    route53_health_check: {
      child_healthchecks: route53_health_check.id, cloudwatch_alarm_name: cloudwatch_metric_alarm.alarm_name
    }
    route53_query_log: {cloudwatch_log_group_arn: cloudwatch_log_group.arn, zone_id: route53_zone.zone_id}
    route53_record: {health_check_id: route53_health_check.id, records: eip.public_ip, zone_id: route53_zone.id}
    route53_resolver_config: {resource_id: vpc.id}
    route53_resolver_query_log_config_association: {resolver_query_log_config_id: route53_resolver_query_log_config.id}
    route53_resolver_rule: {resolver_endpoint_id: route53_resolver_endpoint.id}
    route53_resolver_rule_association: {resolver_rule_id: route53_resolver_rule.id}
    route53_traffic_policy_instance: {traffic_policy_id: route53_traffic_policy.id}
    route53_vpc_association_authorization: {zone_id: route53_zone.id}
    route53_zone: {delegation_set_id: route53_delegation_set.id}
    route53_zone_association: {zone_id: route53_zone.zone_id}
    route53profiles_association: {resource_id: vpc.id}
    route53recoverycontrolconfig_safety_rule: {
      asserted_controls: route53recoverycontrolconfig_routing_control.id,
      gating_controls: route53recoverycontrolconfig_routing_control.arn,
      target_controls: route53recoverycontrolconfig_routing_control.arn
    }
    route53recoveryreadiness_resource_set: {resources.resource_arn: cloudwatch_metric_alarm.arn}
    rum_metrics_destination: {app_monitor_name: rum_app_monitor.name}
    s3_bucket_abac: {bucket: s3_bucket.bucket}
    s3_bucket_lifecycle_configuration: {bucket: s3_bucket.bucket}
    s3_bucket_logging: {bucket: s3_bucket.bucket, target_bucket: s3_bucket.bucket}
    s3_bucket_metric: {filter.access_point: s3_access_point.arn}
    s3_bucket_notification: {queue.queue_arn: sqs_queue.arn}
    s3_bucket_replication_configuration: {
      rule.destination.bucket: s3_bucket.arn, rule.destination.encryption_configuration.replica_kms_key_id: kms_key.id
    }
    s3_bucket_server_side_encryption_configuration: {
      rule.apply_server_side_encryption_by_default.kms_master_key_id: kms_key.arn
    }
    s3control_access_point_policy: {access_point_arn: s3_access_point.arn}
    s3control_object_lambda_access_point: {
      configuration.supporting_access_point: s3_access_point.arn,
      configuration.transformation_configuration.content_transformation.aws_lambda.function_arn: lambda_function.arn
    }
    s3control_object_lambda_access_point_policy: {name: s3control_object_lambda_access_point.name}
    s3control_storage_lens_configuration: {
      storage_lens_configuration.data_export.s3_bucket_destination.arn: s3_bucket.arn,
      storage_lens_configuration.exclude.buckets: s3_bucket.arn
    }
    s3vectors_index: {vector_bucket_name: s3vectors_vector_bucket.vector_bucket_name}
    s3vectors_vector_bucket: {encryption_configuration.kms_key_arn: kms_key.arn}
    s3vectors_vector_bucket_policy: {vector_bucket_arn: s3vectors_vector_bucket.vector_bucket_arn}
    sagemaker_app: {user_profile_name: sagemaker_user_profile.user_profile_name}
    sagemaker_device: {device_fleet_name: sagemaker_device_fleet.device_fleet_name}
    sagemaker_domain: {
      default_user_settings.execution_role: iam_role.arn,
      default_user_settings.kernel_gateway_app_settings.custom_image.app_image_config_name: sagemaker_app_image_config.app_image_config_name,
      default_user_settings.kernel_gateway_app_settings.custom_image.image_name: sagemaker_image_version.image_name
    }
    sagemaker_endpoint: {endpoint_config_name: sagemaker_endpoint_configuration.name}
    sagemaker_endpoint_configuration: {kms_key_arn: kms_key.id, production_variants.model_name: sagemaker_model.name}
    sagemaker_image_version: {image_name: sagemaker_image.id}
    sagemaker_model_package_group_policy: {
      model_package_group_name: sagemaker_model_package_group.model_package_group_name
    }
    sagemaker_notebook_instance: {default_code_repository: sagemaker_code_repository.code_repository_name}
    sagemaker_workteam: {
      member_definition.cognito_member_definition.user_group: cognito_user_group.name,
      workforce_name: sagemaker_workforce.id
    }
    scheduler_schedule: {kms_key_arn: kms_key.id, target.arn: sqs_queue.arn}
    schemas_discoverer: {source_arn: cloudwatch_event_bus.arn}
    schemas_schema: {registry_name: schemas_registry.name}
    secretsmanager_secret_rotation: {rotation_lambda_arn: lambda_function.arn}
    security_group_rule: {
      cidr_blocks: vpc.cidr_block, ipv6_cidr_blocks: vpc.ipv6_cidr_block, prefix_list_ids: ec2_managed_prefix_list.id,
      source_security_group_id: security_group.id
    }
    securityhub_invite_accepter: {master_id: securityhub_member.master_id}
    service_discovery_private_dns_namespace: {vpc: vpc.id}
    service_discovery_service: {dns_config.namespace_id: service_discovery_private_dns_namespace.id}
    servicecatalog_budget_resource_association: {budget_name: budgets_budget.name}
    servicecatalog_principal_portfolio_association: {principal_arn: iam_user.arn}
    servicecatalog_tag_option_resource_association: {tag_option_id: servicecatalog_tag_option.id}
    ses_domain_mail_from: {domain: ses_domain_identity.domain}
    ses_event_destination: {
      configuration_set_name: ses_configuration_set.name,
      kinesis_destination.stream_arn: kinesis_firehose_delivery_stream.arn
    }
    ses_identity_notification_topic: {identity: ses_domain_identity.domain}
    ses_identity_policy: {identity: ses_domain_identity.arn}
    sesv2_configuration_set_event_destination: {
      event_destination.kinesis_firehose_destination.delivery_stream_arn: kinesis_firehose_delivery_stream.arn,
      event_destination.pinpoint_destination.application_arn: pinpoint_app.arn
    }
    signer_signing_profile_permission: {profile_version: signer_signing_profile.version}
    sns_platform_application: {failure_feedback_role_arn: iam_role.arn, success_feedback_role_arn: iam_role.arn}
    sns_sms_preferences: {delivery_status_iam_role_arn: iam_role.arn}
    sns_topic: {
      application_failure_feedback_role_arn: iam_role.arn, application_success_feedback_role_arn: iam_role.arn,
      firehose_failure_feedback_role_arn: iam_role.arn, firehose_success_feedback_role_arn: iam_role.arn,
      http_failure_feedback_role_arn: iam_role.arn, http_success_feedback_role_arn: iam_role.arn,
      lambda_failure_feedback_role_arn: iam_role.arn, lambda_success_feedback_role_arn: iam_role.arn,
      sqs_failure_feedback_role_arn: iam_role.arn, sqs_success_feedback_role_arn: iam_role.arn
    }
    sns_topic_policy: {arn: sns_topic.arn}
    sns_topic_subscription: {endpoint: sqs_queue.arn, subscription_role_arn: iam_role.arn}
    spot_fleet_request: {
      launch_specification.iam_instance_profile_arn: iam_instance_profile.arn,
      launch_template_config.launch_template_specification.id: launch_template.id,
      launch_template_config.launch_template_specification.version: launch_template.latest_version
    }
    ssm_activation: {iam_role: iam_role.id}
    ssm_association: {name: ssm_document.name, targets.values: instance.id}
    ssm_default_patch_baseline: {operating_system: ssm_patch_baseline.operating_system}
    ssm_maintenance_window_task: {
      targets.values: instance.id, task_arn: lambda_function.arn,
      task_invocation_parameters.automation_parameters.parameter.values: instance.id,
      task_invocation_parameters.run_command_parameters.notification_config.notification_arn: sns_topic.arn,
      task_invocation_parameters.run_command_parameters.output_s3_bucket: s3_bucket.id
    }
    ssm_resource_data_sync: {s3_destination.bucket_name: s3_bucket.bucket, s3_destination.region: s3_bucket.region}
    ssoadmin_account_assignment: {principal_id: identitystore_group.group_id}
    ssoadmin_customer_managed_policy_attachment: {customer_managed_policy_reference.name: iam_policy.name}
    ssoadmin_permissions_boundary_attachment: {
      permissions_boundary.customer_managed_policy_reference.name: iam_policy.name
    }
    timestreamwrite_table: {database_name: timestreamwrite_database.database_name}
    transcribe_language_model: {input_data_config.data_access_role_arn: iam_role.arn}
    transfer_connector: {access_role: iam_role.arn, sftp_config.user_secret_id: secretsmanager_secret.id}
    transfer_server: {
      certificate: acm_certificate.arn, directory_id: directory_service_directory.id,
      endpoint_details.address_allocation_ids: eip.id, logging_role: iam_role.arn
    }
    transfer_ssh_key: {user_name: transfer_user.user_name}
    transfer_tag: {resource_arn: transfer_server.arn}
    transfer_workflow: {steps.custom_step_details.target: lambda_function.arn}
    verifiedaccess_endpoint: {
      cidr_options.cidr: subnet.cidr_block, domain_certificate_arn: acm_certificate.arn,
      load_balancer_options.load_balancer_arn: lb.arn,
      network_interface_options.network_interface_id: network_interface.id,
      verified_access_group_id: verifiedaccess_group.id
    }
    verifiedaccess_group: {sse_configuration.kms_key_arn: kms_key.arn}
    verifiedaccess_instance_logging_configuration: {
      access_logs.cloudwatch_logs.log_group: cloudwatch_log_group.id,
      access_logs.kinesis_data_firehose.delivery_stream: kinesis_firehose_delivery_stream.name,
      access_logs.s3.bucket_name: s3_bucket.id
    }
    verifiedaccess_instance_trust_provider_attachment: {
      verifiedaccess_trust_provider_id: verifiedaccess_trust_provider.id
    }
    vpc_dhcp_options_association: {dhcp_options_id: vpc_dhcp_options.id}
    vpc_endpoint: {
      resource_configuration_arn: vpclattice_resource_configuration.arn, service_name: vpc_endpoint_service.service_name,
      service_network_arn: vpclattice_service_network.arn
    }
    vpc_endpoint_connection_notification: {connection_notification_arn: sns_topic.arn}
    vpc_endpoint_service: {gateway_load_balancer_arns: lb.arn, network_load_balancer_arns: lb.arn}
    vpc_ipam_pool: {
      ipam_scope_id: vpc_ipam_scope.id, source_ipam_pool_id: vpc_ipam_pool.id, source_resource.resource_id: vpc.id
    }
    vpc_ipam_scope: {ipam_id: vpc_ipam.id}
    vpc_ipv6_cidr_block_association: {ipv6_ipam_pool_id: vpc_ipam_pool.id}
    vpc_peering_connection: {peer_vpc_id: vpc.id}
    vpclattice_access_log_subscription: {resource_identifier: vpclattice_service_network.id}
    vpclattice_auth_policy: {resource_identifier: vpclattice_service.arn}
    vpclattice_listener_rule: {listener_identifier: vpclattice_listener.listener_id}
    vpclattice_resource_configuration: {
      resource_configuration_definition.arn_resource.arn: rds_cluster_instance.arn,
      resource_gateway_identifier: vpclattice_resource_gateway.id
    }
    vpclattice_resource_policy: {resource_arn: vpclattice_service_network.arn}
    vpclattice_service_network_resource_association: {
      resource_configuration_identifier: vpclattice_resource_configuration.id
    }
    vpn_connection: {customer_gateway_id: customer_gateway.id, type: customer_gateway.type}
    vpn_connection_route: {vpn_connection_id: vpn_connection.id}
    waf_regex_match_set: {regex_match_tuple.regex_pattern_set_id: waf_regex_pattern_set.id}
    waf_web_acl: {logging_configuration.log_destination: kinesis_firehose_delivery_stream.arn, rules.rule_id: waf_rule.id}
    wafregional_regex_match_set: {regex_match_tuple.regex_pattern_set_id: wafregional_regex_pattern_set.id}
    wafregional_web_acl: {
      logging_configuration.log_destination: kinesis_firehose_delivery_stream.arn, rule.rule_id: wafregional_rule.id
    }
    wafv2_web_acl_association: {resource_arn: api_gateway_stage.arn}
    wafv2_web_acl_logging_configuration: {
      log_destination_configs: kinesis_firehose_delivery_stream.arn, resource_arn: wafv2_web_acl.arn
    }
    wafv2_web_acl_rule_group_association: {rule_group_reference.arn: wafv2_rule_group.arn}
    workspaces_directory: {
      active_directory_config.service_account_secret_arn: secretsmanager_secret.arn,
      directory_id: directory_service_directory.id, ip_group_ids: workspaces_ip_group.id,
      workspace_creation_properties.custom_security_group_id: security_group.id
    }
    xray_encryption_config: {key_id: kms_key.arn}
