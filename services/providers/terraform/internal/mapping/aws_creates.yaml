# The lookups that run before a create of hashicorp/aws, and the types that hold data or secrets.
#
# A create that calls one of AWS's Create actions is refused for a name that is taken, or gets a new id.
# The exceptions, and the types that call a Put, a Set or an Attach, have a lookup here or are in aws_overwrites.yaml.
plugin: aws
refusesDuplicates: true
types:
  # Queues and topics
  aws_sqs_queue:
    holdsData: true
    lookup:
      dataSource: aws_sqs_queue
      names: [name]
      notFound: "NonExistentQueue|QueueDoesNotExist|couldn't find resource"
  aws_sqs_queue_policy:
    lookup: {read: "{queue_url}"}
  aws_sqs_queue_redrive_policy:
    lookup: {read: "{queue_url}"}
  aws_sqs_queue_redrive_allow_policy:
    lookup: {read: "{queue_url}"}
  aws_sns_topic:
    lookup: {dataSource: aws_sns_topic, names: [name], notFound: "empty result|no matching SNS Topic"}
  aws_sns_topic_policy:
    lookup:
      import: "{arn}"
      # The policy that every new topic has.
      absentWhen: {policy: '^[^\[]*\[\{"Action":\[[^\]]*\],"Condition":\{"StringEquals":\{"AWS:SourceOwner":"\d*"\}\},[^\[]*"Sid":"__default_statement_ID"\}\]'}
  # AWS answers a create with the existing subscription if there is an equal one, and the plugin cannot list them.
  aws_sns_topic_subscription:
    lookup: {names: [topic_arn, protocol, endpoint]}

  # EventBridge
  aws_cloudwatch_event_bus:
    lookup: {import: "{name}"}
  aws_cloudwatch_event_bus_policy:
    lookup: {import: "{event_bus_name}"}
  aws_cloudwatch_event_rule:
    lookup: {import: "[{event_bus_name}/]{name}"}
  aws_cloudwatch_event_target:
    lookup: {import: "[{event_bus_name}/]{rule}/{target_id}"}

  # CloudWatch and its logs
  aws_cloudwatch_metric_alarm:
    lookup: {import: "{alarm_name}"}
  aws_cloudwatch_composite_alarm:
    lookup: {import: "{alarm_name}"}
  aws_cloudwatch_dashboard:
    lookup: {import: "{dashboard_name}"}
  aws_cloudwatch_log_group:
    holdsData: true
    lookup: {import: "{name}"}
  aws_cloudwatch_log_stream:
    lookup: {import: "{log_group_name}:{name}"}
  aws_cloudwatch_log_metric_filter:
    lookup: {import: "{log_group_name}:{name}"}
  aws_cloudwatch_log_subscription_filter:
    lookup: {import: "{log_group_name}|{name}"}
  aws_cloudwatch_log_destination:
    lookup: {import: "{name}"}
  aws_cloudwatch_log_resource_policy:
    lookup: {import: "{policy_name}", unless: {policy_name: "^$"}}

  # Parameters, secrets and keys
  aws_ssm_parameter:
    lookup: {import: "{name}"}
  aws_secretsmanager_secret_policy:
    lookup: {import: "{secret_arn}", absentWhen: {policy: "^$"}}
  aws_secretsmanager_secret_version:
    lingers: true
    lookup:
      dataSource: aws_secretsmanager_secret_version
      import: "{secret_id}|{version_id}"
      names: [secret_id]
      notFound: "couldn't find resource|ResourceNotFoundException"
      unless: {version_stages: '"'}
  aws_kms_key_policy:
    lookup:
      import: "{key_id}"
      # The policy that every new key has: one statement, for its own account.
      absentWhen: {policy: '^[^\[]*\[\s*\{[^{}]*\{\s*"AWS"\s*:\s*"arn:[^"]*:root"\s*\}[^{}]*\}\s*\][^\[]*$'}
  aws_secretsmanager_secret_rotation:
    lookup: {import: "{secret_id}", absentWhen: {rotation_enabled: "^(false)?$"}}
  aws_kms_alias:
    lookup: {import: "{name}"}

  # DNS
  aws_route53_record:
    lookup: {import: "{zone_id}_{name}_{type}[_{set_identifier}]"}

  # S3
  aws_s3_bucket_object:
    holdsData: true
    lookup: {import: "{bucket}/{key}"}
    updateNeeds: [content, content_base64, source]
    content:
      fingerprint: etag
      keptBy: [acl, tags, object_lock_legal_hold_status, object_lock_mode, object_lock_retain_until_date]
  aws_s3_object_copy:
    content: {fingerprint: etag}
  aws_s3control_bucket_lifecycle_configuration:
    expires:
      - {rules: rule, when: {status: Enabled}, scope: [filter], limits: [expiration.days]}
      - {rules: rule, when: {status: Enabled}, scope: [filter], limits: [expiration.date]}
  aws_s3_bucket_accelerate_configuration:
    lookup: {import: "{bucket}", absentWhen: {status: "^$"}}
  aws_s3_bucket_analytics_configuration:
    lookup: {import: "{bucket}:{name}"}
  aws_s3_bucket_intelligent_tiering_configuration:
    lookup: {import: "{bucket}:{name}"}
  aws_s3_bucket_inventory:
    lookup: {import: "{bucket}:{name}"}
  aws_s3_bucket_metric:
    lookup: {import: "{bucket}:{name}"}
  aws_s3_bucket_object_lock_configuration:
    lookup: {import: "{bucket}"}

  # Inline and resource policies
  aws_iam_user_policy:
    lookup: {import: "{user}:{name}"}
  aws_iam_group_policy:
    lookup: {import: "{group}:{name}"}
  aws_ecr_lifecycle_policy:
    expires:
      - rules: policy.rules
        scope: [selection.tagStatus, selection.tagPrefixList, selection.tagPatternList, selection.countType, action]
        limits: [selection.countNumber]
        priority: rulePriority
        unlessEmpty:
          dataSource: aws_ecr_image
          arguments: {repository_name: "{repository}", most_recent: "true"}
          attribute: image_digest
          notFound: "returned no results|RepositoryNotFoundException"
    lookup: {import: "{repository}"}
  aws_ecr_repository_policy:
    lookup: {import: "{repository}"}
  aws_dynamodb_resource_policy:
    lookup: {import: "{resource_arn}"}
  aws_kinesis_resource_policy:
    lookup: {import: "{resource_arn}"}
  aws_backup_vault_policy:
    lookup: {import: "{backup_vault_name}"}
  aws_api_gateway_rest_api_policy:
    lookup: {import: "{rest_api_id}", absentWhen: {policy: "^$"}}
  aws_efs_file_system_policy:
    lookup: {import: "{file_system_id}", notFound: PolicyNotFound}
  aws_efs_backup_policy:
    lookup: {import: "{file_system_id}", notFound: PolicyNotFound, absentWhen: {backup_policy: DISABLED}}
  aws_ecrpublic_repository_policy:
    lookup: {import: "{repository_name}"}
  aws_msk_cluster_policy:
    lookup: {import: "{cluster_arn}"}
  aws_backup_vault_notifications:
    lookup: {import: "{backup_vault_name}"}
  aws_cloudwatch_log_destination_policy:
    lookup: {import: "{destination_name}", absentWhen: {access_policy: "^$"}}

  # Compute and scaling
  aws_appautoscaling_scheduled_action:
    lookup: {read: "{name}", names: [name, service_namespace, resource_id, scalable_dimension], noImport: true}
  aws_ecs_cluster:
    lookup: {import: "{name}"}
  aws_ecs_cluster_capacity_providers:
    lookup: {import: "{cluster_name}", absentWhen: {capacity_providers: '^(\[\])?$'}}
  aws_lambda_function_event_invoke_config:
    lookup: {import: "{function_name}[:{qualifier}]"}
  aws_lambda_provisioned_concurrency_config:
    lookup: {import: "{function_name},{qualifier}"}
  aws_autoscaling_policy:
    lookup: {import: "{autoscaling_group_name}/{name}"}
  aws_autoscaling_schedule:
    lookup: {import: "{autoscaling_group_name}/{scheduled_action_name}"}
  aws_autoscaling_lifecycle_hook:
    lookup: {import: "{autoscaling_group_name}/{name}"}
  aws_appautoscaling_target:
    lookup: {import: "{service_namespace}/{resource_id}/{scalable_dimension}"}
  aws_appautoscaling_policy:
    lookup: {import: "{service_namespace}/{resource_id}/{scalable_dimension}/{name}"}

  # Load balancers and state machines, whose create returns an existing one of the same name and settings
  aws_elb:
    lookup: {import: "{name}"}
  aws_lb:
    lookup:
      dataSource: aws_lb
      names: [name]
      notFound: &noBalancer "LoadBalancerNotFound|returned 0 results|couldn't find resource"
  aws_alb:
    lookup: {dataSource: aws_alb, names: [name], notFound: *noBalancer}
  aws_lb_target_group:
    lookup:
      dataSource: aws_lb_target_group
      names: [name]
      notFound: &noGroup "TargetGroupNotFound|returned 0 results|couldn't find resource"
  aws_alb_target_group:
    lookup: {dataSource: aws_alb_target_group, names: [name], notFound: *noGroup}
  aws_lb_listener:
    lookup:
      dataSource: aws_lb_listener
      names: [load_balancer_arn, port]
      notFound: &noListener "returned 0 results|empty result|no matching"
      unless: {port: "^0?$"}
  aws_alb_listener:
    lookup:
      dataSource: aws_alb_listener
      names: [load_balancer_arn, port]
      notFound: *noListener
      unless: {port: "^0?$"}
  aws_sfn_state_machine:
    lookup: {dataSource: aws_sfn_state_machine, names: [name], notFound: "no Step Functions State Machines matched"}

  # API Gateway
  aws_api_gateway_method:
    lookup: {import: "{rest_api_id}/{resource_id}/{http_method}"}
  aws_api_gateway_method_response:
    lookup: {import: "{rest_api_id}/{resource_id}/{http_method}/{status_code}"}
  aws_api_gateway_integration:
    lookup: {import: "{rest_api_id}/{resource_id}/{http_method}"}
  aws_api_gateway_integration_response:
    lookup: {import: "{rest_api_id}/{resource_id}/{http_method}/{status_code}"}
  aws_api_gateway_method_settings:
    lookup: {import: "{rest_api_id}/{stage_name}/{method_path}"}

  # Attachments. A create succeeds if one exists, and a later delete would remove it for its real owner.
  aws_vpc_endpoint_route_table_association:
    lookup: {import: "{vpc_endpoint_id}/{route_table_id}"}
  aws_vpc_endpoint_subnet_association:
    lookup: {import: "{vpc_endpoint_id}/{subnet_id}"}
  aws_ram_resource_association:
    lookup: {import: "{resource_share_arn},{resource_arn}"}
  aws_wafv2_web_acl_logging_configuration:
    lookup: {import: "{resource_arn}"}
  aws_ec2_tag:
    lookup: {import: "{resource_id},{key}"}
  aws_dynamodb_tag:
    lookup: {import: "{resource_arn},{key}"}
  aws_ecs_tag:
    lookup: {import: "{resource_arn},{key}"}
  aws_lb_listener_certificate: &certificate
    lookup: {import: "{listener_arn}_{certificate_arn}"}
  aws_alb_listener_certificate: *certificate
  aws_lb_target_group_attachment: &target
    lookup:
      read: "{target_group_arn}"
      names: [target_group_arn, target_id, port, availability_zone]
      noImport: true
  aws_alb_target_group_attachment: *target
  aws_autoscaling_attachment:
    lookup: {read: "{autoscaling_group_name}", names: [autoscaling_group_name, elb, lb_target_group_arn], noImport: true}
  aws_elb_attachment:
    lookup: {read: "{elb}", names: [elb, instance], noImport: true}
  # The import finds whichever web ACL the resource has.
  aws_wafv2_web_acl_association:
    lookup: {import: "{web_acl_arn},{resource_arn}", names: [resource_arn]}
  aws_network_interface_sg_attachment:
    lookup: {import: "{network_interface_id}_{security_group_id}", notFound: is not attached to Network Interface}
  aws_ec2_managed_prefix_list_entry:
    lookup: {import: "{prefix_list_id},{cidr}"}
  aws_ec2_transit_gateway_route_table_association:
    lookup:
      import: "{transit_gateway_route_table_id}_{transit_gateway_attachment_id}"
      unless: {replace_existing_association: "true"}
  aws_ec2_transit_gateway_route_table_propagation:
    lookup: {import: "{transit_gateway_route_table_id}_{transit_gateway_attachment_id}"}
  aws_vpn_gateway_attachment:
    lookup: {read: "{vpn_gateway_id}", names: [vpn_gateway_id, vpc_id], noImport: true}
  aws_eks_access_policy_association:
    lookup: {import: "{cluster_name}#{principal_arn}#{policy_arn}"}
  aws_elasticache_user_group_association:
    lookup: {import: "{user_group_id},{user_id}"}
  aws_iam_group_membership:
    lookup: {read: "{group}", noImport: true, absentWhen: {users: '^(\[\])?$'}}
  aws_cognito_user_in_group:
    lookup: {read: "{user_pool_id},{group_name},{username}", noImport: true}

  # Others
  aws_dynamodb_table:
    holdsData: true
    trims: [replica]
    expires: [{rules: ttl, when: {enabled: "true"}, scope: [attribute_name]}]
    lookup: {import: "{name}"}
  aws_ecr_repository:
    holdsData: true
    lookup: {import: "{name}"}
  aws_lambda_function:
    lookup: {import: "{function_name}"}
  aws_glacier_vault:
    holdsData: true
    lookup: {import: "{name}", notFound: VaultNotFound}
  aws_iot_thing:
    lookup: {import: "{name}"}
  aws_iot_thing_group:
    lookup: {import: "{name}"}
  aws_iot_thing_type:
    lookup: {import: "{name}"}
  aws_iot_billing_group:
    lookup: {import: "{name}"}
  aws_config_config_rule:
    lookup: {import: "{name}"}
  aws_ses_domain_identity:
    lookup: {import: "{domain}"}
  # Its create only asks for the domain's tokens, and its delete does nothing.
  aws_ses_domain_dkim: {refusesDuplicates: true}
  aws_ses_domain_mail_from:
    lookup: {import: "{domain}", absentWhen: {mail_from_domain: "^$"}}
  aws_ses_identity_notification_topic:
    lookup: {import: "{identity}|{notification_type}", absentWhen: {topic_arn: "^$"}}
  aws_cloudwatch_metric_stream:
    lookup: {import: "{name}"}
  aws_ses_email_identity:
    lookup: {import: "{email}"}

  # Types that hold data or secrets, and need no lookup
  aws_backup_logically_air_gapped_vault: {holdsData: true}
  aws_backup_vault: {holdsData: true}
  aws_batch_job_definition: {masked: [ecs_properties, node_properties]}
  aws_cloudformation_stack: {masked: [parameters]}
  aws_cloudformation_stack_set: {masked: [parameters]}
  aws_codeartifact_repository: {holdsData: true}
  aws_codecommit_repository: {holdsData: true}
  aws_cognito_user_pool: {holdsData: true}
  aws_db_cluster_snapshot: {holdsData: true}
  aws_customerprofiles_domain: {holdsData: true, expires: [{limits: [default_expiration_days]}]}
  aws_directory_service_directory: {holdsData: true}
  aws_docdb_cluster: {holdsData: true, advances: {engine_version: ""}}
  aws_docdb_cluster_snapshot: {holdsData: true}
  aws_docdbelastic_cluster: {holdsData: true}
  aws_dsql_cluster: {holdsData: true}
  aws_ebs_snapshot_copy: {holdsData: true}
  aws_ebs_snapshot_import: {holdsData: true}
  aws_ecrpublic_repository: {holdsData: true}
  aws_efs_file_system: {holdsData: true}
  aws_elastic_beanstalk_application:
    holdsData: true
    expires: [{limits: [appversion_lifecycle.max_age_in_days]}, {limits: [appversion_lifecycle.max_count]}]
  aws_elastic_beanstalk_configuration_template: {masked: [setting]}
  aws_elastic_beanstalk_environment: {masked: [setting, all_settings]}
  aws_elasticache_cluster: {holdsData: true, advances: {engine_version: auto_minor_version_upgrade}}
  aws_elasticache_replication_group: {holdsData: true, advances: {engine_version: auto_minor_version_upgrade}}
  aws_elasticache_serverless_cache: {holdsData: true}
  aws_elasticsearch_domain: {holdsData: true}
  aws_fsx_backup: {holdsData: true}
  aws_fsx_lustre_file_system: {holdsData: true}
  aws_fsx_ontap_file_system: {holdsData: true}
  aws_fsx_ontap_volume: {holdsData: true}
  aws_fsx_openzfs_file_system: {holdsData: true}
  aws_fsx_openzfs_volume: {holdsData: true}
  aws_fsx_windows_file_system: {holdsData: true}
  aws_glue_catalog_database: {holdsData: true}
  aws_glue_job: {masked: [default_arguments, non_overridable_arguments]}
  aws_keyspaces_keyspace: {holdsData: true}
  aws_keyspaces_table: {holdsData: true, expires: [{limits: [default_time_to_live]}]}
  aws_kinesis_stream: {holdsData: true}
  aws_kinesis_video_stream: {holdsData: true, trims: [data_retention_in_hours]}
  aws_kms_external_key: {holdsData: true}
  aws_kms_key: {holdsData: true}
  aws_kms_replica_key: {holdsData: true}
  aws_lightsail_bucket: {holdsData: true}
  aws_lightsail_database: {holdsData: true}
  aws_lightsail_disk: {holdsData: true}
  aws_memorydb_cluster: {holdsData: true, advances: {engine_version: auto_minor_version_upgrade}}
  aws_mq_broker: {holdsData: true, advances: {engine_version: auto_minor_version_upgrade}}
  aws_msk_cluster: {holdsData: true}
  aws_msk_serverless_cluster: {holdsData: true}
  aws_mskconnect_connector: {masked: [connector_configuration]}
  aws_neptune_cluster: {holdsData: true, advances: {engine_version: ""}}
  aws_neptunegraph_graph: {holdsData: true}
  aws_opensearch_domain: {holdsData: true}
  aws_opensearchserverless_collection: {holdsData: true}
  aws_prometheus_workspace: {holdsData: true}
  aws_qldb_ledger: {holdsData: true}
  aws_redshift_cluster: {holdsData: true, advances: {cluster_version: allow_version_upgrade}}
  aws_redshiftserverless_namespace: {holdsData: true}
  aws_s3_directory_bucket: {holdsData: true}
  aws_s3control_bucket: {holdsData: true}
  aws_s3tables_table:
    holdsData: true
    expires:
      - rules: maintenance_configuration.iceberg_snapshot_management
        when: {status: enabled}
        limits: [settings.max_snapshot_age_hours, settings.min_snapshots_to_keep]
  aws_s3tables_table_bucket:
    holdsData: true
    expires:
      - rules: maintenance_configuration.iceberg_unreferenced_file_removal
        when: {status: enabled}
        limits: [settings.unreferenced_days, settings.non_current_days]
  aws_sagemaker_notebook_instance_lifecycle_configuration: {masked: [on_create, on_start], expires: []}
  aws_secretsmanager_secret: {holdsData: true}
  aws_securitylake_data_lake:
    holdsData: true
    expires: [{rules: configuration, scope: [region], limits: [lifecycle_configuration.expiration.days]}]
  aws_simpledb_domain: {holdsData: true}
  aws_timestreaminfluxdb_db_instance: {holdsData: true}
  aws_timestreamwrite_database: {holdsData: true}
  aws_timestreamwrite_table: {holdsData: true}

  # Types that set a retention on the data of another external resource
  aws_config_retention_configuration: {expires: [{limits: [retention_period_in_days]}]}
  aws_glue_catalog_table_optimizer:
    expires: [{when: {type: retention|orphan_file_deletion, configuration.enabled: "true"}, scope: [configuration.enabled]}]
  aws_prometheus_workspace_configuration: {expires: [{limits: [retention_period_in_days]}]}
  # These two are only named like such types. A DLM policy removes no snapshots but those that it has taken.
  aws_dlm_lifecycle_policy: {expires: []}
  aws_sagemaker_studio_lifecycle_config: {expires: []}

  # Other types whose versions AWS upgrades automatically
  aws_dms_replication_instance: {advances: {engine_version: auto_minor_version_upgrade}}
  aws_docdb_global_cluster: {advances: {engine_version: ""}}
  aws_neptune_cluster_instance: {advances: {engine_version: auto_minor_version_upgrade}}
  aws_neptune_global_cluster: {advances: {engine_version: ""}}
  aws_rds_global_cluster: {advances: {engine_version: ""}}
