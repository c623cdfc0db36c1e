package compose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/libs/provider"
)

const testSchema = `{"type": "object", "properties": {
	"n": {"type": "integer"}, "text": {"type": "string"}, "on": {"type": "boolean"}, "free": {"type": "object"},
	"rules": {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}},
	"open": {"properties": {"a": {}}, "additionalProperties": true},
	"either": {"properties": {"a": {}}, "oneOf": [{"properties": {"b": {}}}]}}}`

func kind(name string) provider.KindName { return provider.KindName{APIVersion: "v1", Kind: name} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encode(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	return strings.TrimSpace(must(&text, encoder.Encode(v)).String())
}

func fromYAML(text string) (v any) {
	err := yaml.Unmarshal([]byte(text), &v)
	return must(v, err)
}

func define(config string) (*composition, error) {
	return compile(must(newLanguage()), provider.KindDefinition{
		Schema: []byte(testSchema), Config: []byte(encode(fromYAML(config))),
		Children: []provider.KindName{kind("A"), kind("B")}, Related: []provider.KindName{kind("Other")},
	})
}

// entry returns an element of resources. The arguments are the contents of YAML flow mappings, without
// braces.
func entry(id, kind, name, spec string, rest ...string) string {
	return fmt.Sprintf("\n- {id: %s, template: {apiVersion: v1, kind: %s, metadata: {name: %q}, spec: {%s}}, %s}",
		id, kind, name, spec, strings.Join(rest, ", "))
}

// rig is a parent named app, with the resources that it can see.
type rig struct {
	t                 *testing.T
	composition       *composition
	spec              string
	children, related []provider.Object
}

func newRig(t *testing.T, config string) *rig {
	t.Helper()
	c, err := define(config)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, composition: c, spec: "{}"}
}

// stored returns "KIND/NAME" as made by an id, with a status in YAML.
func stored(name, id string, ready bool, status string) provider.Object {
	kindName, name, _ := strings.Cut(name, "/")
	o := provider.Object{KindName: kind(kindName), Name: name, Ready: ready, Labels: map[string]string{idLabel: id}}
	o.Manifest = []byte(encode(object{"metadata": object{"name": name}, "status": fromYAML(status)}))
	return o
}

func (r *rig) with(children ...provider.Object) *rig {
	r.children = slices.Clone(children)
	return r
}

// try syncs until the stored children match their templates. Later Syncs do not change them.
func (r *rig) try() (provider.Desired[object], error) {
	for {
		desired, err := r.syncOnce()
		settled := true
		for _, child := range desired.Children {
			for i, o := range r.children {
				if o.KindName == child.KindName && o.Name == child.Name && o.Annotations == nil && !child.Keep {
					r.children[i].Annotations = child.Annotations
					settled = false
				}
			}
		}
		if settled {
			return desired, err
		}
	}
}

func (r *rig) syncOnce() (provider.Desired[object], error) {
	parent := &provider.Parent[object, object]{Children: r.children}
	parent.Manifest = []byte(
		`{"metadata": {"name": "app", "namespace": "default", "resourceVersion": "7"}, "spec": ` + r.spec + `}`)
	return r.composition.syncWith(r.t.Context(), parent, func(s provider.Selection) (found []provider.Object) {
		for _, o := range r.related {
			if o.Name == s.Name || s.Name == "" && (s.Labels == "" || s.Labels == o.Labels[idLabel]) {
				found = append(found, o)
			}
		}
		return found
	})
}

// gives checks the children, each as "a/x SPEC needs [0]" or "a/x kept for b/y".
func (r *rig) gives(want ...string) provider.Desired[object] {
	r.t.Helper()
	desired, err := r.try()
	if err != nil {
		r.t.Fatal(err)
	}
	var got []string
	for _, child := range desired.Children {
		line := shortName(child.KindName, child.Name) + " " + encode(child.Spec)
		if child.Keep {
			line = shortName(child.KindName, child.Name) + " kept for " + child.WaitingFor
		}
		if len(child.Needs) > 0 {
			line += fmt.Sprint(" needs ", child.Needs)
		}
		got = append(got, line)
	}
	equal(r.t, strings.Join(got, "\n"), strings.Join(want, "\n"))
	return desired
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func fails(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not mention %q: %v", word, err)
		}
	}
}
