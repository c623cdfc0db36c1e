package catalog

import (
	"maps"
	"strings"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/crossplane"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// addCrossplane lets the kind be written as Crossplane's is, and gives its connection secret Crossplane's keys too.
func (k *Kind) addCrossplane(t *plugin.Type, published *crossplane.Type) {
	k.Described.Spellings = published.Spellings(t.Node, k.Rule.Name)
	k.AnyPlace = published.Global()
	connection := published.ConnectionKeys(t.Node)
	maps.Copy(connection, k.Rule.Connection)
	k.Rule.Connection = connection

	// An external name in Crossplane's sense can adopt only what can be looked up by that name.
	traits := k.Described.GetTraits()
	if k.FoundByName() || k.Lookup != nil || traits.GetCreateMayOverwrite() || published.ImportID() == "" {
		return
	}
	rule := mapping.Lookup{Import: published.ImportID()}
	if strings.Contains(rule.Import, "$") {
		rule.Names = placeholders(optionalPart.ReplaceAllString(rule.Import, ""))
	}
	// The id may not fit this version of the plugin.
	if lookup, err := newLookup(t, rule, nil); err == nil {
		lookup.Optional = true
		k.Lookup = lookup
		traits.CreateMayOverwrite = true
	}
}
