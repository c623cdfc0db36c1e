// Package fields compares the fields of specs: which are immutable, which were removed and must be reset,
// and which came from a patch or from late initialisation.
package fields

import (
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// TrackRemoved notes in r the fields that an edit from one spec to another starts and
// stops declaring. Until the resource is bound nothing has been written for it, so
// there is nothing to undo.
func TrackRemoved(r *store.Record, from, to string) error {
	if !r.Bound() {
		return nil
	}
	envelope, err := catalog.ParseEnvelope(from)
	if err != nil {
		return err
	}
	_, before, err := catalog.ParseSpec(from)
	if err != nil {
		return err
	}
	_, after, err := catalog.ParseSpec(to)
	if err != nil {
		return err
	}
	// A field that was only compared was never Setpoint's to put back.
	if !envelope.May(catalog.Update) && envelope.May(catalog.Observe) {
		before = nil
	}
	r.Removed = merge.Removed(r.GetRemoved(), before, after)
	r.PreviouslyDeclared = slices.DeleteFunc(merge.Set(r.GetPreviouslyDeclared(), nil, slices.Collect(maps.Keys(before))), func(name string) bool {
		_, declared := after[name]
		return declared
	})
	// What was not managed may have changed since it was noted.
	managed := slices.Concat(leaves(before), r.GetRemoved())
	maps.DeleteFunc(r.GetPreAdoptionValues(), func(path, _ string) bool { return !slices.Contains(managed, path) })
	s, err := status.Parse(r.Status())
	noteRetained(r, s.Get(status.UpToDate), string(s.AtProvider), before, after)
	noteFound(r, slices.DeleteFunc(leaves(after), func(path string) bool { return slices.Contains(managed, path) }), string(s.AtProvider))
	return err
}

// NoteAdopted remembers what the declared fields of a thing hold as it is adopted.
func NoteAdopted(r *store.Record, atProvider string) error {
	_, declared, err := catalog.ParseSpec(r.Declared())
	noteFound(r, leaves(declared), atProvider)
	return err
}

func noteFound(r *store.Record, paths []string, atProvider string) {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED {
		r.PreAdoptionValues = nil
		return
	}
	observed, _ := jsondoc.Parse(atProvider) // What was not observed has no values.
	for _, path := range paths {
		if v, _ := jsondoc.Follow(observed, path); v != nil && r.GetPreAdoptionValues()[path] == "" && !mask.InURL(jsondoc.Encode(v)) {
			r.PreAdoptionValues = merge.Map(r.GetPreAdoptionValues(), nil, map[string]string{path: jsondoc.Encode(v)})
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

// noteRetained notes the values that an edit stops declaring, and that stay because they were there before.
func noteRetained(r *store.Record, upToDate status.Condition, atProvider string, before, after map[string]any) {
	undeclared := merge.Removed(slices.Collect(maps.Keys(r.GetRetained())), nil, after)
	maps.DeleteFunc(r.GetRetained(), func(path, _ string) bool { return !slices.Contains(undeclared, path) })
	// What matched shows the declared values as the target spells them.
	var matched any
	if upToDate.ObservedGeneration == r.Generation() &&
		(upToDate.Status == status.True || upToDate.Reason == status.NotReset) {
		matched, _ = jsondoc.Parse(atProvider) // What was not observed has no values.
	}
	for _, path := range merge.Removed(nil, before, after) {
		found, _ := jsondoc.Parse(r.GetPreAdoptionValues()[path]) // No text is no value.
		declared, _ := jsondoc.Follow(before, path)
		observed, _ := jsondoc.Follow(matched, path)
		if stays := overlap(found, declared, observed); stays != nil {
			r.Retained = merge.Map(r.GetRetained(), nil, map[string]string{path: jsondoc.Encode(stays)})
		}
	}
}

// overlap returns as much of a value from before the adoption as was declared, or nil.
func overlap(found, declared, observed any) any {
	list, isList := found.([]any)
	if !isList {
		if text := jsondoc.Text(found); found != "" && (text == jsondoc.Text(declared) || text == jsondoc.Text(observed)) {
			return found
		}
		return nil
	}
	given, _ := declared.([]any)
	// A longer list also has elements that others have added.
	if seen, _ := observed.([]any); len(seen) <= len(given) {
		given = slices.Concat(given, seen)
	}
	list = slices.DeleteFunc(list, func(element any) bool {
		return !slices.ContainsFunc(given, func(other any) bool { return jsondoc.Contains(element, other) })
	})
	if len(list) == 0 {
		return nil
	}
	return list
}

// Revert changes what a provider is told, so that the removed fields of an adopted external resource
// go back to what they were. A default is no safe value for them.
func Revert(kind *catalog.Kind, r *store.Record, m *workerv1.Managed) error {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED {
		return nil
	}
	m.Retained = maps.Clone(r.GetRetained())
	maps.DeleteFunc(m.GetRetained(), func(path, _ string) bool {
		steps, _ := fieldpath.Parse(path)
		return ignore.Paths(m.GetPolicy().GetIgnored()).Covers(path) || kind.ForProvider().Member(steps[0].Key).Identity()
	})
	removed := m.GetRemoved()
	if len(removed) == 0 {
		return nil
	}
	spec, err := jsondoc.ParseObject(m.GetForProvider())
	if err != nil {
		return err
	}
	m.Removed = nil
	for _, path := range removed {
		// To reset an object would reach the members that were never declared.
		whole := slices.ContainsFunc(removed, func(other string) bool { return other != path && fieldpath.Within(other, path) })
		was, err := jsondoc.Parse(r.GetPreAdoptionValues()[path])
		steps, _ := fieldpath.Parse(path)
		// What cannot change is still what it was.
		switch field := kind.ForProvider().Member(steps[0].Key); {
		case whole, field.Identity(), field.Immutable():
		case err == nil && was != nil:
			jsondoc.Put(spec, path, was)
			m.Reverted = append(m.Reverted, path)
		default:
			m.Removed = append(m.Removed, path)
		}
	}
	m.ForProvider = jsondoc.Encode(spec)
	return nil
}
