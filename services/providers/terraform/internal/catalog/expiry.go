package catalog

import (
	"errors"
	"regexp"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// expiryTypeName matches the names of types that tell the target when to discard the data of another external resource.
var expiryTypeName = regexp.MustCompile(`_(lifecycle|retention|expiration|expiry|gc|cleanup|ilm)` +
	`(_(policy|policies|configuration|config|rules?|settings))?$`)

// Expiry is an entry of a mapping's expires that has been checked against the plugin's schemas.
type Expiry struct {
	mapping.Expiry
	// Probe is nil if there is no way to tell that the rule has no data to remove.
	Probe *Probe
}

// HasUnmappedExpiry reports whether the type is named like an expiry policy, and no mapping says where its rules are.
func (k *Kind) HasUnmappedExpiry() bool {
	return k.Rule.Expires == nil && expiryTypeName.MatchString(k.TypeName)
}

// CreateReachesData reports whether the expiry rules of a new external resource can apply to data that exists.
// One that holds the data itself starts empty, unless its create takes over an existing one.
func (k *Kind) CreateReachesData() bool { return !k.Rule.KnownToHoldData() || k.Overwrites }

func newExpiries(t *plugin.Type, rules []mapping.Expiry, sources map[string]*pluginv1.Schema) ([]Expiry, error) {
	var expiries []Expiry
	for _, rule := range rules {
		if rule.Attribute() == "" {
			return nil, errors.New("each entry of the mapping's expires needs rules, limits or scope")
		}
		for _, pattern := range rule.When {
			if _, err := regexp.Compile(pattern); err != nil {
				return nil, err
			}
		}
		// One version of a plugin may lack an attribute or a data source that the built-in mapping knows from another.
		if err := checkAttributes(t.Node, rule.Attribute()); err != nil && rule.BuiltIn {
			continue
		} else if err != nil {
			return nil, err
		}
		probe, err := newProbe(t, rule.UnlessEmpty, sources)
		if err != nil && !rule.BuiltIn {
			return nil, err
		}
		expiries = append(expiries, Expiry{Expiry: rule, Probe: probe})
	}
	return expiries, nil
}
