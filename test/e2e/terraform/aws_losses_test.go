//go:build terraform && aws

package terraform_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const dynamoDB = "DynamoDB_20120810."

func TestAWSHoldsWhatMakesDataExpire(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	m.ask("s3", http.MethodPut, "/logs", "")
	images := func(count int) string {
		return bridged("aws", "EcrLifecyclePolicy", "it",
			fmt.Sprintf(`forProvider: {repository: {$from: ecrrepository/it, path: status.atProvider.name}, `+
				`policy: '{"rules": [{"rulePriority": 1, "action": {"type": "expire"}, `+
				`"selection": {"tagStatus": "any", "countType": "imageCountMoreThan", "countNumber": %d}}]}'}`, count))
	}
	table := func(expires, recovers bool) string {
		return bridged("aws", "DynamodbTable", "it",
			fmt.Sprintf("forProvider: {name: items, billingMode: PAY_PER_REQUEST, hashKey: id, "+
				"attribute: [{name: id, type: S}], ttl: {attributeName: until, enabled: %t}, pointInTimeRecovery: {enabled: %t}}",
				expires, recovers))
	}
	lifecycle := func(days ...int) string {
		var rules []string
		for i, n := range days {
			rules = append(rules,
				fmt.Sprintf("{id: r%d, status: Enabled, filter: [{prefix: p%d/}], expiration: [{days: %d}]}", i, i, n))
		}
		return aws("s3", "BucketLifecycleConfiguration", "it",
			"forProvider: {bucket: logs, rule: ["+strings.Join(rules, ", ")+"]}")
	}
	days := func() string { return elements(m.ask("s3", http.MethodGet, "/logs?lifecycle", ""), "Days") }
	sp.Apply(m.config("region: us-east-1")+bridged("aws", "EcrRepository", "it", "forProvider: {name: app}")+
		images(10)+table(false, true)+lifecycle(365), "--wait=false")
	runWithRetries(sp, "wait", "--for=condition=Ready", "ecrlifecyclepolicy/it",
		"dynamodbtable/it", "bucketlifecycleconfiguration/it")

	writes := len(m.written())
	for _, edit := range []string{lifecycle(1), lifecycle(365, 400), table(true, true), table(false, false)} {
		sp.Mentions(sp.RunFailing(edit, "apply", "-f", "-", "--wait"), "AwaitingApproval", "trim")
	}
	// The plugin can change this policy only by a replacement.
	sp.Mentions(sp.RunFailing(strings.Replace(images(1), "spec: {", "spec: {replacePolicy: Replace, ", 1),
		"apply", "-f", "-", "--wait"), "AwaitingApproval")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
	sp.Equal("the days", days(), "365")
	sp.Run("approve", "dynamodbtable/it", "--wait")
	sp.Equal("the table's recovery",
		gjson.Get(m.call("dynamodb", dynamoDB+"DescribeContinuousBackups", `{"TableName": "items"}`),
			"ContinuousBackupsDescription.PointInTimeRecoveryDescription.PointInTimeRecoveryStatus").String(), "DISABLED")
	sp.Mentions(sp.RunWithInput(lifecycle(400), "plan", "-f", "-"), "update")
	sp.Lacks("the plan of a longer expiry", sp.RunWithInput(lifecycle(400), "plan", "-f", "-"), "trim")

	// Someone who has stopped the expiry by hand is not overruled.
	sp.Apply(lifecycle(365), "--wait")
	m.ask("s3", http.MethodPut, "/logs?lifecycle",
		"<LifecycleConfiguration><Rule><ID>r0</ID><Filter><Prefix>p0/</Prefix></Filter>"+
			"<Status>Enabled</Status><Expiration><Days>900</Days></Expiration></Rule></LifecycleConfiguration>")
	sp.Mentions(sp.RunFailing("", "reconcile", "bucketlifecycleconfiguration/it"), "AwaitingApproval")
	sp.Equal("the days after drift", days(), "900")
	m.call("ecr", "AmazonEC2ContainerRegistry_V20150921.DeleteLifecyclePolicy", `{"repositoryName": "app"}`)
	sp.Apply(images(10))
	sp.Mentions(sp.AwaitSynced("ecrlifecyclepolicy/it", "AwaitingApproval"), "lets expire")
	policy := func() string {
		return m.call("ecr", "AmazonEC2ContainerRegistry_V20150921.GetLifecyclePolicy", `{"repositoryName": "app"}`)
	}
	sp.Mentions(policy(), "LifecyclePolicyNotFound")
	sp.Run("approve", "ecrlifecyclepolicy/it")
	sp.EventuallyMentions("the policy", policy, "imageCountMoreThan")
}

func TestAWSHoldsAFirstExpiryRuleOnStoredData(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	const ecr = "AmazonEC2ContainerRegistry_V20150921."
	for _, bucket := range []string{"full", "other", "empty"} {
		m.ask("s3", http.MethodPut, "/"+bucket, "")
	}
	m.ask("s3", http.MethodPut, "/full/a", "precious")
	m.ask("s3", http.MethodPut, "/other/a", "precious")
	m.call("ecr", ecr+"CreateRepository", `{"repositoryName": "app"}`)
	m.call("ecr", ecr+"PutImage", `{"repositoryName": "app", "imageManifest": "{\"layers\": []}", `+
		`"imageManifestMediaType": "application/vnd.docker.distribution.manifest.v2+json"}`)
	lifecycle := func(bucket, action string) string {
		return aws("s3", "BucketLifecycleConfiguration", bucket,
			"forProvider: {bucket: "+bucket+", rule: {id: a, status: Enabled, filter: {prefix: a}, "+action+"}}")
	}
	const expires = "expiration: {days: 1}"
	days := func(bucket string) string {
		return elements(m.ask("s3", http.MethodGet, "/"+bucket+"?lifecycle", ""), "Days")
	}
	sp.Apply(m.config("region: us-east-1"))
	plan, _, _ := sp.Try(lifecycle("full", expires), "plan", "-f", "-")
	sp.Mentions(plan, "trim", "lets expire")
	sp.Apply(lifecycle("full", expires) + lifecycle("empty", "noncurrentVersionExpiration: {noncurrentDays: 1}") +
		bridged("aws", "EcrLifecyclePolicy", "app", `forProvider: {repository: app, policy: '{"rules": [{"rulePriority": 1, `+
			`"action": {"type": "expire"}, "selection": {"tagStatus": "any", "countType": "imageCountMoreThan", `+
			`"countNumber": 1}}]}'}`))
	for _, name := range []string{
		"bucketlifecycleconfiguration/full", "bucketlifecycleconfiguration/empty", "ecrlifecyclepolicy/app",
	} {
		sp.Mentions(sp.AwaitSynced(name, "AwaitingApproval"), "lets expire")
	}
	sp.Equal("the writes", fmt.Sprint(m.written()), "[]")

	sp.Run("approve", "bucketlifecycleconfiguration/full")
	sp.Apply(lifecycle("other", expires), "--delete-data")
	sp.Apply(lifecycle("empty", expires))
	sp.Eventually("the rules", "1 1 1", func() string { return days("full") + " " + days("other") + " " + days("empty") })
}

func TestAWSDoesNotTakeOverASubscriptionAnAddressOrAVolume(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	const queue = "arn:aws:sqs:us-east-1:123456789012:jobs"
	topic := m.query("sns", "CreateTopic&Name=news", "TopicArn")
	theirs := m.query("sns", "Subscribe&Protocol=sqs&Endpoint="+queue+"&TopicArn="+topic, "SubscriptionArn")
	subscription := func(name, endpoint string) string {
		return bridged("aws", "SnsTopicSubscription", name,
			fmt.Sprintf("forProvider: {protocol: sqs, topicArn: %q, endpoint: %q}", topic, endpoint))
	}
	instance := func() string {
		return m.query("ec2", "RunInstances&ImageId=ami-12c6146b&MinCount=1&MaxCount=1", "instanceId")
	}
	address := func() string { return m.query("ec2", "AllocateAddress&Domain=vpc", "allocationId") }
	ours := instance()
	taken := address()
	m.query("ec2", "AssociateAddress&AllocationId="+taken+"&InstanceId="+instance(), "")
	association := func(name, address string) string {
		return aws("ec2", "EIPAssociation", name, "forProvider: {instanceId: "+ours+", allocationId: "+address+"}")
	}
	sp.Apply(m.config("region: us-east-1") + subscription("same", queue) + association("taken", taken))
	sp.AwaitSynced("snstopicsubscription/same", "AwaitingApproval")
	sp.AwaitSynced("eipassociation/taken", "AwaitingApproval")
	sp.Run("delete", "snstopicsubscription/same", "eipassociation/taken", "--delete-data")
	sp.Equal("the writes", fmt.Sprint(m.written()), "[]")
	sp.Equal("the subscriptions", m.query("sns", "ListSubscriptions", "SubscriptionArn"), theirs)

	volume := m.query("ec2", "CreateVolume&Size=1&AvailabilityZone=us-east-1a", "volumeId")
	attachment := aws("ec2", "VolumeAttachment", "it",
		"forProvider: {deviceName: /dev/sdh, volumeId: "+volume+", instanceId: "+ours+"}")
	plan := sp.RunWithInput(attachment, "plan", "-f", "-")
	sp.Mentions(plan, "+ create")
	sp.Lacks("the plan of a new attachment", plan, "held")
	m.query("ec2", "AttachVolume&Device=/dev/sdh&VolumeId="+volume+"&InstanceId="+ours, "")
	sp.Apply(attachment)
	sp.AwaitSynced("volumeattachment/it", "AlreadyExists")

	sp.Apply(association("free", address()), "--wait")
	sp.Apply(subscription("new", queue+"2"), "--adopt", "--wait")
	sp.Mentions(m.query("sns", "ListSubscriptions", "Endpoint"), queue+"2")
	sp.Apply(subscription("twin", queue+"2"), "--adopt")
	sp.Mentions(sp.AwaitSynced("snstopicsubscription/twin", "AlreadyExists"), "snstopicsubscription/new")
}

func TestAWSHoldsAnUploadOverSomeoneElsesContent(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	m.ask("s3", http.MethodPut, "/files", "")
	object := func(key, more string) string {
		return aws("s3", "Object", key, "forProvider: {bucket: files, key: "+key+", "+more+"}")
	}
	body := func(key string) string { return m.ask("s3", http.MethodGet, "/files/"+key, "") }
	sp.Apply(m.config("region: us-east-1")+object("a", "content: first"), "--wait")
	sp.Apply(object("a", "content: seed"), "--wait")
	sp.Equal("our own content", body("a"), "seed")

	m.ask("s3", http.MethodPut, "/files/a", "precious")
	sp.Apply(object("a", "content: seed, tags: {a: b}"), "--wait")
	sp.Mentions(sp.RunFailing(object("a", "content: seed, cacheControl: no-cache"), "apply", "-f", "-", "--wait"),
		"did not write")
	sp.Equal("the replaced content", body("a"), "precious")
	sp.Run("approve", "object/a", "--wait")
	sp.Apply(object("a", "content: seed, cacheControl: no-store"), "--wait")
	sp.Equal("the content after an approval", body("a"), "seed")

	m.ask("s3", http.MethodPut, "/files/theirs", "precious")
	m.ask("s3", http.MethodPut, "/files/equal", "seed")
	sp.Mentions(sp.RunFailing(object("theirs", "content: seed"), "apply", "-f", "-", "--adopt", "--wait"), "did not write")
	sp.Equal("the adopted content", body("theirs"), "precious")
	sp.Apply(object("equal", "content: seed"), "--adopt", "--wait")
}

func TestAWSAttachmentsAndSettingsNeedNoApproval(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	from := func(kind, field string) string {
		return "{$from: " + kind + "/base, path: status.atProvider." + field + "}"
	}
	const policy = `policy: '{"Version": "2012-10-17", ` +
		`"Statement": [{"Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "*"}]}'`
	vpc := m.query("ec2", "CreateVpc&CidrBlock=10.9.0.0/16", "vpcId")
	subnet := m.query("ec2", "CreateSubnet&CidrBlock=10.9.1.0/24&VpcId="+vpc, "subnetId")
	group := m.query("ec2", "CreateSecurityGroup&GroupName=base&GroupDescription=base&VpcId="+vpc, "groupId")
	card := m.query("ec2", "CreateNetworkInterface&SubnetId="+subnet, "networkInterfaceId")
	instance := m.query("ec2", "RunInstances&ImageId=ami-12c6146b&MinCount=1&MaxCount=1", "instanceId")
	table := m.query("ec2", "CreateRouteTable&VpcId="+vpc, "routeTableId")
	list := m.query("ec2", "CreateManagedPrefixList&PrefixListName=base&MaxEntries=5&AddressFamily=IPv4", "prefixListId")
	gateway := m.query("ec2", "CreateVpnGateway&Type=ipsec.1", "vpnGatewayId")
	transit := m.query("ec2", "CreateTransitGateway", "transitGatewayId")
	routes := m.query("ec2", "CreateTransitGatewayRouteTable&TransitGatewayId="+transit, "transitGatewayRouteTableId")
	balancer := m.query("elasticloadbalancing",
		"CreateLoadBalancer&Version=2015-12-01&Name=base&Subnets.member.1="+subnet, "LoadBalancerArn")
	m.query("autoscaling",
		"CreateLaunchConfiguration&LaunchConfigurationName=base&ImageId=ami-12c6146b&InstanceType=t3.micro", "")
	m.query("autoscaling", "CreateAutoScalingGroup&AutoScalingGroupName=base&LaunchConfigurationName=base&"+
		"MinSize=0&MaxSize=0&VPCZoneIdentifier="+subnet, "")
	m.query("ses", "VerifyDomainIdentity&Domain=example.com", "")
	files := gjson.Get(m.ask("elasticfilesystem", http.MethodPost, "/2015-02-01/file-systems", `{"CreationToken": "base"}`,
		"Content-Type", "application/json"), "FileSystemId").String()
	key := gjson.Get(m.call("kms", "TrentService.CreateKey", "{}"), "KeyMetadata.KeyId").String()
	acl := gjson.Get(m.call("wafv2", "AWSWAF_20190729.CreateWebACL",
		`{"Name": "base", "Scope": "REGIONAL", "DefaultAction": {"Allow": {}}, `+
			`"VisibilityConfig": {"SampledRequestsEnabled": false, "CloudWatchMetricsEnabled": false, "MetricName": "base"}}`),
		"Summary.ARN").String()

	base := m.config("region: us-east-1, maxRetries: 1") + aws("s3", "Bucket", "base", "") +
		aws("iam", "User", "base", "") + aws("iam", "Group", "base", "") +
		bridged("aws", "LbTargetGroup", "base", "forProvider: {name: base, port: 80, protocol: HTTP, vpcId: "+vpc+"}")
	base += bridged("aws", "EcsCluster", "base", "forProvider: {name: base}")
	specs := map[string]string{
		"AutoscalingAttachment": "autoscalingGroupName: base, lbTargetGroupArn: " + from("lbtargetgroup", "arn"),
		"AlbTargetGroupAttachment": "port: 80, targetId: " + instance + ", targetGroupArn: " +
			from("lbtargetgroup", "arn"),
		"Wafv2WebAclAssociation":          fmt.Sprintf("webAclArn: %q, resourceArn: %q", acl, balancer),
		"EfsFileSystemPolicy":             "fileSystemId: " + files + ", " + policy,
		"KmsKeyPolicy":                    "keyId: " + key + ", " + policy,
		"S3BucketAccelerateConfiguration": "status: Enabled, bucket: " + from("bucket", "id"),
		"NetworkInterfaceSgAttachment":    "networkInterfaceId: " + card + ", securityGroupId: " + group,
		"Ec2ManagedPrefixListEntry":       "cidr: 10.0.0.0/8, prefixListId: " + list,
		"VpnGatewayAttachment":            "vpnGatewayId: " + gateway + ", vpcId: " + vpc,
		"IamGroupMembership":              "name: it, users: [" + from("user", "name") + "], group: " + from("group", "name"),
		"EcsTag":                          "key: a, value: b, resourceArn: " + from("ecscluster", "arn"),
		"RouteTableAssociation":           "subnetId: " + subnet + ", routeTableId: " + table,
		"SesDomainMailFrom":               "domain: example.com, mailFromDomain: mail.example.com",
	}
	all := func(name, policy string) (manifests string) {
		for kind, forProvider := range specs {
			spec := "deletionPolicy: " + policy + ", forProvider: {" + forProvider + "}"
			if kind == "RouteTableAssociation" {
				manifests += aws("ec2", kind, name, spec)
			} else {
				manifests += bridged("aws", kind, name, spec)
			}
		}
		return manifests
	}
	sp.Apply(base + all("first", "Orphan"))
	for kind := range specs {
		sp.Run("wait", "--for=condition=Ready", kind+"/first")
	}
	sp.RunWithInput(all("first", "Orphan"), "delete", "-f", "-")
	writes := len(m.written())
	sp.Apply(all("second", "Delete"))
	for kind := range specs {
		sp.AwaitSynced(kind+"/second", "AlreadyExists")
	}
	sp.RunWithInput(all("second", "Delete"), "delete", "-f", "-")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")

	// Moto cannot create these, or they need many other resources, so only the lookup before the create is tested.
	const arn = "arn:aws:%s:us-east-1:123456789012:%s"
	for kind, forProvider := range map[string]string{
		"EfsBackupPolicy":              "fileSystemId: " + files + ", backupPolicy: {status: ENABLED}",
		"ElbAttachment":                "elb: none, instance: " + instance,
		"SecretsmanagerSecretRotation": "secretId: none, rotationRules: {automaticallyAfterDays: 7}",
		"SesIdentityNotificationTopic": "identity: example.com, notificationType: Bounce",
		"CognitoUserInGroup":           "userPoolId: us-east-1_none, groupName: a, username: b",
		"AppautoscalingScheduledAction": "name: a, serviceNamespace: ecs, resourceId: service/a/b, " +
			"scalableDimension: 'ecs:service:DesiredCount', " +
			"schedule: rate(1 day), scalableTargetAction: {minCapacity: '1'}",
		"Elb": "name: classic, subnets: [" + subnet + "], " +
			"listener: {instancePort: 80, instanceProtocol: http, lbPort: 80, lbProtocol: http}",
		"IotThing":        "name: none",
		"IotThingGroup":   "name: none",
		"IotThingType":    "name: none",
		"IotBillingGroup": "name: none",
		"DynamodbTag": "key: a, value: b, resourceArn: " +
			fmt.Sprintf(arn, "dynamodb", "table/none"),
		"CloudwatchLogDestinationPolicy": "destinationName: none, " +
			strings.Replace(policy, "policy", "accessPolicy", 1),
		"Ec2TransitGatewayRouteTableAssociation": "transitGatewayRouteTableId: " +
			routes + ", transitGatewayAttachmentId: tgw-attach-1",
		"Ec2TransitGatewayRouteTablePropagation": "transitGatewayRouteTableId: " +
			routes + ", transitGatewayAttachmentId: tgw-attach-1",
	} {
		plan, _, _ := sp.Try(bridged("aws", kind, "it", "forProvider: {"+forProvider+"}"), "plan", "-f", "-")
		if !strings.Contains(plan, "+ create") || strings.Contains(plan, "held") {
			t.Errorf("the plan of a %s is:\n%s", kind, plan)
		}
	}
}
