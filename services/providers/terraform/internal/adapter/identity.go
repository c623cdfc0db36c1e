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
	// unnamedPrefix, with the resource's UID, is the external name of a thing that has no id to show.
	unnamedPrefix = "unnamed-"
	allParts      = "*"
)

// scopeAttribute matches the attributes within which a name is unique.
var scopeAttribute = regexp.MustCompile(`^(namespace|database|project|location|zone|parent|scope|.*_id)$`)

// identity names a thing within its target, and the part of that name which the resource holds.
func (c *call) identity(ext externalResource) (identity string, parts []string) {
	switch {
	case c.kind.FoundByName():
		return c.qualify(c.id), nil
	case !ext.exists():
		return "", []string{c.resource.GetUid()}
	case ext.byName && c.kind.Lookup != nil:
		if name := c.nameText(c.kind.Lookup.Names, ext.Value); name != "" {
			return c.qualify(name), []string{allParts}
		}
	}
	return c.qualify(cmp.Or(c.idOf(ext.Value), c.id)), []string{c.ownedPart(ext)}
}

// qualify returns the identity of a name or an id.
func (c *call) qualify(identity string) string {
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

// ownedPart says how far an id shows two things to be one. A create may return a thing that
// existed, so equal ids must clash. But two files with the same content have the same id too.
func (c *call) ownedPart(ext externalResource) string {
	name := c.publicText(ext.Value, "name")
	switch {
	case ext.imported, c.publicText(ext.Value, "arn") != "", c.publicText(ext.Value, "self_link") != "":
		return allParts
	case name == "" || !strings.Contains(c.idOf(ext.Value), name):
		return c.resource.GetUid()
	}
	scope := "named"
	for _, m := range c.typ.Members {
		if m.Settable() && scopeAttribute.MatchString(m.Name) {
			scope += " " + c.publicText(ext.Value, m.Name)
		}
	}
	return scope
}

// publicText returns the text of an attribute, if the type has it as a single value that is no secret.
func (c *call) publicText(state cty.Value, name string) string {
	m := c.typ.Member(name)
	if m == nil || m.Hidden() || !m.Type.IsPrimitiveType() {
		return ""
	}
	switch text := m.Text(tfschema.Get(state, m)); {
	case text == c.resource.GetExternalName():
		// An external name that is in use is no secret any more.
		return text
	case mask.URLs(text) != text, !m.Settable() && c.revealsSecret(text):
		return ""
	default:
		return text
	}
}

// idOf returns the id in a state, if it has one that can be an external name.
func (c *call) idOf(state cty.Value) string {
	for _, name := range []string{"id", "arn", "name"} {
		// Plugins use these two for things that have no id.
		if id := c.publicText(state, name); id != "" && id != "none" && id != "-" && len(id) <= limits.ExternalNameBytes && !strings.ContainsFunc(id, unicode.IsControl) {
			return id
		}
	}
	return ""
}
