//go:build terraform && aws

package terraform_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/test/e2e"
)

func ingressRule(port int) string {
	return fmt.Sprintf("{protocol: tcp, fromPort: %d, toPort: %[1]d, cidrBlocks: [10.0.0.0/8]}", port)
}

func (m *moto) openPort(group string, port int) {
	m.query("ec2",
		fmt.Sprintf("AuthorizeSecurityGroupIngress&GroupId=%s&IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=%d&"+
			"IpPermissions.1.ToPort=%[2]d&IpPermissions.1.IpRanges.1.CidrIp=10.0.0.0/8", group, port), "")
}

// portsAndStatus returns the open ports of securitygroup/it, and the reason of its UpToDate.
func (m *moto) portsAndStatus(group string) string {
	ports := strings.Fields(m.query("ec2", "DescribeSecurityGroups&GroupId.1="+group, "fromPort"))
	slices.Sort(ports)
	return fmt.Sprint(ports, " ", client.ConditionOf(m.sp.Get("securitygroup/it"), "UpToDate").Reason)
}

func TestAWSRemovesOnlyTheElementsThatWereDeclared(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	group := func(more string) string {
		return aws("ec2", "SecurityGroup", "it", "forProvider: {name: door, "+more+"}")
	}
	// The target spells protocol 6 as tcp.
	sp.Apply(m.config("region: us-east-1")+group("tags: {mine: a}, ingress: ["+ingressRule(22)+", "+
		strings.Replace(ingressRule(23), "tcp", `"6"`, 1)+"]"), "--wait")
	id := m.query("ec2", "DescribeSecurityGroups&GroupName.1=door", "groupId")
	m.openPort(id, 80)
	m.query("ec2", "CreateTags&ResourceId.1="+id+"&Tag.1.Key=theirs&Tag.1.Value=b", "")
	sp.Apply(group("")+aws("ec2", "SecurityGroupRule", "https", "forProvider: {type: ingress, securityGroupId: "+id+
		", protocol: tcp, fromPort: 443, toPort: 443, cidrBlocks: [10.0.0.0/8]}"), "--wait")
	sp.Run("reconcile", "securitygroup/it")
	sp.Equal("the group", m.portsAndStatus(id), "[443 80] Matched")
	sp.Equal("the tags", m.query("ec2", "DescribeSecurityGroups&GroupId.1="+id, "key"), "theirs")
}

func TestAWSSaysThatARuleFromBeforeTheAdoptionStays(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	id := m.query("ec2", "CreateSecurityGroup&GroupName=door&GroupDescription=door", "groupId")
	m.openPort(id, 22)
	group := func(fields string) string {
		return aws("ec2", "SecurityGroup", e2e.WithExternalName("it", id), "forProvider: {"+fields+"}")
	}
	sp.Apply(m.config("region: us-east-1")+group("ingress: ["+ingressRule(22)+", "+ingressRule(23)+"]"), "--wait")
	m.openPort(id, 80)
	sp.Mentions(sp.RunWithInput(group(""), "plan", "-f", "-"),
		"stays at its value from before the adoption", "`ingress: []`")
	sp.Apply(group(""), "--wait")
	sp.Equal("the group", m.portsAndStatus(id), "[22 80] NotReset")
	m.openPort(id, 81)
	sp.Run("reconcile", "securitygroup/it")
	sp.Equal("the group with another's new rule", m.portsAndStatus(id), "[22 80 81] NotReset")
	sp.Apply(group("ingress: []"), "--wait")
	sp.Equal("the group that declares no rules", m.portsAndStatus(id), "[] Matched")

	// One rule may be declared without a list around it.
	sp.Apply(aws("ec2", "SecurityGroup", e2e.WithExternalName("it", id),
		"deletionPolicy: Orphan, forProvider: {ingress: []}"), "--wait")
	sp.Run("delete", "securitygroup/it")
	m.openPort(id, 22)
	sp.Apply(group("ingress: "+ingressRule(22)), "--wait")
	m.openPort(id, 80)
	sp.Apply(group(""), "--wait")
	sp.Equal("the group that declared one rule", m.portsAndStatus(id), "[22 80] NotReset")
	sp.Mentions(client.ConditionOf(sp.Get("securitygroup/it"), "UpToDate").Message, "`ingress: []`")
}

func TestAWSRemovesInlinePolicies(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	const document = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`
	role := func(more string) string {
		return aws("iam", "Role", "it",
			`forProvider: {assumeRolePolicy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow",`+
				`"Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}', `+more+"}")
	}
	state := func() string {
		return m.query("iam", "ListRolePolicies&RoleName=it", "member") +
			"/" + client.ConditionOf(sp.Get("role.iam/it"), "UpToDate").Reason
	}
	mine := "inlinePolicy: [{name: mine, policy: '" + document + "'}]"
	sp.Apply(m.config("region: us-east-1")+role(mine), "--wait")
	sp.Apply(role(""), "--wait")
	sp.Equal("the role without the field", state(), "/Matched")
	sp.Apply(role(mine), "--wait")
	sp.Equal("the role with the field", state(), "mine/Matched")
	m.query("iam", "PutRolePolicy&RoleName=it&PolicyName=theirs&PolicyDocument="+document, "")
	// An element with a name is still the declared one after someone has edited it.
	m.query("iam",
		"PutRolePolicy&RoleName=it&PolicyName=mine&PolicyDocument="+strings.Replace(document, "Get", "Put", 1), "")
	sp.Apply(role(""), "--wait")
	sp.Equal("the role with another's policy", state(), "theirs/Matched")
	sp.Apply(role("inlinePolicy: []"), "--wait")
	sp.Equal("the role that declares no policies", state(), "/Matched")
}

func TestAWSTurnsOffRemovedBlocks(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	table := func(more string) string {
		return bridged("aws", "DynamodbTable", "it", "forProvider: {name: items, billingMode: PAY_PER_REQUEST, hashKey: id, "+
			"attribute: {name: id, type: S}, "+more+"}")
	}
	state := func() string {
		ask := func(action, path string) string {
			return gjson.Get(m.call("dynamodb", dynamoDB+action, `{"TableName": "items"}`), path).String()
		}
		return ask("DescribeTimeToLive", "*.TimeToLiveStatus") + " " +
			ask("DescribeContinuousBackups", "*.Point*.PointInTimeRecoveryStatus") +
			" " + client.ConditionOf(sp.Get("dynamodbtable/it"), "UpToDate").Reason
	}
	const recovery = "pointInTimeRecovery: {enabled: true}"
	sp.Apply(m.config("region: us-east-1")+table("ttl: {attributeName: until, enabled: true}, "+recovery), "--wait")
	sp.Apply(table(recovery), "--wait")
	sp.Equal("the table without ttl", state(), "DISABLED ENABLED Matched")
	sp.Apply(table(""))
	sp.AwaitSynced("dynamodbtable/it", "AwaitingApproval")
	sp.Mentions(state(), "DISABLED ENABLED")
	sp.Apply(table(recovery), "--wait")
	sp.Apply(table(""), "--delete-data", "--wait")
	sp.Equal("the table without recovery", state(), "DISABLED DISABLED Matched")
}

func TestAWSSaysThatAnEmptyListIsNotInForce(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	bucket := func(rules string) string { return aws("s3", "Bucket", "site", "forProvider: {corsRule: ["+rules+"]}") }
	sp.Apply(m.config("region: us-east-1")+bucket("{allowedMethods: [GET], allowedOrigins: ['*']}"), "--wait")
	sp.Apply(bucket(""), "--wait")
	sp.Equal("the allowed methods", elements(m.ask("s3", "GET", "/site?cors", ""), "AllowedMethod"), "GET")
	upToDate := client.ConditionOf(sp.Get("bucket/site"), "UpToDate")
	sp.Mentions(upToDate.Reason+upToDate.Message, "NotReset", "corsRule is declared empty and cannot be emptied")
}

func TestAWSKeepsTheVariablesThatOthersAddedToAFunction(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1h")
	const path = "/2015-03-31/functions/fn/configuration"
	code := lambdaCode(t)
	function := func(more string) string {
		return bridged("aws", "LambdaFunction", "it", fmt.Sprintf("forProvider: {functionName: fn, runtime: python3.12, "+
			"handler: h.h, filename: %q, role: {$from: role/fn, path: status.atProvider.arn}, %s}", code, more))
	}
	variables := func() string {
		return gjson.Get(m.ask("lambda", http.MethodGet, path, ""), "Environment.Variables|@keys").Raw + " " +
			client.ConditionOf(sp.Get("lambdafunction/it"), "UpToDate").Reason
	}
	sp.Apply(m.config("region: us-east-1")+function("environment: {variables: {OURS: a}}")+
		aws("iam", "Role", "fn", `forProvider: {assumeRolePolicy: '{"Version": "2012-10-17", "Statement": []}'}`), "--wait")
	m.ask("lambda", http.MethodPut, path, `{"Environment": {"Variables": {"OURS": "a", "THEIRS": "b"}}}`,
		"Content-Type", "application/json")
	sp.Apply(function(""), "--wait")
	sp.Run("reconcile", "lambdafunction/it")
	sp.Equal("the variables", variables(), `["THEIRS"] Matched`)
}
