//go:build terraform && aws

package terraform_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/setpoint/setpoint/test/e2e"
)

// lambdaArchive returns the path of a function's code.
func lambdaArchive(sp *e2e.Setpoint) string {
	file, err := os.Create(filepath.Join(sp.T.TempDir(), "function.zip"))
	sp.Must(err)
	archive := zip.NewWriter(file)
	sp.Must(archive.AddFS(fstest.MapFS{"main.py": {Data: []byte("def handle(event, context): pass\n")}}))
	sp.Must(archive.Close())
	sp.Must(file.Close())
	return file.Name()
}

func TestAWSMovesFromOpenTofuAndBack(t *testing.T) {
	for name, withConfig := range map[string]bool{"with its configuration": true, "with only its state": false} {
		t.Run(name, func(t *testing.T) {
			sp := e2e.Start(t, "SETPOINT_POLL=8s")
			cloud, plugins := newMoto(sp), []string{toolPath(sp, "aws/plugins"), toolPath(sp, "terraform/plugins")}
			startBridge(sp, []string{"--plugin", plugins[0], "--plugin", plugins[1]})
			if !withConfig {
				sp.Apply(cloud.config("region: us-east-1"))
			}
			m := newMigration(sp, "shop", fmt.Sprintf(`{"endpoint": %q, "code": %q}`, cloud.viaURL, lambdaArchive(sp)),
				plugins...)
			m.run("apply", "-auto-approve")
			// The emulator completes some values after a create.
			m.run("apply", "-auto-approve")
			m.run("plan", "-detailed-exitcode")
			password, writes := m.attribute("random_password", "result"), len(cloud.written())

			written := m.takeOver(withConfig)
			m.forget()
			sp.Equal("the writes of the takeover", fmt.Sprint(cloud.written()[writes:]), "[]")
			sp.Lacks("the manifests", written, password, "dummy-aws-key")
			neverShows(sp, password)
			// The BucketVersioning manages this, and the two would undo each other's updates.
			sp.Lacks("the bucket", sp.Get("bucket/assets").GetSpec(), "versioning")
			if withConfig {
				sp.Mentions(written, "$join", "$json", "kind: CallerIdentity", "name: west", "deletionPolicy: Orphan")
				sp.Mentions(sp.Field("bucketpolicy/assets", ".spec.forProvider.policy"), "bucket/assets")
				sp.Mentions(sp.Field("policy.iam/assets", ".spec.forProvider.policy"), "bucket/assets")
			}

			tags := cloud.tag("shop-assets")()
			cloud.setTag("shop-assets", "by-hand")
			sp.Run("reconcile", "bucket/assets")
			sp.Eventually("the bucket's tags", fmt.Sprint(len(tags)), func() string {
				return fmt.Sprint(len(cloud.tag("shop-assets")()))
			})
			sp.Run("wait", "--for=condition=UpToDate", "bucket/assets")
			m.handBack(36)
		})
	}
}

func TestAWSImportIsRepeatedAfterAnApplyUnderAnAlias(t *testing.T) {
	sp, cloud := startWithAWS(t)
	sp.Apply(cloud.config("region: us-east-1"))
	arn, out := cloud.query("sns", "CreateTopic&Name=events-x7k2", "TopicArn"), t.TempDir()
	importAs := func(name string) string {
		return sp.RunWithInput(fmt.Sprintf(`{"version": 4, "lineage": "6f1d2c3a", "resources": [{"mode": "managed",
			"type": "aws_sns_topic", "name": %q, "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]",
			"instances": [{"attributes": {"id": %q, "arn": %[2]q, "name": "events-x7k2"}}]}]}`, name, arn),
			"import", "terraform", "--state", "-", "--out", out)
	}
	importAs("events")
	sp.Run("apply", "-f", out, "--wait")
	sp.Apply(`{apiVersion: sns.aws.m.upbound.io/v1beta1, kind: Topic, spec: {forProvider: {}},
		metadata: {name: events, labels: {terraform.setpoint.dev/lineage: 6f1d2c3a},
		annotations: {terraform.setpoint.dev/address: aws_sns_topic.events, crossplane.io/external-name: events-x7k2}}}`,
		"--wait")
	sp.Mentions(importAs("moved"), "0 resources are observed, and 1 were taken over before")
	sp.Apply(aws("iam", "User", "reader",
		"forProvider: {tags: {topic: {$from: snstopic/events, path: status.atProvider.arn}}}"), "--wait")
	sp.Equal("the value of a reference by the kind's own short name",
		cloud.query("iam", "ListUserTags&UserName=reader", "Value"), arn)
	expectEmptyPlan(sp, out)
	sp.Run("apply", "-f", out, "--wait")
	sp.Equal("the writes", fmt.Sprint(cloud.written()), "[CreateUser]")
}
