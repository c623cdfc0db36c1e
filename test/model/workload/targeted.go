package workload

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/test/model/oracle"
)

// targetedSteps are steps that may start an episode. Each aims at a case that random steps rarely reach, and keeps the
// focus on it for the steps that follow.
func targetedSteps() []step {
	all := []step{removeByPolicy((*Run).delete), removeByPolicy((*Run).prune), (*Run).lowerByPolicy, (*Run).undoHeld}
	for _, deleteData := range []bool{false, true} {
		all = append(all,
			lowerLimit(deleteData, silo, blindSilo), lowerLimit(deleteData, rack, depot),
			lowerLimit(deleteData, rackDefinition, depotDefinition), lowerLimit(deleteData, ownSource, sharedSource),
			rollBackARaise(deleteData))
	}
	return all
}

func (r *Run) focusOnAny(roles ...role) *document {
	return r.focusOn(func(d *document) bool { return slices.Contains(roles, d.role) })
}

// lowered returns the spec of d with a lower limit. One that cannot go lower starts at the top again.
func (r *Run) lowered(d *document) spec {
	s := d.spec
	s.limit = setting{number: highestLimit}
	if now := d.spec.silo().Limit.Number; now > 1 {
		s.limit.number = max(1, now-1-r.random.IntN(3))
	}
	return s
}

func lowerLimit(deleteData bool, roles ...role) step {
	return func(r *Run, ctx context.Context) error {
		d := r.focusOnAny(roles...)
		return r.write(ctx, d, r.lowered(d), options{deleteData: deleteData})
	}
}

func (r *Run) lowerByPolicy(ctx context.Context) error {
	d := r.focusOnAny(silo)
	s := r.lowered(d)
	s.policy = oracle.PolicyDelete
	return r.write(ctx, d, s, options{})
}

func removeByPolicy(remove step) step {
	return func(r *Run, ctx context.Context) error {
		d := r.focusOnAny(silo)
		s := d.spec
		s.policy = oracle.PolicyDelete
		if err := r.write(ctx, d, s, options{}); err != nil {
			return err
		}
		return remove(r, ctx)
	}
}

// rollBackARaise raises a limit, fills the silo up to it, and rolls the change back.
func rollBackARaise(deleteData bool) step {
	return func(r *Run, ctx context.Context) error {
		d := r.focusOnAny(silo)
		s := d.spec
		s.limit = setting{number: d.spec.silo().Limit.Number + 1}
		if err := r.write(ctx, d, s, options{}); err != nil {
			return err
		}
		if err := r.take(ctx, (*Run).Settle, (*Run).fill); err != nil || !hasHistory(d) {
			return err
		}
		return r.rollBackTo(ctx, d, d.history[len(d.history)-2], options{deleteData: deleteData})
	}
}
