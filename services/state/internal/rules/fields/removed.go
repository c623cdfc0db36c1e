// Package fields compares the fields of specs. It says which changes touch immutable fields, which fields were
// removed and must be reset, and which came from a patch or from late initialisation.
//
// A field that is removed from an adopted resource returns to the value that it had before Setpoint managed it.
package fields

import (
	"maps"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// TrackRemoved records in r the fields that an edit from one spec to another adds and removes. It does nothing
// until the resource is bound, since nothing has been written that would need to be reset.
func TrackRemoved(r *store.Record, from, to string) error {
	if !r.Bound() {
		return nil
	}
	envelope, err := catalog.ParseEnvelope(from)
	if err != nil {
		return err
	}
	earlier, before, err := catalog.ParseSpec(from)
	if err != nil {
		return err
	}
	// The fields of initProvider have been left to others since the create, so they are not reset either.
	spelling.WithoutInitial(earlier)
	_, after, err := catalog.ParseSpec(to)
	if err != nil {
		return err
	}
	// Setpoint never wrote the fields of a spec that only observes, so it must not reset them.
	if !envelope.May(catalog.Update) && envelope.May(catalog.Observe) {
		before = nil
	}
	r.Removed = merge.Removed(r.GetRemoved(), before, after)
	everDeclared := merge.Set(r.GetPreviouslyDeclared(), nil, slices.Collect(maps.Keys(before)))
	r.PreviouslyDeclared = slices.DeleteFunc(everDeclared, func(name string) bool {
		_, declared := after[name]
		return declared
	})
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED &&
		len(r.GetPreAdoptionValues())+len(r.GetRetained()) == 0 {
		return nil
	}
	// Forget the original values of unmanaged fields, since others may have changed them in the meantime.
	managed := merge.Among(slices.Concat(leaves(before), r.GetRemoved()))
	maps.DeleteFunc(r.GetPreAdoptionValues(), func(path, _ string) bool { return !managed(path) })
	s, err := status.Parse(r.Status())
	noteRetained(r, s.Get(status.UpToDate), string(s.AtProvider), before, after)
	noteOriginalValues(r, slices.DeleteFunc(leaves(after), managed), string(s.AtProvider))
	return err
}

// NoteAdopted records the values that the declared fields have in an external resource when it is adopted.
func NoteAdopted(r *store.Record, atProvider string) error {
	_, declared, err := catalog.ParseSpec(r.Declared())
	noteOriginalValues(r, leaves(declared), atProvider)
	return err
}

// noteOriginalValues records the observed values at some paths of an adopted resource, unless they are recorded
// already.
func noteOriginalValues(r *store.Record, paths []string, atProvider string) {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED {
		r.PreAdoptionValues = nil
		return
	}
	observed, _ := jsondoc.Parse(atProvider) // Without an observation there are no values.
	found := map[string]string{}
	for _, path := range paths {
		v, _ := jsondoc.Follow(observed, path)
		if v != nil && r.GetPreAdoptionValues()[path] == "" && !mask.InURL(jsondoc.Encode(v)) {
			found[path] = jsondoc.Encode(v)
		}
	}
	r.PreAdoptionValues = merge.Map(r.GetPreAdoptionValues(), nil, found)
}

// leaves returns the paths of the leaf values in a forProvider.
func leaves(forProvider map[string]any) []string {
	var paths []string
	for _, change := range diff.Between("", nil, forProvider) {
		if change.GetAfter() != "{}" && change.GetPath() != "" {
			paths = append(paths, change.GetPath())
		}
	}
	return paths
}

// noteRetained records the values that an edit stops declaring, but that stay because the external resource had
// them before it was adopted.
func noteRetained(r *store.Record, upToDate status.Condition, atProvider string, before, after map[string]any) {
	undeclared := merge.Among(merge.Removed(slices.Collect(maps.Keys(r.GetRetained())), nil, after))
	maps.DeleteFunc(r.GetRetained(), func(path, _ string) bool { return !undeclared(path) })
	// If the resource was up to date, its observation shows the declared values in the target's own spelling.
	var matched any
	if upToDate.ObservedGeneration == r.Generation() &&
		(upToDate.Status == status.True || upToDate.Reason == status.NotReset) {
		matched, _ = jsondoc.Parse(atProvider) // Without an observation there are no values.
	}
	retained := map[string]string{}
	for _, path := range merge.Removed(nil, before, after) {
		original, _ := jsondoc.Parse(r.GetPreAdoptionValues()[path]) // An empty string gives nil.
		declared, _ := jsondoc.Follow(before, path)
		observed, _ := jsondoc.Follow(matched, path)
		if stays := overlap(original, declared, observed); stays != nil {
			retained[path] = jsondoc.Encode(stays)
		}
	}
	r.Retained = merge.Map(r.GetRetained(), nil, retained)
}

// overlap returns the part of an original value that the spec also declared, or nil.
func overlap(original, declared, observed any) any {
	list, isList := original.([]any)
	if !isList {
		text := jsondoc.Text(original)
		if original != "" && (text == jsondoc.Text(declared) || text == jsondoc.Text(observed)) {
			return original
		}
		return nil
	}
	given, _ := declared.([]any)
	// If the observed list is longer, it also has elements that others have added, so it is not used.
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

// Revert edits the spec that is sent to a provider, so that the removed fields of an adopted external resource
// return to their original values. Resetting them to their defaults would not be safe.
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
	sorted := slices.Sorted(slices.Values(removed))
	anyStartsWith := func(prefix string) bool {
		i, _ := slices.BinarySearch(sorted, prefix)
		return i < len(sorted) && strings.HasPrefix(sorted[i], prefix)
	}
	for _, path := range removed {
		// Resetting a whole object would also reset the members that were never declared.
		isObject := anyStartsWith(path+".") || anyStartsWith(path+"[")
		original, err := jsondoc.Parse(r.GetPreAdoptionValues()[path])
		steps, _ := fieldpath.Parse(path)
		switch field := kind.ForProvider().Member(steps[0].Key); {
		case isObject:
		case field.Identity(), field.Immutable():
		// The field still has its original value.
		case err == nil && original != nil:
			jsondoc.Put(spec, path, original)
			m.Reverted = append(m.Reverted, path)
		default:
			m.Removed = append(m.Removed, path)
		}
	}
	m.ForProvider = jsondoc.Encode(spec)
	return nil
}
