package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
)

const yardVersion = "yard.terraform.setpoint.dev/v1"

// yardPlugin builds test/yard, a plugin of protocol 6.
var yardPlugin = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(filepath.Dir(releaseBinary), "terraform-provider-yard_v1.2.3")
	if out, err := exec.Command("go", "build", "-o", binary, "../testplugin").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the plugin: %w\n%s", err, out)
	}
	return binary, nil
})

// startBridge serves and registers the Terraform bridge.
func (w *world) startBridge(flags []string, env ...string) *stack.Process {
	w.t.Helper()
	p, err := w.Serve(w.t.Context(), append([]string{"provider", "terraform", fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort())}, flags...), env...)
	w.check(err)
	w.check(w.Register(w.t.Context(), "terraform", p.Address))
	return p
}

// startYard serves the plugin, with a mapping that lets no absence wait, and whatever else is given for it.
func (w *world) startYard(mapping string, flags []string, env ...string) *stack.Process {
	w.t.Helper()
	plugin, err := yardPlugin()
	w.check(err)
	file := filepath.Join(w.t.TempDir(), "yard.yaml")
	w.check(os.WriteFile(file, []byte("plugin: yard\ngrace: 0s\n"+mapping), 0o600))
	return w.startBridge(append([]string{"--plugin", plugin, "--mapping", file}, flags...), env...)
}

// yard is the folder of one of the plugin's configurations.
type yard struct {
	w         *world
	name, dir string
}

func (w *world) newYard(name string) *yard {
	w.t.Helper()
	y := &yard{w, name, w.t.TempDir()}
	w.apply(y.config(""))
	return y
}

func (y *yard) config(more string) string {
	return managed(yardVersion, "ProviderConfig", y.name, fmt.Sprintf("endpoint: %q, %s", y.dir, more))
}

func (y *yard) crate(name, forProvider, more string) string {
	return managed(yardVersion, "Crate", name, fmt.Sprintf("providerConfigRef: {name: %s}, forProvider: {%s}, %s", y.name, forProvider, more))
}

func (y *yard) put(name, content string) {
	y.w.t.Helper()
	y.w.check(os.WriteFile(filepath.Join(y.dir, "new"), []byte(content), 0o600))
	y.w.check(os.Rename(filepath.Join(y.dir, "new"), filepath.Join(y.dir, name)))
}

func (y *yard) remove(name string) {
	y.w.t.Helper()
	y.w.check(os.Remove(filepath.Join(y.dir, name)))
}

// ids returns those of the things that exist.
func (y *yard) ids() string {
	files, _ := filepath.Glob(filepath.Join(y.dir, "*.json"))
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".json")
	}
	return strings.Join(files, " ")
}

func (y *yard) read(id string) (fields map[string]json.RawMessage) {
	y.w.t.Helper()
	text, err := os.ReadFile(filepath.Join(y.dir, id+".json"))
	y.w.check(err)
	y.w.check(json.Unmarshal(text, &fields))
	return fields
}

// has returns a function that gives some of a thing's fields, as JSON.
func (y *yard) has(id string, names ...string) func() string {
	return func() string {
		var values []string
		for _, name := range names {
			values = append(values, string(y.read(id)[name]))
		}
		return strings.Join(values, " ")
	}
}

// set changes a thing by hand.
func (y *yard) set(id, name, value string) {
	y.w.t.Helper()
	fields := y.read(id)
	fields[name] = json.RawMessage(value)
	text, err := json.Marshal(fields)
	y.w.check(err)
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
	return fmt.Sprintf("%d created, %d updated, %d deleted", len(y.journal("create")), len(y.journal("update")), len(y.journal("delete")))
}

// pid returns that of the latest process of this configuration.
func (y *yard) pid() int {
	y.w.t.Helper()
	starts := y.journal("start")
	pid, err := strconv.Atoi(strings.Fields(starts[len(starts)-1])[0])
	y.w.check(err)
	return pid
}

func (w *world) awaitExit(pid int) {
	w.t.Helper()
	w.eventually("the plugin's process", "gone", func() string {
		// Where nothing reaps an orphan, it stays a zombie.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return pick(syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z "), "gone", "there")
	})
}

func (w *world) idOf(name string) string {
	w.t.Helper()
	return w.get(name).GetMetadata().GetAnnotations()["setpoint.dev/external-name"]
}

// conditions returns a function that gives Synced and Ready.
func (w *world) conditions(name string) func() string {
	return func() string {
		r := w.get(name)
		return "Synced=" + client.ConditionOf(r, "Synced").Status + " Ready=" + client.ConditionOf(r, "Ready").Status
	}
}

// neverShows fails if a secret is in the store, as text, or in a log.
func (w *world) neverShows(secrets ...string) {
	w.t.Helper()
	places := map[string]string{
		"the store":      query(w.t, w.DatabaseURL, "SELECT database_to_xml(true, false, '')::text || (SELECT string_agg(encode(record, 'escape'), '') FROM resources)"),
		"the events":     w.run("events"),
		"the change log": w.decompressed(),
	}
	for _, p := range w.Processes {
		places[p.LogFile] = string(p.Log())
	}
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				w.t.Errorf("%s shows the secret %q", place, secret)
			}
		}
	}
}
