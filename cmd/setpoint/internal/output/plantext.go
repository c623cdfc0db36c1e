package output

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Print writes the plan as text. It omits the steps that change nothing and have no details.
func (p Plan) Print(w io.Writer) error {
	var b strings.Builder
	for _, s := range p.Steps {
		details := s.details()
		if s.Action == actionNone && !s.stores() && len(details) == 0 {
			continue
		}
		b.WriteString(Clean(s.heading()) + "\n")
		for _, line := range details {
			b.WriteString("      " + Clean(line) + "\n")
		}
		b.WriteByte('\n')
	}
	b.WriteString(p.summary() + "\n")
	_, err := io.WriteString(w, b.String())
	return err
}

func (s PlanStep) heading() string {
	sign, verb := s.verb()
	text := fmt.Sprintf("%3s %s %s", sign, verb, s.Resource)
	if namespace := s.Resource.Namespace; namespace != "" && namespace != manifest.DefaultNamespace {
		text += " in " + namespace
	}
	remark := func(applies bool, remark string) {
		if applies {
			text += " (" + remark + ")"
		}
	}
	remark(s.ExternalName != "" && s.ExternalName != s.Resource.Name, fmt.Sprintf("external name %q", s.ExternalName))
	if s.Owner != nil {
		remark(true, "child of "+s.Owner.String())
	}
	remark(s.Indirect && s.Owner == nil, "because something that it uses changes")
	remark(s.Action == actionNone && s.stores(), "stored only")
	remark(s.Action == actionOrphan, "the resource is deleted, and its external resource is kept")
	remark((s.Action == actionBlocked || s.Action == actionUnknown) && s.stores(), "the resource would be "+s.Outcome)
	remark(s.Effect == effectRecreate, "recreate: the external resource has vanished")
	remark(s.Destructive, "destructive: "+cmp.Or(s.Effect, s.Action))
	remark(s.Held, "would be held for approval")
	return text
}

func (s PlanStep) verb() (sign, verb string) {
	switch {
	case s.Action != actionNone:
		signs := map[string]string{
			actionCreate: "+", actionUpdate: "~", actionReplace: "-/+", actionDelete: "-",
			actionOrphan: "-", actionBlocked: "!", actionUnknown: "?",
		}
		sign, verb = signs[s.Action], s.Action
		if s.Adopts && s.writes() {
			verb = "adopt and " + verb
		}
		return sign, verb
	case s.Adopts:
		return "<=", "adopt"
	case s.Outcome == Outcome(apiv1.Outcome_OUTCOME_CREATED):
		return "+", "store"
	case s.Outcome == Outcome(apiv1.Outcome_OUTCOME_PRUNED):
		return "-", "prune"
	case s.stores():
		return "~", "store"
	default:
		return "=", "leave"
	}
}

func (s PlanStep) details() []string {
	var lines []string
	if why := joinPresent(": ", s.Reason, s.Message); why != "" {
		lines = append(lines, "# "+why)
	}
	for _, v := range s.Verdicts {
		lines = append(lines, "! "+v.text)
	}
	if s.Loss != "" {
		lines = append(lines, "! would lose: "+s.Loss)
	}
	for _, c := range s.Changes {
		if s.writes() {
			lines = append(lines, c.lines()...)
		} else {
			lines = append(lines, c.uncorrectedLines()...)
		}
	}
	// The heading shows that a field is removed from the manifest, and not from the external resource.
	heading := []string{"in the manifest:"}
	// An edit that changes the external resource already has a line, with the live value.
	shown := map[string]bool{}
	for _, c := range s.Changes {
		shown[fieldpath.Join("spec.forProvider", c.Path)] = s.writes()
	}
	for _, c := range s.ManifestChanges {
		if !shown[c.Path] {
			lines = append(lines, heading...)
			lines = append(lines, prefixed("  ", c.lines())...)
			heading = nil
		}
	}
	if len(s.Patched) > 0 {
		lines = append(lines, "set by a patch and not in the file, so it stays:")
	}
	for _, c := range s.Patched {
		_, value := c.values()
		if list := listdiff.Of("", value); list != nil {
			lines = append(lines, "    "+c.Path+":")
			lines = append(lines, prefixed("      ", list.Added)...)
		} else {
			lines = append(lines, "    "+c.Path+": "+value)
		}
	}
	return lines
}

func (p Plan) summary() string {
	var counts []string
	add := func(count int, what string) {
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, what))
		}
	}
	sum := p.Summary
	add(sum.Create, "to create")
	add(sum.Update, "to update")
	add(sum.Replace, "to replace")
	add(sum.Delete, "to delete")
	add(sum.Orphan, "to orphan")
	add(sum.StoredOnly, "stored only")
	add(sum.Blocked, "blocked")
	add(sum.Unknown, "not observed")
	add(sum.Unchanged, "unchanged")
	all := strings.Join(counts, ", ")
	if !p.Changes && sum.Unknown == 0 {
		return "No changes. " + all + "."
	}
	counts = nil
	add(sum.Adopt, "to adopt")
	add(sum.Recreate, "to recreate")
	add(sum.Trim, "to trim")
	add(sum.Overwrite, "to overwrite")
	add(sum.Destructive, "destructive")
	add(sum.Held, "held for approval")
	return joinPresent("; of these, ", "Plan: "+all, enumerate(counts)) + "."
}

// enumerate returns "a, b and c".
func enumerate(items []string) string {
	if len(items) == 0 {
		return ""
	}
	last := len(items) - 1
	return joinPresent(" and ", strings.Join(items[:last], ", "), items[last])
}
