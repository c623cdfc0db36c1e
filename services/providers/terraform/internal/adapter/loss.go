package adapter

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/fieldpath"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/outline"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// These match the last field in the path of a difference.
var (
	retention = regexp.MustCompile(`(?i)retention|retain`)
	// retentionBound is a limit on what may be asked for, and removes nothing.
	retentionBound = regexp.MustCompile(`^(min|max)|Minimum|Lock`)
	// offAtZero keeps nothing at zero. Any other retention is then unlimited.
	offAtZero = regexp.MustCompile(`(?i)backup|snapshot|restore|recovery|softDelete|insights`)
)

// markLosses marks the differences whose update would remove stored data.
func (c *call) markLosses(differences []*providerv1.Difference, plan *plugin.Plan, t thing) {
	for _, d := range differences {
		if shortensRetention(d) {
			d.Destructive, d.Loss = true, "the data that is older than the new "+d.GetPath()+" allows"
		}
	}
	for _, name := range c.kind.Rule.Trims {
		m := c.typ.Member(name)
		i := slices.IndexFunc(differences, func(d *providerv1.Difference) bool {
			return m != nil && fieldpath.Within(d.GetPath(), fieldpath.Key("", m.Field))
		})
		if i >= 0 && shrinks(m, plan) {
			differences[i].Destructive, differences[i].Loss = true, "the data in what is taken out of "+m.Field
		}
	}
	if unread := c.unread(plan); t.imported && !t.updated && len(unread) > 0 {
		d := differences[0]
		loss := fmt.Sprintf("any present value of %s, which the import could not read and the spec does not declare", strings.Join(unread, ", "))
		d.Destructive, d.Loss = true, strings.TrimPrefix(d.GetLoss()+"; "+loss, "; ")
	}
}

func shortensRetention(d *providerv1.Difference) bool {
	field := d.GetPath()[strings.LastIndex(d.GetPath(), ".")+1:]
	if d.GetUnknown() || !retention.MatchString(field) || retentionBound.MatchString(field) {
		return false
	}
	return retained(field, d.GetDesired()) < retained(field, d.GetObserved())
}

// retained reads a number or a duration, as JSON. Anything else is NaN, which is neither more nor less than a value.
func retained(field, text string) float64 {
	text = strings.Trim(text, `"`)
	amount, err := strconv.ParseFloat(text, 64)
	if duration, durationErr := time.ParseDuration(text); err != nil && durationErr == nil {
		amount = duration.Seconds()
	} else if err != nil && text != "" {
		return math.NaN()
	}
	if amount < 0 || amount == 0 && !offAtZero.MatchString(field) {
		return math.Inf(1)
	}
	return amount
}

// shrinks reports whether a plan gives an attribute a lower number or fewer elements.
func shrinks(m *outline.Member, plan *plugin.Plan) bool {
	size := func(v cty.Value) float64 {
		switch {
		case !v.IsKnown():
			return math.NaN()
		case v.IsNull():
			return 0
		case v.CanIterateElements():
			return float64(v.LengthInt())
		default:
			number, _ := strconv.ParseFloat(m.Text(v), 64) // What is no number has no size.
			return number
		}
	}
	return size(plan.Planned.GetAttr(m.Name)) < size(plan.Prior.GetAttr(m.Name))
}

// unread returns the fields that an update may reset, although their values in the target are not known.
func (c *call) unread(plan *plugin.Plan) (fields []string) {
	for _, m := range c.typ.Members {
		if !m.Optional || c.intent.Manages(m) || slices.Contains(c.kind.Rule.Local, m.Name) || !plan.Prior.GetAttr(m.Name).IsNull() {
			continue
		}
		// The older SDK sends nothing for a change from no value to a zero.
		planned := m.Text(plan.Planned.GetAttr(m.Name))
		getsDefault := planned != "" && (!plan.Legacy || !slices.Contains([]string{"0", "false", "[]", "{}"}, planned))
		if getsDefault || m.Secret() && !m.Computed && !c.kind.Plugin.Mapping.PartialUpdates {
			fields = append(fields, m.Field)
		}
	}
	return fields
}
