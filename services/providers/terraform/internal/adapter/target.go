package adapter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// addressSetting matches the names of settings that say which server or account a configuration connects to. Targets
// are stored, so a change to this pattern would park existing resources as TargetChanged.
var addressSetting = regexp.MustCompile(
	`(^|_)(host|hostname|port|address|addr|server|url|uri|endpoint|account|project|subscription|tenant|` +
		`organization|org|owner|region|cluster|context|config_path)s?(_id|_name)?$`)

// target identifies what a configuration connects to. It combines the target's own answer, if it can be asked, with a
// digest of the address settings.
func target(p *catalog.Plugin, account string, config cty.Value) string {
	words := []string{p.Name}
	rule := p.Mapping.Config
	if canAsk(p, config) {
		words = append(words, account)
	}
	var values []string
	for _, m := range p.Schema.Config.Members {
		if _, lifted := p.Mapping.Lift[m.Name]; !lifted && (rule.Target == nil || slices.Contains(rule.Target, m.Name)) {
			values = append(values, memberAddressValues(m, config, rule.Target != nil)...)
		}
	}
	// The values are hashed as a set, so adding the same endpoint for another service does not change the target.
	slices.Sort(values)
	if len(values) > 0 {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.Compact(values)))
		words = append(words, fmt.Sprintf("at %x", sum[:8]))
	}
	return strings.Join(words, " ")
}

// askAccount returns the target's own answer to who it is, or "" if it cannot be asked.
func askAccount(ctx context.Context, process *plugin.Process, p *catalog.Plugin, config cty.Value) (string, error) {
	if !canAsk(p, config) {
		return "", nil
	}
	answer, err := process.ReadData(ctx, p.AccountSource, p.AccountSource.EmptyObject())
	if err != nil {
		return "", fmt.Errorf("ask the target who it is: %w", err)
	}
	m := p.AccountSource.Member(p.Mapping.Config.Ask.Attribute)
	return m.Text(tfschema.Get(answer, m)), nil
}

// canAsk reports whether the mapping has a way to ask the target who it is, and the configuration allows that.
func canAsk(p *catalog.Plugin, config cty.Value) bool {
	unless := p.Mapping.Config.Ask.Unless
	return p.AccountSource != nil && (unless == "" || !config.GetAttr(unless).RawEquals(cty.True))
}

func memberAddressValues(m *tfschema.Member, object cty.Value, all bool) []string {
	if m.Secret() || !all && strings.Contains(m.Name, "proxy") {
		return nil
	}
	return addressValues(m.Node, object.GetAttr(m.Name), all || addressSetting.MatchString(m.Name))
}

// addressValues returns the values within v that belong to address settings. If all is set, it returns every value.
func addressValues(n *tfschema.Node, v cty.Value, all bool) (values []string) {
	switch {
	case !tfschema.HasValue(v):
	case n.Type.IsObjectType():
		for _, m := range n.Members {
			values = append(values, memberAddressValues(m, v, all)...)
		}
	case n.Element != nil:
		for _, element := range v.AsValueSlice() {
			values = append(values, addressValues(n.Element, element, all)...)
		}
	case all && n.Type != cty.Bool:
		values = append(values, n.Text(v))
	}
	return values
}
