//go:build cluster

package dev_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/kubetest"
)

func TestClusterGetsSecretsAsTheirPageSays(t *testing.T) {
	cluster := kubetest.New(t)
	page := cluster.InOwnNamespace(withoutSection(t, read(t, appSecretsPage), "In Vault"))
	example := cluster.InOwnNamespace(read(t, checkout+"/examples/kubernetes.yaml"))
	commands := []typed{{command: "export KUBECONFIG='" + cluster.Kubeconfig + "'"}}
	commands = append(commands, session(appSecretsPage, page)...)
	get := "kubectl -n " + cluster.Namespace + " get "
	follow(t, append(commands,
		typed{command: "setpoint apply --wait -f - <<'EOF'\n" + strings.TrimSpace(example) + "\nEOF"},
		typed{get + "secret storefront-login -o 'jsonpath={.data.pgpass}' | base64 -d",
			[]string{"*:*:*:app_default_storefront_…:…"}},
		typed{get + "configmap storefront-settings -o 'jsonpath={.data.EVENT_STREAM}'",
			[]string{"app_default_storefront_…"}},
	))
}
