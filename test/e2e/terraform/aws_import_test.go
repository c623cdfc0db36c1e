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
