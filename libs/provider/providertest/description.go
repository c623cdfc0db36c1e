package providertest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// pluralPattern is the state service's rule for a kind's plural.
var pluralPattern = regexp.MustCompile(`^([a-z][a-z0-9]{0,129})?$`)

const (
	closedObject   = `{"type": "object", "additionalProperties": false}`
	defaultTimeout = 30 * time.Second
)

type description struct {
	kinds   []*kind
	watches bool
}

type kind struct {
	apiVersion, name        string
	traits                  *pb.Traits
	forProvider, atProvider *schema
	config                  *schema
}

func (k *kind) timeout() time.Duration {
	return cmp.Or(k.traits.GetTimeout().AsDuration(), defaultTimeout)
}
func (k *kind) grace() time.Duration { return k.traits.GetGrace().AsDuration() }
func (k *kind) byName() bool         { return k.traits.GetFoundBy() == pb.FoundBy_FOUND_BY_NAME }
func (k *kind) byKey() bool          { return k.traits.GetFoundBy() == pb.FoundBy_FOUND_BY_KEY }

func readDescription(described *pb.DescribeResponse) (*description, error) {
	if len(described.GetKinds()) == 0 {
		return nil, errors.New("it describes no kinds")
	}
	configs := map[string]*schema{}
	for _, c := range append([]*pb.Config{{Schema: described.GetConfigSchema()}}, described.GetConfigs()...) {
		config, err := compile(cmp.Or(c.GetSchema(), closedObject))
		if err != nil {
			return nil, fmt.Errorf("its config schema: %w", err)
		}
		configs[c.GetApiVersion()] = config
		for _, name := range manifest.OwnConfigFields() {
			if config.compiled.Properties[name] != nil {
				return nil, fmt.Errorf("its config schema has the field %s, which is Setpoint's own", name)
			}
		}
	}
	d := &description{watches: described.GetWatches()}
	seen := map[string]bool{}
	for _, wire := range described.GetKinds() {
		k, err := readKind(wire)
		if err != nil {
			return nil, fmt.Errorf("kind %q: %w", wire.GetKind(), err)
		}
		k.config = configs[wire.GetConfig()]
		if k.config == nil {
			return nil, fmt.Errorf("kind %q: its config %q is not described", wire.GetKind(), wire.GetConfig())
		}
		group, _ := manifest.SplitAPIVersion(k.apiVersion)
		name := manifest.KindName(group, k.name)
		if seen[name] {
			return nil, fmt.Errorf("it describes %s twice", name)
		}
		d.kinds = append(d.kinds, k)
		seen[name] = true
	}
	return d, nil
}

func readKind(wire *pb.Kind) (*kind, error) {
	k := &kind{apiVersion: wire.GetApiVersion(), name: wire.GetKind(), traits: wire.GetTraits()}
	switch group, _ := manifest.SplitAPIVersion(k.apiVersion); {
	case !manifest.ValidAPIVersion(k.apiVersion):
		return nil, fmt.Errorf("its apiVersion %q is not like example.com/v1", k.apiVersion)
	case group == "setpoint.dev" || group == manifest.CoreGroup:
		return nil, fmt.Errorf("the group %s is Setpoint's own", group)
	case !manifest.ValidKind(k.name) || !pluralPattern.MatchString(wire.GetPlural()):
		return nil, errors.New("its name and plural must be letters and digits, like Database and databases")
	case strings.EqualFold(k.name, "ProviderConfig"):
		return nil, errors.New("that name is reserved for the provider's config")
	case !k.byName() && !k.byKey() && k.traits.GetFoundBy() != pb.FoundBy_FOUND_BY_NOTHING:
		return nil, errors.New("it does not say how its external resources are found again; set traits.found_by")
	case min(k.grace(), k.timeout(), k.traits.GetPollInterval().AsDuration()) < 0 ||
		k.traits.GetMaxExternalNameBytes() < 0:
		return nil, errors.New("its traits have a negative value")
	}
	var err error
	if k.forProvider, err = compile(cmp.Or(wire.GetForProviderSchema(), closedObject)); err != nil {
		return nil, fmt.Errorf("its forProvider schema: %w", err)
	}
	if k.atProvider, err = compile(cmp.Or(wire.GetAtProviderSchema(), "{}")); err != nil {
		return nil, fmt.Errorf("its atProvider schema: %w", err)
	}
	return k, nil
}

func (d *description) kind(apiVersion, name string) (*kind, error) {
	var found []*kind
	var served []string
	for _, k := range d.kinds {
		served = append(served, k.apiVersion+" "+k.name)
		if k.name == name && cmp.Or(apiVersion, k.apiVersion) == k.apiVersion {
			found = append(found, k)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%q is not exactly one of the provider's kinds: %s",
			strings.TrimSpace(apiVersion+" "+name), strings.Join(served, ", "))
	}
	return found[0], nil
}
