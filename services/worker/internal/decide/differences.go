package decide

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Differences returns those of an observation that count, after any in where the thing is.
func Differences(m *workerv1.Managed, got *providerv1.Observation) []*providerv1.Difference {
	differences := displacements(m)
	for _, d := range got.GetDifferences() {
		if !Ignored(m).Covers(d.GetPath()) && !onlyInIgnored(m, d) {
			differences = append(differences, d)
		}
	}
	return differences
}

// Ignored returns the paths that are left to others.
func Ignored(m *workerv1.Managed) ignore.Paths { return m.GetPolicy().GetIgnored() }

// onlyInIgnored reports whether a list that was compared whole differs only in what is ignored in its elements.
func onlyInIgnored(m *workerv1.Managed, d *providerv1.Difference) bool {
	paths := Ignored(m).InLists()
	// Where the provider has left those out, what differs may be a secret that the values do not show.
	if !paths.Reaches(d.GetPath()) || m.GetRoute().GetTraits().GetKeepsIgnored() {
		return false
	}
	desired, desiredErr := jsondoc.Parse(d.GetDesired())
	observed, observedErr := jsondoc.Parse(d.GetObserved())
	return desiredErr == nil && observedErr == nil && jsondoc.Encode(paths.Keep(d.GetPath(), desired, observed)) == jsondoc.Encode(observed)
}

// ForUpdate returns the spec that an update is told. A list is written whole, so it has the
// observed values of what is ignored in its elements. No observation has those of secrets.
func ForUpdate(m *workerv1.Managed, got *providerv1.Observation) string {
	spec := ForProvider(m, false)
	paths := slices.DeleteFunc(Ignored(m).InLists(), func(path string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(m.GetInputVersions())), ignore.Paths{path}.Covers)
	})
	if len(paths) == 0 || m.GetRoute().GetTraits().GetKeepsIgnored() {
		return spec
	}
	return jsondoc.Encode(paths.Keep("", object(spec), object(got.GetAtProvider())))
}

// displacements compares where the spec puts the thing with where it is.
func displacements(m *workerv1.Managed) []*providerv1.Difference {
	if m.GetPartial() || Location(m) == m.GetLocation() {
		return nil
	}
	is, wanted := object(Location(m)), object(m.GetLocation())
	both := maps.Clone(is)
	maps.Copy(both, wanted)
	var differences []*providerv1.Difference
	for _, name := range slices.Sorted(maps.Keys(both)) {
		d := &providerv1.Difference{Path: fieldpath.Key("", name), Desired: jsondoc.Text(wanted[name]), Observed: jsondoc.Text(is[name]), RequiresReplace: true}
		if d.GetDesired() != d.GetObserved() && !slices.Contains(m.GetPolicy().GetIgnored(), d.GetPath()) {
			differences = append(differences, d)
		}
	}
	return differences
}

// moved reports whether the spec puts the thing elsewhere than it is.
func moved(m *workerv1.Managed) bool { return len(displacements(m)) > 0 }

// Location returns the identity fields by which the resource's thing is found.
func Location(m *workerv1.Managed) string {
	if l := m.GetLedger(); hasThing(l) && l.GetLocation() != "" && !spellsOut(m) {
		return l.GetLocation()
	}
	return m.GetLocation()
}

// spellsOut reports whether the spec only adds identity fields, with the values that the thing has.
func spellsOut(m *workerv1.Managed) bool {
	if m.GetLedger().GetLocation() == m.GetLocation() {
		return false
	}
	known, _ := status.Parse(m.GetStatus()) // What cannot be read has no values.
	is, observed := object(m.GetLedger().GetLocation()), object(string(known.AtProvider))
	for name := range object(m.GetLocation()) {
		if is[name] == nil {
			is[name] = observed[name]
		}
	}
	return jsondoc.Encode(is) == m.GetLocation()
}

// ForProvider returns the spec that a provider is told. It leads to the thing that
// the resource has, and only in a create does it hold what is left to others.
func ForProvider(m *workerv1.Managed, creating bool) string {
	withheld := m.GetPolicy().GetWithheld()
	if creating {
		withheld = nil
	}
	if len(withheld) == 0 && Location(m) == m.GetLocation() {
		return m.GetForProvider()
	}
	spec := object(m.GetForProvider())
	for _, path := range withheld {
		jsondoc.Remove(spec, path)
	}
	if Location(m) != m.GetLocation() {
		for name := range object(m.GetLocation()) {
			delete(spec, name)
		}
		maps.Copy(spec, object(Location(m)))
	}
	return jsondoc.Encode(spec)
}

// Unwritten returns the sensitive paths whose values have changed, come or gone since
// they were written. No observation shows those.
func Unwritten(m *workerv1.Managed) []string {
	wanted, written := m.GetInputVersions(), m.GetLedger().GetInputVersions()
	var paths []string
	for _, versions := range []map[string]string{wanted, written} {
		for path := range versions {
			if wanted[path] != written[path] && !Ignored(m).Covers(path) && (wanted[path] != "" || !m.GetPartial()) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Rotated returns those of Unwritten that the spec declares.
func Rotated(m *workerv1.Managed) []string {
	return slices.DeleteFunc(Unwritten(m), func(path string) bool { return m.GetInputVersions()[path] == "" })
}

// Unmendable sums up the differences that only a new thing could close, or is nil if there are none.
func Unmendable(m *workerv1.Managed, got *providerv1.Observation) []byte {
	var all []byte
	for _, d := range Differences(m, got) {
		if d.GetRequiresReplace() {
			all = fmt.Appendf(all, "%q%q%q", d.GetPath(), d.GetDesired(), d.GetObserved())
		}
	}
	if all == nil {
		return nil
	}
	sum := sha256.Sum256(all)
	return sum[:]
}

// object parses JSON that the state service has encoded.
func object(text string) map[string]any {
	if parsed, err := jsondoc.ParseObject(text); err == nil {
		return parsed
	}
	return map[string]any{}
}
