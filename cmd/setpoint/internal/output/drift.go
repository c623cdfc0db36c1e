package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Drifted is a resource that differs from its spec, or has fields that another writer keeps changing back.
type Drifted struct {
	Resource  Ref            `json:"resource"`
	Drift     []status.Drift `json:"drift"`
	Contested []string       `json:"contested"`
	// Patched are the fields that a patch has set and the last apply did not have.
	Patched []Change `json:"patched,omitempty"`
}

// Differs reports whether the external resource has drifted. A patched field alone is not drift.
func (d Drifted) Differs() bool { return len(d.Drift)+len(d.Contested) > 0 }

// DriftOf returns the resources that have drifted or have patched fields.
func DriftOf(resources []*apiv1.Resource, patched []*apiv1.PatchedResource) ([]Drifted, error) {
	patches := map[string][]Change{}
	for _, p := range patched {
		patches[p.GetResource().GetUid()] = changesOf(p.GetFields())
	}
	var all []Drifted
	for _, r := range resources {
		s, err := status.Parse(r.GetStatus())
		if err != nil {
			return nil, fmt.Errorf("find the drift of %s: %w", manifest.ShortName(r), err)
		}
		// Scripts get empty lists rather than null.
		d := Drifted{
			Resource: refOf(manifest.Ref(r)), Drift: append([]status.Drift{}, s.Drift...),
			Contested: append([]string{}, s.Contested...),
		}
		d.Resource.Kind = strings.TrimSuffix(d.Resource.Kind, "."+manifest.CoreGroup)
		d.Patched = patches[r.GetMetadata().GetUid()]
		if d.Differs() || len(d.Patched) > 0 {
			all = append(all, d)
		}
	}
	return all, nil
}

// DriftTable prints a row for each field.
func DriftTable(w io.Writer, all []Drifted, namespaces, noHeaders bool) error {
	var rows [][]string
	if !noHeaders {
		rows = append(rows, append([]string{"NAMESPACE", "NAME"}, driftHeader()...))
	}
	now := time.Now()
	for _, d := range all {
		for _, row := range append(driftRows(d.Drift, d.Contested, now), patchRows(d.Patched)...) {
			rows = append(rows, append([]string{d.Resource.Namespace, d.Resource.String()}, row...))
		}
	}
	return writeNamespaced(w, rows, namespaces)
}

func driftHeader() []string { return []string{"PATH", "DESIRED", "OBSERVED", "SINCE", "NOTE"} }

// driftRows returns a row for each field. It includes a contested field that matches at the moment, as it does
// just after each repair.
func driftRows(drift []status.Drift, contested []string, now time.Time) [][]string {
	const fight = "fight: another writer keeps changing it back"
	var rows [][]string
	for _, d := range drift {
		absent, note := human.None, ""
		if d.Sensitive() {
			absent = human.Sensitive
		}
		if slices.Contains(contested, d.Path) {
			note = fight
		}
		for _, v := range valueRows(string(d.Desired), string(d.Observed)) {
			rows = append(rows, []string{
				d.Path, cmp.Or(v.desired, absent), cmp.Or(v.observed, absent), human.Age(now.Sub(d.Since)), note,
			})
		}
	}
	for _, path := range contested {
		if !slices.ContainsFunc(drift, func(d status.Drift) bool { return d.Path == path }) {
			rows = append(rows, []string{path, "", "", "", fight})
		}
	}
	return rows
}

type valueRow struct{ desired, observed string }

// valueRows returns a field's two values. For a list of objects, it returns each element that only one side has.
func valueRows(desired, observed string) (rows []valueRow) {
	list := listdiff.Of(observed, desired)
	if list == nil {
		return []valueRow{{desired, observed}}
	}
	for _, element := range list.Removed {
		rows = append(rows, valueRow{observed: element})
	}
	for _, element := range list.Added {
		rows = append(rows, valueRow{desired: element})
	}
	return rows
}

func patchRows(patched []Change) (rows [][]string) {
	for _, c := range patched {
		_, value := c.values()
		path := strings.TrimPrefix(c.Path, "spec.forProvider.")
		for _, v := range valueRows(value, "") {
			rows = append(rows, []string{path, v.desired, "", "", "set by a patch, and not in the applied file"})
		}
	}
	return rows
}
