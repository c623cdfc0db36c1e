package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Probe is a mapping's probe that has been checked against the plugin's schemas.
type Probe struct {
	Source *plugin.Type
	// Result is the attribute of Source that says whether the external resource is empty.
	Result *tfschema.Member
	// Absence has the errors that also mean that it is empty.
	Absence Absence

	arguments map[string]string
}

// newProbe returns nil if rule is nil.
func newProbe(t *plugin.Type, rule *mapping.Probe, sources map[string]*pluginv1.Schema) (*Probe, error) {
	if rule == nil {
		return nil, nil
	}
	root, err := tfschema.FromBlock(sources[rule.DataSource].GetBlock())
	if err != nil || root.Member(rule.Attribute) == nil {
		return nil, fmt.Errorf("the plugin has no data source %s with the attribute %q", rule.DataSource, rule.Attribute)
	}
	for _, name := range slices.Sorted(maps.Keys(rule.Arguments)) {
		if m := root.Member(name); m == nil || !m.Settable() {
			return nil, fmt.Errorf("the data source %s has no argument %q", rule.DataSource, name)
		}
		if err := checkAttributes(t.Node, placeholders(rule.Arguments[name])...); err != nil {
			return nil, err
		}
	}
	p := &Probe{
		Source:    &plugin.Type{Node: root, Name: rule.DataSource},
		Result:    root.Member(rule.Attribute),
		arguments: rule.Arguments,
	}
	if rule.NotFound != "" {
		p.Absence.Error, err = regexp.Compile(rule.NotFound)
	}
	return p, err
}

// Pending reports whether an argument needs one of a resource's values that is known only after an apply.
func (p *Probe) Pending(values cty.Value) bool {
	for _, template := range p.arguments {
		for _, name := range placeholders(template) {
			if !values.GetAttr(name).IsWhollyKnown() {
				return true
			}
		}
	}
	return false
}

// Arguments returns the data source's configuration for the values of a resource of type t.
func (p *Probe) Arguments(t *plugin.Type, values cty.Value) (cty.Value, error) {
	given := map[string]any{}
	for name, template := range p.arguments {
		if text := expand(template, t, values); text != "" {
			given[p.Source.Member(name).Field] = text
		}
	}
	return p.Source.FromManifest("", given)
}

// expand replaces each {ATTRIBUTE} in a template with that attribute's value.
func expand(template string, t *plugin.Type, values cty.Value) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		name := placeholders(match)[0]
		return t.Member(name).Text(values.GetAttr(name))
	})
}
