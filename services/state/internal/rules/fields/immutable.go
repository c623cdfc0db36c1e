package fields

import (
	"maps"
	"slices"
	"strings"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ImmutableChange is a new value for an immutable field, at a path within forProvider.
type ImmutableChange struct {
	Path            string
	Current, Wanted any
}

// ImmutableChanges returns the immutable fields in which a new spec differs from the external resource of live. It
// leaves out the ignored paths, and the values that come from references or are not known.
func ImmutableChanges(
	kind *catalog.Kind, live *store.Record, spec string, ignored ignore.Paths,
) (changes []ImmutableChange, err error) {
	_, before, err := catalog.ParseSpec(live.Declared())
	if err != nil {
		return nil, err
	}
	_, after, err := catalog.ParseSpec(spec)
	if err != nil {
		return nil, err
	}
	// If the status or the location is absent or unreadable, there are no values to compare with.
	s, _ := status.Parse(live.Status())
	observed, _ := jsondoc.Parse(string(s.AtProvider))
	location, _ := jsondoc.ParseObject(live.GetLedger().GetLocation())

	eachImmutable("", kind.ForProvider(), before, after, func(path string, shape *schema.Shape, declared, wanted any) {
		current, known := jsondoc.Lookup(observed, path)
		// Declaring the location that the external resource already has does not move it.
		placed, given := jsondoc.Lookup(location, path)
		if shape.Identity() && (given || wanted == nil || !sameValue(shape, current, wanted)) {
			current, known = placed, given
		}
		if !known {
			current = declared
		}
		// After an adoption, a removed field returns to its original value. An immutable field still has that value.
		if wanted == nil && (shape.Identity() || live.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED) {
			wanted = shape.Default()
		}
		unknown := reference.MayOccurIn(jsondoc.Text([]any{current, wanted})) ||
			!shape.Identity() && (current == nil || wanted == nil)
		if !unknown && !ignored.Covers(path) && !sameValue(shape, current, ignored.Keep(path, wanted, current)) {
			changes = append(changes, ImmutableChange{path, current, wanted})
		}
	})
	return changes, nil
}

// eachImmutable visits the immutable fields that differ between two documents.
func eachImmutable(
	path string, shape *schema.Shape, before, after any, visit func(path string, shape *schema.Shape, before, after any),
) {
	if shape == nil || jsondoc.Text(before) == jsondoc.Text(after) {
		return
	}
	if shape.Immutable() {
		visit(path, shape, before, after)
		return
	}
	oldObject, _ := before.(map[string]any)
	newObject, _ := after.(map[string]any)
	if reference.Is(oldObject) || reference.Is(newObject) {
		return
	}
	for _, name := range merge.Set(slices.Collect(maps.Keys(oldObject)), nil, slices.Collect(maps.Keys(newObject))) {
		eachImmutable(fieldpath.Key(path, name), shape.Member(name), oldObject[name], newObject[name], visit)
	}
}

// sameValue reports whether two values may mean the same, such as "60s" and "1m". Only the provider knows for sure,
// so it is lenient, except for an identity field, which must match exactly.
func sameValue(shape *schema.Shape, current, wanted any) bool {
	if jsondoc.Text(current) == jsondoc.Text(wanted) {
		return true
	}
	switch wanted := wanted.(type) {
	case string:
		current, _ := current.(string)
		a, errA := time.ParseDuration(current)
		b, errB := time.ParseDuration(wanted)
		sameDuration := errA == nil && errB == nil && a == b
		return !shape.Identity() && (normalize(current) == normalize(wanted) || sameDuration)
	case []any:
		current, _ := current.([]any)
		return shape.Unordered() && slices.Equal(asSet(current), asSet(wanted))
	case map[string]any:
		current, _ := current.(map[string]any)
		for name, member := range wanted {
			if !sameValue(shape.Member(name), current[name], member) {
				return false
			}
		}
		return !shape.Identity()
	default:
		return false
	}
}

// normalize removes case and separators, so that "UTF-8" equals "utf8".
func normalize(s string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(s))
}

func asSet(list []any) []string {
	var texts []string
	for _, element := range list {
		texts = append(texts, jsondoc.Text(element))
	}
	return merge.Set(texts, nil, nil)
}
