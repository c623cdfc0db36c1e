package graph

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/fieldpath"
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/jsondoc"
	"github.com/setpoint/setpoint/internal/mask"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/services/state/internal/diff"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// TrackFields notes in r the fields that an edit from one spec to another starts and
// stops declaring. Until the resource is bound nothing has been written for it, so
// there is nothing to undo.
func TrackFields(r *store.Record, from, to string) error {
	if !Bound(r) {
		return nil
	}
	envelope, err := kinds.ParseEnvelope(from)
	if err != nil {
		return err
	}
	_, before, err := kinds.ParseSpec(from)
	if err != nil {
		return err
	}
	_, after, err := kinds.ParseSpec(to)
	if err != nil {
		return err
	}
	// A field that was only compared was never Setpoint's to put back.
	if !envelope.May(kinds.Update) && envelope.May(kinds.Observe) {
		before = nil
	}
	r.Removed = merge.Removed(r.GetRemoved(), before, after)
	r.Forsaken = slices.DeleteFunc(merge.Set(r.GetForsaken(), nil, slices.Collect(maps.Keys(before))), func(name string) bool {
		_, declared := after[name]
		return declared
	})
	// What was not managed may have changed since it was noted.
	managed := slices.Concat(leaves(before), r.GetRemoved())
	maps.DeleteFunc(r.GetFound(), func(path, _ string) bool { return !slices.Contains(managed, path) })
	s, err := status.Parse(r.GetResource().GetStatus())
	noteFound(r, slices.DeleteFunc(leaves(after), func(path string) bool { return slices.Contains(managed, path) }), string(s.AtProvider))
	return err
}

// NoteAdopted remembers what the declared fields of a thing hold as it is adopted.
func NoteAdopted(r *store.Record, atProvider string) error {
	_, declared, err := kinds.ParseSpec(store.Declared(r))
	noteFound(r, leaves(declared), atProvider)
	return err
}

func noteFound(r *store.Record, paths []string, atProvider string) {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED {
		r.Found = nil
		return
	}
	observed, _ := jsondoc.Parse(atProvider) // What was not observed has no values.
	for _, path := range paths {
		if v, _ := jsondoc.Follow(observed, path); v != nil && r.GetFound()[path] == "" && !mask.InURL(jsondoc.Encode(v)) {
			r.Found = merge.Map(r.GetFound(), nil, map[string]string{path: jsondoc.Encode(v)})
		}
	}
}

// leaves returns the paths of the single values in a forProvider.
func leaves(forProvider map[string]any) []string {
	var paths []string
	for _, change := range diff.Between("", nil, forProvider) {
		if change.GetAfter() != "{}" && change.GetPath() != "" {
			paths = append(paths, change.GetPath())
		}
	}
	return paths
}

// Restoring returns what a provider is told so that r's removed fields go back: a
// forProvider, and the paths that return to their defaults. A default is no safe
// value for an adopted thing, whose fields go back to what they were instead.
func Restoring(kind *kinds.Kind, r *store.Record, forProvider string, removed []string) (string, []string, error) {
	if len(removed) == 0 || r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED {
		return forProvider, removed, nil
	}
	spec, err := jsondoc.ParseObject(forProvider)
	if err != nil {
		return "", nil, err
	}
	var rest []string
	for _, path := range removed {
		// To reset an object would reach the members that were never declared.
		whole := slices.ContainsFunc(removed, func(other string) bool { return other != path && fieldpath.Within(other, path) })
		was, err := jsondoc.Parse(r.GetFound()[path])
		steps, _ := fieldpath.Parse(path)
		// What cannot change is still what it was.
		switch field := kind.ForProvider().Member(steps[0].Key); {
		case whole, field.Identity(), field.Immutable():
		case err == nil && was != nil:
			jsondoc.Put(spec, path, was)
		default:
			rest = append(rest, path)
		}
	}
	return jsondoc.Encode(spec), rest, nil
}
