//go:build terraform && aws

package terraform_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestAWSLooksBeforeItCreates(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	sp.Apply(m.config("region: us-east-1") + e2e.Secret("word", "a-secret-value"))
	from := func(kind, field string) string {
		return "{$from: " + kind + "/base, path: status.atProvider." + field + "}"
	}
	const policy = `policy: '{"Version": "2012-10-17", ` +
		`"Statement": [{"Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "*"}]}'`
	const inline = `name: it, policy: '{"Version": "2012-10-17", ` +
		`"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}'`
	base := aws("s3", "Bucket", "base", "") + aws("iam", "User", "base", "") + aws("iam", "Group", "base", "") +
		aws("ec2", "VPC", "base", "forProvider: {cidrBlock: 10.9.0.0/16}")
	for _, kind := range []string{"SqsQueue", "SnsTopic", "CloudwatchLogGroup", "EcrRepository", "SecretsmanagerSecret"} {
		base += bridged("aws", kind, "base", "forProvider: {name: base}")
	}
	base += bridged("aws", "Route53Zone", "base", "forProvider: {name: example.com}") +
		bridged("aws", "CloudwatchEventRule", "base", "forProvider: {name: base, scheduleExpression: rate(1 hour)}")
	specs := map[string]string{
		"SqsQueue":            "name: it",
		"SqsQueuePolicy":      "queueUrl: " + from("sqsqueue", "id") + ", " + policy,
		"SnsTopic":            "name: it",
		"SnsTopicPolicy":      "arn: " + from("snstopic", "arn") + ", " + policy,
		"CloudwatchEventRule": "name: it, scheduleExpression: rate(1 hour)",
		"CloudwatchEventTarget": "targetId: it, rule: " + from("cloudwatcheventrule",
			"name") + ", arn: " + from("snstopic", "arn"),
		"CloudwatchMetricAlarm": "alarmName: it, comparisonOperator: GreaterThanThreshold, evaluationPeriods: 1, " +
			"metricName: load, namespace: app, period: 60, statistic: Sum, threshold: 1",
		"CloudwatchDashboard": `dashboardName: it, dashboardBody: '{"widgets": []}'`,
		"CloudwatchLogGroup":  "name: it, retentionInDays: 30",
		"CloudwatchLogMetricFilter": "name: it, pattern: error, logGroupName: " + from("cloudwatchloggroup", "name") +
			", metricTransformation: {name: errors, namespace: app, value: '1'}",
		"SsmParameter": "name: /app/it, type: String, insecureValue: a, overwrite: true",
		"SecretsmanagerSecretVersion": "secretId: " + from("secretsmanagersecret", "arn") +
			", secretString: " + fmt.Sprintf(secretRef, "word"),
		"Route53Record": "zoneId: " + from("route53zone", "id") +
			", name: www, type: A, ttl: 60, records: [10.0.0.1], allowOverwrite: true",
		"S3BucketObject":      "bucket: " + from("bucket", "id") + ", key: a/b, content: hello",
		"IamUserPolicy":       "user: " + from("user", "name") + ", " + inline,
		"IamGroupPolicy":      "group: " + from("group", "name") + ", " + inline,
		"EcrRepositoryPolicy": "repository: " + from("ecrrepository", "name") + ", " + policy,
		"EcsCluster":          "name: it",
		"LbTargetGroup":       "name: it, port: 80, protocol: HTTP, vpcId: " + from("vpc", "id"),
		"DynamodbTable": "name: items, billingMode: PAY_PER_REQUEST, hashKey: id, " +
			"attribute: [{name: id, type: S}]",
	}
	all := func(name, policy string) (manifests string) {
		for kind, forProvider := range specs {
			manifests += bridged("aws", kind, name, "deletionPolicy: "+policy+", forProvider: {"+forProvider+"}")
		}
		return manifests
	}
	// None of these needs an approval. Once they are orphaned, they count as someone else's.
	sp.Apply(base + all("first", "Orphan"))
	for kind := range specs {
		runWithRetries(sp, "wait", "--for=condition=Ready", kind+"/first")
	}
	sp.RunWithInput(all("first", "Orphan"), "delete", "-f", "-")
	writes := len(m.written())
	sp.Apply(all("second", "Delete"))
	for kind := range specs {
		sp.AwaitSynced(kind+"/second", "AlreadyExists")
	}
	sp.RunWithInput(all("second", "Delete"), "delete", "-f", "-")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
	sp.Mentions(m.query("sqs", "ListQueues", "QueueUrl"), "/it")

	sp.Apply(bridged("aws", "SqsQueue", "it", "forProvider: {name: it}")+
		bridged("aws", "CloudwatchLogGroup", "it", "forProvider: {name: it, retentionInDays: 7}"), "--adopt")
	sp.Run("wait", "--for=condition=Ready", "sqsqueue/it")
	sp.Mentions(sp.AwaitSynced("cloudwatchloggroup/it", "AwaitingApproval"), "retentionInDays")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[]")
}

func TestAWSEnvironmentsAndUserDataAreMasked(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	word := func(name string) string { return fmt.Sprintf(secretRef, name) }
	kinds := map[string]string{
		"LambdaFunction": fmt.Sprintf("functionName: fn, runtime: python3.12, handler: h.h, filename: %q, ", lambdaCode(t)) +
			"role: {$from: role/fn, path: status.atProvider.arn}, environment: {variables: {REGION: us-east-1, DATABASE: " +
			word("variable") + "}}",
		"EcsTaskDefinition": "family: app, containerDefinitions: " + word("containers"),
	}
	manifests := m.config("region: us-east-1") + e2e.Secret("variable", "marker-variable") +
		e2e.Secret("script", "bWFya2VyLXNjcmlwdA==") +
		e2e.Secret("containers",
			`[{"name":"a","image":"a","memory":8,"environment":[{"name":"A","value":"marker-container"}]}]`) +
		aws("iam", "Role", "fn", `forProvider: {assumeRolePolicy: '{"Version": "2012-10-17", "Statement": []}'}`) +
		aws("ec2", "LaunchTemplate", "it", "forProvider: {name: boot, userData: "+word("script")+"}")
	for kind, forProvider := range kinds {
		manifests += bridged("aws", kind, "it", "forProvider: {"+forProvider+"}")
	}
	sp.Apply(manifests, "--wait")
	// A variable that is not secret must not cause the outputs that contain it to be removed from the status.
	sp.Mentions(sp.Get("lambdafunction/it").GetStatus(), `"arn":"arn:aws:lambda:us-east-1:`)

	const observing = "managementPolicies: [Observe, LateInitialize]"
	task := strings.TrimSpace(sp.Run("get", "ecstaskdefinition/it", "-o", "jsonpath={.status.atProvider.arn}"))
	sp.Apply(bridged("aws", "LambdaFunction", e2e.WithExternalName("watcher", "fn"), observing)+
		bridged("aws", "EcsTaskDefinition", e2e.WithExternalName("watcher", task), observing)+
		aws("ec2", "LaunchTemplate", e2e.WithExternalName("watcher", idOf(sp, "launchtemplate/it")), observing), "--wait")
	neverShows(sp, "marker-", "bWFya2VyLXNjcmlwdA")
}

// lambdaCode returns the path of an archive with an empty handler.
func lambdaCode(t *testing.T) string {
	t.Helper()
	var code bytes.Buffer
	archive := zip.NewWriter(&code)
	_, err := archive.Create("h.py")
	path := filepath.Join(t.TempDir(), "code.zip")
	if err := errors.Join(err, archive.Close(), os.WriteFile(path, code.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}
