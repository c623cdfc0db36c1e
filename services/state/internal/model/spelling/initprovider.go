package spelling

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// readInitProvider moves the fields of initProvider to forProvider, and adds them to ignoreFields. They are then set at
// a create, and left to others afterwards. A field that both have keeps the value of forProvider.
func (t *Translation) readInitProvider(spec map[string]any, shape *schema.Shape) {
	given := take(spec, initProvider)
	initial, isObject := given.(map[string]any)
	if given != nil && (!isObject || reference.Is(initial)) {
		t.refuse(initProvider, "must be an object with fields of forProvider")
		return
	}
	fields, _ := spec[forProvider].(map[string]any)
	ignored, isList := spec[ignoreFields].([]any)
	if len(initial) == 0 || fields == nil || !isList && spec[ignoreFields] != nil {
		return
	}
	moved := t.merge(shape, forProvider, fields, initProvider, initial)
	for _, path := range moved {
		ignored = append(ignored, strings.ReplaceAll(strings.TrimPrefix(path, forProvider+"."), "[0]", "[*]"))
	}
	if t.notes.Ignored = len(moved); len(moved) > 0 {
		spec[ignoreFields] = ignored
	}
}

// merge adds to one object of forProvider what only its counterpart in initProvider has, and returns the new paths.
func (t *Translation) merge(
	shape *schema.Shape, path string, fields map[string]any, initialPath string, initial map[string]any,
) (moved []string) {
	for _, name := range slices.Sorted(maps.Keys(initial)) {
		to, from := fieldpath.Key(path, name), fieldpath.Key(initialPath, name)
		object, objectPath := soleObject(to, fields[name])
		other, otherPath := soleObject(from, initial[name])
		switch {
		case initial[name] == nil:
		case !shape.Allows(name):
			t.refuse(from, "unknown field")
		case fields[name] == nil:
			fields[name] = initial[name]
			t.notes.Moved[to] = from
			moved = append(moved, to)
		case object != nil && other != nil:
			moved = append(moved, t.merge(shape.Member(name), objectPath, object, otherPath, other)...)
		case shape.Member(name).Block():
			t.refuse(from, "cannot be combined with a list of several blocks in forProvider; "+
				"declare the whole list there, and name the fields that others change in ignoreFields")
		default:
			t.noteOverridden(shape.Member(name), from, initial[name])
		}
	}
	return moved
}

// noteOverridden keeps a value of initProvider that has no effect, so that it can be shown. One that may have a
// credential is dropped, because notes are not redacted.
func (t *Translation) noteOverridden(shape *schema.Shape, path string, v any) {
	_, made := t.notes.Made[path]
	if text := jsondoc.Encode(v); !made && !hasHiddenText(shape, v) && mask.URLs(text) == text && !mask.InURL(text) {
		t.notes.Overridden[path] = text
	}
}

// hasHiddenText reports whether v has anything but a plain reference in a field whose values are never shown.
func hasHiddenText(shape *schema.Shape, v any) bool {
	object, _ := v.(map[string]any)
	if _, err := reference.Parse(object); err == nil {
		return false
	}
	for name, member := range object {
		if hasHiddenText(shape.Member(name), member) {
			return true
		}
	}
	list, _ := v.([]any)
	return shape.Masked() || shape.Sensitive() ||
		slices.ContainsFunc(list, func(element any) bool { return hasHiddenText(shape.Element(), element) })
}

// soleObject returns v if it is an object, or the only element of v if that is one, together with its path.
func soleObject(path string, v any) (map[string]any, string) {
	if list, _ := v.([]any); len(list) == 1 {
		v, path = list[0], fieldpath.Index(path, 0)
	}
	if object, _ := v.(map[string]any); !reference.Is(object) {
		return object, path
	}
	return nil, path
}

// WithoutInitial removes from a stored spec the fields that only initProvider has, and its notes.
func WithoutInitial(spec map[string]any) {
	for stored, written := range takeNotes(spec).Moved {
		if fieldpath.Within(written, initProvider) {
			take(spec, stored)
		}
	}
}
