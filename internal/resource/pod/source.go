package pod

import (
	"slices"
	"strings"
)

// The kinds of a Source.
const (
	Secret    = "secret"
	ConfigMap = "configmap"
)

// Source is a Secret or a ConfigMap in a Pod's namespace.
type Source struct{ Kind, Name string }

func (s Source) String() string { return s.Kind + "/" + s.Name }

// Source returns the Secret or the ConfigMap whose keys become variables, and whether it may be missing.
func (e EnvSource) Source() (source Source, optional bool) {
	switch {
	case e.SecretRef != nil:
		return Source{Secret, e.SecretRef.Name}, e.SecretRef.Optional
	case e.ConfigMapRef != nil:
		return Source{ConfigMap, e.ConfigMapRef.Name}, e.ConfigMapRef.Optional
	default:
		return Source{}, true
	}
}

// Key returns the key that gives the variable its value, with the Secret or the ConfigMap that has it. It is nil if
// the value comes from elsewhere.
func (v EnvVar) Key() (Source, *KeyRef) {
	switch from := v.ValueFrom; {
	case from != nil && from.SecretKeyRef != nil:
		return Source{Secret, from.SecretKeyRef.Name}, from.SecretKeyRef
	case from != nil && from.ConfigMapKeyRef != nil:
		return Source{ConfigMap, from.ConfigMapKeyRef.Name}, from.ConfigMapKeyRef
	default:
		return Source{}, nil
	}
}

// Sources returns the Secrets and ConfigMaps that the Pod reads, sorted and each once.
func (s Spec) Sources() (sources []Source) {
	add := func(source Source) {
		if source.Kind != "" {
			sources = append(sources, source)
		}
	}
	for _, c := range s.Containers {
		for _, v := range c.Env {
			source, _ := v.Key()
			add(source)
		}
		for _, from := range c.EnvFrom {
			source, _ := from.Source()
			add(source)
		}
	}
	for _, v := range s.Volumes {
		source, _ := v.Files()
		add(source)
	}
	slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(sources)
}
