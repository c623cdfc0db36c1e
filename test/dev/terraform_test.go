//go:build terraform

package dev_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

func TestRealPluginsDoAsTheirPageSays(t *testing.T) {
	const page = checkout + "/docs/guides/terraform.md"
	follow(t, session(page, read(t, page)),
		"--terraform-plugin", filepath.Join(os.Getenv("PLUGIN_TOOLS"), "terraform/plugins"))
}

func TestRealPluginsMoveAsTheirPageSays(t *testing.T) {
	const page = checkout + "/docs/guides/from-terraform.md"
	tools := filepath.Join(os.Getenv("PLUGIN_TOOLS"), "terraform")
	offline := typed{command: fmt.Sprintf("export PATH=%[1]q/bin:$PATH TF_CLI_ARGS_init=-plugin-dir=%[1]q/plugins", tools)}
	follow(t, append([]typed{offline}, session(page, read(t, page))...),
		"--terraform-plugin", filepath.Join(tools, "plugins"))
}

func TestRealPluginGivesVaultSecretsAsTheirPageSays(t *testing.T) {
	tools := filepath.Join(os.Getenv("PLUGIN_TOOLS"), "vault-plugin")
	// Vault also listens on the next port.
	listen := fmt.Sprintf("127.0.0.1:%d", stack.FreePorts(2))
	startVault := typed{command: fmt.Sprintf(`export PATH=$PATH:%q/bin VAULT_ADDR=http://%s VAULT_TOKEN=for-tests
		vault server -dev -dev-no-store-token -dev-root-token-id $VAULT_TOKEN -dev-listen-address %[2]s >vault.log 2>&1 &
		until vault secrets list | grep secret/ || ! kill -0 $!; do sleep 0.1; done`, tools, listen)}
	page := withoutSection(t, read(t, appSecretsPage), "In Kubernetes")
	follow(t, append([]typed{startVault}, session(appSecretsPage, page)...),
		"--terraform-plugin", filepath.Join(tools, "plugins"))
}
