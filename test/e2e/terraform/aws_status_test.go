//go:build terraform && aws

package terraform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/libs/client"
)

func TestAWSLeavesIgnoredFieldsToOthers(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	table := func(writes int) string {
		index := func(name string) string {
			return fmt.Sprintf("{name: %s, hashKey: shop, projectionType: ALL, readCapacity: 3, writeCapacity: %d}",
				name, writes)
		}
		return bridged("aws", "DynamodbTable", "it",
			`ignoreFields: [readCapacity, writeCapacity, "globalSecondaryIndex[*].readCapacity"], `+
				"forProvider: {name: carts, hashKey: pk, readCapacity: 3, writeCapacity: 3, attribute: [{name: pk, type: S}, "+
				"{name: shop, type: S}], "+
				"globalSecondaryIndex: ["+index("one")+", "+index("two")+"]}")
	}
	instance := func(tag string) string {
		return aws("ec2", "Instance", "it",
			"ignoreFields: [userData], forProvider: {ami: ami-12c6146b, instanceType: t3.micro, "+
				"userData: boot, userDataReplaceOnChange: true, tags: {a: "+tag+"}}")
	}
	capacity := func(of, sort string) string {
		described := m.call("dynamodb", dynamoDB+"DescribeTable", `{"TableName": "carts"}`)
		if of != "" {
			of = `GlobalSecondaryIndexes.#(IndexName=="` + of + `").`
		}
		return gjson.Get(described, "Table."+of+"ProvisionedThroughput."+sort+"CapacityUnits").String()
	}
	sp.Apply(m.config("region: us-east-1") + table(3) + instance("first"))
	runWithRetries(sp, "wait", "--for=condition=Ready", "dynamodbtable/it", "instance.ec2/it")
	sp.Equal("the capacities at create", capacity("", "Read")+" "+capacity("one", "Read"), "3 3")

	m.call("dynamodb", dynamoDB+"UpdateTable",
		`{"TableName": "carts", "GlobalSecondaryIndexUpdates": [{"Update": {"IndexName": "two", `+
			`"ProvisionedThroughput": {"ReadCapacityUnits": 40, "WriteCapacityUnits": 3}}}]}`)
	writes := len(m.written())
	sp.Run("reconcile", "dynamodbtable/it")
	sp.Equal("the plan of a tag", sp.PlanSteps(instance("second")), "update it tags.a tagsAll.a")
	sp.Apply(instance("second"), "--wait")
	sp.Equal("the writes", fmt.Sprint(m.written()[writes:]), "[CreateTags]")
	sp.Apply(table(5))
	runWithRetries(sp, "wait", "--for=condition=Ready", "dynamodbtable/it")
	sp.Equal("the capacities", capacity("one", "Read")+" "+capacity("two", "Read")+" "+capacity("two", "Write"), "3 40 5")
}

func TestAWSResetsRemovedFieldsOrSaysSo(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	group := func(more string) string {
		return aws("ec2", "SecurityGroup", "it", "forProvider: {name: door, "+more+"}")
	}
	network := func(more string) string {
		return aws("ec2", "VPC", "it", "forProvider: {cidrBlock: 10.6.0.0/16, "+more+"}")
	}
	table := func(more string) string {
		return bridged("aws", "DynamodbTable", "it", "forProvider: {name: items, billingMode: PAY_PER_REQUEST, hashKey: id, "+
			"attribute: {name: id, type: S}, "+more+"}")
	}
	ports := func() string { return m.query("ec2", "DescribeSecurityGroups&GroupName.1=door", "fromPort") }
	upToDate := func(name string) client.Condition { return client.ConditionOf(sp.Get(name), "UpToDate") }
	sp.Apply(m.config("region: us-east-1") +
		group("ingress: {protocol: tcp, fromPort: 2222, toPort: 2222, cidrBlocks: [0.0.0.0/0]}") +
		network("enableDnsHostnames: true") +
		table("ttl: {attributeName: until, enabled: true}, serverSideEncryption: [{enabled: true, "+
			"kmsKeyArn: 'arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab'}]"))
	runWithRetries(sp, "wait", "--for=condition=Ready", "securitygroup/it", "vpc/it", "dynamodbtable/it")
	sp.Equal("the open ports", ports(), "2222")

	sp.Apply(group("")+table("serverSideEncryption: [{enabled: true}]"), "--wait")
	sp.Equal("the open ports", ports(), "")
	sp.Equal("the group", upToDate("securitygroup/it").Reason, "Matched")
	sp.Mentions(m.call("dynamodb", dynamoDB+"DescribeTimeToLive", `{"TableName": "items"}`), "DISABLED")
	sp.Mentions(upToDate("dynamodbtable/it").Message, "serverSideEncryption.kmsKeyArn is no longer declared")
	// From then on, Setpoint does not manage the rules.
	m.query("ec2",
		"AuthorizeSecurityGroupIngress&GroupName=door&IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=80&"+
			"IpPermissions.1.ToPort=80&IpPermissions.1.IpRanges.1.CidrIp=10.0.0.0/8", "")
	sp.Run("reconcile", "securitygroup/it")
	sp.Equal("another's port", ports(), "80")

	const kept = "enableDnsHostnames is no longer declared and cannot be reset, so it keeps true"
	sp.Mentions(sp.RunWithInput(network(""), "plan", "-f", "-"), kept)
	sp.Apply(network(""), "--wait")
	sp.Run("reconcile", "vpc/it")
	sp.Mentions(upToDate("vpc/it").Reason+upToDate("vpc/it").Message, "NotReset", kept)
	sp.Apply(network("enableDnsHostnames: true"), "--wait")
	sp.Equal("the VPC that declares it again", upToDate("vpc/it").Reason, "Matched")
}

func TestAWSLeavesAMinorUpgradeInPlace(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	m.query("rds",
		"CreateDBInstance&DBInstanceIdentifier=ledger&Engine=postgres&EngineVersion=15.7&DBInstanceClass=db.t3.micro&"+
			"AllocatedStorage=10&MasterUsername=boss&MasterUserPassword=long-enough&AutoMinorVersionUpgrade=true", "")
	instance := func(version string, upgrades bool) string {
		return aws("rds", "Instance", "ledger",
			fmt.Sprintf("forProvider: {instanceClass: db.t3.micro, engineVersion: %q, autoMinorVersionUpgrade: %t}",
				version, upgrades))
	}
	sp.Apply(m.config("region: us-east-1")+instance("15.4", true), "--adopt", "--wait")
	sp.Equal("the version", m.query("rds", "DescribeDBInstances", "EngineVersion")+fmt.Sprint(m.written()), "15.7[]")
	sp.Mentions(client.ConditionOf(sp.Get("instance.rds/ledger"), "UpToDate").Message, "engineVersion", "15.7")
	changesVersion := func(manifest string) bool {
		return slices.Contains(strings.Fields(sp.PlanSteps(manifest)), "engineVersion")
	}
	if changesVersion(instance("15", false)) || !changesVersion(instance("15.8", true)) ||
		!changesVersion(instance("15.4", false)) {
		t.Error("only a version that the target has completed, or has raised as it was allowed to, is no difference")
	}
}
