package output

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Ref is the JSON form of a reference to a resource.
type Ref struct {
	// Kind is spelled "role.postgres.setpoint.dev", or "secret" in the core group.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refOf(ref *apiv1.ResourceRef) Ref {
	return Ref{Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Change is one field that differs between two states.
type Change struct {
	Path string `json:"path"`
	// Before and After are absent for no value, and for a sensitive field.
	Before            json.RawMessage `json:"before,omitempty"`
	After             json.RawMessage `json:"after,omitempty"`
	Sensitive         bool            `json:"sensitive,omitempty"`
	Unknown           bool            `json:"unknown,omitempty"`
	UnknownFrom       string          `json:"unknownFrom,omitempty"`
	ForcesReplacement bool            `json:"forcesReplacement,omitempty"`
}

func changesOf(fields []*apiv1.FieldChange) []Change {
	changes := make([]Change, len(fields))
	for i, f := range fields {
		changes[i] = Change{
			Path: f.GetPath(), Sensitive: f.GetSensitive(), Unknown: f.GetUnknown(),
			UnknownFrom: f.GetUnknownFrom(), ForcesReplacement: f.GetForcesReplacement(),
		}
		if !f.GetSensitive() {
			changes[i].Before = json.RawMessage(f.GetBefore())
			changes[i].After = json.RawMessage(f.GetAfter())
		}
	}
	return changes
}

// lines formats the change as "~ connectionLimit: 20 -> 30". A list of objects gets a line for each element that
// differs.
func (c Change) lines() []string {
	before, after := c.values()
	list := listdiff.Of(before, after)
	var text string
	switch {
	case list != nil && before == "":
		text = "+ " + c.Path + ":"
	case list != nil && after == "":
		text = "- " + c.Path + ":"
	case list != nil:
		text = "~ " + c.Path + ":"
	case before == "" && after == "":
		text = "~ " + c.Path
	case before == "":
		text = "+ " + c.Path + ": " + after
	case after == "":
		text = "- " + c.Path + ": " + before + " -> " + human.None
	case c.Sensitive && c.UnknownFrom == "":
		text = "~ " + c.Path + ": " + human.Sensitive
	default:
		text = "~ " + c.Path + ": " + before + " -> " + after
	}
	if c.ForcesReplacement {
		text += " (forces replacement)"
	}
	return append([]string{text}, elementLines(list, "- ", "+ ")...)
}

// elementLines returns a line for each element that differs, and none if list is nil.
func elementLines(list *listdiff.Diff, removed, added string) []string {
	if list == nil {
		return nil
	}
	const indent = "    "
	lines := slices.Concat(prefixed(indent+removed, list.Removed), prefixed(indent+added, list.Added))
	if rest := list.Rest(); rest != "" {
		lines = append(lines, indent+"  "+rest)
	}
	return lines
}

func prefixed(prefix string, lines []string) []string {
	all := make([]string, len(lines))
	for i, line := range lines {
		all[i] = prefix + line
	}
	return all
}

// uncorrectedLines formats a difference that the plan will not correct.
func (c Change) uncorrectedLines() []string {
	before, after := c.values()
	if list := listdiff.Of(before, after); list != nil {
		return append([]string{"  " + c.Path + ": differs from the spec, and stays so:"},
			elementLines(list, "has   ", "lacks ")...)
	}
	return []string{
		"  " + c.Path + ": is " + cmp.Or(before, human.None) + ", and stays so; the spec says " + cmp.Or(after, human.None),
	}
}

func (c Change) values() (before, after string) {
	before = string(c.Before)
	after = string(c.After)
	if c.Sensitive {
		before, after = human.Sensitive, human.Sensitive
	}
	if c.UnknownFrom != "" {
		after = "(known after apply) from " + c.UnknownFrom
	} else if c.Unknown {
		after = "(known after apply)"
	}
	return before, after
}

// Outcome returns the word for what a write did: "created", "pruned".
func Outcome(o apiv1.Outcome) string {
	return strings.ToLower(strings.TrimPrefix(o.String(), "OUTCOME_"))
}
