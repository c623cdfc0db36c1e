package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Document is one resource and the place where it was written.
type Document struct {
	Resource *apiv1.Resource

	file string
	node *yaml.Node
}

// subject returns "kind/name". It reads the nodes, so that it also works for a manifest that cannot be decoded.
func (d Document) subject() string {
	group, _ := manifest.SplitAPIVersion(scalarAt(d.node, "apiVersion"))
	kind := manifest.ShortKind(manifest.KindName(group, scalarAt(d.node, "kind")))
	name := scalarAt(d.node, "metadata", "name")
	if kind == "" || name == "" {
		return kind
	}
	return kind + "/" + name
}

// line returns the line of the nearest part of path that is in the file.
func (d Document) line(path string) int {
	steps, _ := fieldpath.Parse(path) // Without steps it is the resource's own line.
	n, line := d.node, d.node.Line
	for _, step := range steps {
		n = resolve(n)
		if step.IsIndex && n.Kind == yaml.SequenceNode && step.Index < len(n.Content) {
			n = n.Content[step.Index]
			line = n.Line
			continue
		}
		key, value := member(n, step.Key)
		if key == nil || step.IsIndex {
			break
		}
		n, line = value, key.Line
	}
	return line
}

func (d Document) fault(path, problem string) Fault {
	return Fault{File: d.file, Line: d.line(path), Subject: d.subject(), Path: path, Problem: problem}
}

// Blame returns err as a Fault of the whole document.
func (d Document) Blame(err error) Fault {
	return d.fault("", err.Error())
}

// Fault is one error in the input, with its location. Only Problem is always set.
type Fault struct {
	File string
	Line int
	// Subject is the resource, as in "role/app".
	Subject string
	Path    string
	Problem string
}

func (f Fault) String() string {
	parts := []string{"", shorten(f.Subject), shorten(withoutValue(f.Path)), f.Problem}
	if f.File != "" {
		parts[0] = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// withoutValue truncates a key such as "password:hunter2" or "password=hunter2", in which a typo has made a
// Secret's value part of its key.
func withoutValue(path string) string {
	if !fieldpath.Within(path, "stringData") && !fieldpath.Within(path, "data") {
		return path
	}
	if i := strings.IndexAny(path, ":= "); i >= 0 {
		return path[:i+1] + `…"]`
	}
	return path
}

func shorten(s string) string {
	const longest = 300
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "…"
}

// Faults is an error that prints one Fault on each line, up to a limit.
type Faults []Fault

func (faults Faults) Error() string {
	const shown = 25
	var lines []string
	for _, f := range faults[:min(len(faults), shown)] {
		lines = append(lines, f.String())
	}
	if len(faults) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(faults)-shown))
	}
	return strings.Join(lines, "\n")
}

// Locate turns the server's refusal of a request into Faults, given the
// documents of its resources. Any other error is returned as it is.
func Locate(err error, documents []Document) error {
	return locate(err, len(documents), func(i int, path, problem string) Fault {
		return documents[i].fault(path, problem)
	})
}

// Attribute is like Locate, for resources that did not come from a file. subjects are their names.
func Attribute(err error, subjects []string) error {
	return locate(err, len(subjects), func(i int, path, problem string) Fault {
		return Fault{Subject: subjects[i], Path: path, Problem: problem}
	})
}

func locate(err error, count int, fault func(i int, path, problem string) Fault) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok {
		return err
	}
	type located struct {
		index int
		Fault
	}
	var found []located
	for _, v := range refusal.Violations {
		steps, _ := fieldpath.Parse(v.Field)
		if len(steps) < 2 || steps[0].Key != "resources" || !steps[1].IsIndex || steps[1].Index >= count {
			return err // The violation is not about one resource, so keep the server's message.
		}
		i := steps[1].Index
		path := strings.TrimPrefix(strings.TrimPrefix(v.Field, fieldpath.Index("resources", i)), ".")
		found = append(found, located{i, fault(i, path, v.Description)})
	}
	if len(found) == 0 {
		return err
	}
	slices.SortStableFunc(found, func(a, b located) int { return cmp.Or(a.index-b.index, a.Line-b.Line) })
	faults := make(Faults, len(found))
	for i, f := range found {
		faults[i] = f.Fault
	}
	return refused{faults, refusal}
}

// refused has the text of its Faults, and wraps the server's error for errors.Is.
type refused struct {
	Faults
	cause *client.Error
}

func (r refused) Unwrap() []error { return []error{r.Faults, r.cause} }
