package change

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// eachPair returns the list or set next, in which each element that has a counterpart in was is replaced by the result
// of the function of.
func eachPair(
	ignored ignore.Paths, n *tfschema.Node, path string, was, next cty.Value, of func(old, element cty.Value) cty.Value,
) cty.Value {
	before, _ := n.Reveal(was).([]any)
	after, _ := n.Reveal(next).([]any)
	old := was.AsValueSlice()
	elements := next.AsValueSlice()
	for i, j := range ignored.Pair(path, after, before) {
		if j >= 0 {
			elements[i] = of(old[j], elements[i])
		}
	}
	return n.Collection(elements, nil)
}

// RestorePrior returns a planned value with the prior values at some paths. The legacy SDK may change a value that is
// passed back to it, for example by hashing a value that it has stored as a hash.
func RestorePrior(paths ignore.Paths, n *tfschema.Node, path string, prior, planned cty.Value) cty.Value {
	switch {
	case paths.Covers(path):
		return prior
	case !paths.Reaches(path) || !tfschema.HasValue(prior) || !tfschema.HasValue(planned):
		return planned
	case n.Type.IsObjectType():
		return n.Build(func(m *tfschema.Member) cty.Value {
			return RestorePrior(paths, m.Node, fieldpath.Key(path, m.Field), prior.GetAttr(m.Name), planned.GetAttr(m.Name))
		})
	case n.Element == nil:
		return planned
	case !n.Type.IsMapType():
		return eachPair(paths, n, path, prior, planned, func(old, element cty.Value) cty.Value {
			return RestorePrior(paths, n.Element, path, old, element)
		})
	}
	all := entries(planned)
	maps.DeleteFunc(all, func(key string, _ cty.Value) bool { return paths.Covers(fieldpath.Key(path, key)) })
	for key, old := range entries(prior) {
		if paths.Covers(fieldpath.Key(path, key)) {
			all[key] = old
		}
	}
	return n.Collection(nil, all)
}
