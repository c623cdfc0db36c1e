package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

var pluralPattern = regexp.MustCompile(`^[a-z][a-z0-9]{0,129}$`)

const emptyObjectSchema = `{"type": "object", "additionalProperties": false}`

// FromDescription returns the kinds that a provider describes, together with the ProviderConfig kinds that its
// managed kinds use.
func FromDescription(provider string, description *providerv1.DescribeResponse) ([]*Kind, error) {
	if len(description.GetKinds())+len(description.GetCompositeKinds()) == 0 && !description.GetRunsDefinitions() {
		return nil, errors.New("it describes no kinds")
	}
	var all []*Kind
	var schemas packer
	seen := map[string]bool{}
	configs := map[string]*providerv1.Config{}
	for _, described := range description.GetKinds() {
		config, err := configFor(description, described)
		var record *storev1.KindRecord
		if err == nil {
			record, err = managedRecord(provider, described, config, &schemas)
		}
		if err != nil {
			return nil, fmt.Errorf("kind %q: %w", described.GetKind(), err)
		}
		k := newKind(record)
		if seen[k.Name] {
			return nil, fmt.Errorf("it describes %s twice", k.Name)
		}
		all = append(all, k)
		seen[k.Name] = true
		if first := configs[k.Config()]; first != nil {
			if first.GetSchema() != config.GetSchema() {
				return nil, fmt.Errorf("it describes %s twice", k.Config())
			}
			continue
		}
		if record, err = configRecord(provider, config, description.GetWatches()); err != nil {
			return nil, fmt.Errorf("its config schema: %w", err)
		}
		all = append(all, newKind(record))
		configs[k.Config()] = config
	}
	for _, described := range description.GetCompositeKinds() {
		record, err := compositeRecord(provider, described)
		if err != nil {
			return nil, fmt.Errorf("kind %q: %w", described.GetKind(), err)
		}
		k := newKind(record)
		if seen[k.Name] {
			return nil, fmt.Errorf("it describes %s twice", k.Name)
		}
		all = append(all, k)
		seen[k.Name] = true
	}
	return all, nil
}

// named validates the names of a kind, and returns a namespaced kind in which only those are set.
func named(apiVersion, kind, plural string) (*apiv1.Kind, error) {
	group, version := manifest.SplitAPIVersion(apiVersion)
	plural = cmp.Or(plural, pluralOf(kind))
	switch {
	case !manifest.ValidAPIVersion(apiVersion):
		return nil, fmt.Errorf("its apiVersion %q is not like example.com/v1", apiVersion)
	case group == OwnGroup || group == manifest.CoreGroup:
		return nil, fmt.Errorf("the group %s is Setpoint's own", group)
	case !manifest.ValidKind(kind) || !pluralPattern.MatchString(plural):
		return nil, errors.New("its name and plural must be letters and digits, like Database and databases")
	case strings.EqualFold(kind, configKind):
		return nil, errors.New("that name is reserved for a provider's config")
	default:
		return &apiv1.Kind{Group: group, Version: version, Kind: kind, Plural: plural, Namespaced: true}, nil
	}
}

func compositeRecord(provider string, described *providerv1.CompositeKind) (*storev1.KindRecord, error) {
	kind, err := named(described.GetApiVersion(), described.GetKind(), described.GetPlural())
	if err != nil {
		return nil, err
	}
	kind.Class = apiv1.KindClass_KIND_CLASS_COMPOSITE
	kind.Provider = provider
	kind.Description = described.GetDescription()
	kind.SpecSchema = cmp.Or(described.GetSpecSchema(), emptyObjectSchema)
	for _, c := range described.GetColumns() {
		column, err := columnOf(c.GetName(), c.GetPath())
		if err != nil {
			return nil, err
		}
		kind.Columns = append(kind.Columns, column)
	}
	return &storev1.KindRecord{Kind: kind, Children: described.GetChildren(), Related: described.GetRelated()}, nil
}

func managedRecord(
	provider string, described *providerv1.Kind, config *providerv1.Config, schemas *packer,
) (*storev1.KindRecord, error) {
	kind, err := named(described.GetApiVersion(), described.GetKind(), described.GetPlural())
	if err != nil {
		return nil, err
	}
	if described.GetTraits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_UNSPECIFIED {
		return nil, errors.New("it does not say how its external resources are found again")
	}
	forProvider := cmp.Or(described.GetForProviderSchema(), emptyObjectSchema)
	if !json.Valid([]byte(forProvider)) || !strings.HasPrefix(strings.TrimSpace(forProvider), "{") {
		return nil, errors.New("its forProvider schema must be a JSON object")
	}
	kind.Class = apiv1.KindClass_KIND_CLASS_MANAGED
	kind.Provider = provider
	kind.Description = described.GetDescription()
	kind.ForeignType = described.GetForeignType()
	kind.HoldsData = described.GetTraits().GetHoldsData()
	kind.ConfigGroup, _ = manifest.SplitAPIVersion(config.GetApiVersion())
	return &storev1.KindRecord{
		Kind: kind, Traits: described.GetTraits(), ConfigOptional: config.GetOptional(), ConfigAmbient: config.GetAmbient(),
		ForProviderSchema: schemas.pack(forProvider),
		AtProviderSchema:  schemas.pack(described.GetAtProviderSchema()),
		Spellings:         described.GetSpellings(),
	}, checkOtherNames(described.GetSpellings(), false)
}

// checkOtherNames validates the other names of a managed kind or a ProviderConfig.
func checkOtherNames(spellings *providerv1.Spellings, config bool) error {
	for _, n := range spellings.GetNames() {
		title := n.GetKind()
		if config && title == configKind {
			title = "Config"
		}
		if _, err := named(n.GetApiVersion(), title, ""); err != nil {
			return fmt.Errorf("its other name %q: %w", n.GetKind(), err)
		}
		if n.GetClusterScoped() && !config {
			return fmt.Errorf("its other name %q is cluster-scoped, which only that of a ProviderConfig can be", n.GetKind())
		}
	}
	return nil
}

// configFor returns the ProviderConfig that a managed kind uses.
func configFor(description *providerv1.DescribeResponse, described *providerv1.Kind) (*providerv1.Config, error) {
	if described.GetConfig() == "" {
		return &providerv1.Config{
			ApiVersion: described.GetApiVersion(), Schema: description.GetConfigSchema(),
			Optional: description.GetConfigOptional(),
		}, nil
	}
	i := slices.IndexFunc(description.GetConfigs(), func(c *providerv1.Config) bool {
		return c.GetApiVersion() == described.GetConfig()
	})
	if i < 0 {
		return nil, fmt.Errorf("its config %q is not described", described.GetConfig())
	}
	return description.GetConfigs()[i], nil
}

func configRecord(provider string, config *providerv1.Config, watches bool) (*storev1.KindRecord, error) {
	kind, err := named(config.GetApiVersion(), "Config", "providerconfigs")
	if err != nil {
		return nil, err
	}
	kind.Kind = configKind
	kind.Class = apiv1.KindClass_KIND_CLASS_DATA
	kind.Provider = provider
	kind.Description = "A target of this provider, and how to log in to it."
	kind.SpecSchema, err = configSpecSchema(cmp.Or(config.GetSchema(), emptyObjectSchema))
	record := &storev1.KindRecord{Watches: watches, Kind: kind, Spellings: config.GetSpellings()}
	return record, cmp.Or(err, checkOtherNames(config.GetSpellings(), true))
}

// configSpecSchema adds Setpoint's fields to a provider's own schema.
func configSpecSchema(text string) (string, error) {
	parsed, err := jsondoc.ParseDepth(text, schema.MaxDepth)
	if err != nil {
		return "", err
	}
	spec, ok := parsed.(map[string]any)
	if !ok {
		return "", errors.New("must be an object")
	}
	properties, _ := spec["properties"].(map[string]any)
	if properties == nil {
		properties = map[string]any{}
		spec["properties"] = properties
	}
	for name, own := range map[string]string{
		manifest.RateLimitField: rateLimitSchema, manifest.SharedWithField: sharedWithSchema,
	} {
		if properties[name] != nil {
			return "", fmt.Errorf("the field %s is Setpoint's own", name)
		}
		if properties[name], err = jsondoc.Parse(own); err != nil {
			return "", err
		}
	}
	return jsondoc.Encode(spec), nil
}

func pluralOf(kind string) string {
	word := strings.ToLower(kind)
	stem, endsInY := strings.CutSuffix(word, "y")
	switch {
	case endsInY && stem != "" && !strings.ContainsAny(stem[len(stem)-1:], "aeiou"):
		return stem + "ies"
	case strings.HasSuffix(word, "s"), strings.HasSuffix(word, "x"),
		strings.HasSuffix(word, "ch"), strings.HasSuffix(word, "sh"):
		return word + "es"
	default:
		return word + "s"
	}
}
