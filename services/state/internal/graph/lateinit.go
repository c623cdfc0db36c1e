package graph

import (
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// LateValues returns the members of r's forProvider that late initialisation put there.
func LateValues(r *store.Record) (map[string]any, error) {
	if r.GetDeclaredSpec() == "" {
		return nil, nil
	}
	_, shown, err := catalog.ParseSpec(r.GetResource().GetSpec())
	if err != nil {
		return nil, err
	}
	_, declared, err := catalog.ParseSpec(r.GetDeclaredSpec())
	for name := range declared {
		delete(shown, name)
	}
	return shown, err
}

// SetSpec gives r, which has yet to be Put, a declared spec, and shows in it those
// of the late values whose fields are not declared and never were.
//
// They are only shown. Were they sent to the provider, adopting a thing would start
// to manage every field of it.
func SetSpec(r *store.Record, declared string, late map[string]any) error {
	if r.Resource.Spec, r.DeclaredSpec = declared, ""; len(late) == 0 {
		return nil
	}
	spec, forProvider, err := catalog.ParseSpec(declared)
	if err != nil {
		return err
	}
	for name, value := range late {
		if _, given := forProvider[name]; !given && !slices.Contains(r.GetForsaken(), name) {
			forProvider[name] = value
		}
	}
	// The spec must stay one that can be exported and applied.
	if shown := jsondoc.Encode(spec); shown != declared && len(shown) < limits.ResourceBytes*9/10 {
		r.Resource.Spec, r.DeclaredSpec = shown, declared
	}
	return nil
}
