// Package policies says what the stored Policies make of a change to a resource, and of a step of its pass.
//
// A rule on objects judges a change before it is stored. If it depends on a reference, it is decided with that
// reference's value, at the latest before the external write. A rule that cannot be evaluated denies.
package policies

import (
	"errors"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Verdicts is what the rules, windows and budgets of policies have said.
type Verdicts = []*apiv1.PolicyVerdict

// For returns the policies that match r.
func For(tx rules.Reader, r *store.Record) []*policy.Policy {
	if len(tx.Kinds().Policies()) == 0 {
		return nil
	}
	return tx.Kinds().PoliciesFor(tx.KindOf(r), r.Namespace())
}

// rulesOf returns the rules of some policies that are wanted.
func rulesOf(policies []*policy.Policy, wanted func(*policy.CompiledRule) bool) (found []*policy.CompiledRule) {
	for _, p := range policies {
		for _, rule := range p.Rules() {
			if wanted(rule) {
				found = append(found, rule)
			}
		}
	}
	return found
}

// Change is an edit of a resource. Old is nil if the resource is new.
type Change struct {
	Kind      *catalog.Kind
	Old, Next *store.Record
	// Resolve, if set, returns a managed resource with the values that its references have now.
	Resolve func(*store.Record) *workerv1.Managed
}

// Judge returns the verdicts of the policies' rules on objects. Undecided says that some depend on references whose
// values are not known.
//
// A resource that already breaks a rule only gets a warning for an edit that pauses it or prepares its delete.
func (c Change) Judge(policies []*policy.Policy) (verdicts Verdicts, undecided bool, err error) {
	// Only the writes of a managed resource can be held.
	onObjects := rulesOf(policies, func(rule *policy.CompiledRule) bool {
		return !rule.ReadsEffect && (c.Kind.Managed() || !rule.RequiresApproval())
	})
	if len(onObjects) == 0 {
		return nil, false, nil
	}
	variables, secrets, err := c.variables(slices.ContainsFunc(onObjects, readsOld))
	if err != nil {
		return nil, false, err
	}
	for _, rule := range onObjects {
		applies, err := rule.Applies(variables)
		// The Mark decides later, but it has no old object, and only managed resources get there.
		if errors.Is(err, policy.ErrUndecided) && c.Kind.Managed() && (!rule.ReadsOld || c.Resolve == nil) {
			undecided = true
		} else if v := verdictOf(rule, applies, err, secrets); v != nil {
			if v.GetAction() == effect.Deny && c.leavesBroken(rule) {
				v.Action = effect.Warn
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts, undecided, nil
}

func readsOld(rule *policy.CompiledRule) bool { return rule.ReadsOld }

// verdictOf returns the verdict for a result of a rule, or nil. The secrets are kept out of its message.
func verdictOf(rule *policy.CompiledRule, applies bool, err error, secrets []string) *apiv1.PolicyVerdict {
	switch {
	case err != nil:
		return rule.Unevaluated(effect.Deny, mask.Text(err.Error(), secrets))
	case applies:
		return rule.Verdict()
	default:
		return nil
	}
}

func (c Change) variables(withOld bool) (variables map[string]any, secrets []string, err error) {
	variables = map[string]any{}
	add := func(name string, r *store.Record) (err error) {
		var resolved *workerv1.Managed
		if c.Resolve != nil && r != nil {
			resolved = c.Resolve(r)
			secrets = append(secrets, resolved.GetSecretValues()...)
		}
		variables[name], err = objectOf(c.Kind, r, resolved)
		return err
	}
	if err = add(policy.Object, c.Next); err == nil && withOld {
		err = add(policy.OldObject, c.Old)
	}
	return variables, secrets, err
}

// leavesBroken reports whether the stored resource breaks a rule already, and the change does no more than pause it or
// prepare its delete.
func (c Change) leavesBroken(rule *policy.CompiledRule) bool {
	if !sameButForDeletion(c.Old, c.Next) {
		return false
	}
	c.Next = c.Old
	variables, _, err := c.variables(rule.ReadsOld)
	if err != nil {
		return false
	}
	applies, err := rule.Applies(variables)
	return applies || err != nil
}

// RequiredApprovals returns the approvals that a resource needs after an edit with some verdicts. That for an earlier
// edit stays if its rule compared that edit with the state before it.
func RequiredApprovals(policies []*policy.Policy, old *store.Record, verdicts Verdicts) Verdicts {
	required := effect.WithAction(verdicts, effect.RequireApproval)
	return Union(required, stillRequired(rulesOf(policies, readsOld), old))
}

// stillRequired returns the approvals that r's edits need from any of some rules.
func stillRequired(among []*policy.CompiledRule, r *store.Record) (required Verdicts) {
	if len(r.GetRequiredApprovals()) == 0 {
		return nil
	}
	for _, rule := range among {
		if v := rule.Verdict(); has(r.GetRequiredApprovals(), v) {
			required = append(required, v)
		}
	}
	return required
}

func has(verdicts Verdicts, v *apiv1.PolicyVerdict) bool {
	return slices.ContainsFunc(verdicts, func(other *apiv1.PolicyVerdict) bool { return policy.SameVerdict(v, other) })
}

// Union returns the verdicts of two lists, without repeats.
func Union(first, second Verdicts) (all Verdicts) {
	for _, v := range slices.Concat(first, second) {
		if !has(all, v) {
			all = append(all, v)
		}
	}
	return all
}
