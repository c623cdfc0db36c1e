package goschema

import (
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// FillDefaults gives every absent field of a document its default, if it has one.
func (s *Type) FillDefaults(document map[string]any) {
	for _, f := range s.fields {
		if v := f.filled(document[f.name]); v != nil {
			document[f.name] = v
		}
	}
}

// filled returns v with the defaults at and below it filled in, or nil if there is no value.
func (s *Type) filled(v any) any {
	if v == nil && s.fallback != "" {
		v, _ = jsondoc.Parse(s.fallback) // It was encoded from a value.
	}
	if s.form != formStruct {
		return v
	}
	object, isObject := v.(map[string]any)
	if v == nil {
		object = map[string]any{}
	} else if !isObject {
		return v
	}
	s.FillDefaults(object)
	if len(object) == 0 {
		return v
	}
	return object
}

// Restore writes the default of each removed path into a spec, where it has one.
// It returns the paths that the spec does not declare again, sorted, so that
// each comes before those within it.
func (s *Type) Restore(spec map[string]any, removed []string) []string {
	var absent []string
	for _, path := range removed {
		if _, declared := jsondoc.Lookup(spec, path); !declared {
			absent = append(absent, path)
		}
	}
	slices.Sort(absent)
	for _, path := range absent {
		if steps, err := fieldpath.Parse(path); err == nil {
			s.restored(spec, steps)
		}
	}
	return absent
}

// restored returns v with the default at the end of steps filled in, or nil if there is no value.
func (s *Type) restored(v any, steps []fieldpath.Step) any {
	if len(steps) == 0 {
		return s.filled(v)
	}
	step, rest := steps[0], steps[1:]
	if step.IsIndex {
		if list, ok := v.([]any); ok && s.form == formList && step.Index < len(list) {
			list[step.Index] = s.elem.restored(list[step.Index], rest)
		}
		return v
	}
	object, _ := v.(map[string]any)
	member := s.member(step.Key)
	// A default must not bring back the entry of a map that it was part of.
	if member == nil || s.form != formStruct && object[step.Key] == nil {
		return v
	}
	restored := member.restored(object[step.Key], rest)
	if restored == nil {
		return v
	}
	if object == nil {
		object = map[string]any{}
	}
	object[step.Key] = restored
	return object
}

// Kept returns, as JSON text, the observed value of a removed field that has no default. It returns "" if the
// field has no value or has a default. Restore must have been called on the spec.
func (s *Type) Kept(spec, observed map[string]any, path string) string {
	value, _ := jsondoc.Lookup(observed, path)
	text := jsondoc.Text(value)
	_, restored := jsondoc.Lookup(spec, path)
	if restored || slices.Contains([]string{"", `""`, "0", `"0s"`, "false", "[]"}, text) {
		return ""
	}
	steps, _ := fieldpath.Parse(path) // Lookup has parsed it.
	for _, step := range steps {
		// The entries of a map are removed, and need no default.
		if s.form != formStruct {
			return ""
		}
		s = s.member(step.Key)
		if s == nil || s.skipped() {
			return ""
		}
	}
	// Each member of a removed object has a path of its own.
	if _, isObject := value.(map[string]any); isObject {
		return ""
	}
	return s.show(value, true)
}
