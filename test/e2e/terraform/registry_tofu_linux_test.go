//go:build terraform

package terraform_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/setpoint/setpoint/internal/testkit/registrytest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestRealPluginRegistryIsOneThatOpenTofuAccepts(t *testing.T) {
	t.Parallel()
	for _, through := range []string{"registry", "mirror"} {
		t.Run(through, func(t *testing.T) {
			t.Parallel()
			sp := e2e.Start(t)
			registry, env := startRegistry(sp)
			project := &tofu{sp: sp, dir: t.TempDir()}
			lock := filepath.Join(project.dir, ".terraform.lock.hcl")
			flags := []string{"--plugin-lock-file", lock}
			source, settings, verdict := registry.Host+"/acme/yard", "", "(signed, key ID"
			if through == "mirror" {
				flags = append(flags, "--plugin-mirror", registry.Mirror)
				source, verdict = registrytest.MirroredHost+"/acme/yard", "(verified checksum)"
				settings = fmt.Sprintf("provider_installation {\n  network_mirror {\n    url = %q\n  }\n}\n", registry.Mirror)
			}
			project.write("tofurc", settings)
			project.write("main.tf.json",
				fmt.Sprintf(`{"terraform": {"required_providers": {"yard": {"source": %q, "version": "1.2.3"}}}}`, source))
			tofuInit := exec.CommandContext(t.Context(), toolPath(sp, "terraform/bin/tofu"), "init", "-no-color")
			tofuInit.Dir = project.dir
			tofuInit.Env = append(env, "HOME="+project.dir, "TF_CLI_CONFIG_FILE="+filepath.Join(project.dir, "tofurc"))
			out, err := tofuInit.CombinedOutput()
			if err != nil {
				t.Fatalf("tofu init: %v\n%s", err, out)
			}
			sp.Mentions(string(out), verdict)

			with := func(version string) []string {
				return append([]string{"--plugin", source + "@" + version, "--plugin-cache", t.TempDir()}, flags...)
			}
			refusal := func(version string) string {
				args := append([]string{"serve", "provider", "terraform"}, with(version)...)
				p, err := stack.Launch(t.Context(), sp.Binary, filepath.Join(t.TempDir(), "log"), args, slices.Concat(sp.Env, env))
				if err == nil {
					p.Kill()
					t.Fatalf("the bridge has started with %s", version)
				}
				return err.Error()
			}
			startBridge(sp, with("1.2.3"), env...)
			if through == "registry" {
				// A lock file that was written on another platform has only zh: hashes for this one.
				project.write(".terraform.lock.hcl", regexp.MustCompile(`"h1:.*`).ReplaceAllString(fileText(lock)(), ""))
				startBridge(sp, with("1.2.3"), env...)
			}
			sp.Mentions(refusal("1.10.0"), "at 1.2.3, not 1.10.0")
			registry.Publish(registrytest.Zip(t, registrytest.Program, "another program"), packet.Config{})
			sp.Mentions(refusal("1.2.3"), "none of the lock file's hashes")
		})
	}
}
