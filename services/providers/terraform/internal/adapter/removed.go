package adapter

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// clearRemoved returns a plan that also resets the removed attributes which the plugin would leave unchanged when they
// are absent. It skips those that the plugin rejects or could only reset by a replacement.
func (c *call) clearRemoved(
	ctx context.Context, ext externalResource, plan *plugin.Plan, preserved ignore.Paths,
) (*plugin.Plan, error) {
	for _, m := range c.typ.Members {
		cleared := c.desired.ClearingConfig(m, plan)
		if cleared.IsNull() {
			continue
		}
		var next *plugin.Plan
		err := c.validate(ctx, tfschema.With(c.desired.DeclaredConfig(ext.Value), m.Name, cleared))
		if err == nil {
			next, err = c.planKeeping(ctx, ext, tfschema.With(plan.Config, m.Name, cleared), preserved)
		}
		if _, refused := errors.AsType[*plugin.DiagnosticError](err); err != nil && !refused {
			return nil, err
		}
		if err == nil &&
			!slices.ContainsFunc(change.Changes(c.typ.Node, m, next), (*providerv1.Difference).GetRequiresReplace) {
			plan = next
		}
	}
	return plan, nil
}

// takeOutEmptyReverted treats the lists that revert to being empty as removed, so that they lose only their declared
// elements. It returns all the removed paths.
func (c *call) takeOutEmptyReverted(spec map[string]any) []string {
	removed := slices.Clone(c.resource.GetRemoved())
	for _, m := range c.typ.Members {
		path := fieldpath.Key("", m.Field)
		list, isList := spec[m.Field].([]any)
		if isList && len(list) == 0 && slices.Contains(c.resource.GetReverted(), path) {
			delete(spec, m.Field)
			removed = append(removed, path)
		}
	}
	return removed
}

// droppedFields returns the fields that have been removed from blocks that are still declared. The store does not track
// fields within lists, so the record does.
func (c *call) droppedFields() []string {
	if c.record == nil || !c.resource.GetOwned() {
		return nil
	}
	declared := c.typ.NestedPaths(c.desired.Config)
	return slices.DeleteFunc(slices.Clone(c.record.Nested), func(path string) bool {
		steps, _ := fieldpath.Parse(path) // NestedPaths has produced it.
		top, _ := c.typ.At(c.desired.Config, fieldpath.Key("", steps[0].Key))
		return top == nil || !c.desired.Declared[top.Name] || slices.Contains(declared, path)
	})
}

// nestedFields returns the paths that droppedFields will compare with the next spec.
func (c *call) nestedFields() []string {
	// A field may be missing from the spec only because its reference cannot be resolved yet.
	var waiting []string
	if c.record != nil {
		waiting = slices.DeleteFunc(slices.Clone(c.record.Nested), func(path string) bool {
			return !slices.ContainsFunc(c.typ.Members, func(m *tfschema.Member) bool {
				return fieldpath.Within(path, m.Field) && !c.desired.Manages(m)
			})
		})
	}
	all := slices.Concat(c.typ.NestedPaths(c.desired.Config), c.dropped, waiting)
	slices.Sort(all)
	return slices.Compact(all)
}

// notReset returns the removed fields that keep their values after an update.
func (c *call) notReset(ctx context.Context, plan *plugin.Plan, ext externalResource) []*providerv1.Difference {
	paths := slices.Concat(c.desired.Removed, c.desired.Emptied, c.dropped)
	slices.Sort(paths)
	// Learning the defaults takes another plan, which is needed only if some field would keep its value.
	none := cty.NullVal(c.typ.Type)
	if len(c.desired.NotReset(paths, plan, none)) == 0 {
		return nil
	}
	fresh, err := c.planCreate(ctx, c.desired.DeclaredConfig(ext.Value))
	if err != nil {
		return c.desired.NotReset(paths, plan, none)
	}
	return c.desired.NotReset(paths, plan, fresh.Planned)
}
