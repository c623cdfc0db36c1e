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
	// unnamedPrefix, followed by the resource's UID is the external name of an external resource that has no id that may
	// be shown.
	unnamedPrefix = "unnamed-"
	allParts      = "*"
)

// scopeAttribute matches the attributes that give the scope in which a name is unique, such as a namespace.
var scopeAttribute = regexp.MustCompile(`^(namespace|database|project|location|zone|parent|scope|.*_id)$`)

// identity returns what identifies an external resource within its target, and the parts of it that the resource owns.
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

// qualify turns a name or an id into an identity, by prefixing the values of the lifted settings.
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
	// The slash distinguishes this from the bare id, which a resource holds between its create and its first observation.
	return strings.Join(place, " ") + "/" + mask.URLs(identity)
}

// ownedPart returns the part of an identity that the resource owns, which decides whether two equal ids conflict. They
// usually must, since a create may return an existing external resource. But an id is not always unique: two files with
// the same content have the same id.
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

// publicText returns the text of a top-level attribute, or "" if it is missing, is not a single value, or may be a
// secret.
func (c *call) publicText(state cty.Value, name string) string {
	m := c.typ.Member(name)
	if m == nil || m.Hidden() || c.isSecretField(m) || !m.Type.IsPrimitiveType() {
		return ""
	}
	switch text := m.Text(tfschema.Get(state, m)); {
	case text == c.resource.GetExternalName():
		// A value that is already the external name is visible to every viewer anyway.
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
		// Plugins use "none" and "-" for external resources that have no id.
		id := c.publicText(state, name)
		missing := id == "" || id == "none" || id == "-"
		if !missing && len(id) <= limits.ExternalNameBytes && !strings.ContainsFunc(id, unicode.IsControl) {
			return id
		}
	}
	return ""
}
