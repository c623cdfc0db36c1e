package adapter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

func (c *call) plan(ctx context.Context, prior plugin.State, config cty.Value) (*plugin.Plan, error) {
	return c.session.Plan(ctx, c.typ, prior, change.Proposed(c.typ.Node, prior.Value, config), config)
}

// planCreate plans the create of an external resource.
func (c *call) planCreate(ctx context.Context, config cty.Value) (*plugin.Plan, error) {
	if name := c.kind.Rule.DefaultName; name != "" && !c.desired.Declared[name] {
		value, err := c.typ.Member(name).FromManifest(name, c.resource.GetName())
		if err != nil {
			return nil, err
		}
		config = tfschema.With(config, name, value)
	}
	if err := c.validate(ctx, config); err != nil {
		return nil, err
	}
	return c.plan(ctx, plugin.State{Value: cty.NullVal(c.typ.Type)}, config)
}

// planUpdate plans an update of the attributes that the resource manages. Only a plan reveals which other attributes
// the plugin would reset, so the plan is repeated with those set to their current values.
func (c *call) planUpdate(ctx context.Context, ext externalResource) (*plugin.Plan, error) {
	desired := &c.desired
	desired.Adopted = ext.imported
	desired.Ignored = slices.Concat(c.resource.GetIgnored(), desired.RaisedByTarget(ext.Value, c.kind.Rule.Advances))
	if err := c.validate(ctx, desired.DeclaredConfig(ext.Value)); err != nil {
		return nil, err
	}
	config := desired.UpdateConfig(ext.Value)
	preserved := slices.Clone(desired.Ignored)
	for {
		plan, err := c.planKeeping(ctx, ext, config, preserved)
		if err != nil {
			return nil, err
		}
		unmanaged := slices.DeleteFunc(desired.UnmanagedChanges(ext.Value, plan.Planned, plan.Legacy),
			func(m *tfschema.Member) bool { return preserved.Covers(m.Field) })
		if len(unmanaged) == 0 {
			return c.clearRemoved(ctx, ext, plan, preserved)
		}
		for _, m := range unmanaged {
			config = tfschema.With(config, m.Name, change.Preserve(m, ext.Value))
			preserved = append(preserved, m.Field)
		}
	}
}

// planKeeping plans a configuration in which the preserved paths have their current values.
func (c *call) planKeeping(
	ctx context.Context, ext externalResource, config cty.Value, preserved ignore.Paths,
) (*plugin.Plan, error) {
	plan, err := c.plan(ctx, ext.State, config)
	if err == nil && plan.Legacy {
		plan.Planned = change.RestorePrior(preserved, c.typ.Node, "", ext.Value, plan.Planned)
	}
	return plan, err
}

// checkUpdateNeeds refuses an update that would erase content which the plugin cannot read, such as the body of an S3
// object.
func (c *call) checkUpdateNeeds() error {
	var fields []string
	for _, name := range c.kind.Rule.UpdateNeeds {
		if c.desired.Declared[name] && !slices.Contains(c.desired.Ignored, c.typ.Member(name).Field) {
			return nil
		}
		fields = append(fields, c.typ.Member(name).Field)
	}
	if len(fields) == 0 {
		return nil
	}
	return fmt.Errorf("an update would overwrite the external resource's content, so it needs one of %s; "+
		"declare that, or take Update out of spec.managementPolicies", strings.Join(fields, ", "))
}
