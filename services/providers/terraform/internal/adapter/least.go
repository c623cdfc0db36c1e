package adapter

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// leastConfig returns the least configuration that the plugin accepts for an external resource and plans as unchanged.
// It also has the external resource's name, without which a create would give it another.
//
// It starts from the required attributes, and adds those that validation asks for or that a plan would change. One that
// cannot be declared as it is stays undeclared, so that Setpoint leaves it alone.
func (c *call) leastConfig(ctx context.Context, ext externalResource) (cty.Value, error) {
	l := least{call: c, state: ext.State, chosen: map[string]bool{}, tried: map[string]bool{}}
	for _, m := range c.typ.Members {
		l.chosen[m.Name] = m.Required || m.Name == c.kind.Rule.Name || slices.Contains(c.kind.IDAttributes(), m.Name)
	}
	if err := l.makeValid(ctx); err != nil {
		return cty.NilVal, err
	}
	for _, m := range c.typ.Members {
		if catalog.IsNameAttribute(m) && m.Computed && (m.Name == "name" || m.Name == c.kind.Rule.DefaultName) {
			if err := l.tryAdding(ctx, m); err != nil {
				return cty.NilVal, err
			}
		}
	}
	for {
		changed, err := l.changed(ctx)
		if err != nil {
			return cty.NilVal, err
		}
		for _, m := range changed {
			if l.chosen[m.Name] && l.tried[m.Name] && !m.Required {
				// The state has it in another form than a configuration does, as a hash for example.
				l.chosen[m.Name] = false
			}
		}
		untried := slices.DeleteFunc(changed, func(m *tfschema.Member) bool { return !l.isCandidate(m) })
		if len(untried) == 0 {
			return l.config(), nil
		}
		if err := l.tryAdding(ctx, untried...); err != nil {
			return cty.NilVal, err
		}
	}
}

// least is the search for one least configuration.
type least struct {
	*call
	state plugin.State
	// chosen has the attributes that the configuration has now, and tried those that have been added to it once.
	chosen, tried map[string]bool
}

func (l *least) config() cty.Value {
	return l.typ.Build(func(m *tfschema.Member) cty.Value {
		if !l.chosen[m.Name] || !m.Settable() {
			return m.Absent()
		}
		return change.Preserve(m, l.state.Value)
	})
}

func (l *least) isCandidate(m *tfschema.Member) bool {
	return m.Settable() && !l.chosen[m.Name] && !l.tried[m.Name] && !l.state.Value.GetAttr(m.Name).IsNull()
}

// refusal returns why the plugin refuses the configuration, or nil. The error is for a call that has failed.
func (l *least) refusal(ctx context.Context) (*plugin.DiagnosticError, error) {
	err := l.validate(ctx, l.config())
	if problem, refused := errors.AsType[*plugin.DiagnosticError](err); refused {
		return problem, nil
	}
	return nil, err
}

// makeValid adds attributes until the plugin accepts the configuration, as it does once it has one of several
// alternatives. It keeps an attribute only if the plugin then finds fault with fewer.
func (l *least) makeValid(ctx context.Context) error {
	problem, err := l.refusal(ctx)
	for _, m := range l.typ.Members {
		if problem == nil || err != nil {
			return err
		}
		if v := l.state.Value.GetAttr(m.Name); !l.isCandidate(m) || l.partText(m, v) == "" || v.RawEquals(cty.False) {
			continue
		}
		l.chosen[m.Name] = true
		var next *plugin.DiagnosticError
		if next, err = l.refusal(ctx); next == nil || len(next.Error()) < len(problem.Error()) {
			problem = next
		} else {
			l.chosen[m.Name] = false
		}
	}
	if problem != nil && err == nil {
		return problem
	}
	return err
}

// tryAdding adds those of some attributes that the plugin accepts.
func (l *least) tryAdding(ctx context.Context, members ...*tfschema.Member) error {
	members = slices.DeleteFunc(slices.Clone(members), func(m *tfschema.Member) bool { return !l.isCandidate(m) })
	if len(members) == 0 {
		return nil
	}
	for _, m := range members {
		l.chosen[m.Name] = true
	}
	problem, err := l.refusal(ctx)
	for _, m := range members {
		l.chosen[m.Name] = problem == nil
		l.tried[m.Name] = problem == nil || len(members) == 1
	}
	for i := 0; i < len(members) && err == nil; i++ {
		err = l.tryAdding(ctx, members[i])
	}
	return err
}

// changed returns the attributes that a plan of the configuration would change.
func (l *least) changed(ctx context.Context) (members []*tfschema.Member, err error) {
	plan, err := l.plan(ctx, l.state, l.config())
	if err != nil {
		return nil, err
	}
	for _, m := range l.typ.Members {
		known := plan.Planned.GetAttr(m.Name).IsKnown()
		if known && len(change.Changes(l.typ.Node, m, plan)) > 0 {
			members = append(members, m)
		}
	}
	return members, nil
}
