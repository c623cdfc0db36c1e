package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// maxListed is as many resources as one apply takes.
const maxListed = 10_000

// List finds the external resources of a kind, and describes each by a spec with which an observation has found it.
func (a *Adapter) List(ctx context.Context, scope *providerv1.Scope) ([]*providerv1.Found, error) {
	arguments, err := listArguments(a.kinds[kindName{scope.GetApiVersion(), scope.GetKind()}])
	if err != nil {
		return nil, err
	}
	var listed []plugin.Listed
	err = a.withCall(ctx, scope, &providerv1.Resource{}, func(c *call) (err error) {
		listed, err = c.session.List(ctx, c.typ, arguments, maxListed)
		return err
	})
	if err != nil {
		return nil, err
	}
	all := make([]*providerv1.Found, len(listed))
	var describing errgroup.Group
	// The other half of the reads is left to the passes and the drift checks.
	describing.SetLimit(maxReads / 2)
	for i, item := range listed {
		describing.Go(func() error {
			return a.withCall(ctx, scope, &providerv1.Resource{}, func(c *call) error {
				all[i] = c.discover(ctx, scope, item)
				return ctx.Err()
			})
		})
	}
	if err := describing.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(found *providerv1.Found) bool { return found == nil }), nil
}

// listArguments returns the arguments that a kind's list takes, or why it cannot be listed.
func listArguments(k *catalog.Kind) (*tfschema.Node, error) {
	name := "the plugin " + strings.TrimSpace(k.Plugin.Name+" "+k.Plugin.Version)
	const advice = "; to observe one that you know, set the annotation setpoint.dev/external-name"
	if !slices.ContainsFunc(k.Plugin.Kinds, func(other *catalog.Kind) bool { return other.List != nil }) {
		return nil, provider.NotListableError(name + " lists none of its types, though a newer version may" + advice)
	}
	if k.List == nil {
		return nil, provider.NotListableError(name + " has no list for " + k.Described.GetForeignType() + advice)
	}
	list, err := k.List()
	if err != nil {
		return nil, err
	}
	if path := list.MissingRequired("", list.EmptyObject()); path != "" {
		return nil, provider.NotListableError(
			fmt.Sprintf("%s lists %s only for a given %s, which discover cannot pass%s", name, k.TypeName, path, advice))
	}
	return list.Node, nil
}

// discover describes a listed external resource. It returns nil if that no longer exists.
func (c *call) discover(ctx context.Context, scope *providerv1.Scope, item plugin.Listed) *providerv1.Found {
	found := &providerv1.Found{Target: c.session.target}
	state, err := c.session.ImportIdentity(ctx, c.typ, item.Identity)
	ext, err := c.readImported(ctx, state, err)
	if ext, err = c.unlessAbsent(c.kind.Absence, ext, err); err == nil && !ext.exists() {
		return nil
	}
	if err == nil {
		err = c.describeFound(ctx, scope, ext, found)
	}
	if err != nil {
		found.ExternalName = c.mask(cmp.Or(item.Name, c.typ.Identity.Text(item.Identity)))
		found.Problem = c.mask(err.Error())
	}
	return found
}

// describeFound gives found a spec and an external name by which an observation finds ext.
func (c *call) describeFound(
	ctx context.Context, scope *providerv1.Scope, ext externalResource, found *providerv1.Found,
) error {
	// Even with a problem, it is not reported if a resource already has it.
	if !c.kind.FoundByName() {
		found.Identity, found.Parts = c.identity(ext)
	}
	// A spec that only observes need not be complete. An import cannot read the code of a function, for example.
	config, err := c.leastConfig(ctx, ext)
	if _, incomplete := errors.AsType[*plugin.DiagnosticError](err); err != nil && !incomplete {
		return err
	}
	spec := c.publicSpec(ext, config)
	var failure error
	for _, name := range c.externalNames(ext) {
		r := &providerv1.Resource{ExternalName: name, ForProvider: jsondoc.Encode(spec)}
		seen, err := c.adapter.Observe(ctx, scope, r)
		if err != nil || !c.isObservationOf(seen, ext) {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, m := range c.typ.Members {
			differs := slices.ContainsFunc(seen.GetDifferences(),
				func(d *providerv1.Difference) bool { return inMember(d.GetPath(), m) })
			if differs && !slices.Contains(c.kind.IDAttributes(), m.Name) {
				delete(spec, m.Field)
			}
		}
		found.Identity, found.Parts = seen.GetIdentity(), seen.GetParts()
		found.ExternalName, found.ForProvider = name, jsondoc.Encode(spec)
		return nil
	}
	return fmt.Errorf("its import id is not known, so write its manifest with that as the external name (%w)",
		cmp.Or(failure, errors.New("no import by its id or its name finds it")))
}

// publicSpec returns a configuration as a forProvider, without any field that has a secret in it. Such a field is left
// out whole, since a block without its secret would ask for that to be removed.
func (c *call) publicSpec(ext externalResource, config cty.Value) map[string]any {
	spec, _ := c.typ.Declare(config).(map[string]any)
	for _, m := range c.typ.Members {
		v := ext.Value.GetAttr(m.Name)
		secrets, payloads := m.Secrets(v)
		if m.Hidden() || len(secrets)+len(payloads) > 0 || m.Name == c.kind.Rule.Name ||
			slices.ContainsFunc(tfschema.Strings(v), c.revealsSecret) {
			delete(spec, m.Field)
		}
	}
	// The manifest must stay with its external resource if the ProviderConfig gets another region.
	for name := range c.kind.Plugin.Mapping.Lift {
		value := c.settings[name]
		if own := c.typ.Member(name); own != nil && own.Settable() {
			value = cmp.Or(c.publicText(ext.Value, name), value)
		}
		if value != "" {
			spec[c.kind.Plugin.Schema.Config.Member(name).Field] = value
		}
	}
	return spec
}

// externalNames returns what the external name of ext may be, the likeliest first.
func (c *call) externalNames(ext externalResource) []string {
	if name := c.kind.Rule.Name; name != "" {
		return []string{c.text(ext, name)}
	}
	names := []string{c.idOf(ext.Value)}
	if l := c.kind.Lookup; l != nil && l.Import != "" {
		names = append(names, l.ID(c.typ, ext.Value))
	}
	for _, m := range c.typ.Identity.Members {
		if m.Required {
			names = append(names, c.publicText(ext.Value, m.Name))
		}
	}
	return slices.DeleteFunc(appendMissing(nil, names), func(name string) bool {
		return name == "" || c.revealsSecret(name)
	})
}

// isObservationOf reports whether an observation has found ext, and not another external resource.
func (c *call) isObservationOf(seen *providerv1.Observation, ext externalResource) bool {
	r, err := parseRecord(seen.GetPrivateState(), c.typ.Name)
	if !seen.GetExists() || err != nil || r == nil {
		return false
	}
	if len(r.Identity) == 0 || ext.Identity.IsNull() {
		return true
	}
	identity, err := ctyjson.Marshal(ext.Identity, c.typ.Identity.Type)
	return err == nil && bytes.Equal(identity, r.Identity)
}
