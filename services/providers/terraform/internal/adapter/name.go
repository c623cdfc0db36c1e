package adapter

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// referenceAttribute matches the naming attributes that usually point to another external resource.
var referenceAttribute = regexp.MustCompile(`(^|_)(id|arn|url)$`)

// specName is what a spec says about which external resource it is for.
type specName struct {
	// attributes are those that the name is made of, and values is an object of the type that has them.
	attributes []string
	values     cty.Value
	// text is "" if the spec names nothing.
	text string
	// pending says that a part is known only after an apply, as happens in a plan.
	pending bool
}

// nameIn returns the name that the plan for a new external resource gives it.
func (c *call) nameIn(plan *plugin.Plan) specName {
	n := specName{values: c.typ.Build(func(m *tfschema.Member) cty.Value {
		if planned := plan.Planned.GetAttr(m.Name); tfschema.HasValue(planned) {
			return planned
		}
		return plan.Config.GetAttr(m.Name)
	})}
	if c.kind.Lookup != nil {
		n.attributes = c.kind.Lookup.Names
	} else {
		n.attributes = c.guessNames(plan, n.values)
	}
	n.text = c.nameText(n.attributes, n.values)
	n.pending = slices.ContainsFunc(n.attributes, func(name string) bool { return !n.values.GetAttr(name).IsWhollyKnown() })
	return n
}

// guessNames returns the attributes that look like names, with those that may say where a name is unique.
func (c *call) guessNames(plan *plugin.Plan, values cty.Value) (names []string) {
	namesSomething := false
	for _, m := range c.typ.Members {
		v := values.GetAttr(m.Name)
		_, lifted := c.kind.Plugin.Mapping.Lift[m.Name]
		if lifted || !m.Settable() || m.Hidden() || m.Type == cty.Bool || v.IsKnown() && c.partText(m, v) == "" {
			continue
		}
		// Only the older SDK says in the plan for a create which attributes cannot change.
		fixed := slices.ContainsFunc(plan.RequiresReplace, func(p cty.Path) bool { return p.HasPrefix(cty.GetAttrPath(m.Name)) })
		naming := catalog.IsNameAttribute(m) && (fixed || !plan.Legacy || !referenceAttribute.MatchString(m.Name))
		if naming || m.Type == cty.String && (fixed || scopeAttribute.MatchString(m.Name) && !referenceAttribute.MatchString(m.Name)) {
			names = append(names, m.Name)
		}
		namesSomething = namesSomething || catalog.IsNameAttribute(m)
	}
	if !namesSomething && !c.kind.Overwrites {
		return nil
	}
	if names == nil {
		return c.declaredNames()
	}
	return names
}

func (c *call) declaredNames() (names []string) {
	for _, m := range c.typ.Members {
		if catalog.IsNameAttribute(m) && c.desired.Declared[m.Name] {
			names = append(names, m.Name)
		}
	}
	return names
}

// nameText spells the name in a plan or a state. It is the id, where the mapping says what that will be.
func (c *call) nameText(attributes []string, values cty.Value) string {
	if l := c.kind.Lookup; l != nil && l.IDIsName {
		return l.ID(c.typ, values)
	}
	var parts []string
	for _, name := range attributes {
		parts = append(parts, c.partText(c.typ.Member(name), values.GetAttr(name)))
	}
	return strings.TrimRight(strings.Join(parts, "/"), "/")
}

func (*call) partText(m *tfschema.Member, v cty.Value) string {
	switch text := m.Text(v); {
	case text == "", m.Element != nil && v.LengthInt() == 0:
		return ""
	case m.Name == "filename":
		return path.Clean(text)
	default:
		return text
	}
}

// keepsName reports whether a spec names t. A guess takes in every attribute that cannot change,
// and the id of t shows which of those have no part in its name.
func (c *call) keepsName(n specName, ext externalResource) bool {
	same := c.nameText(n.attributes, ext.Value) == n.text
	switch {
	case n.pending:
		return false
	case c.kind.Lookup != nil:
		return same
	case slices.ContainsFunc(c.typ.Members, c.dropsPartOfName):
		return false
	case same:
		return true
	}
	id, idHasName := c.idOf(ext.Value), false
	for _, name := range n.attributes {
		m := c.typ.Member(name)
		was, is := c.partText(m, ext.Value.GetAttr(name)), c.partText(m, n.values.GetAttr(name))
		// An attribute that had no value counts as a part of any id.
		if was != is && (catalog.IsNameAttribute(m) || scopeAttribute.MatchString(name) || strings.Contains(id, was)) {
			return false
		}
		idHasName = idHasName || catalog.IsNameAttribute(m) && strings.Contains(id, was)
	}
	return idHasName
}

// dropsPartOfName reports whether an attribute that may be a part of a name has been removed from the spec.
func (c *call) dropsPartOfName(m *tfschema.Member) bool {
	return c.desired.Manages(m) && !c.desired.Declared[m.Name] && (catalog.IsNameAttribute(m) || scopeAttribute.MatchString(m.Name))
}

// isUniqueName reports whether no two external resources can have the name. Many may share what a guess has only as references.
func (c *call) isUniqueName(n specName) bool {
	if n.text == "" || n.pending || !c.mayOverwrite() {
		return false
	}
	return c.kind.Lookup != nil || c.kind.Overwrites || slices.ContainsFunc(n.attributes, func(name string) bool {
		return catalog.IsNameAttribute(c.typ.Member(name)) && !referenceAttribute.MatchString(name)
	})
}

func (c *call) mayOverwrite() bool { return c.kind.Described.GetTraits().GetCreateMayOverwrite() }

// nameLocks lets one create at a time look for a name and take it. The store keeps the resources of
// one kind apart, but two kinds, such as File and SensitiveFile, can share their names.
type nameLocks struct{ held sync.Map }

func (l *nameLocks) lock(ctx context.Context, name string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, _ := l.held.LoadOrStore(name, mine)
		released, _ := other.(chan struct{})
		if released == mine {
			return func() {
				l.held.Delete(name)
				close(mine)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
