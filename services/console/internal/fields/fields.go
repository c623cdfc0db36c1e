// Package fields builds the table that shows a resource's desired and observed values side by side.
//
// Only the provider can tell whether two values mean the same, so a field is marked as
// different when the status says so, and never by comparing text.
package fields

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const maxRows = 300

// Row is one field. Its values are JSON text, or words in brackets, or empty.
type Row struct {
	Path, Desired, Observed string
	// Since is set if the field differs.
	Since time.Time
	// Contested says that another writer keeps changing it back.
	Contested bool
	// Elements is set if the field differs and is a list of objects.
	Elements *listdiff.Diff
}

// Differs reports whether the field did not match at the end of the last pass.
func (r Row) Differs() bool { return !r.Since.IsZero() }

func (r Row) rank() int {
	switch {
	case r.Differs() || r.Contested:
		return 0
	case r.Desired != "":
		return 1
	default:
		return 2
	}
}

// Table has the fields that differ first, then the declared ones, then the rest.
type Table struct {
	Rows []Row
	// Omitted counts the rows that did not fit.
	Omitted int
	// Stale is true if no pass has compared the latest spec yet, in which case no row is shown as different.
	Stale bool
	// Observed says that a managed resource's status has an observation.
	Observed bool
	// Settings are the fields of a managed resource's spec outside forProvider.
	Settings []Row
}

// Of compares forProvider with atProvider, or for a resource that is not managed, spec with status.
func Of(r *apiv1.Resource, managed bool) Table {
	// The server has checked both, and an empty one has no fields.
	spec, _ := jsondoc.ParseObject(r.GetSpec())
	known, _ := jsondoc.ParseObject(r.GetStatus())
	s, _ := status.Parse(r.GetStatus())
	delete(known, "conditions")

	var t Table
	rows := rowSet{}
	switch {
	case managed:
		rows.add(spec["forProvider"], known["atProvider"])
		t.Observed = known["atProvider"] != nil
		// The status lists differences from the spec that the last pass saw.
		t.Stale = s.Get(status.UpToDate).ObservedGeneration < r.GetMetadata().GetGeneration() && t.Observed
		if !t.Stale {
			rows.addDifferences(s)
		}
		delete(spec, "forProvider")
		settings := rowSet{}
		settings.add(spec, nil)
		t.Settings = settings.sorted()
	case r.GetApiVersion() == "v1" && r.GetKind() == "Secret":
		rows.add(spec, nil)
		for _, key := range s.Keys {
			rows.at(key).Desired = human.Sensitive
		}
	default:
		rows.add(spec, known)
	}
	all := rows.sorted()
	t.Rows = all[:min(len(all), maxRows)]
	t.Omitted = max(len(all)-maxRows, 0)
	return t
}

// Between returns the fields in which two specs differ, with the first's values as Observed.
func Between(from, to string) []Row {
	// The server has checked both.
	before, _ := jsondoc.ParseObject(from)
	after, _ := jsondoc.ParseObject(to)
	rows := rowSet{}
	leaves("", after, outsideForProvider, func(path, value string) { rows.at(path).Desired = value })
	leaves("", before, outsideForProvider, func(path, value string) { rows.at(path).Observed = value })
	maps.DeleteFunc(rows, func(_ string, row *Row) bool { return row.Desired == row.Observed })
	return rows.sorted()
}

type rowSet map[string]*Row

func (rows rowSet) at(path string) *Row {
	if rows[path] == nil {
		rows[path] = &Row{Path: path}
	}
	return rows[path]
}

func (rows rowSet) add(desired, observed any) {
	leaves("", desired, anywhere, func(path, value string) { rows.at(path).Desired = value })
	leaves("", observed, anywhere, func(path, value string) { rows.at(path).Observed = value })
}

// addDifferences adds a row for each difference, which replaces the rows of the fields within it.
func (rows rowSet) addDifferences(s status.Status) {
	for _, d := range s.Drift {
		maps.DeleteFunc(rows, func(path string, row *Row) bool { return !row.Differs() && fieldpath.Within(path, d.Path) })
		absent := human.None
		if d.Sensitive() {
			absent = human.Sensitive
		}
		*rows.at(d.Path) = Row{
			Path: d.Path, Desired: cmp.Or(string(d.Desired), absent),
			Observed: cmp.Or(string(d.Observed), absent), Since: d.Since,
		}
		rows.at(d.Path).Elements = listdiff.Of(string(d.Observed), string(d.Desired))
	}
	for _, path := range s.Contested {
		rows.at(path).Contested = true
	}
}

func (rows rowSet) sorted() []Row {
	all := make([]Row, 0, len(rows))
	for _, row := range rows {
		all = append(all, *row)
	}
	slices.SortFunc(all, func(a, b Row) int { return cmp.Or(a.rank()-b.rank(), strings.Compare(a.Path, b.Path)) })
	return all
}

// leaves visits each value in a JSON document. A reference is one value, and so is a list,
// unless it has objects and intoList says to look into it.
func leaves(path string, v any, intoList func(path string) bool, visit func(path, value string)) {
	object, _ := v.(map[string]any)
	list, _ := v.([]any)
	from, isReference := object["$from"].(string)
	switch {
	case isReference:
		field, _ := object["path"].(string)
		key, _ := object["key"].(string)
		if namespace, _ := object["namespace"].(string); namespace != "" {
			from += " in " + namespace
		}
		visit(path, "(from "+from+": "+cmp.Or(field, key, "all keys")+")")
	case object["$join"] != nil || object["$json"] != nil:
		visit(path, jsondoc.Encode(v))
	case len(object) > 0:
		for name, member := range object {
			leaves(fieldpath.Key(path, name), member, intoList, visit)
		}
	case slices.ContainsFunc(list, isObject) && intoList(path):
		for i, item := range list {
			leaves(fieldpath.Index(path, i), item, intoList, visit)
		}
	case path != "":
		visit(path, jsondoc.Encode(v))
	}
}

func anywhere(string) bool { return true }

// outsideForProvider keeps the lists in forProvider whole, since their elements may be in any order.
func outsideForProvider(path string) bool { return !fieldpath.Within(path, "forProvider") }

func isObject(v any) bool {
	_, is := v.(map[string]any)
	return is
}
