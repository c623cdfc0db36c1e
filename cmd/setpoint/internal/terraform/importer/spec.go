package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// declare gives an instance its spec, apart from its connection secret, which depends on the others.
func (im *importer) declare(in *instance) {
	in.secretValues = map[string]string{}
	d := &declaration{importer: im, in: in, uses: map[*instance]bool{}}
	forProvider := d.members(in.kind.Type, in.attributes, im.given(in), place{})
	in.spec = map[string]any{"forProvider": forProvider}
	if in.providerConfig.used = true; in.providerConfig.name != defaultConfig {
		in.spec["providerConfigRef"] = map[string]any{"name": in.providerConfig.name}
	}
	if dependencies := d.dependsOn(); len(dependencies) > 0 {
		in.spec["dependsOn"] = dependencies
	}
	if in.isTainted() {
		in.spec["managementPolicies"] = takeover.ObserveOnly()
		im.note(in.Address(), "it is tainted, so its manifest only observes it; if it is sound, remove "+
			"managementPolicies from that, and otherwise replace it")
	}
	if in.block == nil || in.isData() {
		return
	}
	if ignored := im.ignoreFields(in, forProvider); len(ignored) > 0 {
		in.spec["ignoreFields"] = ignored
	}
	// The configuration says all that a create needs, which the spec of an adopted resource usually does not.
	if !in.kind.KnownToHoldData {
		in.spec["ifMissing"] = "Recreate"
	}
	if in.block.PreventDestroy {
		in.spec["deletionPolicy"] = "Orphan"
	}
	for _, name := range in.block.Unsupported {
		im.note(in.Resource.Block(), "%s is not carried over, since Setpoint has no counterpart of it", name)
	}
}

func (im *importer) ignoreFields(in *instance, forProvider map[string]any) (paths []any) {
	if in.block.IgnoreAll {
		for _, field := range slices.Sorted(maps.Keys(forProvider)) {
			paths = append(paths, fieldpath.Key("", field))
		}
	}
	for _, steps := range in.block.IgnoreChanges {
		path := ignoredPath(in.kind.Type, steps)
		switch {
		case steps[0] == in.kind.Name:
			// The external name never changes.
		case path == "":
			im.note(in.Resource.Block(), "ignore_changes has %s, which is not a field of the kind %s",
				strings.Join(steps, "."), in.kind.spelling)
		case !slices.Contains(paths, any(path)):
			paths = append(paths, path)
		}
	}
	return paths
}

// ignoredPath returns an entry of ignore_changes as a manifest's path, or "". Setpoint names no element of a list by
// its position, so an index stands for every element.
func ignoredPath(n *exchange.Node, steps []string) (path string) {
	for _, step := range steps {
		switch m := n.Member(step); {
		case m != nil && m.Settable:
			path, n = fieldpath.Key(path, m.Field), &m.Node
		case n.Element == nil:
			return path
		case strings.Trim(step, "0123456789") == "":
			path, n = path+"[*]", n.Element
		default:
			path, n = fieldpath.Key(path, step), n.Element
		}
	}
	return path
}

// maxDependencies limits how many instances of one block a resource gets in its dependsOn for lack of a better match.
const maxDependencies = 100

// dependsOn returns what the instance depends on without referring to it.
func (d *declaration) dependsOn() (spellings []any) {
	var needed []*instance
	covered := map[string]bool{}
	for source, referenced := range d.uses {
		covered[source.Resource.Block()] = true
		if !referenced && source.imported && !source.isData() {
			needed = append(needed, source)
		}
	}
	for _, block := range d.directDependencies(d.in) {
		if covered[block] {
			continue
		}
		candidates := closest(d.in, d.byBlock[block])
		if len(candidates) > maxDependencies {
			d.note(d.in.Resource.Block(), "its dependency on the %d instances of %s is not carried over",
				len(candidates), block)
			continue
		}
		needed = append(needed, candidates...)
	}
	var names []string
	for _, in := range needed {
		names = append(names, in.spelling())
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		spellings = append(spellings, name)
	}
	return spellings
}

// directDependencies returns the managed blocks that an instance depends on, and that none of the others does. The
// state lists all that it depends on through others too.
func (im *importer) directDependencies(in *instance) []string {
	key := strings.Join(in.Dependencies, " ")
	if direct, known := im.direct[key]; known {
		return direct
	}
	managed := slices.DeleteFunc(slices.Clone(in.Dependencies), func(block string) bool {
		instances := im.byBlock[block]
		return len(instances) == 0 || instances[0].isData() || !instances[0].imported || block == in.Resource.Block()
	})
	indirect := map[string]bool{}
	for _, block := range managed {
		for _, further := range im.byBlock[block][0].Dependencies {
			indirect[further] = true
		}
	}
	im.direct[key] = slices.DeleteFunc(managed, func(block string) bool { return indirect[block] })
	return im.direct[key]
}

// closest narrows the instances of a block to those in the same instances of modules as in, and then to the one with
// the same key. The state says only that in depends on the block.
func closest(in *instance, candidates []*instance) []*instance {
	narrow := func(matches func(*instance) bool) {
		if slices.ContainsFunc(candidates, matches) {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(other *instance) bool { return !matches(other) })
		}
	}
	for i, step := range in.Resource.Path {
		narrow(func(other *instance) bool { return i < len(other.Resource.Path) && other.Resource.Path[i] == step })
	}
	narrow(func(other *instance) bool { return in.Key != nil && other.Key == in.Key })
	return candidates
}
