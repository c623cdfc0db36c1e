package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

func (c *call) absent() externalResource {
	return externalResource{State: plugin.State{Value: cty.NullVal(c.typ.Type)}}
}

// find reads the current state of the external resource, starting from its stored state or else from an import.
func (c *call) find(ctx context.Context) (externalResource, error) {
	switch r := c.record; {
	case c.id == "", r != nil && r.Deleted && (!c.kind.FoundByName() || c.kind.Rule.Lingers):
		return c.absent(), nil
	case r == nil || r.Deleted:
		return c.findByExternalName(ctx)
	}
	last, err := c.decodeState(ctx, c.record)
	if err != nil {
		return last, err
	}
	current, err := c.refresh(ctx, last)
	if err == nil && c.record.FromTerraform && current.exists() {
		return current, c.checkImported(last, current)
	}
	if err == nil && c.credentialsChanged() {
		return c.checkAccount(last, current)
	}
	if err != nil || current.exists() || !c.kind.FoundByName() {
		return current, err
	}
	// Another external resource may now have the name.
	return c.findByExternalName(ctx)
}

func (c *call) findByExternalName(ctx context.Context) (externalResource, error) {
	if !c.kind.FoundByName() && strings.HasPrefix(c.resource.GetExternalName(), unnamedPrefix) {
		// random_password would take any import id as the password.
		return c.absent(), errors.New("the external name belongs to an external resource without an id, " +
			"which only the resource that created it can manage; " +
			"to create a new one, remove the annotation setpoint.dev/external-name")
	}
	if c.kind.Lookup != nil && c.kind.Lookup.NoImport {
		return c.findWithoutImport(ctx)
	}
	ext, err := c.importID(ctx, c.id)
	if ext, err = c.unlessAbsent(c.kind.Absence, ext, err); err != nil {
		return ext, fmt.Errorf("import the %s: %w", c.typ.Name, err)
	}
	if c.resource.GetNewInOwnContainer() && ext.exists() && c.kind.Default.Match(c.typ, ext.Value) {
		return c.absent(), nil
	}
	if !c.kind.FoundByName() && c.isSecretOf(ext, c.resource.GetExternalName()) {
		return c.absent(),
			errors.New("the import id of this type is its secret, which every viewer could read in the external name, " +
				"so it cannot be adopted; keep the value in a Secret instead, and treat this one as disclosed")
	}
	ext.byName = c.kind.Lookup.BindsByName()
	return ext, nil
}

// isSecretOf reports whether text is the value of an attribute that the plugin calls sensitive.
func (c *call) isSecretOf(ext externalResource, text string) (is bool) {
	c.typ.EachSecret(ext.Value, func(_ []string, m *tfschema.Member, value cty.Value) {
		is = is || m.Secret() && !m.Settable() && slices.Contains(tfschema.Strings(value), text)
	})
	return is
}

// findWithoutImport looks up the external resource by the name in the spec, which must equal the external name.
func (c *call) findWithoutImport(ctx context.Context) (externalResource, error) {
	plan, err := c.planCreate(ctx, c.desired.Config)
	if err != nil {
		return c.absent(), err
	}
	n := c.nameIn(plan)
	if n.text != c.resource.GetExternalName() {
		return c.absent(), fmt.Errorf("a %s cannot be imported by an id; the external name for this spec is %q",
			c.typ.Name, n.text)
	}
	found, err := c.lookUp(ctx, n)
	return found.externalResource, err
}

func (c *call) importID(ctx context.Context, id string) (externalResource, error) {
	state, err := c.session.Import(ctx, c.typ, id)
	return c.readImported(ctx, state, err)
}

// readImported completes the result of an import.
func (c *call) readImported(ctx context.Context, state plugin.State, err error) (externalResource, error) {
	if err != nil || state.Value.IsNull() {
		return c.absent(), err
	}
	// An import fills in defaults for what it cannot read. One of those could skip the final snapshot of a delete.
	for _, name := range c.kind.Rule.Local {
		state.Value = tfschema.With(state.Value, name, c.typ.Member(name).Absent())
	}
	return c.refresh(ctx, externalResource{State: state, imported: true})
}

func (c *call) refresh(ctx context.Context, ext externalResource) (externalResource, error) {
	state, err := c.session.Read(ctx, c.typ, ext.State)
	if errors.Is(err, plugin.ErrOtherIdentity) {
		// The target and the incarnation decide whether this is still the resource's own external resource.
		ext.Identity = cty.NilVal
		state, err = c.session.Read(ctx, c.typ, ext.State)
	}
	if errors.Is(err, plugin.ErrNoIdentity) {
		ext.Identity = c.recoverIdentity(ctx, state.Value)
		if !ext.Identity.IsNull() {
			state, err = c.session.Read(ctx, c.typ, ext.State)
		}
	}
	ext.State = state
	if err == nil {
		c.collectSecrets(ext.Value)
	}
	return ext, err
}

// recoverIdentity returns the resource identity for a state that was stored without one, or null.
func (c *call) recoverIdentity(ctx context.Context, state cty.Value) cty.Value {
	if state.IsNull() || c.typ.Identity == nil {
		return cty.NilVal
	}
	imported, err := c.session.Import(ctx, c.typ, cmp.Or(c.id, c.idOf(state)))
	if err == nil && !imported.Identity.IsNull() &&
		slices.ContainsFunc(imported.Identity.AsValueSlice(), tfschema.HasValue) {
		return imported.Identity
	}
	return c.identityIn(state)
}

// identityIn builds a resource identity from the attributes that have the same names. It returns null if a required one
// is missing.
func (c *call) identityIn(values cty.Value) cty.Value {
	identity := c.typ.Identity.Build(func(m *tfschema.Member) cty.Value {
		own := c.typ.Member(m.Name)
		if own == nil || own.Hidden() || !own.Type.Equals(m.Type) {
			return m.Absent()
		}
		return cty.UnknownAsNull(values.GetAttr(m.Name))
	})
	if c.typ.Identity.MissingRequired("", identity) != "" {
		return cty.NilVal
	}
	return identity
}
