package output

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Table prints resources as tables, one for each set of columns.
type Table struct {
	// Kinds says which columns each resource has.
	Kinds []*apiv1.Kind
	// Qualified prints names as kind.group/name.
	Qualified  bool
	Namespaces bool
	Wide       bool
	NoHeaders  bool
	ShowLabels bool

	index manifest.KindIndex
	grids map[layout]*grid
}

// layout identifies a set of columns. Tables are printed in the order of sort.
type layout struct {
	sort int
	// kind is set if the kind defines its own columns.
	kind *apiv1.Kind
}

const (
	managedLayout = iota
	ownLayout
	systemLayout
	secretLayout
	dataLayout
)

// Print adds rows. A header is printed once, however often Print is called.
func (t *Table) Print(w io.Writer, resources []*apiv1.Resource) error {
	return t.print(w, resources, false)
}

// PrintDeleted adds the row of a resource that has gone.
func (t *Table) PrintDeleted(w io.Writer, r *apiv1.Resource) error {
	return t.print(w, []*apiv1.Resource{r}, true)
}

func (t *Table) print(w io.Writer, resources []*apiv1.Resource, gone bool) error {
	if t.grids == nil {
		t.grids = map[layout]*grid{}
	}
	var layouts []layout
	rows := map[layout][][]string{}
	now := time.Now()
	for _, r := range resources {
		l := t.layoutOf(r)
		header, row := t.row(r, l, gone, now)
		if rows[l] == nil {
			layouts = append(layouts, l)
			if t.grids[l] == nil && !t.NoHeaders {
				rows[l] = append(rows[l], header)
			}
		}
		rows[l] = append(rows[l], row)
	}
	slices.SortStableFunc(layouts, func(a, b layout) int { return cmp.Compare(a.sort, b.sort) })
	for _, l := range layouts {
		if t.grids[l] == nil {
			if len(t.grids) > 0 && !t.NoHeaders {
				if _, err := io.WriteString(w, "\n"); err != nil {
					return err
				}
			}
			t.grids[l] = &grid{}
		}
		if err := t.grids[l].write(w, rows[l]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) layoutOf(r *apiv1.Resource) layout {
	group, _ := manifest.SplitAPIVersion(r.GetApiVersion())
	if group == "" && r.GetKind() == "Secret" {
		return layout{sort: secretLayout}
	}
	if t.index == nil {
		t.index = manifest.IndexKinds(t.Kinds)
	}
	kind := t.index.Of(r)
	if len(kind.GetColumns()) > 0 && kind.GetClass() != apiv1.KindClass_KIND_CLASS_MANAGED {
		return layout{ownLayout, kind}
	}
	switch kind.GetClass() {
	case apiv1.KindClass_KIND_CLASS_DATA:
		return layout{sort: dataLayout}
	case apiv1.KindClass_KIND_CLASS_SYSTEM:
		return layout{sort: systemLayout}
	case apiv1.KindClass_KIND_CLASS_COMPOSITE, apiv1.KindClass_KIND_CLASS_EXTERNAL:
		return layout{ownLayout, kind}
	default:
		return layout{sort: managedLayout}
	}
}

// cell returns the value at a path of a manifest, or "".
func cell(doc map[string]any, path string) string {
	v, _ := jsondoc.Lookup(doc, path)
	if text, isText := v.(string); isText || v == nil {
		return text
	}
	return jsondoc.Encode(v)
}

func (t *Table) row(r *apiv1.Resource, l layout, gone bool, now time.Time) (header, row []string) {
	add := func(title, text string) { header, row = append(header, title), append(row, text) }
	m := r.GetMetadata()
	s, _ := status.Parse(r.GetStatus()) // A row with gaps is better than none.

	if t.Namespaces {
		add("NAMESPACE", m.GetNamespace())
	}
	if t.Qualified {
		add("NAME", manifest.FullName(r))
	} else {
		add("NAME", m.GetName())
	}
	if gone {
		add("READY", "Deleted")
	} else {
		add("READY", readiness(r))
	}
	switch synced := cmp.Or(s.Get(status.Synced).Status, "Unknown"); l.sort {
	case managedLayout:
		add("SYNCED", synced)
		add("EXTERNAL-NAME", m.GetAnnotations()[manifest.ExternalName])
	case ownLayout:
		if l.kind.GetClass() != apiv1.KindClass_KIND_CLASS_EXTERNAL {
			add("SYNCED", synced)
		}
		doc, _ := manifest.Encode(r) // As above.
		for _, column := range l.kind.GetColumns() {
			add(strings.ToUpper(column.GetName()), cell(doc, column.GetPath()))
		}
	case systemLayout:
		add("SYNCED", synced)
		add("KINDS", strconv.Itoa(len(s.Kinds)))
	case secretLayout:
		add("KEYS", strings.Join(s.Keys, ","))
	case dataLayout:
	}
	add("AGE", ageOf(m.GetCreationTimestamp(), now))
	if t.ShowLabels {
		add("LABELS", strings.Join(pairs(m.GetLabels(), "="), ","))
	}
	if t.Wide {
		reason, message := health.Why(r)
		add("REASON", reason)
		add("MESSAGE", message)
	}
	return header, row
}

// Explain returns the best explanation of a resource's state, as one line without control characters.
func Explain(r *apiv1.Resource) string { return Clean(health.Explain(r)) }
