package adapter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/outline"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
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
		config = outline.With(config, name, value)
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
	if err := c.session.Validate(ctx, c.typ, in.Stated(t.Value)); err != nil {
		return nil, err
	}
	config := in.Sparing(t.Value)
	holding := func(held []*outline.Member) (*plugin.Plan, error) {
		config := config
		for _, m := range held {
			config = outline.With(config, m.Name, change.Held(m, t.Value))
		}
		return c.plan(ctx, t.State, config)
	}
	var held []*outline.Member
	for {
		plan, err := holding(held)
		if err != nil {
			return nil, err
		}
		strays := slices.DeleteFunc(in.Strays(t.Value, plan.Planned, plan.Legacy), func(m *outline.Member) bool { return slices.Contains(held, m) })
		if len(strays) == 0 {
			return plan, nil
		}
		held = append(held, strays...)
	}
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
