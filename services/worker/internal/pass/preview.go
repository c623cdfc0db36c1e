package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

// Preview runs a pass up to its first write, and says what that would be. It
// observes, and stores nothing. Now is the store's time.
func (r *Runner) Preview(ctx context.Context, m *workerv1.Managed, now time.Time) *workerv1.Preview {
	p := r.newPass(&rehearsal{m: m, storeTime: now, began: time.Now()})
	p.pay = func(ctx context.Context) *ending {
		if err := errors.Join(ctx.Err(), r.Budget.Await(ctx, m.GetRoute(), 1)); err != nil {
			return &ending{Step: decide.Step{Action: decide.Fail, Message: err.Error()}}
		}
		return nil
	}
	preview := &workerv1.Preview{}
	if call := p.m.GetLedger().GetCall(); call != nil {
		preview.Action = apiv1.PlanAction_PLAN_ACTION_UNKNOWN
		preview.Message = fmt.Sprintf("an earlier %s is under way; plan again when it has ended", verbName(call.GetVerb()))
		return preview
	}
	for {
		step := p.next()
		if step.Action != decide.Observe && step.Action != decide.Bind && step.Action != decide.Release {
			p.foresee(preview, step)
			return preview
		}
		if step.Action == decide.Bind {
			preview.Adopts = preview.GetAdopts() || ledger.Stranger(p.m, p.got, step.Origin)
		}
		if step.LeftBehind {
			preview.Changes, preview.Message = p.changes(), "the thing that it has now is left in place"
		}
		if end := p.take(ctx, step); end != nil {
			p.foreseeUnobserved(preview, end)
			return preview
		}
	}
}

// foreseeUnobserved fills in a preview from the ending of a pass that got no observation.
func (p *pass) foreseeUnobserved(preview *workerv1.Preview, end *ending) {
	preview.Action, preview.Message = apiv1.PlanAction_PLAN_ACTION_UNKNOWN, end.Message
	switch {
	case end.Action == "":
		preview.Message = "its target asked not to be called for " + end.after.Round(time.Second).String()
	case end.refused && p.m.GetPartial() && p.m.GetLedger().GetTarget() == "" && !p.m.GetPolicy().GetNoCreate():
		preview.Action, preview.Message = apiv1.PlanAction_PLAN_ACTION_CREATE, "it cannot be looked for until all its values are known: "+end.Message
	}
}

// foresee fills in a preview from the step that would end the pass or write.
func (p *pass) foresee(preview *workerv1.Preview, step decide.Step) {
	leavesOne := len(preview.GetChanges()) > 0
	preview.ExternalName, preview.Intent = p.m.GetExternalName(), decide.Intent(p.m, p.got, step)
	if p.got != nil {
		preview.Digest = ledger.Digest(p.got)
	}
	if p.ours() && !p.m.GetDeleting() {
		preview.Changes, preview.AtProvider = p.changes(), string(p.status.AtProvider)
	}
	holds := p.ours() && decide.Whose(p.m, p.got) != workerv1.Origin_ORIGIN_WATCHED
	if (holds || step.Action == decide.Create || step.Reason == status.AlreadyExists) && !p.m.GetDeleting() {
		preview.Ledger = p.sighted()
	}
	if step.Action == decide.Create && !leavesOne || step.Action == decide.Update || step.Replace {
		// A destructive one repeats a declared field, and shows as the step's loss.
		besides := slices.DeleteFunc(slices.Clone(p.got.GetConsequences()), (*providerv1.Difference).GetDestructive)
		preview.Changes = append(preview.Changes, asChanges(besides)...)
	}
	switch step.Action {
	case decide.Create:
		if preview.Action = apiv1.PlanAction_PLAN_ACTION_CREATE; leavesOne {
			preview.Action = apiv1.PlanAction_PLAN_ACTION_REPLACE
		} else if p.lost() {
			preview.Message = "it has gone, and would be created again without what it held"
		}
	case decide.Update:
		if preview.Action = apiv1.PlanAction_PLAN_ACTION_UPDATE; ledger.Drifted(p.m) {
			preview.Message = "it has drifted from its spec"
		}
	case decide.Delete:
		if preview.Action = apiv1.PlanAction_PLAN_ACTION_DELETE; step.Replace {
			preview.Action, preview.Message = apiv1.PlanAction_PLAN_ACTION_REPLACE, "the new thing has only what is declared; every other field starts from its default"
		}
	case decide.Forget:
		if preview.Action = apiv1.PlanAction_PLAN_ACTION_NONE; step.LeftBehind {
			preview.Action = apiv1.PlanAction_PLAN_ACTION_ORPHAN
		}
	case decide.Rest:
		if preview.Action = apiv1.PlanAction_PLAN_ACTION_NONE; len(preview.GetChanges()) > 0 {
			preview.Message = "it differs, and spec.managementPolicies lacks Update"
		}
	case decide.Wait:
		preview.Action, preview.Message = apiv1.PlanAction_PLAN_ACTION_UNKNOWN, "it is still being created or deleted; plan again when it has settled"
	default:
		preview.Action, preview.Reason, preview.Message = apiv1.PlanAction_PLAN_ACTION_BLOCKED, step.Reason, step.Message
		if step.Action == decide.Fail {
			preview.Reason = status.ReconcileError
		}
	}
	if step.Action == decide.Update || step.Action == decide.Rest {
		remarks := slices.Concat([]string{preview.GetMessage()}, p.reverted(step), []string{p.notReset()})
		preview.Message = strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
	}
}

// rehearsal is a Claim that grants everything and stores nothing.
type rehearsal struct {
	m                *workerv1.Managed
	storeTime, began time.Time
}

func (r *rehearsal) GetManaged() *workerv1.Managed        { return r.m }
func (r *rehearsal) Now() time.Time                       { return r.storeTime.Add(time.Since(r.began)) }
func (r *rehearsal) Latest() time.Time                    { return r.Now() }
func (*rehearsal) GetToken() string                       { return "" }
func (*rehearsal) GetAttempts() int32                     { return 0 }
func (*rehearsal) Live() bool                             { return true }
func (*rehearsal) Owner(*workerv1.Ledger) (string, error) { return "", nil }

func (*rehearsal) Mark(string, *workerv1.Progress, *workerv1.Intent) (*workerv1.MarkResult, error) {
	return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_ACCEPTED}, nil
}

// Took keeps nothing.
func (*rehearsal) Took(string, time.Time) {}
