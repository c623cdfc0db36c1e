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

// referenceAttribute matches the name attributes that usually refer to another external resource.
var referenceAttribute = regexp.MustCompile(`(^|_)(id|arn|url)$`)

// specName is the name that a spec gives its external resource.
type specName struct {
	// attributes are the attributes that make up the name. values is an object of the resource type that has their values.
	attributes []string
	values     cty.Value
	// text is "" if the spec names nothing.
	text string
	// pending is set if a part of the name is known only after an apply, which happens in a plan.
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
	n.pending = slices.ContainsFunc(n.attributes, func(name string) bool {
		return !n.values.GetAttr(name).IsWhollyKnown()
	})
	return n
}

// guessNames returns the attributes that look like names, and those that may give the scope in which a name is unique.
func (c *call) guessNames(plan *plugin.Plan, values cty.Value) (names []string) {
	namesSomething := false
	for _, m := range c.typ.Members {
		v := values.GetAttr(m.Name)
		_, lifted := c.kind.Plugin.Mapping.Lift[m.Name]
		if lifted || !m.Settable() || m.Hidden() || m.Type == cty.Bool || v.IsKnown() && c.partText(m, v) == "" {
			continue
		}
		// Only the legacy SDK reports immutable attributes in the plan of a create.
		fixed := slices.ContainsFunc(plan.RequiresReplace,
			func(p cty.Path) bool { return p.HasPrefix(cty.GetAttrPath(m.Name)) })
		naming := catalog.IsNameAttribute(m) && (fixed || !plan.Legacy || !referenceAttribute.MatchString(m.Name))
		scoping := scopeAttribute.MatchString(m.Name) && !referenceAttribute.MatchString(m.Name)
		if naming || m.Type == cty.String && (fixed || scoping) {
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

// nameText returns the name in a plan or a state as text. If the mapping's id is made of the whole name, it returns
// that id.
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

// keepsName reports whether a spec still names ext. A guessed name includes every immutable attribute, so the id of ext
// is used to tell which of those are really a part of the name.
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
	id := c.idOf(ext.Value)
	idHasName := false
	for _, name := range n.attributes {
		m := c.typ.Member(name)
		was, is := c.partText(m, ext.Value.GetAttr(name)), c.partText(m, n.values.GetAttr(name))
		// An attribute that was empty is a substring of every id, so setting it counts as a new name.
		if was != is && (catalog.IsNameAttribute(m) || scopeAttribute.MatchString(name) || strings.Contains(id, was)) {
			return false
		}
		idHasName = idHasName || catalog.IsNameAttribute(m) && strings.Contains(id, was)
	}
	return idHasName
}

// dropsPartOfName reports whether an attribute that may be a part of a name has been removed from the spec.
func (c *call) dropsPartOfName(m *tfschema.Member) bool {
	return c.desired.Manages(m) && !c.desired.Declared[m.Name] &&
		(catalog.IsNameAttribute(m) || scopeAttribute.MatchString(m.Name))
}

// isUniqueName reports whether at most one external resource can have the name. A guessed name that consists only of
// references is not unique.
func (c *call) isUniqueName(n specName) bool {
	if n.text == "" || n.pending || !c.mayOverwrite() {
		return false
	}
	return c.kind.Lookup != nil || c.kind.Overwrites || slices.ContainsFunc(n.attributes, func(name string) bool {
		return catalog.IsNameAttribute(c.typ.Member(name)) && !referenceAttribute.MatchString(name)
	})
}

func (c *call) mayOverwrite() bool { return c.kind.Described.GetTraits().GetCreateMayOverwrite() }

// nameLocks serializes the lookup and the create for each name. The store already reserves names within one kind, but
// two kinds, such as File and SensitiveFile, can use the same names.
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
