package adapter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/outline"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

func (c *call) nothing() thing { return thing{State: plugin.State{Value: cty.NullVal(c.typ.Type)}} }

// find returns the thing as it is now: by its stored state, or else by an import.
func (c *call) find(ctx context.Context) (thing, error) {
	switch r := c.record; {
	case c.id == "", r != nil && r.Deleted && (!c.kind.Named() || c.kind.Rule.Lingers):
		return c.nothing(), nil
	case r == nil || r.Deleted:
		return c.lookUp(ctx)
	}
	last, err := c.recall(ctx)
	if err == nil {
		last, err = c.refresh(ctx, last)
	}
	if err != nil || last.exists() || !c.kind.Named() {
		return last, err
	}
	// Another thing may have taken the name.
	return c.lookUp(ctx)
}

func (c *call) lookUp(ctx context.Context) (thing, error) {
	if !c.kind.Named() && strings.HasPrefix(c.resource.GetExternalName(), unnamed) {
		// To random_password, any import id is the password.
		return c.nothing(), errors.New("the external name is that of a thing without an id, which exists only with the resource that made it; " +
			"for a new one, leave out the annotation setpoint.dev/external-name")
	}
	state, err := c.session.Import(ctx, c.typ, c.id)
	problem, refused := errors.AsType[*plugin.Problem](err)
	switch {
	case refused && c.kind.NotFound != nil && c.kind.NotFound.MatchString(problem.Error()), err == nil && state.Value.IsNull():
		return c.nothing(), nil
	case err != nil:
		return c.nothing(), fmt.Errorf("import the %s: %w", c.typ.Name, err)
	}
	// An import makes up what it cannot read, and may choose a delete without a last snapshot.
	for _, name := range c.kind.Rule.Local {
		state.Value = outline.With(state.Value, name, c.typ.Member(name).Absent())
	}
	found, err := c.refresh(ctx, thing{State: state, imported: true})
	if err != nil || !found.exists() || len(c.kind.AbsentWhen) == 0 {
		return found, err
	}
	for name, pattern := range c.kind.AbsentWhen {
		if !pattern.MatchString(c.text(found, name)) {
			return found, nil
		}
	}
	return c.nothing(), nil
}

func (c *call) refresh(ctx context.Context, t thing) (_ thing, err error) {
	if t.State, err = c.session.Read(ctx, c.typ, t.State); err == nil {
		c.note(t.Value)
	}
	return t, err
}
