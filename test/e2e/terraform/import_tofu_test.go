//go:build terraform

package terraform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/test/e2e"
)

// migration is a root module that moves from OpenTofu to Setpoint and back.
type migration struct {
	*tofu
	// mirrors has the folders of the plugins, and manifests the folder that the import writes.
	mirrors   []string
	manifests string
}

// newMigration copies a root module from testdata, and gives its variables the values of a JSON object.
func newMigration(sp *e2e.Setpoint, module, variables string, mirrors ...string) *migration {
	m := &migration{tofu: &tofu{sp: sp, dir: sp.T.TempDir()}, mirrors: mirrors, manifests: sp.T.TempDir()}
	sp.Must(os.CopyFS(m.dir, os.DirFS(filepath.Join("testdata", module))))
	m.write("terraform.tfvars.json", variables)
	m.initialize(m.tofu)
	return m
}

func (m *migration) initialize(o *tofu) {
	arguments := []string{"init"}
	for _, mirror := range m.mirrors {
		arguments = append(arguments, "-plugin-dir", mirror)
	}
	o.write("tofurc", "")
	o.run(arguments...)
}

// takeOver imports the state, and applies the manifests once their plan is empty. It returns what the files say.
func (m *migration) takeOver(withConfig bool) string {
	sp := m.sp
	sp.T.Helper()
	state := m.run("state", "pull")
	arguments := []string{"import", "terraform", "--state", "-", "--out", m.manifests}
	if withConfig {
		arguments = append(arguments, "--config", m.dir)
	}
	sp.RunWithInput(string(state), arguments...)
	written := folderText(sp, m.manifests)
	sp.T.Cleanup(func() {
		if sp.T.Failed() {
			sp.T.Logf("the import wrote:\n%s", written)
		}
	})
	expectEmptyPlan(sp, m.manifests)
	sp.Run("apply", "-f", m.manifests, "--wait")
	sp.AwaitPolls(1)
	return written
}

// forget makes OpenTofu let go of the resources. It keeps only the file with the providers.
func (m *migration) forget() {
	m.sp.T.Helper()
	m.sp.Must(os.Rename(filepath.Join(m.manifests, "removed.tf"), filepath.Join(m.dir, "main.tf")))
	m.run("apply", "-auto-approve")
	m.sp.Equal("what OpenTofu still has", string(m.run("state", "list")), "")
}

// handBack exports the resources, and checks that OpenTofu plans no change to them.
func (m *migration) handBack(count int) {
	m.sp.T.Helper()
	back := &tofu{sp: m.sp, dir: m.sp.T.TempDir()}
	m.sp.Mentions(m.sp.Run("export", "terraform", "--out", back.dir), fmt.Sprint(count, " resources are exported"))
	m.initialize(back)
	back.run("plan", "-no-color", "-detailed-exitcode")
}

// attribute returns an attribute of the first instance of a resource in OpenTofu's state.
func (m *migration) attribute(resourceType, name string) string {
	return gjson.GetBytes(m.run("state", "pull"),
		fmt.Sprintf(`resources.#(type==%q).instances.0.attributes.%s`, resourceType, name)).Str
}

func TestRealPluginsMoveFromOpenTofuAndBack(t *testing.T) {
	t.Parallel()
	for name, withConfig := range map[string]bool{"with its configuration": true, "with only its state": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sp := e2e.Start(t, "SETPOINT_POLL=1s")
			server, plugins := e2e.NewPostgres(t), toolPath(sp, "terraform/plugins")
			startBridge(sp, []string{"--plugin", plugins})
			config, settings := postgresqlPlugin(sp, server)
			if !withConfig {
				sp.Apply(config)
			}
			files := t.TempDir()
			m := newMigration(sp, "services", fmt.Sprintf(`{"server": %s, "files": %q}`, settings, files), plugins)
			m.run("apply", "-auto-approve")
			password, key := m.attribute("random_password", "result"), m.attribute("tls_private_key", "private_key_pem")
			secrets := []string{password, strings.Split(key, "\n")[1], gjson.Get(settings, "password").Str}
			statements, before := len(server.Statements()), folderText(sp, files)

			written := m.takeOver(withConfig)
			m.forget()
			sp.Equal("the statements of the takeover", fmt.Sprint(server.Statements()[statements:]), "[]")
			sp.Equal("the files after the takeover", folderText(sp, files), before)
			sp.Lacks("the manifests", written, secrets...)
			neverShows(sp, secrets...)
			if withConfig {
				sp.Equal("the password", sp.Get("secret/login-orders.random-password.connection").GetStringData()["result"],
					password)
			}

			server.SQL("ALTER ROLE orders CONNECTION LIMIT 1")
			sp.Eventually("the limit", "5", server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'orders'"))
			if withConfig {
				sp.Must(os.Remove(filepath.Join(files, "url")))
				sp.Eventually("the files", before, func() string { return folderText(sp, files) })
				sp.Run("wait", "--for=condition=Ready", "file/url")
			}
			m.handBack(18)
		})
	}
}
