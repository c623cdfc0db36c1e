package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const (
	defaultPoll  = 10 * time.Minute
	defaultGrace = 10 * time.Second
	// A write that times out may leave an untracked external resource, so these are longer than the plugins' own timeouts.
	// Slow types usually have a block named timeouts.
	defaultTimeout = 30 * time.Minute
	slowTimeout    = 3 * time.Hour

	// externalID is the placeholder in an import id for an external name that the target generates.
	externalID = "id"
)

var (
	placeholder   = regexp.MustCompile(`\{[a-z0-9_]+\}`)
	alreadyPlural = regexp.MustCompile(`[^aisu]s$`)
	keyPattern    = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

// Kind is one resource type or data source as Setpoint serves it. It never changes.
type Kind struct {
	Plugin    *Plugin
	TypeName  string
	Rule      mapping.Type
	Described *providerv1.Kind
	// Data is set for a data source, whose kind is read-only.
	Data bool
	// Type parses the schema on first use, so that an unused kind costs little memory.
	Type func() (*plugin.Type, error)
	// Lifted lists the plugin's settings that forProvider has.
	Lifted []*tfschema.Member
	// Absence tells when an import by the external name has found nothing.
	Absence Absence
	// Default matches the setting that the target gives every new container.
	Default Conditions
	// AnyPlace says that the lifted settings may have their global values if nothing gives them others.
	AnyPlace bool
	// Lookup is nil unless the mapping has a lookup and FoundByName is false.
	Lookup *Lookup
	// Source returns the Lookup's data source, or else the data source that has the type's name. It returns nil if there
	// is none or none is needed.
	Source func() (*plugin.Type, error)
	// List returns the arguments of the type's list. It is nil if the plugin cannot list the type.
	List func() (*plugin.Type, error)
	// Overwrites says that a create may overwrite something, even if its spec seems to name nothing.
	Overwrites bool
	// Expiries are the sorts of rule by which the type makes its target discard data.
	Expiries []Expiry

	importID string
}

// FoundByName reports whether the import id can be derived from the resource, so that the external resource can be
// found without a stored id.
func (k *Kind) FoundByName() bool { return !strings.Contains(k.importID, "{"+externalID+"}") }

// ImportID returns the id by which the plugin imports the external resource.
func (k *Kind) ImportID(t *plugin.Type, externalName string, config cty.Value) (id string, err error) {
	id = placeholder.ReplaceAllStringFunc(k.importID, func(match string) string {
		name := strings.Trim(match, "{}")
		if name == externalID {
			return externalName
		}
		text := t.Member(name).Text(config.GetAttr(name))
		if text == "" {
			err = fmt.Errorf("the external resource cannot be looked up without a value in %s", t.Member(name).Field)
		}
		return text
	})
	return id, err
}

func newKind(p *Plugin, name string, schemas Schemas, rule mapping.Type) (*Kind, error) {
	schema := schemas.GetResources()[name]
	identity := schemas.Identities[name]
	k := &Kind{Plugin: p, TypeName: name, Rule: rule, importID: cmp.Or(rule.Import, "{"+cmp.Or(rule.Name, externalID)+"}")}
	t, err := k.read(schema, identity)
	if err != nil {
		return nil, err
	}
	k.Rule.Local = slices.Concat(rule.Local,
		slices.DeleteFunc(slices.Clone(p.Mapping.Local), func(name string) bool { return t.Member(name) == nil }))
	if err := k.check(t); err != nil {
		return nil, err
	}
	if k.Expiries, err = newExpiries(t, rule.Expires, schemas.GetDataSources()); err != nil {
		return nil, err
	}
	k.Type = lazyType(schema, func(schema *pluginv1.Schema) (*plugin.Type, error) { return k.read(schema, identity) })
	for _, setting := range slices.Sorted(maps.Keys(p.Mapping.Lift)) {
		// Unless the mapping lists the type, its own attribute of the same name may mean something else.
		if own := t.Member(setting); !rule.Global && (own == nil || !own.Settable() || rule.Kind != "") {
			k.Lifted = append(k.Lifted, p.Schema.Config.Member(setting))
		}
	}
	if list := schemas.GetLists()[name]; list != nil && identity != nil {
		k.List = lazyArguments(name, list)
	}
	k.describe(t, schema.GetBlock())
	if err := k.prepareLookup(t, schemas.GetDataSources()); err != nil {
		return nil, err
	}
	if published := p.Crossplane.Type(name); published != nil {
		k.addCrossplane(t, published)
	}
	return k, nil
}

// lazyType keeps a schema in its small, encoded form until it is needed.
func lazyType(schema *pluginv1.Schema, read func(*pluginv1.Schema) (*plugin.Type, error)) func() (*plugin.Type, error) {
	encoded, err := proto.Marshal(schema)
	return sync.OnceValues(func() (*plugin.Type, error) {
		var schema pluginv1.Schema
		if err := cmp.Or(err, proto.Unmarshal(encoded, &schema)); err != nil {
			return nil, err
		}
		return read(&schema)
	})
}

// lazyArguments is lazyType for a data source or a list, to which no mapping applies.
func lazyArguments(name string, schema *pluginv1.Schema) func() (*plugin.Type, error) {
	return lazyType(schema, func(schema *pluginv1.Schema) (*plugin.Type, error) {
		root, err := tfschema.FromBlock(schema.GetBlock())
		return &plugin.Type{Node: root, Name: name}, err
	})
}

// read parses a type's schema, and applies the mapping's omitted, sensitive and masked attributes.
func (k *Kind) read(schema *pluginv1.Schema, identity *pluginv1.IdentitySchema) (*plugin.Type, error) {
	root, err := tfschema.FromBlock(schema.GetBlock())
	if err != nil {
		return nil, err
	}
	for _, m := range root.Members {
		// The legacy SDK declares an optional id for every type, although it cannot be set. A data source may take one.
		if m.Name == "id" && m.Computed && !k.Data || slices.Contains(k.Rule.Omit, m.Name) ||
			slices.Contains(k.Plugin.Mapping.Omit, m.Name) && !m.Required {
			m.Optional = false
			m.Computed = true
		}
		m.Sensitive = m.Sensitive || slices.Contains(k.Rule.Sensitive, m.Name)
	}
	// The attributes that make up the external name are public, and so are never masked.
	shown := slices.Concat(k.Plugin.Mapping.Shown, k.Rule.Shown, k.IDAttributes())
	root.Mask(slices.Concat(k.Plugin.Mapping.Masked, k.Rule.Masked), shown)
	t := &plugin.Type{Node: root, Name: k.TypeName, Version: schema.GetVersion(), Data: k.Data}
	if identity != nil {
		t.Identity, err = tfschema.FromIdentity(identity)
		t.IdentityVersion = identity.GetVersion()
	}
	return t, err
}

// IDAttributes returns the attributes that make up the import id.
func (k *Kind) IDAttributes() []string {
	return slices.DeleteFunc(placeholders(k.importID), func(name string) bool { return name == externalID })
}

func (k *Kind) check(t *plugin.Type) (err error) {
	r := k.Rule
	shown := slices.Concat(k.IDAttributes(), []string{r.Name, r.DefaultName, r.Incarnation, r.Phase.Attribute})
	if err := checkAttributes(t.Node, slices.Concat(shown, r.Omit, r.Local, r.Sensitive, r.Volatile, r.UpdateNeeds,
		slices.Collect(maps.Values(r.Connection)))...); err != nil {
		return err
	}
	is := func(names []string, test func(*tfschema.Member) bool) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && test(t.Member(name)) })
	}
	switch {
	case r.APIVersion != "" && !manifest.ValidAPIVersion(r.APIVersion):
		return fmt.Errorf("the mapping's apiVersion %q is not like example.com/v1", r.APIVersion)
	case r.Kind != "" && (!manifest.ValidKind(r.Kind) || strings.EqualFold(r.Kind, "ProviderConfig")):
		return fmt.Errorf("the mapping's kind %q must be letters and digits, like Bucket, and not ProviderConfig", r.Kind)
	case is(shown, func(m *tfschema.Member) bool { return m.Secret() || !m.Type.IsPrimitiveType() }):
		return errors.New(
			"the mapping's name, defaultName, import, incarnation and phase may use only single values that are not sensitive")
	case is(append(k.IDAttributes(), r.Name, r.DefaultName), func(m *tfschema.Member) bool { return !m.Settable() }):
		return errors.New("the mapping's name, defaultName and import may use only attributes that can be set")
	case is(r.Omit, func(m *tfschema.Member) bool { return m.Required }), is(r.Volatile, (*tfschema.Member).Settable):
		return errors.New("the mapping can omit no attribute that is required, and call none volatile that can be set")
	case !placeholder.MatchString(k.importID),
		r.Name != "" && (!k.FoundByName() || !slices.Contains(k.IDAttributes(), r.Name)):
		return errors.New(
			"the mapping's import must have the attribute that is its name, or else other attributes or {id}, in braces")
	case slices.ContainsFunc(slices.Collect(maps.Keys(r.Connection)),
		func(key string) bool { return !keyPattern.MatchString(key) }):
		return errors.New("the keys of the mapping's connection must be letters, digits, '-', '_' and '.'")
	case min(r.Timeout, k.Plugin.Mapping.PollInterval, *cmp.Or(k.Plugin.Mapping.Grace, new(defaultGrace))) < 0:
		return errors.New("the mapping has a negative duration")
	}
	for path := range r.Advances {
		if name, _, _ := strings.Cut(path, "."); t.Member(name) == nil && !r.BuiltIn {
			return checkAttributes(t.Node, name)
		}
	}
	if k.Default, err = compileConditions(t, r.DefaultWhen); err != nil {
		return err
	}
	k.Absence, err = compileAbsence(t, r.NotFound, r.AbsentWhen)
	return cmp.Or(err, checkContent(t, r.Content))
}

func checkContent(t *plugin.Type, c mapping.Content) error {
	fingerprint, _, inMap := strings.Cut(c.Fingerprint, ".")
	if err := checkAttributes(t.Node, c.Attribute, fingerprint, c.UnreadIf); err != nil {
		return err
	}
	switch {
	case c.Attribute != "" && (fingerprint != "" || !t.Member(c.Attribute).Settable()):
		return errors.New("the mapping's content must have either a fingerprint or an attribute that can be set")
	case inMap && !t.Member(fingerprint).Type.IsMapType():
		return fmt.Errorf("the mapping's fingerprint has a key, and %s is not a map", fingerprint)
	default:
		return nil
	}
}

func (k *Kind) describe(t *plugin.Type, block *pluginv1.Block) {
	m := k.Plugin.Mapping
	r := k.Rule
	input, output := t.InputSchema(false), t.OutputSchema()
	for _, name := range k.IDAttributes() {
		field := t.Member(name).Field
		input.Properties[field].Identity = true
		input.Required = append(slices.DeleteFunc(input.Required, func(other string) bool { return other == field }), field)
	}
	description := "The Terraform resource type " + k.TypeName + "."
	if r.Name != "" {
		field := t.Member(r.Name).Field
		delete(input.Properties, field)
		description += " Its " + field + " is the external name."
	}
	input.Required = slices.DeleteFunc(input.Required, func(field string) bool {
		return input.Properties[field] == nil || r.DefaultName != "" && field == t.Member(r.DefaultName).Field
	})
	for _, setting := range k.Lifted {
		lifted := tfschema.JSONSchema{
			Type: []byte(`"string"`), Description: cmp.Or(m.Lift[setting.Name].Description, setting.Description),
		}
		output.Properties[setting.Field] = new(lifted)
		lifted.Identity = true
		input.Properties[setting.Field] = &lifted
	}
	if block.GetDeprecated() {
		description += " It is deprecated."
	}
	traits := &providerv1.Traits{
		FoundBy: providerv1.FoundBy_FOUND_BY_NOTHING, HoldsData: *cmp.Or(r.HoldsData, m.HoldsData, new(true)),
		Grace:                  durationpb.New(*cmp.Or(m.Grace, new(defaultGrace))),
		PollInterval:           durationpb.New(cmp.Or(m.PollInterval, defaultPoll)),
		Timeout:                durationpb.New(cmp.Or(r.Timeout, defaultTimeout)),
		WatchesWithoutRequired: true,
		KeepsIgnored:           true,
		HidesSecretPaths:       true,
	}
	if t.Member("timeouts") != nil {
		traits.Timeout = durationpb.New(cmp.Or(r.Timeout, slowTimeout))
	}
	if k.FoundByName() {
		traits.FoundBy = providerv1.FoundBy_FOUND_BY_NAME
	}
	k.Described = &providerv1.Kind{
		ApiVersion:        cmp.Or(r.APIVersion, k.Plugin.APIVersion()),
		Kind:              cmp.Or(r.Kind, kindOf(k.Plugin.Name, k.TypeName)),
		Config:            k.Plugin.APIVersion(),
		Description:       strings.TrimSpace(description + " " + block.GetDescription()),
		ForeignType:       k.TypeName,
		ForProviderSchema: input.String(), AtProviderSchema: output.String(), Traits: traits,
	}
}

// kindOf turns random_pet into Pet.
func kindOf(plugin, typeName string) string {
	pascal := func(name string) string { return tfschema.CamelCase("_" + strings.ReplaceAll(name, "-", "_")) }
	short := pascal(strings.TrimPrefix(typeName, plugin+"_"))
	if manifest.ValidKind(short) && !strings.EqualFold(short, "ProviderConfig") {
		return short
	}
	if kind := pascal(typeName); manifest.ValidKind(kind) {
		return kind
	}
	return "Type" + pascal(typeName)
}

// registerName adds the kind's name to taken. If two types differ only in their underscores, the second gets a numeric
// suffix.
func (k *Kind) registerName(taken map[string]string) error {
	group, _, _ := strings.Cut(k.Described.GetApiVersion(), "/")
	for n, kind := 2, k.Described.GetKind(); ; n++ {
		name := strings.ToLower(k.Described.GetKind()) + "." + group
		other := taken[name]
		if other == "" {
			taken[name] = k.Described.GetForeignType()
			if alreadyPlural.MatchString(k.Described.GetKind()) {
				k.Described.Plural = strings.ToLower(k.Described.GetKind())
			}
			return nil
		}
		if k.Rule.Kind != "" || k.Plugin.Mapping.Types[other].Kind != "" {
			return fmt.Errorf("the mapping gives it and %s the same kind, %s", other, name)
		}
		k.Described.Kind = kind + strconv.Itoa(n)
	}
}
