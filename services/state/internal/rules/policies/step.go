package policies

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Step is an external write that is about to be made for a managed resource.
type Step struct {
	// Record has the ledger from before the write.
	Record *store.Record
	Intent *workerv1.Intent
	Cause  *consent.Cause
	// Resolved has the values of the record's references. It is nil if there are none.
	Resolved *workerv1.Managed
	// Planned says that the step belongs to a plan, in which some of those values may not be known yet.
	Planned bool
	// Retry says that the step has passed its Mark before, and has been counted against the budgets.
	Retry bool
}

// Destructive reports whether the step counts as destructive.
func (s Step) Destructive(tx rules.Reader) bool {
	return effect.Destructive(s.Intent, tx.KindOf(s.Record).Traits(), s.Record.GetLedger())
}

// Judge returns the verdicts of the policies on the step, without those that have been approved or overridden.
func (s Step) Judge(tx rules.Reader, policies []*policy.Policy) (Verdicts, error) {
	verdicts, err := s.judgeRules(tx, policies)
	if err != nil {
		return nil, err
	}
	if !s.finishesReplacement() {
		verdicts = append(verdicts, s.judgeLimits(tx, policies)...)
	}
	r := s.Record
	approval := r.GetPolicyApproval()
	if approval.GetGeneration() == r.Generation() && bytes.Equal(approval.GetReferenced(), s.Intent.GetReferenced()) &&
		(s.Intent.GetId() == "" || s.Intent.GetId() == approval.GetId()) {
		verdicts = slices.DeleteFunc(verdicts, func(v *apiv1.PolicyVerdict) bool { return has(approval.GetVerdicts(), v) })
	}
	return verdicts, nil
}

// finishesReplacement reports whether the step is the create of a replacement. That was judged before its delete, and
// stopping it now would leave nothing.
func (s Step) finishesReplacement() bool {
	ledger := s.Record.GetLedger()
	return s.Intent.GetEffect() == effect.Create && ledger.GetReplacing() &&
		ledger.GetReplaceGeneration() == s.Record.Generation()
}

func (s Step) judgeLimits(tx rules.Reader, policies []*policy.Policy) (verdicts Verdicts) {
	destructive := s.Destructive(tx)
	for _, p := range policies {
		if v := windowVerdict(p, tx.Now(), destructive); v != nil {
			verdicts = append(verdicts, v)
		}
		if p.Spec.Budget == nil || !destructive || s.Retry {
			continue
		}
		if v := budgetVerdict(p, tx.Get(Key(p)), tx.Now()); v != nil {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

func (s Step) judgeRules(tx rules.Reader, policies []*policy.Policy) (verdicts Verdicts, err error) {
	r, kind := s.Record, tx.KindOf(s.Record)
	onObjects := rulesOf(policies, func(rule *policy.CompiledRule) bool { return !rule.ReadsEffect })
	var due []*policy.CompiledRule
	if !s.finishesReplacement() {
		due = rulesOf(policies, func(rule *policy.CompiledRule) bool { return rule.ReadsEffect })
	}
	if s.Intent.GetEffect() != effect.Delete {
		if !s.finishesReplacement() {
			verdicts = stillRequired(onObjects, r)
		}
		// A reference may have got another value since the delete of a replacement.
		undecided, err := s.undecided(kind, slices.DeleteFunc(onObjects, readsOld))
		if err != nil {
			return nil, err
		}
		due = append(due, undecided...)
	}
	if len(due) == 0 {
		return verdicts, nil
	}
	object, err := objectOf(kind, r, s.Resolved)
	if err != nil {
		return nil, err
	}
	cause := s.EffectiveCause()
	variables := map[string]any{
		policy.Object: object, policy.EffectAction: effect.Name(s.Intent.GetEffect()),
		policy.EffectDestructive: s.Destructive(tx), policy.EffectPaths: s.Intent.GetChangedPaths(),
		policy.EffectCause: cause.GetAction(), policy.EffectActor: cmp.Or(cause.GetActor(), store.SystemActor),
	}
	for _, rule := range due {
		applies, err := rule.Applies(variables)
		if errors.Is(err, policy.ErrUndecided) && s.Planned {
			verdicts = append(verdicts, rule.Unevaluated(effect.Warn, "it depends on a value that is known after apply"))
		} else if v := verdictOf(rule, applies, err, s.Resolved.GetSecretValues()); v != nil {
			verdicts = Union(verdicts, Verdicts{v})
		}
	}
	return verdicts, nil
}

// undecided returns those of some rules on objects that depend on the record's references, unless their values have
// been in effect already.
func (s Step) undecided(kind *catalog.Kind, onObjects []*policy.CompiledRule) ([]*policy.CompiledRule, error) {
	ledger := s.Record.GetLedger()
	inEffect := ledger.GetConvergedGeneration() >= s.Record.Generation() &&
		bytes.Equal(ledger.GetConvergedReferenced(), s.Intent.GetReferenced())
	// The value of an ignored field has not been in effect, and a create writes it.
	if s.Intent.GetEffect() != effect.Update && len(s.Resolved.GetPolicy().GetIgnored()) > 0 {
		inEffect = false
	}
	if s.Resolved == nil || inEffect || len(onObjects) == 0 {
		return nil, nil
	}
	object, err := objectOf(kind, s.Record, nil)
	return slices.DeleteFunc(onObjects, func(rule *policy.CompiledRule) bool {
		_, err := rule.Applies(map[string]any{policy.Object: object})
		return !errors.Is(err, policy.ErrUndecided)
	}), err
}

// Key returns the key of a Policy's record.
func Key(p *policy.Policy) string { return key.New(catalog.Policy, "", p.Name) }

func wait(p *policy.Policy, message string, until time.Time) *apiv1.PolicyVerdict {
	v := &apiv1.PolicyVerdict{Policy: p.Name, Action: effect.Wait, Message: message}
	if !until.IsZero() {
		v.Until = timestamppb.New(until)
	}
	return v
}

func windowVerdict(p *policy.Policy, now time.Time, destructive bool) *apiv1.PolicyVerdict {
	schedule, err := p.Schedule()
	if err != nil {
		return &apiv1.PolicyVerdict{Policy: p.Name, Action: effect.Deny, Message: "its windows are invalid: " + err.Error()}
	}
	if schedule == nil || schedule.OnlyDestructive && !destructive {
		return nil
	}
	if open, next := schedule.Open(now); !open {
		return wait(p, "no change window is open", next)
	}
	return nil
}

// budgetMinutes is for how many minutes after its own a step counts against a budget.
const budgetMinutes = 60

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// budgetVerdict returns a wait if the budget of a policy, whose record is given, has no room for another step.
func budgetVerdict(p *policy.Policy, stored *store.Record, now time.Time) *apiv1.PolicyVerdict {
	limit := p.Spec.Budget.DestructiveStepsPerHour
	message := fmt.Sprintf("its budget of destructive steps, %d an hour, is used up", limit)
	if limit == 0 {
		return wait(p, message, time.Time{})
	}
	var spent int32
	for minute := minuteOf(now); minute >= minuteOf(now)-budgetMinutes; minute-- {
		if spent += stored.GetBudgetSpent()[minute]; spent >= limit {
			return wait(p, message, time.Unix((minute+budgetMinutes+1)*60, 0))
		}
	}
	return nil
}

// Spend counts a destructive step in next, a copy of a Policy's record.
func Spend(next *store.Record, now time.Time) {
	if next.BudgetSpent == nil {
		next.BudgetSpent = map[int64]int32{}
	}
	oldest := minuteOf(now) - budgetMinutes
	maps.DeleteFunc(next.GetBudgetSpent(), func(minute int64, _ int32) bool { return minute < oldest })
	next.BudgetSpent[minuteOf(now)]++
}

// Approval returns what r has been allowed once the verdicts of a hold are lifted too.
func Approval(r *store.Record, hold *storev1.Hold, lifted Verdicts) *storev1.PolicyApproval {
	intent := hold.GetIntent()
	if earlier := r.GetPolicyApproval(); earlier.GetGeneration() == r.Generation() &&
		earlier.GetId() == intent.GetId() && bytes.Equal(earlier.GetReferenced(), intent.GetReferenced()) {
		lifted = Union(lifted, earlier.GetVerdicts())
	}
	if len(lifted) == 0 {
		return nil
	}
	return &storev1.PolicyApproval{
		Verdicts: lifted, Generation: r.Generation() + 1, Referenced: intent.GetReferenced(), Id: intent.GetId(),
	}
}
