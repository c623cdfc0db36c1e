package adapter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const (
	// unnamed, with the resource's UID, is the external name of a thing that has no id to show.
	unnamed  = "unnamed-"
	allParts = "*"
)

// scoping matches the attributes within which a name is unique.
var scoping = regexp.MustCompile(`^(namespace|database|project|location|zone|parent|scope|.*_id)$`)

// identity names a thing within its target, and the part of that name which the resource holds.
func (c *call) identity(t thing) (identity string, parts []string) {
	switch {
	case c.kind.Named():
		return c.placed(c.id), nil
	case !t.exists():
		return "", []string{c.resource.GetUid()}
	case t.byName && c.kind.Lookup != nil:
		if name := c.nameText(c.kind.Lookup.Names, t.Value); name != "" {
			return c.placed(name), []string{allParts}
		}
	}
	return c.placed(cmp.Or(c.idOf(t.Value), c.id)), []string{c.part(t)}
}

// placed returns the identity of a name or an id.
func (c *call) placed(identity string) string {
	if identity == "" {
		return ""
	}
	var place []string
	if !c.kind.Rule.GlobalName {
		for _, name := range slices.Sorted(maps.Keys(c.settings)) {
			place = append(place, c.settings[name])
		}
	}
	// The slash keeps it apart from the bare id, which a resource holds from its create until it has seen the thing.
	return strings.Join(place, " ") + "/" + mask.URLs(identity)
}

// part says how far an id shows two things to be one. A create may return a thing that
// existed, so equal ids must clash. But two files with the same content have the same id too.
func (c *call) part(t thing) string {
	name := c.shown(t.Value, "name")
	switch {
	case t.imported, c.shown(t.Value, "arn") != "", c.shown(t.Value, "self_link") != "":
		return allParts
	case name == "" || !strings.Contains(c.idOf(t.Value), name):
		return c.resource.GetUid()
	}
	scope := "named"
	for _, m := range c.typ.Members {
		if m.Settable() && scoping.MatchString(m.Name) {
			scope += " " + c.shown(t.Value, m.Name)
		}
	}
	return scope
}

// shown returns the text of an attribute, if the type has it as a single value that is no secret.
func (c *call) shown(state cty.Value, name string) string {
	m := c.typ.Member(name)
	if m == nil || m.Hidden() || !m.Type.IsPrimitiveType() {
		return ""
	}
	switch text := m.Text(tfschema.Get(state, m)); {
	case text == c.resource.GetExternalName():
		// An external name that is in use is no secret any more.
		return text
	case mask.URLs(text) != text, !m.Settable() && c.echoes(text):
		return ""
	default:
		return text
	}
}

// idOf returns the id in a state, if it has one that can be an external name.
func (c *call) idOf(state cty.Value) string {
	for _, name := range []string{"id", "arn", "name"} {
		// Plugins use these two for things that have no id.
		if id := c.shown(state, name); id != "" && id != "none" && id != "-" && len(id) <= limits.ExternalNameBytes && !strings.ContainsFunc(id, unicode.IsControl) {
			return id
		}
	}
	return ""
}
