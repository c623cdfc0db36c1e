package spelling

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

const resolveAlways = "Always"

type policy struct{ Resolve, Resolution string }

type ref struct {
	Name, Namespace string
	Policy          policy
}

type secretRef struct{ Name, Namespace, Key string }

type selector struct {
	MatchLabels        map[string]string
	MatchControllerRef bool
	Namespace          string
	Policy             policy
}

const policySchema = `{"type": "object", "additionalProperties": false, "properties": {
	"resolve": {"enum": ["Always", "IfNotPresent"]}, "resolution": {"enum": ["Required", "Optional"]}}}`

var (
	refSchema = objectSchema(`"required": ["name"], "properties": {
		"name": {"type": "string"}, "namespace": {"type": "string"}, "policy": ` + policySchema + `}`)
	secretRefSchema = objectSchema(`"required": ["name"], "properties": {
		"name": {"type": "string"}, "namespace": {"type": "string"}, "key": {"type": "string"}}`)
	selectorSchema = objectSchema(`"properties": {
		"matchLabels": {"type": "object", "additionalProperties": {"type": "string"}, "maxProperties": 64},
		"matchControllerRef": {"type": "boolean"}, "namespace": {"type": "string"}, "policy": ` + policySchema + `}`)
)

func objectSchema(keywords string) func() (*schema.Schema, error) {
	return sync.OnceValues(func() (*schema.Schema, error) {
		return schema.Compile(`{"type": "object", "additionalProperties": false, ` + keywords + `}`)
	})
}

// parse fills in a struct from a value, and reports whether that matches its schema.
func (t *Translation) parse(path string, v any, compiled func() (*schema.Schema, error), into any) bool {
	s, err := compiled()
	if err != nil {
		panic(err) // The schemas are constants.
	}
	problems := s.Check(v, nil)
	for _, p := range problems {
		t.refuse(fieldpath.Join(path, p.Path), p.Problem)
	}
	return len(problems) == 0 && json.Unmarshal([]byte(jsondoc.Encode(v)), into) == nil
}

// check records a problem with a member of the object at a path, unless the problem is "".
func (t *Translation) check(path, member, problem string) {
	if problem != "" {
		t.refuse(fieldpath.Join(path, member), problem)
	}
}

func (t *Translation) checkNamespace(path, namespace string) {
	if namespace != "" {
		t.check(path, "namespace", names.NamespaceProblem(namespace))
	}
}

func (t *Translation) checkResolution(path string, p policy) {
	if p.Resolution == "Optional" {
		t.check(path, "policy.resolution", "cannot be Optional, because a resource always waits for what it refers to")
	}
}

func (t *Translation) parseRef(path string, v any) (r ref) {
	if t.parse(path, v, refSchema, &r) {
		t.check(path, "name", names.Problem(r.Name))
		t.checkNamespace(path, r.Namespace)
		t.checkResolution(path, r.Policy)
	}
	return r
}

func (t *Translation) parseSecretRef(path string, v any, needsKey bool) (r secretRef) {
	if !t.parse(path, v, secretRefSchema, &r) {
		return r
	}
	t.check(path, "name", names.Problem(r.Name))
	t.checkNamespace(path, r.Namespace)
	switch {
	case needsKey && r.Key == "":
		t.check(path, "key", "is required")
	case needsKey:
		t.check(path, "key", names.SecretKeyProblem(r.Key))
	case r.Key != "":
		t.check(path, "key", "does not apply here, since the field is a map that takes all the keys of the Secret")
	}
	return r
}

func (t *Translation) parseSelector(path string, v any) (s selector) {
	if !t.parse(path, v, selectorSchema, &s) {
		return s
	}
	for _, name := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		problem := cmp.Or(names.QualifiedNameProblem(name), names.LabelValueProblem(s.MatchLabels[name]))
		t.check(path, fieldpath.Key("matchLabels", name), problem)
	}
	t.checkNamespace(path, s.Namespace)
	t.checkResolution(path, s.Policy)
	if s.Policy.Resolve == resolveAlways {
		t.check(path, "policy.resolve", "cannot be Always, because a selector stays with what it has chosen")
	}
	return s
}

func (s selector) stored(all bool) *storev1.Selector {
	return &storev1.Selector{Labels: s.MatchLabels, SameParent: s.MatchControllerRef, All: all}
}

// selectorName stands in a reference where the name would. It is never a valid name, and is the same only for equal
// selectors.
func selectorName(s *storev1.Selector) string {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(s.GetLabels())) {
		terms = append(terms, name+"="+s.GetLabels()[name])
	}
	if s.GetSameParent() {
		terms = append(terms, "sibling")
	}
	if s.GetAll() {
		terms = append(terms, "all")
	}
	return "?" + strings.Join(terms, ",")
}
