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

// Differences returns the differences that count: those in the external resource's location, followed by the
// observed ones that are not ignored.
func Differences(m *workerv1.Managed, got *providerv1.Observation) []*providerv1.Difference {
	differences := locationDifferences(m)
	for _, d := range got.GetDifferences() {
		if !Ignored(m).Covers(d.GetPath()) && !onlyInIgnored(m, d) {
			differences = append(differences, d)
		}
	}
	return differences
}

// Ignored returns the paths that other systems manage.
func Ignored(m *workerv1.Managed) ignore.Paths { return m.GetPolicy().GetIgnored() }

// onlyInIgnored reports whether a list that was compared as a whole differs only in ignored fields of its elements.
func onlyInIgnored(m *workerv1.Managed, d *providerv1.Difference) bool {
	paths := Ignored(m).InLists()
	// If the provider has already excluded the ignored fields, the difference may be in a secret that the values do
	// not show.
	if !paths.Reaches(d.GetPath()) || m.GetRoute().GetTraits().GetKeepsIgnored() {
		return false
	}
	desired, desiredErr := jsondoc.Parse(d.GetDesired())
	observed, observedErr := jsondoc.Parse(d.GetObserved())
	return desiredErr == nil && observedErr == nil &&
		jsondoc.Encode(paths.Keep(d.GetPath(), desired, observed)) == jsondoc.Encode(observed)
}

// ForUpdate returns the spec to send in an update. A list is written as a whole, so the ignored fields of its
// elements get their observed values. Secrets are the exception, because an observation never contains them.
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

// locationDifferences compares the location in the spec with the external resource's actual location.
func locationDifferences(m *workerv1.Managed) []*providerv1.Difference {
	if m.GetPartial() || Location(m) == m.GetLocation() {
		return nil
	}
	is, wanted := object(Location(m)), object(m.GetLocation())
	both := maps.Clone(is)
	maps.Copy(both, wanted)
	var differences []*providerv1.Difference
	for _, name := range slices.Sorted(maps.Keys(both)) {
		d := &providerv1.Difference{
			Path: fieldpath.Key("", name), Desired: jsondoc.Text(wanted[name]),
			Observed: jsondoc.Text(is[name]), RequiresReplace: true,
		}
		if d.GetDesired() != d.GetObserved() && !slices.Contains(m.GetPolicy().GetIgnored(), d.GetPath()) {
			differences = append(differences, d)
		}
	}
	return differences
}

// moved reports whether the spec gives a different location than the external resource has.
func moved(m *workerv1.Managed) bool { return len(locationDifferences(m)) > 0 }

// Location returns the identity fields by which the resource's external resource is found, as JSON text.
func Location(m *workerv1.Managed) string {
	if l := m.GetLedger(); hasExternal(l) && l.GetLocation() != "" && !onlyAddsIdentity(m) {
		return l.GetLocation()
	}
	return m.GetLocation()
}

// onlyAddsIdentity reports whether the spec only adds identity fields, with the values that the external resource
// already has.
func onlyAddsIdentity(m *workerv1.Managed) bool {
	if m.GetLedger().GetLocation() == m.GetLocation() {
		return false
	}
	known, _ := status.Parse(m.GetStatus()) // A status that cannot be parsed has no values.
	is, observed := object(m.GetLedger().GetLocation()), object(string(known.AtProvider))
	for name := range object(m.GetLocation()) {
		if is[name] == nil {
			is[name] = observed[name]
		}
	}
	return jsondoc.Encode(is) == m.GetLocation()
}

// ForProvider returns the spec to send to a provider. Its identity fields are those of the external resource that
// the resource has. It includes the withheld fields only in a create.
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

// Unwritten returns the sensitive paths whose values have been changed, added or removed since they were last
// written. An observation cannot show such differences.
func Unwritten(m *workerv1.Managed) []string {
	if m.GetLedger().GetImported() {
		return nil
	}
	wanted := m.GetInputVersions()
	written := m.GetLedger().GetInputVersions()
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

// Rotated returns the paths in Unwritten that the spec still declares.
func Rotated(m *workerv1.Managed) []string {
	return slices.DeleteFunc(Unwritten(m), func(path string) bool { return m.GetInputVersions()[path] == "" })
}

// ReplacementDigest returns a digest of the differences that require a replacement, or nil if there are none.
func ReplacementDigest(m *workerv1.Managed, got *providerv1.Observation) []byte {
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
