package adapter

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// importState turns an instance of a Terraform state into a record. It calls the plugin only if the state needs an
// upgrade or the least configuration is asked for, and never changes or reads the external resource.
func (a *Adapter) importState(
	ctx context.Context, scope *providerv1.Scope, text string,
) (document any, privateState []byte, err error) {
	var in exchange.Import
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		return nil, nil, fmt.Errorf("read the record: %w", err)
	}
	if in.Crossplane != nil {
		return a.importManaged(ctx, scope, in)
	}
	c := &call{adapter: a, kind: a.kinds[kindName{scope.GetApiVersion(), scope.GetKind()}]}
	if c.typ, err = c.kind.Type(); err != nil {
		return nil, nil, err
	}
	if in.SchemaVersion > c.typ.Version {
		return nil, nil, fmt.Errorf("its state has version %d of the schema of %s, and the bridge's plugin %s knows "+
			"only %d; give the bridge the version of the plugin that wrote the state, or a newer one",
			in.SchemaVersion, c.typ.Name, strings.TrimSpace(c.kind.Plugin.Name+" "+c.kind.Plugin.Version), c.typ.Version)
	}
	// The state is complete, so the record is like that of a create and not like that of the plugin's import.
	r := &record{
		Format: recordFormat, Type: c.typ.Name, Version: in.SchemaVersion, State: in.Attributes, Private: in.Private,
		Identity: in.Identity, IdentityVersion: in.IdentitySchemaVersion, ByName: c.kind.Lookup.BindsByName(),
		FromTerraform: true,
	}
	imported := &exchange.Imported{Settings: c.impliedSettings(gjson.ParseBytes(in.Attributes))}
	value, err := ctyjson.Unmarshal(r.State, c.typ.Type)
	readable := err == nil && r.Version == c.typ.Version && !value.IsNull()
	switch {
	case readable && !in.FindLeast:
		err = c.nameImported(externalResource{State: plugin.State{Value: value}}, in, r, imported)
	case scope.GetConfig() == "":
		imported.NeedsConfig = true
		return imported, nil, nil
	default:
		err = a.withCall(ctx, scope, &providerv1.Resource{}, func(c *call) error {
			return c.importWithPlugin(ctx, in, r, imported)
		})
	}
	if err != nil {
		return nil, nil, err
	}
	privateState, err = json.Marshal(r)
	return imported, privateState, err
}

func (c *call) importWithPlugin(ctx context.Context, in exchange.Import, r *record, out *exchange.Imported) error {
	ext, err := c.decodeState(ctx, r)
	if err != nil {
		return err
	}
	if out.Attributes, err = ctyjson.Marshal(ext.Value, c.typ.Type); err != nil {
		return err
	}
	r.State, r.Version = out.Attributes, c.typ.Version
	if err := c.nameImported(ext, in, r, out); err != nil || !in.FindLeast {
		return err
	}
	least, err := c.leastConfig(ctx, ext)
	// The plugin may need what no state has, such as a write-only value.
	if _, refused := errors.AsType[*plugin.DiagnosticError](err); refused {
		out.Refusal, err = c.mask(err.Error()), nil
	}
	if err == nil {
		out.Least, err = ctyjson.Marshal(least, c.typ.Type)
	}
	return err
}

// nameImported gives an imported state the external name and the import id that its create would have given it.
func (c *call) nameImported(ext externalResource, in exchange.Import, r *record, out *exchange.Imported) (err error) {
	c.secrets = appendMissing(c.secrets, in.Secrets)
	c.collectSecrets(ext.Value)
	if out.ExternalName = c.text(ext, c.kind.Rule.Name); out.ExternalName == "" {
		out.ExternalName = c.idOf(ext.Value)
	}
	if out.ExternalName == "" {
		sum := sha256.Sum256([]byte(in.Address))
		out.ExternalName = fmt.Sprintf("%s%x", unnamedPrefix, sum[:12])
	}
	shown := c.shownFields(ext)
	for _, m := range c.typ.Members {
		withheld := !m.Hidden() && shown[m.Field] == nil && !ext.Value.GetAttr(m.Name).IsNull()
		if withheld || slices.Contains(c.kind.Rule.Volatile, m.Name) {
			out.Withheld = append(out.Withheld, m.Name)
		}
	}
	r.ID, err = c.kind.ImportID(c.typ, out.ExternalName, ext.Value)
	return err
}

// impliedSettings returns the settings of the plugin that a state shows, by the rules of the mapping.
func (c *call) impliedSettings(state gjson.Result) map[string]any {
	mapping := c.kind.Plugin.Mapping
	settings := map[string]any{}
	for _, m := range c.kind.Lifted {
		patterns := mapping.Lift[m.Name].InState
		for _, attribute := range slices.Sorted(maps.Keys(patterns)) {
			pattern, err := regexp.Compile(patterns[attribute])
			if err != nil {
				continue // A pattern that is not valid shows nothing.
			}
			if match := pattern.FindStringSubmatch(state.Get(attribute).Str); len(match) > 1 && match[1] != "" {
				settings[m.Name] = match[1]
			}
		}
	}
	rule := mapping.Config.Defaults
	if block, attribute, nested := strings.Cut(rule.Setting, "."); nested {
		own := state.Get(rule.Own).Map()
		added := map[string]any{}
		for key, value := range state.Get(rule.All).Map() {
			if !own[key].Exists() {
				added[key] = value.String()
			}
		}
		if len(added) > 0 {
			settings[block] = []any{map[string]any{attribute: added}}
		}
	}
	return settings
}

// checkImported refuses what the first read after an import has found, if that is not the external resource that
// Terraform managed. The ProviderConfig may lead to another account, which has one of the same name.
func (c *call) checkImported(imported, current externalResource) error {
	for _, m := range c.typ.Members {
		if m.Settable() || !distinguishingOutput.MatchString(m.Name) || slices.Contains(c.kind.Rule.Volatile, m.Name) {
			continue
		}
		if was, is := c.text(imported, m.Name), c.text(current, m.Name); was != "" && is != "" && was != is {
			return fmt.Errorf("the imported state has the %s %s, and the ProviderConfig finds one with %s; "+
				"point the ProviderConfig at the right account, or refresh that state and import it again", m.Field, was, is)
		}
	}
	return nil
}
