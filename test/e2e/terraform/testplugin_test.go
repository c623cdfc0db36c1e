package terraform_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/test/e2e"
)

const yardVersion = "yard.terraform.setpoint.dev/v1"

// yardPlugin builds test/testplugin, a plugin of protocol 6.
func yardPlugin(t *testing.T) string {
	t.Helper()
	return testbin.Build(t, "test/testplugin", "terraform-provider-yard_v1.2.3")
}

// startBridge serves and registers the Terraform bridge.
func startBridge(sp *e2e.Setpoint, flags []string, env ...string) *stack.Process {
	sp.T.Helper()
	p, err := sp.Serve(sp.T.Context(),
		append([]string{"provider", "terraform", fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort())}, flags...), env...)
	sp.Must(err)
	sp.Must(sp.Register(sp.T.Context(), "terraform", p.Address))
	return p
}

// startYard serves the test plugin through the bridge. The mapping is added to one that sets the grace period to zero.
func startYard(sp *e2e.Setpoint, mapping string, flags []string, env ...string) *stack.Process {
	sp.T.Helper()
	plugin := yardPlugin(sp.T)
	file := filepath.Join(sp.T.TempDir(), "yard.yaml")
	sp.Must(os.WriteFile(file, []byte("plugin: yard\ngrace: 0s\n"+mapping), 0o600))
	return startBridge(sp, append([]string{"--plugin", plugin, "--mapping", file}, flags...), env...)
}

// yard is one ProviderConfig of the test plugin. The plugin keeps its external resources as JSON files in dir.
type yard struct {
	sp        *e2e.Setpoint
	name, dir string
}

func newYard(sp *e2e.Setpoint, name string) *yard {
	sp.T.Helper()
	y := &yard{sp, name, sp.T.TempDir()}
	sp.Apply(y.config(""))
	return y
}

func (y *yard) config(more string) string {
	return e2e.Manifest(yardVersion, "ProviderConfig", y.name, fmt.Sprintf("endpoint: %q, %s", y.dir, more))
}

func (y *yard) crate(name, forProvider, more string) string {
	return e2e.Manifest(yardVersion, "Crate", name,
		fmt.Sprintf("providerConfigRef: {name: %s}, forProvider: {%s}, %s", y.name, forProvider, more))
}

func (y *yard) put(name, content string) {
	y.sp.T.Helper()
	y.sp.Must(os.WriteFile(filepath.Join(y.dir, "new"), []byte(content), 0o600))
	y.sp.Must(os.Rename(filepath.Join(y.dir, "new"), filepath.Join(y.dir, name)))
}

func (y *yard) remove(name string) {
	y.sp.T.Helper()
	y.sp.Must(os.Remove(filepath.Join(y.dir, name)))
}

// ids returns the IDs of the external resources that exist.
func (y *yard) ids() string {
	files, _ := filepath.Glob(filepath.Join(y.dir, "*.json"))
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".json")
	}
	return strings.Join(files, " ")
}

func (y *yard) read(id string) (fields map[string]json.RawMessage) {
	y.sp.T.Helper()
	text, err := os.ReadFile(filepath.Join(y.dir, id+".json"))
	y.sp.Must(err)
	y.sp.Must(json.Unmarshal(text, &fields))
	return fields
}

// has returns a function that returns some fields of an external resource, as JSON.
func (y *yard) has(id string, names ...string) func() string {
	return func() string {
		var values []string
		for _, name := range names {
			values = append(values, string(y.read(id)[name]))
		}
		return strings.Join(values, " ")
	}
}

// set changes a field of an external resource by hand.
func (y *yard) set(id, name, value string) {
	y.sp.T.Helper()
	fields := y.read(id)
	fields[name] = json.RawMessage(value)
	text, err := json.Marshal(fields)
	y.sp.Must(err)
	y.put(id+".json", string(text))
}

// journal returns the rest of the lines that start with a word.
func (y *yard) journal(word string) (lines []string) {
	text, _ := os.ReadFile(filepath.Join(y.dir, "journal"))
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, word+" "); ok {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}

func (y *yard) writes() string {
	return fmt.Sprintf("%d created, %d updated, %d deleted", len(y.journal("create")),
		len(y.journal("update")), len(y.journal("delete")))
}

// pid returns the ID of the latest plugin process for this ProviderConfig.
func (y *yard) pid() int {
	y.sp.T.Helper()
	starts := y.journal("start")
	pid, err := strconv.Atoi(strings.Fields(starts[len(starts)-1])[0])
	y.sp.Must(err)
	return pid
}

func awaitExit(sp *e2e.Setpoint, pid int) {
	sp.T.Helper()
	sp.Eventually("the plugin's process", "gone", func() string {
		// Where nothing reaps an orphan, it stays a zombie.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return e2e.Pick(syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z "), "gone", "there")
	})
}

func idOf(sp *e2e.Setpoint, name string) string {
	sp.T.Helper()
	return sp.Get(name).GetMetadata().GetAnnotations()["setpoint.dev/external-name"]
}

// conditionsOf returns a function that gives Synced and Ready.
func conditionsOf(sp *e2e.Setpoint, name string) func() string {
	return func() string {
		r := sp.Get(name)
		return "Synced=" + client.ConditionOf(r, "Synced").Status + " Ready=" + client.ConditionOf(r, "Ready").Status
	}
}

// neverShows fails if a secret is in the store, as text, or in a log.
func neverShows(sp *e2e.Setpoint, secrets ...string) {
	sp.T.Helper()
	places := map[string]string{
		"the store": e2e.Query(sp.T, sp.DatabaseURL,
			"SELECT database_to_xml(true, false, '')::text || (SELECT string_agg(encode(record, 'escape'), '') FROM resources)"),
		"the events":     sp.Run("events"),
		"the change log": sp.DecompressedLog(),
	}
	for _, p := range sp.Processes {
		places[p.LogFile] = string(p.Log())
	}
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				sp.T.Errorf("%s shows the secret %q", place, secret)
			}
		}
	}
}
