package adapter

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/expiry"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// markLosses marks the differences whose update would remove stored data.
func (c *call) markLosses(differences []*providerv1.Difference, plan *plugin.Plan, ext externalResource) {
	within := func(field, loss string) {
		for _, d := range differences {
			if fieldpath.Within(d.GetPath(), fieldpath.Key("", field)) {
				addLoss(d, loss)
			}
		}
	}
	for _, d := range differences {
		addLoss(d, expiry.ByName(d))
	}
	for _, d := range c.expiriesIn(plan, nil) {
		within(d.GetPath(), d.GetLoss())
	}
	for _, name := range c.kind.Rule.Trims {
		if m := c.typ.Member(name); m != nil && shrinks(m, plan) {
			within(m.Field, "the data in what is taken out of "+m.Field)
		}
	}
	uploading := c.pathsCausingUpload(plan)
	if len(uploading) > 0 && !c.hasOwnContent(ext) && !c.hasContentOf(ext, plan.Planned) {
		// Consent is traced to the edit of a declared field, so the loss must be attached to one of the differences.
		i := slices.IndexFunc(differences, func(d *providerv1.Difference) bool {
			return fieldpath.WithinAny(d.GetPath(), uploading)
		})
		d := differences[max(i, 0)]
		writer := "Setpoint did not write"
		if c.fingerprint(ext) == "" {
			writer = "cannot be read"
		}
		addLoss(d, "the present content, which "+writer+" and the update would replace")
		d.LossId = c.contentID(ext)
	}
	if ext.maybeOtherAccount {
		for _, d := range differences {
			addLoss(d, "a value that was read with new credentials, and so may be that of another account")
		}
	}
	if unread := c.unreadFields(plan); ext.imported && !ext.updated && len(unread) > 0 {
		addLoss(differences[0],
			fmt.Sprintf("any present value of %s, which the import could not read and the spec does not declare",
				strings.Join(unread, ", ")))
	}
}

// addLoss makes a difference destructive, unless loss is "".
func addLoss(d *providerv1.Difference, loss string) {
	if loss != "" && !strings.Contains(d.GetLoss(), loss) {
		d.Destructive = true
		d.Loss = strings.TrimPrefix(d.GetLoss()+"; "+loss, "; ")
	}
}

// checkLosses refuses an update that has become destructive since it was observed, because its Mark did not ask for
// consent.
func (c *call) checkLosses(
	judged, differences []*providerv1.Difference, plan *plugin.Plan, ext externalResource,
) error {
	if len(differences) > 0 {
		c.markLosses(differences, plan, ext)
	}
	for _, d := range differences {
		same := func(other *providerv1.Difference) bool {
			return other.GetDestructive() && other.GetPath() == d.GetPath() && other.GetLossId() == d.GetLossId()
		}
		if d.GetDestructive() && !slices.ContainsFunc(judged, same) {
			return fmt.Errorf("the update would now lose %s; nothing was written", d.GetLoss())
		}
	}
	return nil
}

// lossOfDelete describes what a delete of ext would lose. It prefers names to the id, which may be a digest or several
// names joined.
func (c *call) lossOfDelete(ext externalResource) string {
	subject := "the " + c.kind.Described.GetKind()
	var names []string
	if c.kind.Lookup != nil {
		names = slices.DeleteFunc(slices.Clone(c.kind.Lookup.Names), func(name string) bool {
			return c.partText(c.typ.Member(name), ext.Value.GetAttr(name)) == ""
		})
	}
	switch name := c.publicText(ext.Value, "name"); {
	case len(names) == 1:
		subject += " " + strconv.Quote(c.text(ext, names[0]))
	case len(names) > 1:
		for i, name := range names {
			m := c.typ.Member(name)
			names[i] = m.Field + " " + jsondoc.Text(m.Show(ext.Value.GetAttr(name)))
		}
		subject += " with " + strings.Join(names, ", ")
	case !strings.Contains(c.id, name):
		subject += " " + strconv.Quote(name)
	case !strings.HasPrefix(c.id, unnamedPrefix):
		subject += " " + strconv.Quote(c.id)
	}
	if c.kind.Rule.KnownToHoldData() {
		subject += " and all the data in it"
	}
	if ext.maybeOtherAccount {
		subject += ", which was read with new credentials and may be another account's"
	}
	return mask.URLs(subject)
}

// shrinks reports whether a plan gives an attribute a lower number or fewer elements.
func shrinks(m *tfschema.Member, plan *plugin.Plan) bool {
	size := func(v cty.Value) float64 {
		switch {
		case !v.IsKnown():
			return math.NaN()
		case v.IsNull():
			return 0
		case v.CanIterateElements():
			return float64(v.LengthInt())
		default:
			number, _ := strconv.ParseFloat(m.Text(v), 64) // A value that is not a number has the size zero.
			return number
		}
	}
	return size(plan.Planned.GetAttr(m.Name)) < size(plan.Prior.GetAttr(m.Name))
}

// unreadFields returns the fields that an update may reset and whose current values the import could not read.
func (c *call) unreadFields(plan *plugin.Plan) (fields []string) {
	for _, m := range c.typ.Members {
		if !m.Optional || c.desired.Manages(m) || slices.Contains(c.kind.Rule.Local, m.Name) ||
			!plan.Prior.GetAttr(m.Name).IsNull() {
			continue
		}
		// The legacy SDK does not send a change from no value to a zero value.
		planned := m.Text(plan.Planned.GetAttr(m.Name))
		getsDefault := planned != "" && (!plan.Legacy || !slices.Contains([]string{"0", "false", "[]", "{}"}, planned))
		if getsDefault || m.Secret() && !m.Computed && !c.kind.Plugin.Mapping.PartialUpdates {
			fields = append(fields, m.Field)
		}
	}
	return fields
}
