//go:build cluster

package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/kubetest"
)

const clusterSignOn = `
apiVersion: setpoint.dev/v1
kind: IdentityProvider
metadata: {name: cluster}
spec: {issuer: %q, audience: setpoint, signIn: false, jwks: %q}
---
apiVersion: setpoint.dev/v1
kind: RoleBinding
metadata: {name: deployer}
spec: {identityProvider: cluster, when: 'claims.sub == %q', role: editor, namespaces: [default]}
`

func TestServiceAccountTokenIsAnIdentity(t *testing.T) {
	cluster, d := kubetest.New(t), startOwnDev(t)
	cluster.Run("create", "namespace", cluster.Namespace)
	cluster.Run("create", "serviceaccount", "deployer")
	cluster.Run("create", "serviceaccount", "other")
	var discovery struct{ Issuer string }
	err := json.Unmarshal([]byte(cluster.Run("get", "--raw", "/.well-known/openid-configuration")), &discovery)
	if err != nil {
		t.Fatal(err)
	}
	subject := "system:serviceaccount:" + cluster.Namespace + ":deployer"
	admin := newShell(t, "SETPOINT_SERVER="+d.server, "SETPOINT_TOKEN="+d.token)
	keys := cluster.Run("get", "--raw", "/openid/v1/jwks")
	admin.expect(true, fmt.Sprintf(clusterSignOn, discovery.Issuer, keys, subject), "apply --wait -f -")
	job := func(account, audience string) shell {
		path := filepath.Join(t.TempDir(), "token")
		token := cluster.Run("create", "token", account, "--audience", audience)
		if err := os.WriteFile(path, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
		return newShell(t, "SETPOINT_SERVER="+d.server, "SETPOINT_TOKEN_FILE="+path)
	}

	deployer := job("deployer", "setpoint")
	deployer.expect(true, settingsMap, "apply -f -", "created")
	admin.runs("audit configmap/settings", "cluster:"+subject)
	deployer.fails("get configmaps -n other", "may not")
	job("other", "setpoint").fails("get configmaps", "no RoleBinding matches")
	job("deployer", "vault").fails("get configmaps", `the audience "vault"`)
	admin.runs("delete rolebinding/deployer")
	deployer.fails("get configmaps", "no RoleBinding matches")
}
