//go:build terraform && aws

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/libs/client"
)

func ingressRule(port int) string {
	return fmt.Sprintf("{protocol: tcp, fromPort: %d, toPort: %[1]d, cidrBlocks: [10.0.0.0/8]}", port)
}

func (m *moto) openPort(group string, port int) {
	m.query("ec2", fmt.Sprintf("AuthorizeSecurityGroupIngress&GroupId=%s&IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=%d&"+
		"IpPermissions.1.ToPort=%[2]d&IpPermissions.1.IpRanges.1.CidrIp=10.0.0.0/8", group, port), "")
}

// portsAndStatus returns the open ports of securitygroup/it, and the reason of its UpToDate.
func (m *moto) portsAndStatus(group string) string {
	ports := strings.Fields(m.query("ec2", "DescribeSecurityGroups&GroupId.1="+group, "fromPort"))
	slices.Sort(ports)
	return fmt.Sprint(ports, " ", client.ConditionOf(m.w.get("securitygroup/it"), "UpToDate").Reason)
}

func TestAWSRemovesOnlyTheElementsThatWereDeclared(t *testing.T) {
	w, m := awsWorld(t, "SETPOINT_POLL=1h")
	group := func(more string) string {
		return aws("ec2", "SecurityGroup", "it", "forProvider: {name: door, "+more+"}")
	}
	// The target spells protocol 6 as tcp.
	w.apply(m.config("region: us-east-1")+group("tags: {mine: a}, ingress: ["+ingressRule(22)+", "+
		strings.Replace(ingressRule(23), "tcp", `"6"`, 1)+"]"), "--wait")
	id := m.query("ec2", "DescribeSecurityGroups&GroupName.1=door", "groupId")
	m.openPort(id, 80)
	m.query("ec2", "CreateTags&ResourceId.1="+id+"&Tag.1.Key=theirs&Tag.1.Value=b", "")
	w.apply(group("")+aws("ec2", "SecurityGroupRule", "https", "forProvider: {type: ingress, securityGroupId: "+id+
		", protocol: tcp, fromPort: 443, toPort: 443, cidrBlocks: [10.0.0.0/8]}"), "--wait")
	w.run("reconcile", "securitygroup/it")
	w.equal("the group", m.portsAndStatus(id), "[443 80] Matched")
	w.equal("the tags", m.query("ec2", "DescribeSecurityGroups&GroupId.1="+id, "key"), "theirs")
}

func TestAWSSaysThatARuleFromBeforeTheAdoptionStays(t *testing.T) {
	w, m := awsWorld(t, "SETPOINT_POLL=1h")
	id := m.query("ec2", "CreateSecurityGroup&GroupName=door&GroupDescription=door", "groupId")
	m.openPort(id, 22)
	group := func(fields string) string {
		return aws("ec2", "SecurityGroup", named("it", id), "forProvider: {"+fields+"}")
	}
	w.apply(m.config("region: us-east-1")+group("ingress: ["+ingressRule(22)+", "+ingressRule(23)+"]"), "--wait")
	m.openPort(id, 80)
	w.mentions(w.feed(group(""), "plan", "-f", "-"), "stays at its value from before the adoption", "`ingress: []`")
	w.apply(group(""), "--wait")
	w.equal("the group", m.portsAndStatus(id), "[22 80] NotReset")
	m.openPort(id, 81)
	w.run("reconcile", "securitygroup/it")
	w.equal("the group with another's new rule", m.portsAndStatus(id), "[22 80 81] NotReset")
	w.apply(group("ingress: []"), "--wait")
	w.equal("the group that declares no rules", m.portsAndStatus(id), "[] Matched")

	// One rule may be declared without a list around it.
	w.apply(aws("ec2", "SecurityGroup", named("it", id), "deletionPolicy: Orphan, forProvider: {ingress: []}"), "--wait")
	w.run("delete", "securitygroup/it")
	m.openPort(id, 22)
	w.apply(group("ingress: "+ingressRule(22)), "--wait")
	m.openPort(id, 80)
	w.apply(group(""), "--wait")
	w.equal("the group that declared one rule", m.portsAndStatus(id), "[22 80] NotReset")
	w.mentions(client.ConditionOf(w.get("securitygroup/it"), "UpToDate").Message, "`ingress: []`")
}

func TestAWSRemovesInlinePolicies(t *testing.T) {
	w, m := awsWorld(t, "SETPOINT_POLL=1h")
	const document = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`
	role := func(more string) string {
		return aws("iam", "Role", "it", `forProvider: {assumeRolePolicy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow",`+
			`"Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}', `+more+"}")
	}
	state := func() string {
		return m.query("iam", "ListRolePolicies&RoleName=it", "member") + "/" + client.ConditionOf(w.get("role.iam/it"), "UpToDate").Reason
	}
	mine := "inlinePolicy: [{name: mine, policy: '" + document + "'}]"
	w.apply(m.config("region: us-east-1")+role(mine), "--wait")
	w.apply(role(""), "--wait")
	w.equal("the role without the field", state(), "/Matched")
	w.apply(role(mine), "--wait")
	w.equal("the role with the field", state(), "mine/Matched")
	m.query("iam", "PutRolePolicy&RoleName=it&PolicyName=theirs&PolicyDocument="+document, "")
	// An element with a name is still the declared one after someone has edited it.
	m.query("iam", "PutRolePolicy&RoleName=it&PolicyName=mine&PolicyDocument="+strings.Replace(document, "Get", "Put", 1), "")
	w.apply(role(""), "--wait")
	w.equal("the role with another's policy", state(), "theirs/Matched")
	w.apply(role("inlinePolicy: []"), "--wait")
	w.equal("the role that declares no policies", state(), "/Matched")
}

func TestAWSTurnsOffRemovedBlocks(t *testing.T) {
	w, m := awsWorld(t, "SETPOINT_POLL=1h")
	table := func(more string) string {
		return bridged("aws", "DynamodbTable", "it", "forProvider: {name: items, billingMode: PAY_PER_REQUEST, hashKey: id, "+
			"attribute: {name: id, type: S}, "+more+"}")
	}
	state := func() string {
		ask := func(action, path string) string {
			return gjson.Get(m.call("dynamodb", dynamoDB+action, `{"TableName": "items"}`), path).String()
		}
		return ask("DescribeTimeToLive", "*.TimeToLiveStatus") + " " + ask("DescribeContinuousBackups", "*.Point*.PointInTimeRecoveryStatus") +
			" " + client.ConditionOf(w.get("dynamodbtable/it"), "UpToDate").Reason
	}
	const recovery = "pointInTimeRecovery: {enabled: true}"
	w.apply(m.config("region: us-east-1")+table("ttl: {attributeName: until, enabled: true}, "+recovery), "--wait")
	w.apply(table(recovery), "--wait")
	w.equal("the table without ttl", state(), "DISABLED ENABLED Matched")
	w.apply(table(""))
	w.awaitSynced("dynamodbtable/it", "AwaitingApproval")
	w.mentions(state(), "DISABLED ENABLED")
	w.apply(table(recovery), "--wait")
	w.apply(table(""), "--delete-data", "--wait")
	w.equal("the table without recovery", state(), "DISABLED DISABLED Matched")
}

func TestAWSSaysThatAnEmptyListIsNotInForce(t *testing.T) {
	w, m := awsWorld(t, "SETPOINT_POLL=1h")
	bucket := func(rules string) string { return aws("s3", "Bucket", "site", "forProvider: {corsRule: ["+rules+"]}") }
	w.apply(m.config("region: us-east-1")+bucket("{allowedMethods: [GET], allowedOrigins: ['*']}"), "--wait")
	w.apply(bucket(""), "--wait")
	w.equal("the allowed methods", elements(m.ask("s3", "GET", "/site?cors", ""), "AllowedMethod"), "GET")
	upToDate := client.ConditionOf(w.get("bucket/site"), "UpToDate")
	w.mentions(upToDate.Reason+upToDate.Message, "NotReset", "corsRule is declared empty and cannot be emptied")
}
