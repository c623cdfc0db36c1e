package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/human"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Drifted is a resource whose thing differs from its spec, or is being fought over.
type Drifted struct {
	Resource  Ref            `json:"resource"`
	Drift     []status.Drift `json:"drift"`
	Contested []string       `json:"contested"`
}

// DriftOf returns those of resources that have drifted.
func DriftOf(resources []*apiv1.Resource) ([]Drifted, error) {
	var all []Drifted
	for _, r := range resources {
		s, err := status.Parse(r.GetStatus())
		if err != nil {
			return nil, fmt.Errorf("find the drift of %s: %w", manifest.ShortName(r), err)
		}
		if len(s.Drift)+len(s.Contested) > 0 {
			// Scripts get empty lists rather than null.
			all = append(all, Drifted{refOf(manifest.Ref(r)), append([]status.Drift{}, s.Drift...), append([]string{}, s.Contested...)})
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
		for _, row := range driftRows(d.Drift, d.Contested, now) {
			rows = append(rows, append([]string{d.Resource.Namespace, d.Resource.String()}, row...))
		}
	}
	return writeNamespaced(w, rows, namespaces)
}

func driftHeader() []string { return []string{"PATH", "DESIRED", "OBSERVED", "SINCE", "NOTE"} }

// driftRows includes a contested field that matches at the moment, as it does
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
		rows = append(rows, []string{d.Path, cmp.Or(string(d.Desired), absent), cmp.Or(string(d.Observed), absent), human.Age(now.Sub(d.Since)), note})
	}
	for _, path := range contested {
		if !slices.ContainsFunc(drift, func(d status.Drift) bool { return d.Path == path }) {
			rows = append(rows, []string{path, "", "", "", fight})
		}
	}
	return rows
}
