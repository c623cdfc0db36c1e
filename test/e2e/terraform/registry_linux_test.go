// Only on Linux does SSL_CERT_FILE make a program trust the test's registry.

package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/registrytest"
	"github.com/setpoint/setpoint/test/e2e"
)

// startRegistry publishes the test plugin behind a token, and returns the variables with which to reach it.
func startRegistry(sp *e2e.Setpoint) (registry *registrytest.Server, env []string) {
	program, err := os.ReadFile(yardPlugin(sp.T))
	sp.Must(err)
	registry = registrytest.Start(sp.T, registrytest.Zip(sp.T, registrytest.Program, string(program)))
	registry.RequireToken("registry-token")
	return registry, []string{
		"SSL_CERT_FILE=" + registry.CAFile, "TF_TOKEN_" + strings.ReplaceAll(registry.Host, ".", "_") + "=registry-token",
	}
}

func TestPluginsByName(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	registry, env := startRegistry(sp)
	userCache := t.TempDir()
	env = append(env, "XDG_CACHE_HOME="+userCache)
	fromRegistry := []string{"--plugin", registry.Host + "/acme/yard@1.2.3"}
	fromMirror := []string{"--plugin", registrytest.MirroredHost + "/acme/yard@1.2.3", "--plugin-mirror", registry.Mirror}
	startBridge(sp, fromRegistry, env...)
	startBridge(sp, fromMirror, env...)

	registry.Close()
	cache := "--plugin-cache=" + filepath.Join(userCache, "setpoint", "plugins")
	startBridge(sp, append(fromRegistry, cache), "XDG_CACHE_HOME="+t.TempDir())
	y := newYard(sp, "default")
	sp.Apply(y.crate("apples", "material: oak", ""), "--wait")
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")
	neverShows(sp, "registry-token")
}
