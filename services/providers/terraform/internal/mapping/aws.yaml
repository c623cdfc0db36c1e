# The built-in mapping of hashicorp/aws. Groups and kinds are those of Crossplane's AWS provider.
# Any other type is served as aws.terraform.setpoint.dev/v1. aws_creates.yaml and aws_overwrites.yaml extend this file.
plugin: aws
pollInterval: 10m
grace: 30s
environment:
  # The role of the adapter's EC2 instance is a credential, so the operator must allow its use explicitly.
  AWS_EC2_METADATA_DISABLED: "true"
config:
  required: true
  sensitive: [access_key, secret_key, token]
  target: [endpoints]
  ask: {dataSource: aws_caller_identity, attribute: account_id, unless: skip_requesting_account_id}
  defaults: {setting: default_tags.tags, own: tags, all: tags_all}
lift:
  region:
    description: The region of the external resource. Without it, the ProviderConfig's region at the time of the create.
    global: us-east-1
    inState: {arn: "^arn:[^:]*:[^:]*:([^:]+):", region: "(.+)"}
omit: [tags_all]
local:
  - force_destroy
  - force_detach_policies
  - revoke_rules_on_delete
  - skip_final_snapshot
  - final_snapshot_identifier
  - final_snapshot
  - delete_automated_backups
partialUpdates: true
# These are named like secrets, but hold ARNs of roles and idempotency tokens.
shown: [credentials, authorizer_credentials, client_token]

dataSources:
  - names:
      - aws_arn
      - aws_billing_service_account
      - aws_caller_identity
      - aws_canonical_user_id
      - aws_cloudfront_*
      - aws_default_tags
      - aws_iam_*
      - aws_ip_ranges
      - aws_organizations_*
      - aws_partition
      - aws_regions
      - aws_route53_zone
      - aws_route53_zones
    global: true

types:
  aws_s3_bucket:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    holdsData: true
    name: bucket
    globalName: true
    omit: [bucket_prefix]
    expires:
      - {rules: lifecycle_rule, when: &inline {enabled: "true"}, scope: [prefix, tags], limits: [expiration.days]}
      - {rules: lifecycle_rule, when: *inline, scope: [prefix, tags], limits: [expiration.date]}
      - {rules: lifecycle_rule, when: *inline, scope: [prefix, tags], limits: [noncurrent_version_expiration.days]}
  aws_s3_bucket_policy:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketPolicy
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_cors_configuration:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketCorsConfiguration
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_lifecycle_configuration:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketLifecycleConfiguration
    expires:
      - rules: rule
        when: &enabled {status: Enabled}
        scope: [prefix, filter]
        limits: [expiration.days]
        unlessEmpty: &noObjects
          dataSource: aws_s3_objects
          arguments: {bucket: "{bucket}", max_keys: "1"}
          attribute: keys
          notFound: NoSuchBucket
      - {rules: rule, when: *enabled, scope: [prefix, filter], limits: [expiration.date], unlessEmpty: *noObjects}
      # No data source lists the earlier versions of objects.
      - rules: rule
        when: *enabled
        scope: [prefix, filter]
        limits: [noncurrent_version_expiration.noncurrent_days, noncurrent_version_expiration.newer_noncurrent_versions]
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_website_configuration:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketWebsiteConfiguration
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_logging:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketLogging
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_replication_configuration:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketReplicationConfiguration
    holdsData: false
    import: "{bucket}"
    globalName: true
  aws_s3_bucket_versioning:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketVersioning
    import: "{bucket}"
    globalName: true
    lingers: true
    absentWhen: {versioning_configuration: '"status":"Disabled"'}
  aws_s3_bucket_notification:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketNotification
    holdsData: false
    import: "{bucket}"
    globalName: true
    lingers: true
    absentWhen: {eventbridge: '^(false)?$', lambda_function: '^(\[\])?$', queue: '^(\[\])?$', topic: '^(\[\])?$'}
  # AWS creates these four with every bucket.
  aws_s3_bucket_acl:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketACL
    defaultWhen:
      access_control_policy: '^\[\{"grant":\[\{"grantee":\[\{[^{}]*"CanonicalUser"[^{}]*\}\],"permission":"FULL_CONTROL"\}\],"owner"'
    holdsData: false
    import: "{bucket}"
    globalName: true
    lingers: true
  aws_s3_bucket_ownership_controls:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketOwnershipControls
    defaultWhen: {rule: BucketOwnerEnforced}
    holdsData: false
    import: "{bucket}"
    globalName: true
    lingers: true
  aws_s3_bucket_public_access_block:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketPublicAccessBlock
    defaultWhen:
      {block_public_acls: "true", block_public_policy: "true", ignore_public_acls: "true", restrict_public_buckets: "true"}
    holdsData: false
    import: "{bucket}"
    globalName: true
    lingers: true
  aws_s3_bucket_server_side_encryption_configuration:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: BucketServerSideEncryptionConfiguration
    defaultWhen: {rule: '"AES256"'}
    holdsData: false
    import: "{bucket}"
    globalName: true
    lingers: true
  aws_s3_object:
    apiVersion: s3.aws.upbound.io/v1beta1
    kind: Object
    holdsData: true
    import: "{bucket}/{key}"
    updateNeeds: [content, content_base64, source]
    content:
      fingerprint: etag
      keptBy: [acl, tags, override_provider, object_lock_legal_hold_status, object_lock_mode, object_lock_retain_until_date]
    globalName: true

  aws_iam_user:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: User
    holdsData: false
    name: name
    incarnation: unique_id
    global: true
  aws_iam_role:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: Role
    holdsData: false
    name: name
    incarnation: unique_id
    omit: [name_prefix]
    global: true
  aws_iam_group:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: Group
    holdsData: false
    name: name
    incarnation: unique_id
    global: true
  aws_iam_instance_profile:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: InstanceProfile
    holdsData: false
    name: name
    incarnation: unique_id
    omit: [name_prefix]
    global: true
  aws_iam_policy:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: Policy
    holdsData: false
    defaultName: name
    omit: [name_prefix]
    global: true
  aws_iam_role_policy:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: RolePolicy
    holdsData: false
    name: name
    import: "{role}:{name}"
    omit: [name_prefix]
    global: true
  aws_iam_role_policy_attachment:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: RolePolicyAttachment
    holdsData: false
    import: "{role}/{policy_arn}"
    global: true
  aws_iam_user_policy_attachment:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: UserPolicyAttachment
    holdsData: false
    import: "{user}/{policy_arn}"
    global: true
  aws_iam_group_policy_attachment:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: GroupPolicyAttachment
    holdsData: false
    import: "{group}/{policy_arn}"
    global: true
  aws_iam_user_group_membership:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: UserGroupMembership
    lookup: {read: "{user}", names: [user, groups], absentWhen: {groups: '^(\[\])?$'}}
    holdsData: false
    global: true
  aws_iam_access_key:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: AccessKey
    connection: {username: id, password: secret}
    global: true
  aws_iam_openid_connect_provider:
    apiVersion: iam.aws.upbound.io/v1beta1
    kind: OpenIDConnectProvider
    holdsData: false
    global: true

  aws_db_instance:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: Instance
    holdsData: true
    name: identifier
    incarnation: resource_id
    advances: {engine_version: auto_minor_version_upgrade}
    omit: [identifier_prefix]
    volatile: [latest_restorable_time]
    connection: {endpoint: endpoint, host: address, port: port, username: username}
    phase:
      attribute: status
      creating: [creating]
      deleting: [deleting]
      unavailable: [failed, stopped, stopping, starting, storage-full, inaccessible-encryption-credentials, incompatible-network, incompatible-restore]
  aws_rds_cluster:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: Cluster
    holdsData: true
    name: cluster_identifier
    incarnation: cluster_resource_id
    # auto_minor_version_upgrade is set on the instances, so any minor upgrade of the cluster is accepted.
    advances: {engine_version: ""}
    omit: [cluster_identifier_prefix]
    connection: {endpoint: endpoint, readerEndpoint: reader_endpoint, port: port, username: master_username}
  aws_rds_cluster_instance:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: ClusterInstance
    name: identifier
    incarnation: dbi_resource_id
    advances: {engine_version: auto_minor_version_upgrade}
    omit: [identifier_prefix]
    connection: {endpoint: endpoint, port: port}
  aws_db_snapshot:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: Snapshot
    holdsData: true
    name: db_snapshot_identifier
  aws_db_subnet_group:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: SubnetGroup
    holdsData: false
    name: name
    omit: [name_prefix]
  aws_db_parameter_group:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: ParameterGroup
    holdsData: false
    name: name
    omit: [name_prefix]
  aws_db_option_group:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: OptionGroup
    holdsData: false
    name: name
    omit: [name_prefix]
  aws_rds_cluster_parameter_group:
    apiVersion: rds.aws.upbound.io/v1beta1
    kind: ClusterParameterGroup
    holdsData: false
    name: name
    omit: [name_prefix]

  aws_instance:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: Instance
    phase:
      attribute: instance_state
      creating: [pending]
      deleting: [shutting-down]
      unavailable: [stopping, stopped]
  aws_ebs_volume:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: EBSVolume
    holdsData: true
  aws_ebs_snapshot:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: EBSSnapshot
    holdsData: true
  aws_volume_attachment:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: VolumeAttachment
    lookup: {import: "{device_name}:{volume_id}:{instance_id}"}
    holdsData: false
  aws_key_pair:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: KeyPair
    holdsData: false
    name: key_name
    incarnation: key_pair_id
    omit: [key_name_prefix]
  aws_launch_template:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: LaunchTemplate
    holdsData: false
  # A released address cannot be recovered, so this kind keeps the default of holding data.
  aws_eip:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: EIP
  aws_eip_association:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: EIPAssociation
    # The create takes the address away from whatever has it.
    lookup:
      names: [allocation_id, public_ip]
      freeIfEmpty:
        dataSource: aws_eip
        arguments: {id: "{allocation_id}", public_ip: "{public_ip}"}
        attribute: association_id
    holdsData: false
  aws_network_interface:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: NetworkInterface
    holdsData: false

  aws_vpc:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: VPC
    holdsData: false
  aws_subnet:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: Subnet
    holdsData: false
  aws_security_group:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: SecurityGroup
    holdsData: false
  aws_security_group_rule:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: SecurityGroupRule
    holdsData: false
  aws_vpc_security_group_ingress_rule:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: SecurityGroupIngressRule
    holdsData: false
  aws_vpc_security_group_egress_rule:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: SecurityGroupEgressRule
    holdsData: false
  aws_internet_gateway:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: InternetGateway
    holdsData: false
  aws_nat_gateway:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: NATGateway
    holdsData: false
  aws_route_table:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: RouteTable
    holdsData: false
  aws_route:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: Route
    holdsData: false
  aws_route_table_association:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: RouteTableAssociation
    lookup:
      import: "[{subnet_id}][{gateway_id}]/{route_table_id}"
      notFound: "(?i)no association found|association .*not found|InvalidRouteTableID.NotFound|couldn't find resource"
    holdsData: false
  aws_network_acl:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: NetworkACL
    holdsData: false
  aws_vpc_endpoint:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: VPCEndpoint
    holdsData: false
  aws_vpc_peering_connection:
    apiVersion: ec2.aws.upbound.io/v1beta1
    kind: VPCPeeringConnection
    holdsData: false
