//go:build terraform && aws

package terraform_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestAWSValuesExample(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1s")
	const example = "../../../examples/values.yaml"
	sp.Apply(m.config(""))
	sp.Mentions(sp.Run("plan", "-f", example), "calleridentity.data.aws", "known after apply")
	sp.Run("apply", "-f", example, "--wait")
	statement := func() string {
		policy := m.ask("s3", http.MethodGet, "/values-assets?policy", "")
		return gjson.Get(policy, "Statement.0.[Effect,Action,Principal.AWS,Resource]").Raw
	}
	const want = `["Allow","s3:GetObject","arn:aws:iam::123456789012:root","arn:aws:s3:::values-assets/*"]`
	sp.Equal("the bucket's policy", statement(), want)
	sp.Run("plan", "-f", example, "--detailed-exitcode")
	m.expectNoWrites()
	m.ask("s3", http.MethodDelete, "/values-assets?policy", "")
	sp.Eventually("the bucket's policy", want, statement)
	sp.Run("delete", "-f", example, "--delete-data")
	sp.Equal("the buckets", elements(m.ask("s3", http.MethodGet, "/", ""), "Name"), "")
}

func TestAWSDataSourcesReachTheirUsers(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=1s")
	data := func(kind, name, spec string) string {
		return e2e.Manifest("data.aws.terraform.setpoint.dev/v1", kind, name, spec)
	}
	put := func(value string) {
		m.call("ssm@eu-west-1", "AmazonSSM.PutParameter",
			fmt.Sprintf(`{"Name": "stage", "Type": "SecureString", "Overwrite": true, "Value": %q}`, value))
	}
	put("first-stage-value")
	vpc := m.query("ec2@eu-west-1", "CreateVpc&CidrBlock=10.9.0.0/16", "vpcId")
	sp.Apply(m.config("region: us-east-1")+
		data("SsmParameter", "stage",
			"forProvider: {region: eu-west-1, name: stage}, writeConnectionSecretToRef: {name: stage}")+
		data("Vpc", "theirs", "forProvider: {region: eu-west-1, id: "+vpc+"}")+
		data("Vpcs", "all", "forProvider: {region: eu-west-1, filter: {name: cidr, values: ["+
			observed("vpc.data.aws/theirs", "cidrBlock")+"]}}")+
		aws("s3", "Bucket", "staged", "forProvider: {tags: {env: {$from: secret/stage, key: value}}}")+
		data("S3Bucket", "staged", "forProvider: {bucket: "+observed("bucket/staged", "id")+"}"), "--wait")
	sp.Equal("the tag", m.tag("staged")(), "first-stage-value")
	sp.Equal("the VPCs", sp.Field("vpcs.data.aws/all", ".status.atProvider.ids[*]"), vpc)
	sp.Equal("the ARN", sp.Field("s3bucket/staged", ".status.atProvider.arn"), "arn:aws:s3:::staged")
	put("second-stage-value")
	sp.Eventually("the tag", "second-stage-value", m.tag("staged"))
	neverShows(sp, "first-stage-value", "second-stage-value")
	for _, kind := range []string{"sqsqueue", "sqsqueue.aws", "role.iam", "vpc", "vpcs"} {
		sp.Mentions(sp.Run("explain", kind), "The Terraform resource type")
	}
}
