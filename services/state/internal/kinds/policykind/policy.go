// Package policykind is the strategy for the built-in kind Policy. A Policy is in force from the commit that stores it
// until the one that removes it. Package policies evaluates it.
package policykind

import (
	"errors"
	"fmt"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Group: catalog.OwnGroup, Version: "v1", Kind: "Policy", Plural: "policies",
				Class:       apiv1.KindClass_KIND_CLASS_SYSTEM,
				Description: "Rules on objects and on external writes, change windows, a budget and a quota.",
				SpecSchema:  catalog.SchemaOf[policy.Spec](),
				Columns:     []*apiv1.Column{{Name: "Violations", Path: "status.violations"}},
			},
			Supporting: true, LeavesName: true,
		},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) Check(c *admission.Checker) {
	p := policy.New(c.Name, c.Spec)
	spec := p.Spec
	if len(spec.Rules) == 0 && spec.Windows == nil && spec.Budget == nil && spec.Quota == nil {
		c.Refuse("spec", "needs rules, windows, a budget or a quota")
	}
	for i, namespace := range spec.Match.Namespaces {
		c.Refuse(fmt.Sprintf("spec.match.namespaces[%d]", i), names.NamespaceProblem(namespace))
	}
	onWrites := spec.Windows != nil || spec.Budget != nil
	for i, rule := range p.Rules() {
		if rule.Err != nil {
			c.Refuse(fmt.Sprintf("spec.rules[%d].when", i), rule.Err.Error())
		}
		onWrites = onWrites || rule.ReadsEffect || rule.RequiresApproval()
	}
	_, err := p.Schedule()
	if problem, found := errors.AsType[*jsondoc.Error](err); found {
		c.Refuse("spec.windows."+problem.Path, problem.Problem)
	}
	for i, entry := range spec.Match.Kinds {
		c.Refuse(fmt.Sprintf("spec.match.kinds[%d]", i), entryProblem(c.Kinds, entry, onWrites))
	}
}

// entryProblem says why an entry of a match could never have the intended effect, or returns "". OnWrites says that the
// policy judges external writes.
func entryProblem(kinds *catalog.Catalog, entry policy.Kind, onWrites bool) string {
	named := namedBy(kinds, entry)
	switch {
	case len(named) == 0:
		return ""
	case named[0].Name == catalog.Policy:
		return "cannot be Policy, so that a mistake in a policy can always be undone"
	case onWrites && !slices.ContainsFunc(named, (*catalog.Kind).Managed):
		return "is not a managed kind, so it has no external writes for effect, RequireApproval, windows or a budget " +
			"to judge; for a composite kind, name the kinds of its children"
	default:
		return ""
	}
}

func namedBy(kinds *catalog.Catalog, entry policy.Kind) []*catalog.Kind {
	return slices.DeleteFunc(kinds.All(), func(kind *catalog.Kind) bool { return !kinds.Names(entry, kind) })
}

// Prepare puts the policy in force.
func (strategy) Prepare(w *write.Writer, old, next *store.Record) error {
	if old.Declared() == next.Declared() && !write.Moved(old, next) {
		return nil
	}
	w.Tx.ReplacePolicy(old, next)
	return endHolds(w, old)
}

func (strategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	w.Tx.ReplacePolicy(r, nil)
	return endHolds(w, r)
}

// endHolds has the steps judged again that a policy held before it was changed. Old is nil for a new policy. Denied
// steps are retried in any case.
func endHolds(w *write.Writer, old *store.Record) error {
	if old == nil {
		return nil
	}
	isItsVerdict := func(v *apiv1.PolicyVerdict) bool { return v.GetPolicy() == old.Name() }
	for _, r := range w.Tx.Holds("", 0) {
		if !slices.ContainsFunc(r.GetHold().GetVerdicts(), isItsVerdict) {
			continue
		}
		next := r.Clone()
		next.Hold = nil
		if err := holds.Hide(next); err != nil {
			return err
		}
		w.UpdateStatus(next)
		w.Tx.Wake(r.UID(), workerv1.Lane_LANE_BULK)
	}
	return nil
}
