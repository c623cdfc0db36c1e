// Package catalog turns a plugin's schema and its mapping into kinds.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/crossplane"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// ErrNoTypes says that a plugin has nothing to serve.
var ErrNoTypes = errors.New("it has no resource types and no data sources")

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// Plugin is one provider binary. It never changes.
type Plugin struct {
	// Name is the prefix of its resource types, such as "aws".
	Name, Version string
	Path          string
	Schema        *plugin.Schema
	Mapping       *mapping.Mapping
	// AccountSource is the data source that identifies the target's account, or nil.
	AccountSource *plugin.Type
	Config        *providerv1.Config
	Kinds         []*Kind
	// Crossplane is nil unless Crossplane publishes the plugin's types.
	Crossplane *crossplane.Table

	file os.FileInfo
}

// Schemas are a plugin's schemas and resource identity schemas.
type Schemas struct {
	*pluginv1.SchemaResponse
	Identities map[string]*pluginv1.IdentitySchema
}

// Load runs a plugin for as long as it takes to read its schema.
func Load(
	ctx context.Context, path string, variables []string, mappings map[string]*mapping.Mapping, log *slog.Logger,
) (*Plugin, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	process, err := plugin.Start(ctx, path, variables)
	if err != nil {
		return nil, err
	}
	var schemas Schemas
	if schemas.SchemaResponse, err = process.Describe(ctx); err == nil {
		schemas.Identities, err = process.Identities(ctx)
	}
	process.Close()
	var p *Plugin
	if err == nil {
		p, err = New(schemas, mappings, log)
	}
	if err != nil {
		return nil, fmt.Errorf("load the plugin %s: %w", path, err)
	}
	p.Path = path
	p.Version = locate.Version(path)
	p.file = file
	return p, nil
}

// CheckFile returns an error if the plugin's file may no longer have the schema that was read.
func (p *Plugin) CheckFile() error {
	if now, err := os.Stat(p.Path); err != nil || now.Size() != p.file.Size() || !now.ModTime().Equal(p.file.ModTime()) {
		return fmt.Errorf(
			"the file of the plugin %s has changed or gone since its schema was read; restart the adapter", p.Name)
	}
	return nil
}

// IsSmall reports whether a process of the plugin is likely to keep only a few megabytes. Most of what one keeps is its
// schemas and its clients, which grow with its file.
func (p *Plugin) IsSmall() bool {
	const smallFile = 64 << 20
	return p.file.Size() < smallFile
}

// New builds a plugin's kinds from its schemas.
func New(schemas Schemas, mappings map[string]*mapping.Mapping, log *slog.Logger) (*Plugin, error) {
	types := slices.Sorted(maps.Keys(schemas.GetResources()))
	sources := slices.Sorted(maps.Keys(schemas.GetDataSources()))
	if len(types)+len(sources) == 0 {
		return nil, ErrNoTypes
	}
	p := &Plugin{Name: cmp.Or(nameOf(types), nameOf(sources))}
	p.Mapping = cmp.Or(mappings[p.Name], &mapping.Mapping{})
	if !namePattern.MatchString(p.Name) {
		return nil, fmt.Errorf("its types start with %q, which cannot be part of an API group", p.Name)
	}
	if err := p.configure(schemas.SchemaResponse); err != nil {
		return nil, fmt.Errorf("its configuration: %w", err)
	}
	if p.Name == crossplane.Plugin {
		var err error
		if p.Crossplane, err = crossplane.Load(); err != nil {
			return nil, err
		}
		if err := crossplane.ExtendConfig(p.Config); err != nil {
			return nil, fmt.Errorf("its configuration: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Mapping.Types)) {
		if schemas.GetResources()[name] == nil && !p.Mapping.Types[name].BuiltIn {
			return nil, fmt.Errorf("the mapping names the type %s, which the plugin does not have", name)
		}
	}
	taken := map[string]string{}
	for _, name := range types {
		k, err := p.compatibleKind(name, schemas, log)
		if err == nil {
			err = k.registerName(taken)
		}
		if err != nil {
			return nil, fmt.Errorf("the type %s: %w", name, err)
		}
		p.Kinds = append(p.Kinds, k)
	}
	for _, name := range sources {
		k, err := newDataKind(p, name, schemas.GetDataSources()[name])
		if err == nil {
			err = k.registerName(taken)
		}
		if err != nil {
			return nil, fmt.Errorf("the data source %s: %w", name, err)
		}
		p.Kinds = append(p.Kinds, k)
	}
	return p, nil
}

// compatibleKind builds a kind, leaving out the built-in rules that do not fit this version of the plugin.
func (p *Plugin) compatibleKind(name string, schemas Schemas, log *slog.Logger) (*Kind, error) {
	rule := p.Mapping.Types[name]
	k, err := newKind(p, name, schemas, rule)
	if err != nil && rule.Lookup != nil && rule.Lookup.BuiltIn {
		log.Warn("the built-in lookup does not fit this version of the plugin, so a create may need approval",
			"type", name, "error", err)
		rule.Lookup = nil
		rule.RefusesDuplicates = new(false)
		k, err = newKind(p, name, schemas, rule)
	}
	if err != nil && rule.BuiltIn {
		log.Warn("the built-in mapping does not fit this version of the plugin, so the type keeps its own name",
			"type", name, "error", err)
		k, err = newKind(p, name, schemas, mapping.Type{
			HoldsData: rule.HoldsData, RefusesDuplicates: new(false), Masked: rule.Masked,
			Trims: rule.Trims, Expires: rule.Expires,
		})
	}
	return k, err
}

// nameOf returns the most common prefix of the types. The file name is not used, because a renamed file must serve the
// same kinds.
func nameOf(types []string) (name string) {
	counts := map[string]int{}
	for _, t := range types {
		word, _, _ := strings.Cut(t, "_")
		counts[word]++
		if counts[word] > counts[name] {
			name = word
		}
	}
	return name
}

// APIVersion returns the apiVersion of the plugin's ProviderConfig, which is also the default for its kinds.
func (p *Plugin) APIVersion() string { return p.Name + ".terraform.setpoint.dev/v1" }

func (p *Plugin) configure(schemas *pluginv1.SchemaResponse) (err error) {
	p.Schema = &plugin.Schema{Capabilities: schemas.GetServerCapabilities()}
	if meta := schemas.GetProviderMeta().GetBlock(); meta != nil {
		if p.Schema.Meta, err = tfschema.FromBlock(meta); err != nil {
			return err
		}
	}
	if p.Schema.Config, err = tfschema.FromBlock(schemas.GetProvider().GetBlock()); err != nil {
		return err
	}
	root := p.Schema.Config
	rule := p.Mapping.Config
	lifted := slices.Sorted(maps.Keys(p.Mapping.Lift))
	mentioned := slices.Concat(rule.Sensitive, rule.Target, lifted, []string{rule.Ask.Unless})
	if err := checkAttributes(root, mentioned...); err != nil {
		return err
	}
	for _, name := range rule.Sensitive {
		root.Member(name).Sensitive = true
	}
	root.Mask(p.Mapping.Masked, lifted)
	// A plugin that takes credentials connects to some target, and must not use a default one by accident.
	required := slices.ContainsFunc(root.Members, func(m *tfschema.Member) bool { return m.Required || m.Sensitive })
	if rule.Required != nil {
		required = *rule.Required
	}
	for _, m := range root.Members {
		if slices.Contains(manifest.OwnConfigFields(), m.Field) {
			m.Field = m.Name
		}
	}
	schema := root.InputSchema(true)
	for _, name := range lifted {
		m := root.Member(name)
		if m.Type != cty.String || m.Sensitive {
			return fmt.Errorf("the mapping lifts %s, and only a string that is not sensitive can be", name)
		}
		schema.Required = slices.DeleteFunc(schema.Required, func(field string) bool { return field == m.Field })
	}
	p.Config = &providerv1.Config{ApiVersion: p.APIVersion(), Schema: schema.String(), Optional: !required, Ambient: true}
	if rule.Ask.DataSource == "" {
		return nil
	}
	source, err := tfschema.FromBlock(schemas.GetDataSources()[rule.Ask.DataSource].GetBlock())
	if err != nil || source.Member(rule.Ask.Attribute) == nil || source.Member(rule.Ask.Attribute).Secret() {
		return fmt.Errorf("the mapping asks for the attribute %q of the data source %s, which the plugin does not show",
			rule.Ask.Attribute, rule.Ask.DataSource)
	}
	p.AccountSource = &plugin.Type{Node: source, Name: rule.Ask.DataSource}
	return nil
}

// checkAttributes returns an error for the first name that is not a member of root. It skips empty names.
func checkAttributes(root *tfschema.Node, names ...string) error {
	for _, name := range names {
		if name != "" && root.Member(name) == nil {
			return fmt.Errorf("the mapping names the attribute %q, which the plugin does not have", name)
		}
	}
	return nil
}
