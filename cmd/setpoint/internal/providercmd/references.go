package providercmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/configmap"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// find returns the resource that "role/app" or "role.postgres.setpoint.dev/app" names.
func (m *manifests) find(ref string) (*apiv1.Resource, error) {
	kind, name, _ := strings.Cut(ref, "/")
	spelled := strings.ToLower(kind) + "/" + name
	for _, r := range input.Resources(m.documents) {
		if spelled == manifest.ShortName(r) || spelled == manifest.FullName(r) {
			return r, nil
		}
	}
	return nil, fmt.Errorf("%s is not in the files; add it, or spell it as KIND/NAME with the kind in the singular", ref)
}

// caseName returns the name by which providertest knows a resource.
func caseName(r *apiv1.Resource) string {
	return strings.ToLower(r.GetKind()) + "/" + r.GetMetadata().GetName()
}

func (m *manifests) findManaged(ref string) (*apiv1.Resource, error) {
	r, err := m.find(ref)
	if err == nil && !isManaged(r) {
		err = fmt.Errorf("%s is not a managed resource", ref)
	}
	return r, err
}

// fill replaces references to Secrets and ConfigMaps in v with their values, and rewrites the others for providertest.
func (m *manifests) fill(v any) (_ any, err error) {
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = m.fill(v[i])
		}
	case map[string]any:
		if from, isReference := v["$from"]; isReference {
			return m.follow(fmt.Sprint(from), v)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key], err = m.fill(v[key]); err != nil {
				break
			}
		}
	}
	return v, err
}

func (m *manifests) follow(from string, reference map[string]any) (any, error) {
	if r, err := m.find(from); err == nil && manifest.HasKeys(r) {
		return m.take(r, reference["key"])
	}
	r, err := m.findManaged(from)
	reference["$from"] = caseName(r)
	return reference, err
}

// take returns the value of a key of a Secret or a ConfigMap, or all its values if the key is nil.
func (m *manifests) take(r *apiv1.Resource, key any) (any, error) {
	spec, err := configmap.Parse(r.GetSpec())
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for name, raw := range r.GetData() {
		values[name] = string(raw)
	}
	for _, texts := range []map[string]string{r.GetStringData(), spec.Data} {
		for name, text := range texts {
			values[name] = text
		}
	}
	for name, value := range values {
		if isSecret(r) && (key == nil || key == name) {
			m.revealed = append(m.revealed, fmt.Sprint(value))
		}
	}
	if key == nil {
		return values, nil
	}
	if value, found := values[fmt.Sprint(key)]; found {
		return value, nil
	}
	return nil, fmt.Errorf("%s has no key %q", manifest.ShortName(r), key)
}
