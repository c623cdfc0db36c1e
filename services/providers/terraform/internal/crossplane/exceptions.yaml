# What Crossplane's AWS provider does for single types. Types are named without "aws_".
exceptions:
  apigatewayv2_route:
    valuePrefixes: {target: integrations/}
  autoscaling_attachment:
    renamed: {alb_target_group_arn: lb_target_group_arn}
    stems: {lb_target_group_arn: albTargetGroupArn}
  acmpca_certificate:
    connection: {certificate: certificate, certificate_chain: certificate_chain}
  acmpca_certificate_authority:
    connection:
      certificate: certificate
      certificate_chain: certificate_chain
      certificate_signing_request: certificate_signing_request
  db_instance:
    # An identifier, such as db-01, has no capital letters.
    idPattern: ^db-[0-9]*[A-Z][A-Z0-9]*$
    renamed: {name: db_name}
    generators: {autoGeneratePassword: password}
    connection: {address: address}
  db_proxy:
    connection: {endpoint: endpoint}
  docdb_cluster:
    generators: {autoGeneratePassword: master_password}
    connection: {arn: arn, endpoint: endpoint, password: master_password}
  eks_access_entry:
    stems: {principal_arn: principalArnFromRole}
  elasticache_cluster:
    connection: {cluster_address: cluster_address, port: port}
  elasticache_replication_group:
    renamed:
      availability_zones: preferred_cache_cluster_azs
      number_cache_clusters: num_cache_clusters
      replication_group_description: description
    generators: {autoGenerateAuthToken: auth_token}
    connection:
      configuration_endpoint_address: configuration_endpoint_address
      port: port
      primary_endpoint_address: primary_endpoint_address
      reader_endpoint_address: reader_endpoint_address
  kms_alias:
    namePrefix: alias/
  msk_scram_secret_association:
    stems: {secret_arn_list: secretArn}
  opensearch_domain:
    connection: {endpoint: endpoint}
  rds_cluster:
    generators: {autoGeneratePassword: master_password}
    connection: {master_username: master_username, reader_endpoint: reader_endpoint}
  s3_bucket:
    connection: {arn: arn, id: id, region: region}
  sns_topic:
    connection: {arn: arn}
  sqs_queue:
    connection: {url: url}
  ssoadmin_account_assignment:
    stems: {principal_id: principalIdFromGroup}
  ssoadmin_customer_managed_policy_attachment:
    stems: {customer_managed_policy_reference.name: policyName}

# The services and the single types that have no region in Crossplane.
global: [
  account, backup_global_settings, budgets, ce, cloudfront, cur, dx_gateway, globalaccelerator, iam, networkmanager,
  organizations, rolesanywhere, route53, route53recoverycontrolconfig, route53recoveryreadiness,
  s3_account_public_access_block, waf
]
