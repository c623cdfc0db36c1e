package adapter

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/expiry"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// descriptiveAttributes lists the attributes that have no effect on what an expiry policy removes.
var descriptiveAttributes = []string{"description", "labels", "name", "tags", "timeouts"}

// expiriesIn returns a destructive difference for each field in which a plan makes more data expire than before.
// It leaves out the rules for which harmless, which may be nil, returns true.
func (c *call) expiriesIn(plan *plugin.Plan, harmless func(catalog.Expiry) bool) (found []*providerv1.Difference) {
	before, after := c.typ.Reveal(plan.Prior), c.typ.Reveal(plan.Planned)
	unmapped := c.kind.HasUnmappedExpiry()
	for _, m := range c.typ.Members {
		tightens := slices.ContainsFunc(c.kind.Expiries, func(e catalog.Expiry) bool {
			return e.Attribute() == m.Name && expiry.Tightens(e.Expiry, before, after) && (harmless == nil || !harmless(e))
		})
		if unmapped && c.desired.Manages(m) && !slices.Contains(descriptiveAttributes, m.Name) {
			tightens = len(change.Changes(c.typ.Node, m, plan)) > 0
		}
		if !tightens {
			continue
		}
		d := &providerv1.Difference{Path: m.Field}
		addLoss(d, "the data that the new "+m.Field+" lets expire")
		if !m.Hidden() {
			d.Desired = jsondoc.Text(m.Show(plan.Planned.GetAttr(m.Name)))
		}
		found = append(found, d)
	}
	return found
}

// expiriesOfCreate is expiriesIn for the plan of a create, such as that of a bucket's first lifecycle rule.
func (c *call) expiriesOfCreate(ctx context.Context, plan *plugin.Plan) []*providerv1.Difference {
	if !c.kind.CreateReachesData() {
		return nil
	}
	return c.expiriesIn(plan, func(e catalog.Expiry) bool {
		// Someone who has removed the rule by hand may be about to store data that it would remove.
		return !c.resource.GetOwned() && c.isEmpty(ctx, e.Probe, plan.Planned)
	})
}

// isEmpty reports whether a probe, which may be nil, shows that what a resource's values name is empty.
// A probe that fails shows nothing. In a plan that lacks a value it passes, since the pass will ask again.
func (c *call) isEmpty(ctx context.Context, probe *catalog.Probe, values cty.Value) bool {
	if probe == nil {
		return false
	}
	if probe.Pending(values) {
		return true
	}
	arguments, err := probe.Arguments(c.typ, values)
	if err != nil {
		return false
	}
	answer, err := c.session.ReadData(ctx, probe.Source, arguments)
	if err != nil {
		return meansAbsent(probe.Absence, err)
	}
	return c.partText(probe.Result, tfschema.Get(answer, probe.Result)) == ""
}
