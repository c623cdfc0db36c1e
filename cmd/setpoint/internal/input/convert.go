package input

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/limits"
)

// converter converts the YAML nodes of one resource to a jsondoc value. Its time and memory are bounded, however
// the aliases expand.
type converter struct {
	file, subject string
	// isManifest drops the status, which is the server's and must not count against a limit.
	isManifest bool

	size      int
	expanding []*yaml.Node
	sawAlias  bool
	halted    bool
	faults    Faults
}

// place is a field path that is formatted only if there is an error. The root is nil.
type place struct {
	parent *place
	step   fieldpath.Step
}

func (p *place) String() string {
	switch {
	case p == nil:
		return ""
	case p.step.IsIndex:
		return fieldpath.Index(p.parent.String(), p.step.Index)
	default:
		return fieldpath.Key(p.parent.String(), p.step.Key)
	}
}

// outer returns the first steps of p, because a path of 64 steps would make the message unreadable.
func (p *place) outer() *place {
	const shown = 3
	var chain []*place
	for ; p != nil; p = p.parent {
		chain = append(chain, p)
	}
	if len(chain) == 0 {
		return nil
	}
	return chain[max(len(chain)-shown, 0)]
}

func tooDeep() string {
	return fmt.Sprintf("nests deeper than the limit of %d levels", limits.Depth)
}

func tooLarge() string {
	return fmt.Sprintf("is larger than the limit of %d MiB a resource", limits.ResourceBytes>>20)
}

func givenTwice(firstLine int, topLevel bool) string {
	problem := fmt.Sprintf("is given twice (a duplicate of line %d)", firstLine)
	if topLevel {
		return problem + "; is a --- missing between two resources?"
	}
	return problem + "; keep one"
}

func (c *converter) fault(n *yaml.Node, at *place, problem string) {
	const enough = 100
	if c.halted {
		return
	}
	// An alias repeats the faults of its anchor.
	repeated := func(f Fault) bool { return len(c.expanding) > 0 && f.Line == n.Line && f.Problem == problem }
	if !slices.ContainsFunc(c.faults, repeated) {
		c.faults = append(c.faults, Fault{
			File: c.file, Line: n.Line, Subject: c.subject, Path: at.String(), Problem: problem,
		})
	}
	c.halted = len(c.faults) >= enough
}

func (c *converter) halt(n *yaml.Node, at *place, problem string) {
	if len(c.expanding) > 0 {
		n = c.expanding[0]
	}
	c.fault(n, at.outer(), problem)
	c.halted = true
}

// count adds a node to the size, and reports whether to continue. The limit is doubled to allow for base64 and for
// overridden merge keys. The exact limit is checked on the result.
func (c *converter) count(n *yaml.Node, at *place) bool {
	c.size += len(n.Value) + 2
	if c.size > 2*limits.ResourceBytes {
		problem := tooLarge()
		if c.sawAlias {
			problem += " once its aliases are expanded"
		}
		c.halt(n, at, problem)
	}
	return !c.halted
}

func (c *converter) value(n *yaml.Node, at *place, depth int) any {
	switch {
	case !c.count(n, at):
		return nil
	case n.Kind == yaml.AliasNode:
		return c.alias(n, at, depth)
	case n.Kind == yaml.ScalarNode:
		v, problem := scalar(n)
		if problem != "" && isFileMode(n, at) {
			v, problem = plain("0o" + n.Value)
		}
		if problem != "" {
			c.fault(n, at, problem)
		}
		return v
	case depth == 0:
		c.halt(n, at, tooDeep())
		return nil
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!map" && n.Tag != "!!seq":
		c.fault(n, at, unsupportedTag)
		return nil
	case n.Kind == yaml.MappingNode:
		return c.object(n, at, depth)
	}
	list := make([]any, len(n.Content))
	for i, element := range n.Content {
		list[i] = c.value(element, &place{at, fieldpath.Step{Index: i, IsIndex: true}}, depth-1)
	}
	return list
}

func (c *converter) alias(n *yaml.Node, at *place, depth int) any {
	switch {
	case slices.Contains(c.expanding, n):
		c.halt(n, at, "has an alias that contains itself")
		return nil
	case len(c.expanding) > limits.Depth:
		c.halt(n, at, tooDeep())
		return nil
	}
	c.sawAlias = true
	c.expanding = append(c.expanding, n)
	defer func() { c.expanding = c.expanding[:len(c.expanding)-1] }()
	return c.value(n.Alias, at, depth)
}

func (c *converter) object(n *yaml.Node, at *place, depth int) map[string]any {
	object := map[string]any{}
	lines := map[string]int{}
	var merged []*yaml.Node
	for i := 0; i < len(n.Content) && c.count(resolve(n.Content[i]), at); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		name := resolve(key).Value
		here := &place{at, fieldpath.Step{Key: name}}
		first, repeated := lines[name]
		switch {
		case isMergeKey(key):
			merged = append(merged, mergeSources(value)...)
			continue
		case resolve(key).Kind != yaml.ScalarNode:
			c.fault(key, at, "has a key that is not text; if this is a {{ template }}, render it first or put it in quotes")
			continue
		case repeated && at == nil:
			// Every other key would be repeated too.
			c.halt(key, here, givenTwice(first, c.isManifest && (name == "apiVersion" || name == "kind")))
		case repeated:
			c.fault(key, here, givenTwice(first, false))
		case at != nil || !c.isManifest || name != "status":
			object[name] = c.value(value, here, depth-1)
		}
		lines[name] = key.Line
	}
	for _, source := range merged {
		members, ok := c.value(source, at, depth).(map[string]any)
		if !ok {
			c.fault(source, at, "merges (<<) something that is not an object")
		}
		for name, v := range members {
			if _, set := object[name]; !set {
				object[name] = v
			}
		}
	}
	return object
}
