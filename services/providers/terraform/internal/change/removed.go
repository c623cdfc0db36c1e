package change

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// neverEmpty matches the collections that a target fills with defaults of its own, or cannot do without.
var neverEmpty = regexp.MustCompile(`subnet|security_group|zone|_ips?$|_address|_types$|architectures|protocols|` +
	`members|stages|thumbprint|advanced_options|alternative_names`)

// emptiedByBlank lists the blocks that a plugin removes when it is given a single empty block.
var emptiedByBlank = []string{"inline_policy"}

// ClearingConfig returns the configuration that resets a removed or emptied top-level member which the plugin would
// otherwise leave unchanged: an empty collection, or a disabled block. It returns null if there is none.
func (want *Desired) ClearingConfig(m *tfschema.Member, plan *plugin.Plan) cty.Value {
	was := plan.Prior.GetAttr(m.Name)
	next := plan.Planned.GetAttr(m.Name)
	none := cty.NullVal(m.Type)
	path := fieldpath.Key("", m.Field)
	unwanted := slices.Contains(want.Removed, path) && !want.Declared[m.Name] || slices.Contains(want.Emptied, path)
	switch {
	case !unwanted || m.Element == nil || empty(was) || want.Ignored.Covers(path):
		return none
	case next.IsKnown() && !same(was, next, plan.Legacy):
		return none
	case want.noLongerDeclared(m) && !empty(plan.Config.GetAttr(m.Name)):
		// The elements of others stay.
		return none
	case m.Single() && switchOf(m.Node) != nil && hasEffect(m, was):
		return m.Collection([]cty.Value{switchedOff(m, was.AsValueSlice()[0])}, nil)
	case m.Single() && !empty(plan.Config.GetAttr(m.Name)):
		// The block is kept for the elements that others have added within it.
		return none
	case m.Block && slices.Contains(emptiedByBlank, m.Name) && hasEffect(m, was):
		return m.Collection([]cty.Value{m.Element.EmptyObject()}, nil)
	case m.Computed && !neverEmpty.MatchString(m.Name):
		return m.Collection(nil, nil)
	default:
		return none
	}
}

// switchedOff returns the configuration that turns a block off. It leaves out what the plugin has
// computed or has stored for an absent member, since the plugin may refuse that as a value.
func switchedOff(m *tfschema.Member, block cty.Value) cty.Value {
	return m.Element.Build(func(inner *tfschema.Member) cty.Value {
		switch {
		case inner == switchOf(m.Node):
			return cty.False
		case !inner.Required && (inner.Computed || !hasEffect(inner, block.GetAttr(inner.Name))):
			return inner.Absent()
		default:
			return Preserve(inner, block)
		}
	})
}

// EmptyIn returns the paths of the lists and maps that a manifest's value declares without elements.
// It does not look into a list of several blocks, whose elements have no paths of their own.
func EmptyIn(n *tfschema.Node, path string, v any) (paths []string) {
	object, isObject := v.(map[string]any)
	list, isList := v.([]any)
	switch isMap := n.Type.IsMapType(); {
	case n.Element != nil && (isList && len(list) == 0 || isMap && isObject && len(object) == 0):
		return []string{path}
	case n.Element != nil && !isMap && len(list) == 1:
		return EmptyIn(n.Element, path, list[0])
	case n.Element != nil && !isMap && isObject:
		return EmptyIn(n.Element, path, object)
	}
	for _, m := range n.Members {
		if member := object[m.Field]; member != nil {
			paths = append(paths, EmptyIn(m.Node, fieldpath.Key(path, m.Field), member)...)
		}
	}
	return paths
}

// switchOf returns the member that turns the block in a list on and off, or nil.
func switchOf(n *tfschema.Node) *tfschema.Member {
	if m := n.Element.Member("enabled"); m != nil && isSwitch(m) {
		return m
	}
	return nil
}

func isSwitch(m *tfschema.Member) bool {
	return m.Name == "enabled" && m.Type == cty.Bool && m.Settable()
}

// NotReset returns the removed or emptied paths that keep their values after an update. The argument fresh is the plan
// of a create without those paths, which shows the defaults that the plugin knows.
func (want *Desired) NotReset(paths []string, update *plugin.Plan, fresh cty.Value) (kept []*providerv1.Difference) {
	for _, path := range paths {
		m, prior := want.Root.At(update.Prior, path)
		_, planned := want.Root.At(update.Planned, path)
		_, defaults := want.Root.At(fresh, path)
		if m == nil || !m.Settable() || want.Ignored.Covers(path) ||
			!slices.ContainsFunc(prior, func(v cty.Value) bool { return hasEffect(m, v) }) {
			continue
		}
		emptied := slices.Contains(want.Emptied, path)
		// The map of an adopted external resource is managed key by key, so an empty one removes nothing.
		if want.isReset(path, update) || emptied && want.Adopted && m.Type.IsMapType() {
			continue
		}
		equal := func(a, b cty.Value) bool { return same(a, b, update.Legacy) }
		stays := slices.EqualFunc(prior, planned, func(a, b cty.Value) bool { return !b.IsKnown() || equal(a, b) })
		reported := slices.ContainsFunc(kept, func(d *providerv1.Difference) bool {
			return fieldpath.Within(path, d.GetPath())
		})
		if !stays || reported || slices.EqualFunc(prior, defaults, equal) {
			continue
		}
		d := &providerv1.Difference{Path: path}
		if top, _, _ := strings.Cut(path, "."); !m.Hidden() && !want.hidden(top) {
			d.Observed = jsondoc.Text(m.Show(prior[0]))
		}
		if emptied {
			d.Desired = jsondoc.Text(m.Show(m.Collection(nil, nil)))
		}
		kept = append(kept, d)
	}
	return kept
}

// isReset reports whether a path is in a block that is switched off, or in a list that has only the elements of others.
func (want *Desired) isReset(path string, update *plugin.Plan) bool {
	steps, _ := fieldpath.Parse(path) // At has parsed it.
	top, _ := want.Root.At(update.Prior, fieldpath.Key("", steps[0].Key))
	whole := want.topLevel(top, update.Prior)
	next := update.Planned.GetAttr(top.Name)
	switch {
	case want.leftToOthers(whole, path):
		return true
	case top.Single() && switchOf(top.Node) != nil && tfschema.HasValue(next):
		return next.LengthInt() == 1 && !hasEffect(top, next)
	default:
		return want.noLongerDeclared(top) && want.onlyOthersIn(whole)
	}
}

func (want *Desired) hidden(field string) bool {
	return slices.ContainsFunc(want.Root.Members, func(m *tfschema.Member) bool { return m.Field == field && m.Hidden() })
}

// hasEffect reports whether a value is set to something other than zero. The legacy SDK stores a zero value for what is
// not set.
func hasEffect(m *tfschema.Member, v cty.Value) bool {
	switch {
	case !tfschema.HasValue(v) || empty(v):
		return false
	case m.Type.IsPrimitiveType() && m.Computed:
		return true
	case m.Single() && switchOf(m.Node) != nil:
		return v.AsValueSlice()[0].GetAttr(switchOf(m.Node).Name).RawEquals(cty.True)
	}
	for _, inner := range cty.DeepValues(v) {
		if inner.Type().IsPrimitiveType() && !empty(inner) && !inner.RawEquals(cty.False) && !inner.RawEquals(cty.Zero) {
			return true
		}
	}
	return false
}
