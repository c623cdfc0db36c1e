//go:build terraform

package terraform_test

import (
	"fmt"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

// vault is a Vault server in memory, with version 1 of the key-value store at kv/.
type vault struct {
	sp      *e2e.Setpoint
	address string
}

const vaultToken = "a-token-for-tests"

func startVault(sp *e2e.Setpoint) *vault {
	// Vault also listens on the next port.
	listen := fmt.Sprintf("127.0.0.1:%d", stack.FreePorts(2))
	v := &vault{sp, "http://" + listen}
	server := v.command("server", "-dev", "-dev-no-store-token", "-dev-root-token-id", vaultToken,
		"-dev-listen-address", listen)
	sp.Must(server.Start())
	sp.T.Cleanup(func() { _ = server.Wait() }) // The end of the test kills it.
	sp.EventuallyMentions("Vault", func() string { return v.run("secrets", "enable", "-version=1", "kv") }, "Success")
	return v
}

func (v *vault) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(v.sp.T.Context(), toolPath(v.sp, "vault-plugin/bin/vault"), args...)
	cmd.Env = []string{"HOME=" + v.sp.T.TempDir(), "VAULT_ADDR=" + v.address, "VAULT_TOKEN=" + vaultToken}
	return cmd
}

// run returns what a command prints, which is its error if it fails.
func (v *vault) run(args ...string) string {
	out, _ := v.command(args...).CombinedOutput()
	return strings.TrimSpace(string(out))
}

func TestRealPluginKeepsAVaultSecretThatSomeoneElseWrote(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=1h")
	v := startVault(sp)
	startBridge(sp, []string{"--plugin", toolPath(sp, "vault-plugin/plugins")})
	sp.Apply(e2e.Secret("token", vaultToken) + bridged("vault", "ProviderConfig", "default",
		fmt.Sprintf("address: %q, token: {$from: secret/token, key: password}", v.address)))

	for _, kind := range []string{"GenericSecret", "KvSecret"} {
		t.Run(kind, func(t *testing.T) {
			sp := sp.Subtest(t)
			name := strings.ToLower(kind)
			resource := name + "/" + name
			declare := func(value, spec string) string {
				return e2e.Secret(name, fmt.Sprintf(`{"key": %q}`, value)) + bridged("vault", kind, name,
					fmt.Sprintf("%sforProvider: {path: kv/%s, dataJson: {$from: secret/%[2]s, key: password}}", spec, name))
			}
			write := func(value string) { sp.Mentions(v.run("write", "kv/"+name, "key="+value), "Success") }
			value := func() string { return v.run("read", "-field=key", "kv/"+name) }
			isHeld := func(manifests string, flags ...string) {
				t.Helper()
				sp.Mentions(sp.RunFailing(manifests, append([]string{"apply", "-f", "-", "--wait"}, flags...)...),
					"did not write", "setpoint approve")
			}

			write("from-before")
			isHeld(declare("first-value", ""), "--adopt")
			sp.Equal("the adopted value", value(), "from-before")
			sp.Run("approve", resource, "--wait")
			sp.Apply(declare("second-value", ""), "--wait")
			sp.Equal("the value that replaced our own", value(), "second-value")

			write("written-by-hand")
			sp.RunFailing("", "reconcile", resource)
			sp.Mentions(sp.AwaitSynced(resource, "AwaitingApproval"), "did not write")
			isHeld(declare("third-value", ""))
			sp.Equal("the value after a drift check and an edit", value(), "written-by-hand")
			neverShows(sp, "written-by-hand")

			sp.Run("pause", resource)
			sp.Run("approve", resource)
			write("written-by-hand-again")
			sp.Run("resume", resource)
			sp.AwaitSynced(resource, "AwaitingApproval")
			sp.Equal("the value that was written after the approval", value(), "written-by-hand-again")

			// A value that has been declared is no longer someone else's.
			sp.Apply(declare("written-by-hand-again", ""), "--wait")
			sp.Apply(declare("fourth-value", ""), "--wait")
			sp.Equal("the value that replaced a declared one", value(), "fourth-value")

			sp.Apply(declare("fourth-value", "ignoreFields: [dataJson], "), "--wait")
			write("written-while-ignored")
			sp.Run("reconcile", resource)
			isHeld(declare("fourth-value", ""))
			sp.Equal("the value that was written while it was ignored", value(), "written-while-ignored")

			sp.RunWithInput(declare("fourth-value", ""), "delete", "-f", "-", "--delete-data")
			sp.Apply(declare("created-value", ""), "--wait")
			sp.Apply(declare("last-value", ""), "--wait")
			sp.Equal("the value that replaced the created one", value(), "last-value")
		})
	}

	for _, c := range []struct{ kind, path, forProvider, loss string }{
		{"KvSecretV2", "secret/versioned", "mount: secret, name: versioned", "did not write"},
		{"GenericSecret", "kv/unread", "path: kv/unread, disableRead: true", "cannot be read"},
	} {
		t.Run(c.path, func(t *testing.T) {
			sp := sp.Subtest(t)
			name := path.Base(c.path)
			declare := func(value string) string {
				return e2e.Secret(name, fmt.Sprintf(`{"key": %q}`, value)) + bridged("vault", c.kind, name,
					fmt.Sprintf("forProvider: {%s, dataJson: {$from: secret/%s, key: password}}", c.forProvider, name))
			}
			value := func() string { return v.run("kv", "get", "-field=key", c.path) }
			sp.Apply(declare("first-value"), "--wait")
			if c.kind == "KvSecretV2" {
				sp.Apply(declare("second-value"), "--wait")
				sp.Equal("the value that replaced our own", value(), "second-value")
			}
			v.run("kv", "put", c.path, "key=written-by-hand")
			sp.Mentions(sp.RunFailing(declare("third-value"), "apply", "-f", "-", "--wait"), c.loss)
			sp.Equal("the value after an edit", value(), "written-by-hand")
			sp.Apply(declare("fourth-value"), "--delete-data", "--wait")
			sp.Equal("the value after an edit with consent", value(), "fourth-value")
		})
	}
}
