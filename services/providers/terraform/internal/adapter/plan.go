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

// planCreate plans a new thing.
func (c *call) planCreate(ctx context.Context, config cty.Value) (*plugin.Plan, error) {
	if name := c.kind.Rule.DefaultName; name != "" && !c.intent.Declared[name] {
		value, err := c.typ.Member(name).Read(name, c.resource.GetName())
		if err != nil {
			return nil, err
		}
		config = tfschema.With(config, name, value)
	}
	if err := c.session.Validate(ctx, c.typ, config); err != nil {
		return nil, err
	}
	return c.plan(ctx, plugin.State{Value: cty.NullVal(c.typ.Type)}, config)
}

// planUpdate plans the change of what the resource manages. Only a plan shows which other
// attributes a plugin would reset, so it is asked again with those held as they are.
func (c *call) planUpdate(ctx context.Context, t thing) (*plugin.Plan, error) {
	in := &c.intent
	in.Adopted = t.imported
	in.Ignored = slices.Concat(c.resource.GetIgnored(), in.Advanced(t.Value, c.kind.Rule.Advances))
	if err := c.session.Validate(ctx, c.typ, in.Stated(t.Value)); err != nil {
		return nil, err
	}
	config, held := in.Sparing(t.Value), slices.Clone(in.Ignored)
	for {
		plan, err := c.planKeeping(ctx, t, config, held)
		if err != nil {
			return nil, err
		}
		strays := slices.DeleteFunc(in.Strays(t.Value, plan.Planned, plan.Legacy), func(m *tfschema.Member) bool { return held.Covers(m.Field) })
		if len(strays) == 0 {
			return c.clearRemoved(ctx, t, plan, held)
		}
		for _, m := range strays {
			config, held = tfschema.With(config, m.Name, change.Held(m, t.Value)), append(held, m.Field)
		}
	}
}

// planKeeping plans a configuration that has the present values at some paths.
func (c *call) planKeeping(ctx context.Context, t thing, config cty.Value, held ignore.Paths) (*plugin.Plan, error) {
	plan, err := c.plan(ctx, t.State, config)
	if err == nil && plan.Legacy {
		plan.Planned = change.Restored(held, c.typ.Node, "", t.Value, plan.Planned)
	}
	return plan, err
}

// mayUpdate refuses an update that would lose what the plugin cannot read, as that of an S3 object does.
func (c *call) mayUpdate() error {
	var fields []string
	for _, name := range c.kind.Rule.UpdateNeeds {
		if c.intent.Declared[name] && !slices.Contains(c.intent.Ignored, c.typ.Member(name).Field) {
			return nil
		}
		fields = append(fields, c.typ.Member(name).Field)
	}
	if len(fields) == 0 {
		return nil
	}
	return fmt.Errorf("an update would overwrite what the thing holds, so it needs one of %s; declare that, or take Update out of spec.managementPolicies", strings.Join(fields, ", "))
}
