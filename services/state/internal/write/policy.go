package write

import (
	"fmt"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// PolicyWarning is the reason of the events for the verdict Warn.
const PolicyWarning = "PolicyWarning"

// judgement is the result of policies.Change.Judge.
type judgement struct {
	verdicts  policies.Verdicts
	undecided bool
}

// judge evaluates the rules on objects. For a large spec it does so without the store's lock.
func (w *Writer) judge(matching []*policy.Policy, change policies.Change) (judgement, error) {
	compute := func() (j judgement, err error) {
		j.verdicts, j.undecided, err = change.Judge(matching)
		return j, err
	}
	if len(change.Next.Declared()) <= slowBytes || change.Resolve != nil {
		return compute()
	}
	describe := func() (text []byte) {
		for _, p := range matching {
			text = fmt.Appendf(text, "policy %q %q", p.Name, p.Text)
		}
		for _, r := range []*store.Record{change.Old, change.Next} {
			if r == nil {
				continue
			}
			meta := r.Meta()
			text = fmt.Appendf(text, "%q %q %q %q %v %q", r.Key(), meta.GetLabels(), meta.GetAnnotations(),
				meta.GetFinalizers(), r.GetValueGenerations(), r.Declared())
		}
		return text
	}
	return store.Precomputed(w.Tx, true, describe, compute)
}

// enforcePolicies runs the rules on objects for a change that is about to be stored. It returns the violation if one
// denies it, and otherwise notes in next the approvals that the change needs.
func (w *Writer) enforcePolicies(old, next *store.Record) (*fault.Violation, error) {
	matching := policies.For(w, next)
	if len(matching) == 0 {
		return nil, nil
	}
	j, err := w.judge(matching, policies.Change{Kind: w.KindOf(next), Old: old, Next: next})
	if err != nil {
		return nil, err
	}
	return w.actOn(j, matching, old, next), nil
}

func (w *Writer) actOn(j judgement, matching []*policy.Policy, old, next *store.Record) *fault.Violation {
	if denials := effect.WithAction(j.verdicts, effect.Deny); len(denials) > 0 {
		return &fault.Violation{Reason: fault.PermissionDenied, Problem: effect.DescribeVerdicts(denials...)}
	}
	if GenerationChanged(old, next) {
		next.RequiredApprovals = policies.RequiredApprovals(matching, old, j.verdicts)
	}
	warnings := effect.WithAction(j.verdicts, effect.Warn)
	if len(warnings) > len(effect.WithAction(w.judged[next.UID()].verdicts, effect.Warn)) {
		w.Warn(next, PolicyWarning, effect.DescribeVerdicts(warnings...))
	}
	w.noteJudgement(next, j)
	return nil
}

func (w *Writer) noteJudgement(r *store.Record, j judgement) {
	if w.judged == nil {
		w.judged = map[string]judgement{}
	}
	w.judged[r.UID()] = j
}

// policyWarning returns the warnings that policies have given of r's edit, or "".
func (w *Writer) policyWarning(r *store.Record) string {
	if len(w.judged) == 0 {
		return ""
	}
	return effect.DescribeVerdicts(effect.WithAction(w.judged[r.UID()].verdicts, effect.Warn)...)
}

// PolicyWarnings returns the warnings of the rules on objects for a change, which has been stored.
func (w *Writer) PolicyWarnings(old, next *store.Record) (policies.Verdicts, error) {
	matching := policies.For(w, next)
	if len(matching) == 0 {
		return nil, nil
	}
	j, err := w.judge(matching, policies.Change{Kind: w.KindOf(next), Old: old, Next: next})
	return effect.WithAction(j.verdicts, effect.Warn), err
}

// checkPolicies runs the checks that need all edits to be saved: the quotas, and the rules that depend on references.
// It also finds the warnings for the resources that a request only repeats.
func (e *Editor) checkPolicies(edits []*Saved) error {
	if len(e.Kinds().Policies()) == 0 {
		return nil
	}
	checked := map[quotaUse]bool{}
	for _, s := range edits {
		r := e.Get(s.Key)
		var violation *fault.Violation
		var err error
		switch {
		case s.Outcome == apiv1.Outcome_OUTCOME_UNCHANGED && e.cause.Origin == admission.Requested:
			var warnings policies.Verdicts
			warnings, err = e.PolicyWarnings(r, r)
			e.noteJudgement(r, judgement{verdicts: warnings})
		case s.Outcome != apiv1.Outcome_OUTCOME_UNCHANGED && e.judged[r.UID()].undecided:
			violation, err = e.enforceResolved(s.Old, r)
		}
		if err != nil {
			return err
		}
		if violation == nil && s.Outcome == apiv1.Outcome_OUTCOME_CREATED {
			violation = e.checkQuotas(r, checked)
		}
		if violation != nil {
			e.Refuse(s.Index, s.Key, *violation)
		}
	}
	return nil
}

// enforceResolved is enforcePolicies for a stored change, with the values of its references as far as they are settled.
func (w *Writer) enforceResolved(old, r *store.Record) (*fault.Violation, error) {
	in := inputs.New(w, w.Keys, nil)
	in.Pending = func(k, _ string) bool { return !w.Get(k).Ready() }
	matching := policies.For(w, r)
	j, err := w.judge(matching, policies.Change{Kind: w.KindOf(r), Old: old, Next: r, Resolve: in.Managed})
	if err != nil {
		return nil, err
	}
	next := r.Clone()
	violation := w.actOn(j, matching, old, next)
	w.UpdateStatus(next)
	return violation, nil
}

// quotaUse is the use of a policy's quota by a namespace.
type quotaUse struct{ policy, namespace string }

// checkQuotas refuses r, which has just been added to its namespace, if that is now past a quota. It skips the quotas
// that have been checked, and adds the others to those.
func (w *Writer) checkQuotas(r *store.Record, checked map[quotaUse]bool) *fault.Violation {
	for _, p := range policies.For(w, r) {
		use := quotaUse{p.Name, r.Namespace()}
		if p.Spec.Quota == nil || r.Namespace() == "" || checked[use] {
			continue
		}
		checked[use] = true
		count := w.Tx.CountInNamespace(r.Namespace(), func(name string) bool {
			kind := w.Kinds().Get(name)
			return kind != nil && w.Kinds().Matches(p, kind)
		})
		if count > p.Spec.Quota.Resources {
			return &fault.Violation{Reason: fault.PermissionDenied, Problem: fmt.Sprintf(
				"policy/%s denies it: the namespace %s would have %d of the resources that it matches, past its quota of %d",
				p.Name, r.Namespace(), count, p.Spec.Quota.Resources)}
		}
	}
	return nil
}

// ResolvedForPolicies returns a managed resource with the values of its references, if a policy may need them.
// Otherwise it returns nil.
func (w *Writer) ResolvedForPolicies(r *store.Record) *workerv1.Managed {
	hasRules := func(p *policy.Policy) bool { return len(p.Spec.Rules) > 0 }
	if !slices.ContainsFunc(policies.For(w, r), hasRules) || !reference.MayOccurIn(r.Declared()) {
		return nil
	}
	return inputs.New(w, w.Keys, nil).Managed(r)
}

// spendBudgets counts a destructive step against the budgets of some policies.
func (w *Writer) spendBudgets(matching []*policy.Policy) {
	for _, p := range matching {
		if p.Spec.Budget != nil {
			// In a view, the Policy may have been deleted since the catalog was read.
			if next := w.Get(policies.Key(p)).Clone(); next != nil {
				policies.Spend(next, w.Now())
				w.UpdateStatus(next)
			}
		}
	}
}
