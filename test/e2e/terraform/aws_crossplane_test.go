//go:build terraform && aws

package terraform_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/test/e2e"
)

// crossplaneCredentials is a Secret as Crossplane's users write it.
const crossplaneCredentials = `---
apiVersion: v1
kind: Secret
metadata: {name: aws-creds, namespace: crossplane-system}
stringData:
  creds: |
    [default]
    aws_access_key_id = dummy-aws-id
    aws_secret_access_key = dummy-aws-key
`

// crossplaneConfig returns a ProviderConfig for the emulator under one of Crossplane's names.
func (m *moto) crossplaneConfig(apiVersion, kind string) string {
	return e2e.Manifest(apiVersion, kind, "default",
		"credentials: {source: Secret, secretRef: {namespace: crossplane-system, name: aws-creds, key: creds}}, "+
			"skip_credentials_validation: true, skip_metadata_api_check: true, s3_use_path_style: true, "+
			"endpoint: {url: {type: Static, static: '"+m.viaURL+"'}}")
}

func (m *moto) dynamoDB(action, body string) string {
	return m.call("dynamodb@eu-west-1", "DynamoDB_20120810."+action, body)
}

func TestAWSCrossplaneExample(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=2s")
	sp.Apply(crossplaneCredentials + m.crossplaneConfig("aws.m.upbound.io/v1beta1", "ClusterProviderConfig"))
	const file, rds = "../../../examples/crossplane.yaml", "rds@eu-west-1"
	sp.Mentions(sp.Run("plan", "-f", file), "6 to create")
	sp.Run("apply", "-f", file)
	runWithRetries(sp, "wait", "--for=condition=Ready", "-f", file)

	subnets := strings.Fields(m.query(rds, "DescribeDBSubnetGroups", "SubnetIdentifier"))
	sp.Equal("the group's subnets", fmt.Sprint(slices.Sorted(slices.Values(subnets))),
		fmt.Sprint(slices.Sorted(slices.Values([]string{idOf(sp, "subnet/shop-a"), idOf(sp, "subnet/shop-b")}))))
	sp.Equal("the instance", m.query(rds, "DescribeDBInstances", "DBInstanceIdentifier")+" "+
		m.query(rds, "DescribeDBInstances", "DBSubnetGroupName"), "shop-orders shop")
	reveal := func(secret, key string) string {
		return gjson.Get(sp.Run("get", "secret", secret, "--reveal", "-o", "json"), "stringData."+gjson.Escape(key)).Str
	}
	password := reveal("orders-password", "password")
	sp.Equal("the connection secret", reveal("orders", "attribute.password")+" "+reveal("orders", "address"),
		password+" "+m.query(rds, "DescribeDBInstances", "Address"))
	shown := sp.Run("get", "instance/orders", "table/carts", "-o", "yaml")
	sp.Mentions(shown, "rds.aws.m.upbound.io/v1beta1", "kind: Table", "dbSubnetGroupNameRef", "autoGeneratePassword: true",
		"initProvider", "identifier: shop-orders", "external-name: "+m.query(rds, "DescribeDBInstances", "DbiResourceId"))
	sp.Lacks("the manifests", shown, "$from", "$written", "ignoreFields")
	sp.Equal("an apply of the export", fmt.Sprint(strings.Count(sp.Apply(shown), "unchanged")), "2")

	capacity := func() string {
		table := m.dynamoDB("DescribeTable", `{"TableName":"carts"}`)
		return gjson.Get(table, "Table.ProvisionedThroughput.ReadCapacityUnits").Raw
	}
	sp.Equal("the first capacity", capacity(), "5")
	m.dynamoDB("UpdateTable",
		`{"TableName":"carts","ProvisionedThroughput":{"ReadCapacityUnits":9,"WriteCapacityUnits":9}}`)
	sp.AwaitStatus("table/carts", `"readCapacity":9`)
	m.expectNoWrites()
	neverShows(sp, password, "dummy-aws-key")

	sp.Mentions(sp.RunFailing("", "delete", "subnet/shop-a"), "subnetgroup/shop")
	sp.Mentions(sp.RunFailing("", "delete", "-f", file), "--delete-data")
	sp.Run("delete", "-f", file, "--delete-data", "--wait=false")
	runWithRetries(sp, "wait", "--for=delete", "-f", file)
	deletes := slices.DeleteFunc(m.written(), func(action string) bool {
		return !strings.HasPrefix(action, "Delete") || action == "DeleteTable"
	})
	sp.Equal("the order", strings.Join(deletes, " "),
		"DeleteDBInstance DeleteDBSubnetGroup DeleteSubnet DeleteSubnet DeleteVpc")
	sp.Equal("the password after the delete", reveal("orders-password", "password"), password)
}

func TestAWSCrossplaneNamesHaveOneOwner(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=2s")
	sp.Apply(crossplaneCredentials + m.crossplaneConfig("aws.upbound.io/v1beta1", "ProviderConfig"))
	m.query("sns@eu-west-1", "CreateTopic&Name=Theirs", "TopicArn")
	m.query("iam", "CreatePolicy&PolicyName=theirs&PolicyDocument="+
		`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`, "Arn")
	m.call("ecr@eu-west-1", "AmazonEC2ContainerRegistry_V20150921.CreateRepository", `{"repositoryName":"theirs"}`)
	const region = "forProvider: {region: eu-west-1"
	topics := func() string { return m.query("sns@eu-west-1", "ListTopics", "TopicArn") }

	// Without an external name, what exists under the default name is left alone.
	sp.Apply(aws("ecr", "Repository", "theirs", region+"}"))
	sp.AwaitSynced("repository/theirs", "AlreadyExists")
	sp.Apply(aws("ecr", "Repository", e2e.WithExternalName("theirs", "theirs"), region+"}")+
		aws("sns", "Topic", e2e.WithExternalName("adopted", "Theirs"), region+"}")+
		aws("iam", "Policy", e2e.WithExternalName("adopted", "theirs"), "managementPolicies: [Observe]"), "--wait")
	sp.Mentions(sp.Get("policy/adopted").GetStatus(), "arn:aws:iam::123456789012:policy/theirs")
	sp.Equal("the writes of the adoptions", fmt.Sprint(m.written()), "[]")

	sp.Apply(aws("sns", "Topic", e2e.WithExternalName("new", "Ours"), region+"}")+
		aws("kms", "Key", "key", region+"}")+aws("kms", "Alias", "ours", region+", targetKeyIdRef: {name: key}}")+
		aws("s3", "Bucket", "ours", region+"}")+
		e2e.Manifest("s3.aws.upbound.io/v1beta2", "BucketVersioning", "ours",
			region+", bucketRef: {name: ours}, versioningConfiguration: {status: Enabled}}"), "--wait")
	sp.Mentions(topics(), ":Theirs", ":Ours")
	sp.Mentions(m.call("kms@eu-west-1", "TrentService.ListAliases", "{}"), `"alias/ours"`)
	sp.Mentions(m.ask("s3", http.MethodGet, "/ours?versioning", ""), "Enabled")

	// The kind's own name leads to the same resource, and to the same external resource.
	writes, uid := len(m.written()), sp.UID("topic/new")
	sp.Apply(bridged("aws", "SnsTopic", "new", region+", name: Ours}"), "--wait")
	sp.Equal("the resource", sp.UID("snstopic/new"), uid)
	sp.Apply(e2e.Manifest("sns.aws.m.upbound.io/v1beta1", "Topic", e2e.WithExternalName("second", "Ours"), region+"}"))
	sp.Mentions(sp.AwaitSynced("topic/second", "AlreadyExists"), "topic/new")
	sp.Run("delete", "topic/second", "--delete-data")
	m.expectNoWrites()
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
	sp.Mentions(topics(), ":Ours")
}

func TestAWSDefaultSettingsAreReplacedOnlyInABucketThatSetpointMade(t *testing.T) {
	sp, m := startWithAWS(t)
	sp.Apply(crossplaneCredentials + m.crossplaneConfig("aws.upbound.io/v1beta1", "ProviderConfig"))
	m.ask("s3", http.MethodPut, "/theirs", "")
	const region = "forProvider: {region: us-east-1"
	sp.Apply(aws("s3", "Bucket", "ours", region+"}")+aws("s3", "Bucket", "changed", region+"}")+
		aws("s3", "Bucket", e2e.WithExternalName("theirs", "theirs"), region+"}")+
		aws("iam", "ServiceLinkedRole", "global", "forProvider: {awsServiceName: elasticbeanstalk.amazonaws.com}"), "--wait")
	// The emulator gives a new bucket only the ACL.
	for bucket, policy := range map[string]string{"ours": "true", "theirs": "true", "changed": "false"} {
		m.ask("s3", http.MethodPut, "/"+bucket+"?publicAccessBlock", "<PublicAccessBlockConfiguration>"+
			"<BlockPublicAcls>true</BlockPublicAcls><IgnorePublicAcls>true</IgnorePublicAcls><BlockPublicPolicy>"+policy+
			"</BlockPublicPolicy><RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>")
		m.ask("s3", http.MethodPut, "/"+bucket+"?ownershipControls",
			"<OwnershipControls><Rule><ObjectOwnership>BucketOwnerEnforced</ObjectOwnership></Rule></OwnershipControls>")
		m.ask("s3", http.MethodPut, "/"+bucket+"?encryption", "<ServerSideEncryptionConfiguration><Rule>"+
			"<ApplyServerSideEncryptionByDefault><SSEAlgorithm>AES256</SSEAlgorithm></ApplyServerSideEncryptionByDefault>"+
			"</Rule></ServerSideEncryptionConfiguration>")
	}
	in := func(bucket string) string { return region + ", bucketRef: {name: " + bucket + "}, " }
	sp.Apply(aws("s3", "BucketPublicAccessBlock", "ours", in("ours")+"blockPublicAcls: false}")+
		aws("s3", "BucketACL", "ours", in("ours")+"acl: public-read}")+
		aws("s3", "BucketOwnershipControls", "ours", in("ours")+"rule: [{objectOwnership: ObjectWriter}]}")+
		aws("s3", "BucketServerSideEncryptionConfiguration", "ours",
			in("ours")+"rule: [{applyServerSideEncryptionByDefault: [{sseAlgorithm: 'aws:kms'}]}]}"), "--wait")
	for setting, want := range map[string]string{
		"publicAccessBlock": "<BlockPublicAcls>false", "acl": "AllUsers", "ownershipControls": "ObjectWriter",
		"encryption": "aws:kms",
	} {
		sp.Mentions(m.ask("s3", http.MethodGet, "/ours?"+setting, ""), want)
	}

	writes := len(m.written())
	for _, bucket := range []string{"theirs", "changed"} {
		sp.Apply(aws("s3", "BucketPublicAccessBlock", bucket, in(bucket)+"blockPublicAcls: false}"))
		sp.AwaitSynced("bucketpublicaccessblock/"+bucket, "AlreadyExists")
	}
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
}
