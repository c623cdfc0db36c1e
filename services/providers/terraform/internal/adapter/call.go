package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/crossplane"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// call holds the state of one provider call for one resource.
type call struct {
	adapter  *Adapter
	kind     *catalog.Kind
	typ      *plugin.Type
	resource *providerv1.Resource
	desired  change.Desired
	// id is the import id of the external resource. It is empty until the target has chosen one.
	id string
	// settings has the values of the lifted settings, by the plugin's names. A lifted setting is a setting of the plugin,
	// such as a region, that each resource may override in forProvider.
	settings map[string]string
	// givenSettings has the paths of the lifted settings that forProvider declares.
	givenSettings []string
	// record is the private state, or nil if it is missing or belongs to another external resource than the one that is
	// now named.
	record *record
	// stored is the same as record, except that it is also set for a resource that is about to get a new external name.
	stored *record
	// named is set if the record has supplied the id, which the resource does not have yet.
	named   *namedRecord
	session *session
	// config is the plugin's configuration, and sessionKey identifies the plugin together with that.
	config     cty.Value
	sessionKey string
	// writes is set for a create, an update or a delete.
	writes bool
	// lookupFailed is set when a lookup by name has failed. That does not fail the observation.
	lookupFailed bool
	// dropped has the paths of nested fields that are no longer declared and may still have their old values.
	dropped []string
	// compared is set once the state has been written or compared with the spec. differences is the result of that
	// comparison.
	compared    bool
	differences []*providerv1.Difference
	// secrets has the external resource's secrets that this call has seen, and credentials has those of the
	// ProviderConfig.
	secrets, credentials []string
	// secretPaths has the paths that have or had a value from a Secret, although the plugin would show them.
	secretPaths []string
	// payloads has the values of environment variables and similar attributes, any of which may be a secret.
	payloads []string
	// digests caches the hashes of secrets[:digested].
	digests  []string
	digested int
}

// withCall runs f with the plugin process for the resource's configuration. An error that occurs before f runs is
// marked as safe to retry or as terminal, since nothing was written. Secrets are masked in every error.
func (a *Adapter) withCall(
	ctx context.Context, scope *providerv1.Scope, r *providerv1.Resource, f func(*call) error,
) error {
	c := &call{
		adapter: a, kind: a.kinds[kindName{scope.GetApiVersion(), scope.GetKind()}],
		resource: r, settings: map[string]string{},
	}
	config, key, err := c.load(scope.GetConfig())
	if err != nil {
		return c.masked(provider.Terminal(err))
	}
	c.config, c.sessionKey = config, key
	var release func()
	c.session, release, err = a.sessions.Get(ctx, key, func(ctx context.Context) (*session, error) {
		return a.start(ctx, c.kind.Plugin, config)
	})
	if err != nil {
		if _, refused := errors.AsType[*plugin.DiagnosticError](err); refused {
			err = provider.ConnectFailed(err)
		}
		return c.masked(provider.Retry(err))
	}
	defer release()
	err = f(c)
	if err != nil || c.lookupFailed {
		c.session.noteFailure()
	}
	return c.masked(err)
}

// load parses the resource into c. It returns the plugin configuration for the resource, and a key that is the same
// only for equal configurations.
func (c *call) load(configText string) (config cty.Value, key string, err error) {
	if c.typ, err = c.kind.Type(); err != nil {
		return config, "", err
	}
	spec, err := jsondoc.ParseObject(c.resource.GetForProvider())
	if err != nil {
		return config, "", fmt.Errorf("read spec.forProvider: %w", err)
	}
	if err := c.loadSpec(spec); err != nil {
		return config, "", err
	}
	if c.record, err = parseRecord(c.resource.GetPrivateState(), c.typ.Name); err != nil {
		return config, "", err
	}
	c.stored = c.record
	nameField := c.kind.Described.GetSpellings().GetNameField().GetField()
	if r := c.record; c.id == "" && r != nil && r.Named != nil && spec[nameField] == r.Named.Name {
		c.id, c.named = r.ID, r.Named
	}
	// A resource that only observes can be pointed at another external resource, and its old record then does not apply.
	if c.record != nil && (c.record.ID != c.id || slices.ContainsFunc(c.kind.Lifted, func(m *tfschema.Member) bool {
		given, pinned := c.settings[m.Name], c.record.Settings[m.Name]
		return given != "" && pinned != "" && given != pinned
	})) {
		c.record = nil
	}
	if c.record == nil && c.id != "" {
		c.stored = nil
	}
	if c.record != nil {
		c.desired.Owned = c.record.Elements
	}
	c.dropped = c.droppedFields()
	c.findSecretFields(spec)
	settings, err := jsondoc.ParseObject(configText)
	if err == nil && c.kind.Plugin.Crossplane != nil {
		err = crossplane.TranslateConfig(c.kind.Plugin.Schema.Config, settings)
	}
	if err == nil {
		c.applyLiftedSettings(spec, settings)
		config, err = c.kind.Plugin.Schema.Config.FromManifest("", settings)
	}
	if err != nil {
		return config, "", fmt.Errorf("read the ProviderConfig: %w", err)
	}
	c.credentials, c.payloads = c.kind.Plugin.Schema.Config.Secrets(config)
	c.collectSecrets(c.desired.Config)
	return config, c.kind.Plugin.Name + jsondoc.Encode(settings), nil
}

func (c *call) loadSpec(spec map[string]any) (err error) {
	r := c.resource
	desired := &c.desired
	for _, m := range c.kind.Lifted {
		if value, _ := spec[m.Field].(string); value != "" {
			c.settings[m.Name] = value
			c.givenSettings = append(c.givenSettings, fieldpath.Key("", m.Field))
		}
		if own := c.typ.Member(m.Name); own == nil || !own.Settable() {
			delete(spec, m.Field)
		}
	}
	if name := c.kind.Rule.Name; name != "" {
		spec[c.typ.Member(name).Field] = r.GetExternalName()
	}
	removed := c.takeOutEmptyReverted(spec)
	*desired = change.Desired{
		Root: c.typ.Node, Declared: map[string]bool{}, Removed: removed, Ignored: r.GetIgnored(),
		Reverted: r.GetReverted(), Emptied: change.EmptyIn(c.typ.Node, "", spec),
	}
	if desired.Config, err = c.typ.FromManifest("", spec); err != nil {
		return fmt.Errorf("read spec.forProvider: %w", err)
	}
	for _, m := range c.typ.Members {
		desired.Declared[m.Name] = spec[m.Field] != nil
		if slices.Contains(r.GetUnknown(), m.Field) && m.Settable() {
			desired.Declared[m.Name] = true
			desired.Config = tfschema.With(desired.Config, m.Name, cty.UnknownVal(m.Type))
		}
	}
	if r.GetExternalName() != "" {
		c.id, err = c.kind.ImportID(c.typ, r.GetExternalName(), desired.Config)
	}
	return err
}

// applyLiftedSettings overrides the ProviderConfig's settings with the resource's own. An external resource keeps the
// settings, such as the region, with which it was created, even if the ProviderConfig has changed since.
func (c *call) applyLiftedSettings(spec, settings map[string]any) {
	for name, rule := range c.kind.Plugin.Mapping.Lift {
		m := c.kind.Plugin.Schema.Config.Member(name)
		value, _ := settings[m.Field].(string)
		switch own, _ := spec[m.Field].(string); {
		case c.kind.Rule.Global:
			value = cmp.Or(c.settings[name], value, rule.Global)
		case !slices.Contains(c.kind.Lifted, m):
			value = cmp.Or(value, own)
		case c.record != nil:
			value = cmp.Or(c.settings[name], c.record.Settings[name], value)
		default:
			value = cmp.Or(c.settings[name], value)
		}
		if value == "" && c.kind.AnyPlace {
			// It is not stored, since it does not say where the external resource is.
			settings[m.Field] = rule.Global
		}
		if value == "" {
			continue
		}
		settings[m.Field] = value
		if slices.Contains(c.kind.Lifted, m) {
			c.settings[name] = value
		}
	}
}
