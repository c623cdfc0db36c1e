package compose

import (
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/setpoint/setpoint/libs/provider"
)

// resource is one entry of the config's resources: children to make, or others to read.
type resource struct {
	at location
	id string
	// reads has the ids of the other entries that this one reads. isRead is true if another entry reads this
	// one.
	reads  []string
	isRead bool

	loops []loop
	// when has the conditions that read no variable of forEach, and whenEach the others.
	when, whenEach, readyWhen []condition

	kind provider.KindName
	// name is nil for an entry that reads a list, which selector may narrow.
	name, selector *textField
	// body is the rest of the manifest. It is nil for an entry that only reads.
	body *objectTemplate
}

// loop is one variable of forEach.
type loop struct {
	at       location
	variable string
	list     template
	// source is an id that the list reads, if any.
	source string
}

type condition struct {
	at location
	template
}

type textField struct {
	at location
	template
}

// isList reports whether the id stands for a list.
func (r *resource) isList() bool { return len(r.loops) > 0 || r.name == nil }

func (c *compiler) resource(at location, id string, entry object, ids []string) (*resource, error) {
	r := &resource{at: at, id: id}
	outer := c.env
	defer func() { c.env = outer }()
	variables, err := c.loops(r, entry["forEach"], ids)
	if err != nil {
		return nil, err
	}
	err = c.conditions(at.key("when"), entry["when"], func(cond condition) {
		if slices.ContainsFunc(c.read, func(name string) bool { return slices.Contains(variables, name) }) {
			r.whenEach = append(r.whenEach, cond)
		} else {
			r.when = append(r.when, cond)
		}
		r.reads = append(r.reads, c.takeRead(ids)...)
	})
	switch {
	case err != nil:
	case (entry["template"] == nil) == (entry["read"] == nil):
		err = at.errorf("must have either template or read")
	case entry["read"] != nil:
		err = c.selection(r, at.key("read"), entry["read"])
	default:
		err = c.manifest(r, at.key("template"), entry["template"])
	}
	if err != nil {
		return nil, err
	}
	r.reads = append(r.reads, c.takeRead(ids)...)
	err = c.conditions(at.key("readyWhen"), entry["readyWhen"],
		func(cond condition) { r.readyWhen = append(r.readyWhen, cond) })
	r.reads = append(r.reads, slices.DeleteFunc(c.takeRead(ids), func(other string) bool { return other == id })...)
	slices.Sort(r.reads)
	r.reads = slices.Compact(r.reads)
	return r, err
}

// loops compiles forEach, and then declares and returns its variables.
func (c *compiler) loops(r *resource, v any, ids []string) ([]string, error) {
	at := r.at.key("forEach")
	given, err := at.object(v)
	if err != nil {
		return nil, err
	}
	if given != nil && len(given) == 0 {
		return nil, at.errorf(`must name a variable and its list, as in {i: "${lists.range(3)}"}`)
	}
	variables := sortedKeys(given)
	for _, name := range variables {
		l := loop{at: at.key(name), variable: name}
		if err := c.checkFree(l.at, name); err != nil {
			return nil, err
		}
		if l.list, err = c.typed(l.at, given[name], types.ListKind, "a list"); err != nil {
			return nil, err
		}
		if read := c.takeRead(ids); len(read) > 0 {
			l.source = read[0]
			r.reads = append(r.reads, read...)
		}
		r.loops = append(r.loops, l)
	}
	return variables, c.declare(variables)
}

// conditions compiles one condition or a list of them, and hands each to add.
func (c *compiler) conditions(at location, v any, add func(condition)) error {
	list, isList := v.([]any)
	if !isList && v != nil {
		list = []any{v}
	}
	for i, element := range list {
		cond := condition{at: at}
		if isList {
			cond.at = at.index(i)
		}
		var err error
		if cond.template, err = c.typed(cond.at, element, types.BoolKind, "a boolean"); err != nil {
			return err
		}
		add(cond)
	}
	return nil
}

func (c *compiler) manifest(r *resource, at location, v any) error {
	manifest, err := at.object(v, templateFields(v)...)
	if err != nil {
		return err
	}
	if r.kind, err = kindOf(at, manifest, c.definition.Children, "spec.children"); err != nil {
		return err
	}
	metadata, err := at.key("metadata").object(manifest["metadata"], "name", "labels", "annotations", "finalizers")
	if err != nil {
		return err
	}
	if r.name, err = c.textField(at.key("metadata").key("name"), metadata["name"]); err != nil {
		return err
	}
	delete(metadata, "name")
	body, err := c.object(at, manifest)
	r.body = &body
	return err
}

func (c *compiler) selection(r *resource, at location, v any) error {
	read, err := at.object(v, "apiVersion", "kind", "name", "selector")
	if err != nil {
		return err
	}
	r.kind, err = kindOf(at, read, c.definition.Related, "spec.related")
	switch {
	case err != nil:
	case read["name"] != nil && read["selector"] != nil:
		err = at.errorf("may have name or selector, but not both")
	case read["name"] != nil:
		r.name, err = c.textField(at.key("name"), read["name"])
	case read["selector"] != nil:
		r.selector, err = c.textField(at.key("selector"), read["selector"])
	}
	return err
}

func (c *compiler) textField(at location, v any) (*textField, error) {
	if _, err := at.text(v); err != nil {
		return nil, err
	}
	t, err := c.typed(at, v, types.StringKind, "a string")
	return &textField{at, t}, err
}

func kindOf(at location, o object, allowed []provider.KindName, list string) (kind provider.KindName, err error) {
	if kind.APIVersion, err = at.key("apiVersion").text(o["apiVersion"]); err != nil {
		return kind, err
	}
	if kind.Kind, err = at.key("kind").text(o["kind"]); err != nil {
		return kind, err
	}
	if !slices.Contains(allowed, kind) {
		return kind, at.key("kind").errorf("%s does not list {apiVersion: %s, kind: %s}",
			list, truncate(kind.APIVersion), truncate(kind.Kind))
	}
	return kind, nil
}
