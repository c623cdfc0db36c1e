//go:build terraform

package terraform_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/test/e2e"
)

// toolPath returns a path among the programs that make has fetched.
func toolPath(sp *e2e.Setpoint, path string) string {
	sp.T.Helper()
	path = filepath.Join(os.Getenv("PLUGIN_TOOLS"), path)
	if _, err := os.Stat(path); err != nil {
		sp.T.Fatalf("run this through make test-terraform or make test-aws: %v", err)
	}
	return path
}

// tofu is an OpenTofu project, which the bridge is compared with.
type tofu struct {
	sp  *e2e.Setpoint
	dir string
	// providers is the JSON of its provider blocks.
	providers string
}

// newTofu runs init for plugins from a mirror.
func newTofu(sp *e2e.Setpoint, mirror, providers string, plugins ...string) *tofu {
	sp.T.Helper()
	o := &tofu{sp, sp.T.TempDir(), providers}
	var required []string
	for _, name := range plugins {
		required = append(required, fmt.Sprintf(`%q: {"source": "registry.terraform.io/hashicorp/%s"}`, name, name))
	}
	o.write("versions.tf.json",
		`{"terraform": {"required_providers": {`+strings.Join(required, ",")+`}}, "provider": `+providers+`}`)
	o.write("tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror))
	o.run("init")
	return o
}

func (o *tofu) write(name, content string) {
	o.sp.T.Helper()
	o.sp.Must(os.WriteFile(filepath.Join(o.dir, name), []byte(content), 0o600))
}

func (o *tofu) run(args ...string) []byte {
	o.sp.T.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(o.sp.T.Context(), toolPath(o.sp, "terraform/bin/tofu"), args...)
	cmd.Dir = o.dir
	cmd.Stderr = &stderr
	cmd.Env = []string{
		"HOME=" + o.dir, "TF_CLI_CONFIG_FILE=" + filepath.Join(o.dir, "tofurc"),
		"TF_IN_AUTOMATION=1", "AWS_EC2_METADATA_DISABLED=true",
	}
	out, err := cmd.Output()
	if err != nil {
		o.sp.T.Fatalf("tofu %s: %v\n%s%s", args[0], err, out, &stderr)
	}
	return out
}

// edit is one resource before and after a change. Its attributes are JSON members with the plugin's names. WHO in them
// is replaced by the tool's name, so that the two tools do not share external resources.
type edit struct {
	name, typeName, apiVersion, kind string
	before, after                    string
	// theirs has attributes for OpenTofu only, and ours for Setpoint only.
	theirs, ours string
}

var snakeKey = regexp.MustCompile(`"[a-z0-9_]+":`)

func camel(name string) string {
	return regexp.MustCompile(`_.`).ReplaceAllStringFunc(name, func(s string) string { return strings.ToUpper(s[1:]) })
}

// declare writes OpenTofu's configuration, and returns the same as manifests.
func (o *tofu) declare(edits []edit, attributes func(edit) string) (manifests string) {
	var blocks []string
	for _, e := range edits {
		blocks = append(blocks,
			fmt.Sprintf(`{%q: {%q: {%s}}}`, e.typeName, e.name, strings.ReplaceAll(e.theirs+attributes(e), "WHO", "tofu")))
		forProvider := snakeKey.ReplaceAllStringFunc(strings.ReplaceAll(e.ours+attributes(e), "WHO", "setpoint"), camel)
		manifests += e2e.Manifest(e.apiVersion, e.kind, e.name,
			"replacePolicy: Replace, deletionPolicy: Delete, forProvider: {"+forProvider+"}")
	}
	o.write("main.tf.json", `{"resource": [`+strings.Join(blocks, ",")+`]}`)
	return manifests
}

// comparePlans has both tools create the resources, and then compares their plans for the edits.
func (o *tofu) comparePlans(edits []edit) {
	sp := o.sp
	sp.Apply(o.declare(edits, func(e edit) string { return e.before }), "--wait")
	o.run("apply", "-auto-approve")
	manifests := o.declare(edits, func(e edit) string { return e.after })

	o.run("plan", "-out=plan")
	var theirs struct {
		Resources []struct {
			Name   string
			Change struct {
				Actions       []string
				Before, After map[string]any
				Unknown       map[string]json.RawMessage `json:"after_unknown"`
			}
		} `json:"resource_changes"`
	}
	sp.Must(json.Unmarshal(o.run("show", "-json", "plan"), &theirs))
	var ours struct {
		Steps []struct {
			Resource struct{ Name string }
			Action   string
			Changes  []struct{ Path string }
		}
	}
	sp.Must(json.Unmarshal([]byte(sp.RunWithInput(manifests, "plan", "-f", "-", "-o", "json")), &ours))
	got := map[string]string{}
	for _, step := range ours.Steps {
		changed := map[string]bool{}
		for _, c := range step.Changes {
			changed[c.Path[:strings.IndexAny(c.Path+".", ".[")]] = true
		}
		got[step.Resource.Name] = fmt.Sprint(step.Action, " ", slices.Sorted(maps.Keys(changed)))
	}
	sp.Equal("the number of OpenTofu's changes", fmt.Sprint(len(theirs.Resources)), fmt.Sprint(len(edits)))
	for _, r := range theirs.Resources {
		changed := map[string]bool{}
		for name, before := range r.Change.Before {
			if !reflect.DeepEqual(before, r.Change.After[name]) || strings.Contains(string(r.Change.Unknown[name]), "true") {
				changed[camel(name)] = true
			}
		}
		action := map[string]string{"no-op": "none", "update": "update", "delete": "replace"}[r.Change.Actions[0]]
		sp.Equal("the plan for "+r.Name, got[r.Name], fmt.Sprint(action, " ", slices.Sorted(maps.Keys(changed))))
		sp.T.Logf("%s: %s", r.Name, got[r.Name])
	}
}
