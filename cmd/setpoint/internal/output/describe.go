package output

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Describe prints everything about a resource except a Secret's values. freezes are the freezes that cover it.
func Describe(w io.Writer, r *apiv1.Resource, freezes []*apiv1.Freeze, events []*apiv1.Event) error {
	doc, err := manifest.Encode(r)
	if err != nil {
		return err
	}
	s, err := status.Parse(r.GetStatus())
	if err != nil {
		return fmt.Errorf("describe %s: %w", manifest.ShortName(r), err)
	}
	d := description{now: time.Now()}
	d.metadata(r)
	for _, f := range freezes {
		d.field("Frozen", FreezeLine(f))
	}
	d.field("Keys", s.Keys...)
	d.field("Version", s.Version)
	d.field("Kinds", s.Kinds...)
	atProvider, _ := jsondoc.Lookup(doc, "status.atProvider")
	if err := d.tree("Spec", doc["spec"]); err != nil {
		return err
	}
	for _, field := range manifest.TopLevelFields(r.GetApiVersion(), r.GetKind()) {
		title := strings.ToUpper(field[:1]) + field[1:]
		if _, isObject := doc[field].(map[string]any); !isObject && doc[field] != nil {
			d.field(title, cell(doc, field))
		} else if err := d.tree(title, doc[field]); err != nil {
			return err
		}
	}
	if err := d.tree("At Provider", atProvider); err != nil {
		return err
	}
	own, _ := doc["status"].(map[string]any)
	delete(own, "conditions")
	if s.Fields != nil {
		if err := d.tree("Status", own); err != nil {
			return err
		}
	}
	if rows := driftRows(s.Drift, s.Contested, d.now); len(rows) > 0 {
		d.table("Drift", append([][]string{driftHeader()}, rows...))
	}
	d.conditions(s.Conditions)
	d.events(events)
	_, err = io.WriteString(w, d.text.String())
	return err
}

type description struct {
	text strings.Builder
	now  time.Time
}

func (d *description) metadata(r *apiv1.Resource) {
	m := r.GetMetadata()
	d.field("Name", m.GetName())
	d.field("Namespace", m.GetNamespace())
	d.field("Kind", r.GetKind())
	d.field("API Version", r.GetApiVersion())
	d.field("UID", m.GetUid())
	d.field("Generation", strconv.FormatInt(m.GetGeneration(), 10))
	d.field("Created", manifest.Time(m.GetCreationTimestamp())+" ("+ageOf(m.GetCreationTimestamp(), d.now)+" ago)")
	if t := m.GetDeletionTimestamp(); t != nil {
		d.field("Deleting", "since "+manifest.Time(t)+" ("+ageOf(t, d.now)+" ago)")
	}
	d.field("Labels", pairs(m.GetLabels(), "=")...)
	d.field("Annotations", pairs(m.GetAnnotations(), ": ")...)
	d.field("Finalizers", m.GetFinalizers()...)
	var owners []string
	for _, owner := range m.GetOwnerReferences() {
		owners = append(owners, strings.ToLower(owner.GetKind())+"/"+owner.GetName())
	}
	d.field("Owners", owners...)
}

// field prints one value a line, and nothing if there is none.
func (d *description) field(title string, values ...string) {
	title += ":"
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(&d.text, "%-14s%s\n", title, Clean(value))
			title = ""
		}
	}
}

func (d *description) tree(title string, v any) error {
	if object, _ := v.(map[string]any); len(object) == 0 {
		return nil
	}
	text, err := toYAML(v)
	if err != nil {
		return err
	}
	d.text.WriteString(title + ":\n")
	for line := range strings.Lines(text) {
		d.text.WriteString("  " + Clean(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return nil
}

func (d *description) conditions(conditions []status.Condition) {
	rows := [][]string{{"TYPE", "STATUS", "REASON", "GENERATION", "AGE", "MESSAGE"}}
	for _, c := range conditions {
		rows = append(rows, []string{
			c.Type, c.Status, c.Reason, strconv.FormatInt(c.ObservedGeneration, 10),
			human.Age(d.now.Sub(c.LastTransitionTime)), c.Message,
		})
	}
	d.table("Conditions", rows)
}

func (d *description) events(events []*apiv1.Event) {
	rows := [][]string{{"TYPE", "REASON", "LAST-SEEN", "MESSAGE"}}
	for _, e := range events {
		rows = append(rows, []string{eventType(e), e.GetReason(), lastSeen(e, d.now), e.GetMessage()})
	}
	d.table("Events", rows)
}

func (d *description) table(title string, rows [][]string) {
	if len(rows) == 1 {
		d.field(title, "<none>")
		return
	}
	d.text.WriteString(title + ":\n")
	_ = (&grid{indent: "  "}).write(&d.text, rows) // A Builder never fails.
}

func pairs(values map[string]string, separator string) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, key+separator+values[key])
	}
	return list
}
