package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// dataPrefix comes before the group of a data source's kind, and before its name in Terraform's addresses.
const dataPrefix = "data."

// newDataKind builds the read-only kind of a data source.
func newDataKind(p *Plugin, name string, schema *pluginv1.Schema) (*Kind, error) {
	rule, err := dataRule(p.Mapping, name)
	if err != nil {
		return nil, err
	}
	k := &Kind{Plugin: p, TypeName: name, Rule: rule, Data: true, importID: "{" + externalID + "}"}
	t, err := k.read(schema, nil)
	if err != nil {
		return nil, err
	}
	k.Type = lazyType(schema, func(schema *pluginv1.Schema) (*plugin.Type, error) { return k.read(schema, nil) })
	for _, setting := range slices.Sorted(maps.Keys(p.Mapping.Lift)) {
		if own := t.Member(setting); own == nil || !own.Settable() {
			k.Lifted = append(k.Lifted, p.Schema.Config.Member(setting))
		}
	}
	k.describeData(t, schema.GetBlock())
	return k, nil
}

// dataRule returns the rules for a data source. It hides what the resource type of the same name hides.
func dataRule(m *mapping.Mapping, name string) (mapping.Type, error) {
	namesake := m.Types[name]
	rule := mapping.Type{
		Global: namesake.Global, Masked: slices.Concat(namesake.Masked, namesake.Sensitive), Shown: namesake.Shown,
	}
	for _, entry := range m.DataSources {
		for _, pattern := range entry.Names {
			matches, err := path.Match(pattern, name)
			if err != nil {
				return rule, fmt.Errorf("the mapping's pattern %q: %w", pattern, err)
			}
			if matches {
				rule.Global = rule.Global || entry.Global
				rule.Masked = slices.Concat(rule.Masked, entry.Masked)
				rule.Shown = slices.Concat(rule.Shown, entry.Shown)
			}
		}
	}
	return rule, nil
}

func (k *Kind) describeData(t *plugin.Type, block *pluginv1.Block) {
	input, output := t.InputSchema(false), t.OutputSchema()
	for _, setting := range k.Lifted {
		lifted := &tfschema.JSONSchema{
			Type: []byte(`"string"`), Description: "The " + setting.Field + " to read from, in place of the ProviderConfig's.",
		}
		input.Properties[setting.Field] = lifted
		output.Properties[setting.Field] = cmp.Or(output.Properties[setting.Field], lifted)
	}
	description := "The Terraform data source " + k.TypeName + ", which is only read."
	if block.GetDeprecated() {
		description += " It is deprecated."
	}
	k.Described = &providerv1.Kind{
		ApiVersion:        dataPrefix + k.Plugin.APIVersion(),
		Kind:              kindOf(k.Plugin.Name, k.TypeName),
		Config:            k.Plugin.APIVersion(),
		Description:       strings.TrimSpace(description + " " + block.GetDescription()),
		ForeignType:       dataPrefix + k.TypeName,
		ForProviderSchema: input.String(), AtProviderSchema: output.String(),
		Traits: &providerv1.Traits{
			ReadOnly: true, FoundBy: providerv1.FoundBy_FOUND_BY_NOTHING, IgnoresAtProvider: true, HidesSecretPaths: true,
			PollInterval: durationpb.New(cmp.Or(k.Plugin.Mapping.PollInterval, defaultPoll)),
		},
	}
}
