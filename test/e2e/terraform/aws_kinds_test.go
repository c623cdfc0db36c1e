//go:build terraform && aws

package terraform_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// These share one emulator, and so run one after the other.

const skipping = "skipCredentialsValidation: true, skipRequestingAccountId: true"

func startWithAWS(t *testing.T, env ...string) (*e2e.Setpoint, *moto) {
	sp := e2e.Start(t, env...)
	m := newMoto(sp)
	startBridge(sp, []string{"--plugin", toolPath(sp, "aws/plugins")})
	return sp, m
}

func aws(service, kind, name, spec string) string {
	return e2e.Manifest(service+".aws.upbound.io/v1beta1", kind, name, spec)
}

// expectNoWrites fails if ten polls write anything to AWS or to the store.
func (m *moto) expectNoWrites() {
	m.sp.T.Helper()
	m.sp.AwaitPolls(1)
	writes := len(m.written())
	revision := m.sp.Revision()
	m.sp.AwaitPolls(10)
	m.sp.Equal("the writes of ten polls", fmt.Sprint(m.written()[writes:]), "[]")
	m.sp.Equal("the revision after ten polls", m.sp.Revision(), revision)
}

func TestAWSExample(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=2s")
	m.ask("s3", http.MethodPut, "/legacy-audit-logs", "")
	m.setTag("legacy-audit-logs", "theirs")
	sp.Apply(m.config(skipping))
	sp.Run("apply", "-f", "../../../examples/aws.yaml")
	began := time.Now()

	sp.Eventually("the instances", "orders-db",
		func() string { return m.query("rds", "DescribeDBInstances", "DBInstanceIdentifier") })
	sp.Equal("the instance while it is created", conditionsOf(sp, "instance.rds/orders-db")(), "Synced=True Ready=False")
	t.Logf("the instance is Synced after %s", time.Since(began).Round(time.Second))
	sp.Run("wait", "--for=condition=Ready", "bucket/prod-app-assets", "user/ci-deployer", "bucket/legacy-audit-logs")
	for _, p := range sp.Workers {
		p.Kill()
	}
	sp.AddWorker()
	sp.Equal("the users", m.query("iam", "ListUsers", "UserName"), "ci-deployer")

	tag := m.tag("prod-app-assets")
	sp.Equal("the tag", tag(), "prod")
	m.setTag("prod-app-assets", "by-hand")
	sp.Eventually("the tag", "prod", tag)
	sp.Run("pause", "bucket/prod-app-assets")
	m.setTag("prod-app-assets", "while-paused")
	sp.AwaitPolls(3)
	sp.Equal("the tag while paused", tag(), "while-paused")
	sp.Run("resume", "bucket/prod-app-assets")
	sp.Eventually("the tag", "prod", tag)

	runWithRetries(sp, "wait", "--for=condition=Ready", "-f", "../../../examples/aws.yaml")
	t.Logf("the instance is Ready after %s", time.Since(began).Round(time.Second))
	sp.Equal("the instance's class", m.query("rds", "DescribeDBInstances", "DBInstanceClass"), "db.t3.micro")
	m.expectNoWrites()
	neverShows(sp, "change-me-please", "dummy-aws-key")

	sp.Mentions(sp.RunFailing("", "delete", "-f", "../../../examples/aws.yaml"), "orders-db", "--delete-data")
	sp.Run("delete", "-f", "../../../examples/aws.yaml", "--delete-data", "--wait=false")
	runWithRetries(sp, "wait", "--for=delete", "-f", "../../../examples/aws.yaml")
	sp.Equal("the buckets", elements(m.ask("s3", http.MethodGet, "/", ""), "Name"), "legacy-audit-logs")
	sp.Equal("the users and instances", m.query("iam", "ListUsers", "UserName")+
		m.query("rds", "DescribeDBInstances", "DBInstanceIdentifier"), "")
	sp.Equal("the tag of the watched bucket", m.tag("legacy-audit-logs")(), "theirs")
	written := strings.Join(m.written(), "\n")
	if strings.Contains(written, "legacy-audit-logs") || strings.Count(written, "CreateDBInstance") != 1 {
		t.Errorf("the watched bucket was written to, or the instance was not created once:\n%s", written)
	}
}

func TestAWSNetworkIsMadeAndRemovedInOrder(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=2s")
	sp.Apply(m.config("region: us-east-1"))
	const vpcID = "region: eu-west-1, vpcId: {$from: vpc/main, path: status.atProvider.id}"
	manifests := aws("ec2", "SecurityGroup", "web", "forProvider: {"+vpcID+", name: web, "+
		"ingress: [{protocol: tcp, fromPort: 443, toPort: 443, cidrBlocks: [{$from: subnet/a, "+
		"path: status.atProvider.cidrBlock}]}]}") +
		aws("ec2", "Subnet", "a", "forProvider: {"+vpcID+", cidrBlock: 10.7.1.0/24}") +
		aws("ec2", "VPC", "main", "forProvider: {region: eu-west-1, cidrBlock: 10.7.0.0/16, tags: {Name: main}}")
	sp.Apply(manifests, "--wait")
	const ec2 = "ec2@eu-west-1"
	vpc := m.query(ec2, "DescribeVpcs&Filter.1.Name=cidr&Filter.1.Value.1=10.7.0.0/16", "vpcId")
	inVPC := "&Filter.1.Name=vpc-id&Filter.1.Value.1=" + vpc
	sp.Equal("the VPC", idOf(sp, "vpc/main"), vpc)
	sp.Equal("its subnets", m.query(ec2, "DescribeSubnets"+inVPC, "subnetId"), idOf(sp, "subnet/a"))
	group := "DescribeSecurityGroups" + inVPC + "&Filter.2.Name=group-name&Filter.2.Value.1=web"
	sp.Equal("who may reach its group", m.query(ec2, group, "cidrIp"), "10.7.1.0/24")

	watcher := aws("ec2", "Subnet", e2e.WithExternalName("watcher", idOf(sp, "subnet/a")),
		"managementPolicies: [Observe], forProvider: {region: eu-west-1}")
	sp.Apply(watcher, "--wait")
	sp.Mentions(sp.Get("subnet/watcher").GetStatus(), vpc)
	m.expectNoWrites()
	sp.Run("patch", "securitygroup/web", "--type=merge", "-p",
		`{"spec": {"dependsOn": ["subnet/a"], "forProvider": {"ingress": []}}}`)
	sp.Run("wait", "--for=condition=Ready", "securitygroup/web")
	sp.Equal("who may reach the closed group", m.query(ec2, group, "cidrIp"), "")

	sp.RunWithInput(manifests+watcher, "delete", "-f", "-")
	order := slices.DeleteFunc(m.written(), func(action string) bool {
		return !strings.HasPrefix(action, "Create") && !strings.HasPrefix(action, "Delete")
	})
	sp.Equal("the order", strings.Join(order, " "),
		"CreateVpc CreateSubnet CreateSecurityGroup DeleteSecurityGroup DeleteSubnet DeleteVpc")
	sp.Equal("the VPC", m.query(ec2, "DescribeVpcs"+inVPC, "vpcId"), "")
}

func TestAWSMappedKinds(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=4s")
	sp.Apply(m.config("region: us-east-1"))
	m.ask("s3", http.MethodPut, "/theirs", "")
	m.ask("s3", http.MethodPut, "/theirs?policy",
		`{"Statement": [{"Effect": "Allow", "Principal": {"Service": "logging.s3.amazonaws.com"}, `+
			`"Action": "s3:PutObject", "Resource": "arn:aws:s3:::theirs/logs/*"}]}`)
	from := func(name, field string) string { return "{$from: " + name + ", path: status.atProvider." + field + "}" }
	const (
		trust = `'{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", ` +
			`"Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}]}'`
		policy = `'{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}'`
		public = `'{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", ` +
			`"Action": "s3:GetObject", "Resource": "arn:aws:s3:::assets/*"}]}'`
	)
	bucket := "bucket: " + from("bucket/assets", "id")
	vpc := "vpcId: " + from("vpc/main", "id")
	arn := "policyArn: " + from("policy/read", "arn")
	var manifests string
	for _, r := range [][4]string{
		{"s3", "Bucket", "assets", "forceDestroy: true"},
		{"s3", "BucketPolicy", "assets", bucket + ", policy: " + public},
		{"s3", "BucketVersioning", "assets", bucket + ", versioningConfiguration: {status: Enabled}"},
		{"s3", "BucketPublicAccessBlock", "assets", bucket + ", blockPublicAcls: true"},
		{"s3", "BucketNotification", "assets",
			bucket + ", queue: [{id: new, queueArn: 'arn:aws:sqs:us-east-1:123456789012:new', events: ['s3:ObjectCreated:*']}]"},
		{"s3", "BucketOwnershipControls", "assets", bucket + ", rule: {objectOwnership: BucketOwnerPreferred}"},
		{"s3", "BucketServerSideEncryptionConfiguration", "assets",
			bucket + ", rule: [{applyServerSideEncryptionByDefault: {sseAlgorithm: AES256}}]"},
		{"s3", "BucketCorsConfiguration", "assets", bucket + ", corsRule: [{allowedMethods: [GET], allowedOrigins: ['*']}]"},
		{"s3", "BucketWebsiteConfiguration", "assets", bucket + ", indexDocument: [{suffix: index.html}]"},
		{"s3", "BucketLogging", "assets", bucket + ", targetPrefix: logs/, targetBucket: theirs"},
		// Moto cannot delete a version from before versioning was enabled.
		{"s3", "Object", "index",
			"bucket: " + from("bucketversioning/assets", "bucket") + ", key: site/index.html, content: hello"},
		{"iam", "Role", "app", "assumeRolePolicy: " + trust},
		{"iam", "User", "app", ""},
		{"iam", "Group", "app", ""},
		{"iam", "Policy", "read", "policy: " + policy},
		{"iam", "RolePolicy", "inline", "role: " + from("role/app", "name") + ", policy: " + policy},
		{"iam", "RolePolicyAttachment", "read", "role: " + from("role/app", "name") + ", " + arn},
		{"iam", "UserPolicyAttachment", "read", "user: " + from("user/app", "name") + ", " + arn},
		{"iam", "GroupPolicyAttachment", "read", "group: " + from("group/app", "name") + ", " + arn},
		{"iam", "InstanceProfile", "app", "role: " + from("role/app", "name")},
		{"iam", "AccessKey", "app", "user: " + from("user/app", "name")},
		{"ec2", "VPC", "main", "cidrBlock: 10.8.0.0/16"},
		{"ec2", "Subnet", "a", vpc + ", cidrBlock: 10.8.1.0/24"},
		{"ec2", "InternetGateway", "main", vpc},
		{"ec2", "RouteTable", "main", vpc},
		{"ec2", "Route", "out", "routeTableId: " + from("routetable/main", "id") +
			", destinationCidrBlock: 0.0.0.0/0, gatewayId: " + from("internetgateway/main", "id")},
		{"ec2", "RouteTableAssociation", "a",
			"routeTableId: " + from("routetable/main", "id") + ", subnetId: " + from("subnet/a", "id")},
		{"ec2", "SecurityGroup", "web", vpc},
		{"ec2", "SecurityGroupIngressRule", "web", "securityGroupId: " + from("securitygroup/web", "id") +
			", ipProtocol: tcp, fromPort: 80, toPort: 80, cidrIpv4: 10.0.0.0/8"},
		{"ec2", "KeyPair", "admin",
			"publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGJq3nqvFBgMZyU8sVXSbnQfGmGqdJwqv5VZ3cV0m9kE"},
		{"ec2", "EBSVolume", "data", "availabilityZone: us-east-1a, size: 1"},
		{"ec2", "Instance", "web", "ami: ami-12c6146b, instanceType: t3.micro, subnetId: " + from("subnet/a", "id")},
		{"rds", "SubnetGroup", "main", "subnetIds: [" + from("subnet/a", "id") + "]"},
		{"rds", "ParameterGroup", "main", "family: postgres16"},
	} {
		manifests += aws(r[0], r[1], r[2], "forProvider: {"+r[3]+"}")
	}
	t.Cleanup(func() {
		if written := m.written(); t.Failed() {
			t.Logf("the last of %d writes: %q", len(written), written[max(0, len(written)-12):])
		}
	})
	sp.Apply(manifests, "--wait", "--timeout=80s")
	sp.Equal("the object", m.ask("s3", http.MethodGet, "/assets/site/index.html", ""), "hello")
	sp.Equal("the role's policies", m.query("iam", "ListAttachedRolePolicies&RoleName=app", "PolicyName"), "read")
	sp.Equal("the instance", m.query("ec2", "DescribeInstances", "instanceId"), idOf(sp, "instance.ec2/web"))
	m.expectNoWrites()

	// An update would upload the object again, with no body.
	m.ask("s3", http.MethodPut, "/theirs/data", "precious")
	sp.Apply(aws("s3", "Object", "data", "forProvider: {bucket: theirs, key: data, cacheControl: no-cache}"), "--adopt")
	sp.Mentions(sp.AwaitSynced("object/data", "ReconcileError"), "needs one of content")
	sp.Equal("the adopted object", m.ask("s3", http.MethodGet, "/theirs/data", ""), "precious")
	sp.Run("delete", "object/data", "--abandon")

	m.ask("s3", http.MethodPut, "/theirs?versioning",
		"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
	versioning := aws("s3", "BucketVersioning", "theirs",
		"forProvider: {bucket: theirs, versioningConfiguration: {status: Suspended}}")
	sp.Apply(versioning)
	sp.AwaitSynced("bucketversioning/theirs", "AlreadyExists")

	stranger := versioning + aws("s3", "Bucket", "theirs", "") +
		aws("s3", "BucketPolicy", "second", "forProvider: {bucket: assets, policy: "+public+"}")
	sp.Apply(stranger)
	sp.AwaitSynced("bucket/theirs", "AlreadyExists")
	sp.Mentions(sp.AwaitSynced("bucketpolicy/second", "AlreadyExists"), "bucketpolicy/assets")
	sp.RunWithInput(manifests+stranger, "delete", "-f", "-", "--delete-data", "--timeout=80s")
	sp.Equal("the buckets", elements(m.ask("s3", http.MethodGet, "/", ""), "Name"), "theirs")
	sp.Equal("the roles", m.query("iam", "ListRoles", "RoleName"), "")
}

func TestAWSPlansAsOpenTofuDoes(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	sp.Apply(m.config(skipping + ", region: us-east-1"))
	project := newTofu(sp, toolPath(sp, "aws/plugins"),
		`{"aws": {"region": "us-east-1", "access_key": "test", "secret_key": "test", "s3_use_path_style": true,
		"skip_credentials_validation": true, "skip_requesting_account_id": true,
			"skip_metadata_api_check": true, "endpoints": `+m.endpoints()+`}}`, "aws")
	of := func(name, typeName, service, kind, theirs, before, after string) edit {
		return edit{
			name: name, typeName: typeName, apiVersion: service + ".aws.upbound.io/v1beta1",
			kind: kind, theirs: theirs, before: before, after: after,
		}
	}
	const cidr = `"cidr_block": "10.1.0.0/16"`
	const rule = `"name": "WHO", "ingress": [{"protocol": "tcp", ` +
		`"cidr_blocks": ["10.0.0.0/8"], "description": "", ` +
		`"ipv6_cidr_blocks": [], "prefix_list_ids": [], "security_groups": [], "self": false, "from_port": 80, "to_port": `
	project.comparePlans([]edit{
		of("tags", "aws_s3_bucket", "s3", "Bucket", `"bucket": "tofu-tags", `, `"tags": {"env": "a", "old": "x"}`,
			`"tags": {"env": "b"}, "force_destroy": true`),
		of("untagged", "aws_iam_user", "iam", "User", `"name": "tofu", `,
			`"path": "/a/", "tags": {"env": "a"}`, `"path": "/b/"`),
		of("same", "aws_vpc", "ec2", "VPC", "", cidr, cidr),
		of("names", "aws_vpc", "ec2", "VPC", "", cidr, cidr+`, "enable_dns_hostnames": true`),
		of("range", "aws_vpc", "ec2", "VPC", "", cidr, `"cidr_block": "10.2.0.0/16"`),
		of("rule", "aws_security_group", "ec2", "SecurityGroup", "", rule+"80}]", rule+"81}]"),
	})
}

func TestAWSKindsCostLittleWhileUnused(t *testing.T) {
	sp := e2e.Start(t)
	sp.AddProvider("sim")
	before, err := sp.State.PeakMemory()
	sp.Must(err)
	began := time.Now()
	bridge := startBridge(sp, []string{"--plugin", toolPath(sp, "aws/plugins")})
	took := time.Since(began)
	if bytes.Contains(bridge.Log(), []byte("WARN")) {
		t.Errorf("the built-in mapping does not fit:\n%s", bridge.Log())
	}

	revision := sp.Revision()
	for range 5 {
		sp.Run("reconcile", "provider/terraform")
		sp.Run("get", "managed")
	}
	after, err := sp.State.PeakMemory()
	sp.Must(err)
	listed, err := sp.Client.ListKinds(t.Context(), &apiv1.ListKindsRequest{Kind: "managed", IncludeSchemas: true})
	sp.Must(err)
	t.Logf("%d kinds were served and registered in %s; the state service's peak memory rose by %d MiB",
		len(listed.GetKinds()), took.Round(100*time.Millisecond), (after-before)>>20)
	if len(listed.GetKinds()) < 1500 || after-before >= 50<<20 {
		t.Error("want over 1,500 kinds in under 50 MiB")
	}
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("the work that is not a Provider's",
		e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM work WHERE id NOT IN (SELECT uid::text FROM resources)"), "0")

	// So many schemas are compiled only on first use, and a broken one would show only then.
	for _, k := range listed.GetKinds() {
		doc, err := jsonschema.UnmarshalJSON(strings.NewReader(k.GetSpecSchema()))
		sp.Must(err)
		compiler := jsonschema.NewCompiler()
		sp.Must(compiler.AddResource("setpoint:///spec", doc))
		if _, err := compiler.Compile("setpoint:///spec"); err != nil {
			t.Errorf("%s: %v", k.GetKind(), err)
		}
	}
}

func TestAWSPluginGetsNoCredentialsUnasked(t *testing.T) {
	sp := e2e.Start(t)
	m := newMoto(sp)
	keys := []string{
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_ENDPOINT_URL=" + os.Getenv("AWS_ENDPOINT_URL"),
	}
	bridge := startBridge(sp, []string{"--plugin", toolPath(sp, "aws/plugins")}, keys...)
	sp.Apply(bridged("aws", "ProviderConfig", "default", "endpoints: "+m.endpoints()) + aws("iam", "User", "a", ""))
	sp.Mentions(sp.AwaitSynced("user/a", "ReconcileError"), "No valid credential sources")
	sp.Must(bridge.Stop())
	_, err := sp.Restart(t.Context(), bridge, append(keys, "SETPOINT_PLUGIN_ENV=AWS_ACCESS_KEY_ID,AWS_SECRET_*")...)
	sp.Must(err)
	sp.Run("wait", "--for=condition=Ready", "user/a")
	sp.Equal("the users", m.query("iam", "ListUsers", "UserName"), "a")
}
