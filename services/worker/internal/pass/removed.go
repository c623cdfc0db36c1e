package pass

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

// notReset describes the removed or emptied fields that keep their values, or returns "" if there are none.
func (p *pass) notReset() string {
	var parts []string
	var example string
	for _, d := range p.got.GetNotReset() {
		why := " is no longer declared and cannot be reset"
		if d.GetDesired() != "" {
			why = " is declared empty and cannot be emptied"
		}
		parts = append(parts, d.GetPath()+why+", so it keeps "+cmp.Or(clip(d.GetObserved(), maxDriftValueBytes), "its value"))
	}
	for _, d := range p.retained() {
		parts = append(parts, fromBeforeAdoption(d.GetPath(), "stays at", d.GetObserved()))
		if list := p.listAround(d.GetPath()); list != "" {
			example = fmt.Sprintf(", such as `%s: []`", list)
		}
	}
	if parts == nil {
		return ""
	}
	return clip(strings.Join(parts, "; "), maxMessageBytes) +
		"; declare the value that you want" + example + ", or list the field in spec.ignoreFields"
}

// listAround returns the top-level field of a path if its observed value is a list, and otherwise "".
func (p *pass) listAround(path string) string {
	observed, _ := jsondoc.ParseObject(p.got.GetAtProvider()) // Without an observation, there are no values.
	steps, _ := fieldpath.Parse(path)                         // The store produced the path, so it is valid.
	if _, isList := observed[steps[0].Key].([]any); isList {
		return steps[0].Key
	}
	return ""
}

func fromBeforeAdoption(path, verb, value string) string {
	return fmt.Sprintf("%s is no longer declared and %s its value from before the adoption, %s",
		path, verb, clip(value, maxDriftValueBytes))
}

// retained returns the removed values that are still in force because they were there before the adoption.
func (p *pass) retained() (inForce []*providerv1.Difference) {
	if len(p.m.GetRetained()) == 0 {
		return nil
	}
	observed, _ := jsondoc.Parse(p.got.GetAtProvider()) // Without an observation, there are no values.
	notReset := pathsOf(p.got.GetNotReset())
	for _, path := range slices.Sorted(maps.Keys(p.m.GetRetained())) {
		gone := func(v any) bool {
			doc := map[string]any{}
			jsondoc.Put(doc, path, v)
			return !jsondoc.Contains(observed, doc)
		}
		value, _ := jsondoc.Parse(p.m.GetRetained()[path]) // The store has encoded it.
		if list, isList := value.([]any); isList {
			list = slices.DeleteFunc(list, func(element any) bool { return gone([]any{element}) })
			value = list
			if len(list) == 0 {
				continue
			}
		}
		if !gone(value) && !notReset.Overlaps(path) {
			inForce = append(inForce, &providerv1.Difference{Path: path, Observed: p.cleanValue(jsondoc.Encode(value))})
		}
	}
	return inForce
}

// reverted describes, for a plan, what happens to the removed fields of an adopted external resource. The values
// that only stay in force are described by notReset.
func (p *pass) reverted(step decide.Step) (remarks []string) {
	if len(p.m.GetReverted()) == 0 {
		return nil
	}
	spec, _ := jsondoc.Parse(p.m.GetForProvider()) // The store has encoded it.
	differences := pathsOf(decide.Differences(p.m, p.got))
	staying := pathsOf(slices.Concat(p.retained(), p.got.GetNotReset()))
	for _, path := range p.m.GetReverted() {
		value, _ := jsondoc.Follow(spec, path)
		switch text, differs := p.cleanValue(jsondoc.Text(value)), differences.Overlaps(path); {
		case differs && step.Action == decide.Update:
			remarks = append(remarks, fromBeforeAdoption(path, "goes back to", text))
		case !differs && !staying.Overlaps(path):
			remarks = append(remarks, fromBeforeAdoption(path, "stays at", text))
		}
	}
	return remarks
}

// pathsOf returns the paths of differences, without their indexes.
func pathsOf(differences []*providerv1.Difference) *fieldpath.Set {
	paths := fieldpath.NewSet()
	for _, d := range differences {
		paths.Add(fieldpath.WithoutIndexes(d.GetPath()))
	}
	return paths
}
