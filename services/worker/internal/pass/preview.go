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

// Preview runs a pass up to its first write, and describes that write. It observes, but stores nothing. Now is the
// time by the store's clock.
func (r *Runner) Preview(ctx context.Context, m *workerv1.Managed, now time.Time) *workerv1.Preview {
	p := r.newPass(&previewClaim{m: m, storeTime: now, began: time.Now()})
	p.awaitRateLimit = func(ctx context.Context) *ending {
		if err := errors.Join(ctx.Err(), r.RateLimits.Await(ctx, m.GetRoute(), 1)); err != nil {
			return &ending{Step: decide.Step{Action: decide.Fail, Message: err.Error()}}
		}
		return nil
	}
	preview := &workerv1.Preview{}
	if call := p.m.GetLedger().GetCall(); call != nil {
		preview.Action = apiv1.PlanAction_PLAN_ACTION_UNKNOWN
		preview.Message = fmt.Sprintf("an earlier %s is in progress; plan again when it has ended", verbName(call.GetVerb()))
		return preview
	}
	for {
		step := p.next()
		if step.Action != decide.Observe && step.Action != decide.Bind && step.Action != decide.Release {
			p.previewStep(preview, step)
			return preview
		}
		if step.Action == decide.Bind {
			preview.Adopts = preview.GetAdopts() || ledger.TakesOver(p.m, p.got, step.Origin)
		}
		if step.LeftBehind {
			preview.Changes = p.changes()
			preview.Message = "its current external resource is left in place"
		}
		if end := p.take(ctx, step); end != nil {
			p.previewUnobserved(preview, end)
			return preview
		}
	}
}

// previewUnobserved fills in a preview for a pass that ended without an observation.
func (p *pass) previewUnobserved(preview *workerv1.Preview, end *ending) {
	preview.Action = apiv1.PlanAction_PLAN_ACTION_UNKNOWN
	preview.Message = end.Message
	switch {
	case end.Action == "":
		preview.Message = "its target asked not to be called for " + end.after.Round(time.Second).String()
	case end.refused && p.traits().GetReadOnly():
		preview.Action = apiv1.PlanAction_PLAN_ACTION_BLOCKED
		preview.Reason = status.ReconcileError
	case end.refused && p.m.GetPartial() && p.m.GetLedger().GetTarget() == "" && !p.m.GetPolicy().GetNoCreate():
		preview.Action = apiv1.PlanAction_PLAN_ACTION_CREATE
		preview.Message = "it cannot be looked for until all its values are known: " + end.Message
	}
}

// previewStep fills in a preview from the step that would write or end the pass.
func (p *pass) previewStep(preview *workerv1.Preview, step decide.Step) {
	leavesOne := len(preview.GetChanges()) > 0
	preview.ExternalName = p.m.GetExternalName()
	preview.Intent = decide.Intent(p.m, p.got, step)
	if p.got != nil {
		preview.Digest = ledger.Digest(p.got)
	}
	if p.ours() && !p.m.GetDeleting() {
		preview.Changes = p.changes()
		preview.AtProvider = string(p.status.AtProvider)
	}
	holds := p.ours() && decide.Ownership(p.m, p.got) != workerv1.Origin_ORIGIN_WATCHED
	if (holds || step.Action == decide.Create || step.Reason == status.AlreadyExists) && !p.m.GetDeleting() {
		preview.Ledger = p.observedBinding()
	}
	if step.Action == decide.Create && !leavesOne || step.Action == decide.Update || step.Replace {
		// A destructive consequence repeats a declared field, and is shown as the step's loss instead.
		besides := slices.DeleteFunc(slices.Clone(p.got.GetConsequences()), (*providerv1.Difference).GetDestructive)
		preview.Changes = append(preview.Changes, asChanges(besides)...)
	}
	switch step.Action {
	case decide.Create:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_CREATE
		if leavesOne {
			preview.Action = apiv1.PlanAction_PLAN_ACTION_REPLACE
		} else if p.lost() {
			preview.Message = "it has gone, and would be created again without what it held"
		}
	case decide.Update:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_UPDATE
		if ledger.Drifted(p.m) {
			preview.Message = "it has drifted from its spec"
		}
	case decide.Delete:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_DELETE
		if step.Replace {
			preview.Action = apiv1.PlanAction_PLAN_ACTION_REPLACE
			preview.Message = "the new external resource has only what is declared; every other field starts from its default"
		}
	case decide.Forget:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_NONE
		if step.LeftBehind {
			preview.Action = apiv1.PlanAction_PLAN_ACTION_ORPHAN
		}
	case decide.Rest:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_NONE
		if len(preview.GetChanges()) > 0 {
			preview.Message = "it differs, and spec.managementPolicies lacks Update"
		}
	case decide.Wait:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_UNKNOWN
		preview.Message = "it is still being created or deleted; plan again when it has settled"
	default:
		preview.Action = apiv1.PlanAction_PLAN_ACTION_BLOCKED
		preview.Reason = step.Reason
		preview.Message = step.Message
		if step.Action == decide.Fail {
			preview.Reason = status.ReconcileError
		}
	}
	if step.Action == decide.Update || step.Action == decide.Rest {
		remarks := slices.Concat([]string{preview.GetMessage()}, p.reverted(step), []string{p.notReset()})
		preview.Message = strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
	}
}

// previewClaim is a Claim that allows everything and stores nothing.
type previewClaim struct {
	m                *workerv1.Managed
	storeTime, began time.Time
}

func (r *previewClaim) GetManaged() *workerv1.Managed        { return r.m }
func (r *previewClaim) Now() time.Time                       { return r.storeTime.Add(time.Since(r.began)) }
func (r *previewClaim) Latest() time.Time                    { return r.Now() }
func (*previewClaim) GetToken() string                       { return "" }
func (*previewClaim) GetAttempts() int32                     { return 0 }
func (*previewClaim) Live() bool                             { return true }
func (*previewClaim) Owner(*workerv1.Ledger) (string, error) { return "", nil }

func (*previewClaim) Mark(string, *workerv1.Progress, *workerv1.Intent) (*workerv1.MarkResult, error) {
	return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_ACCEPTED}, nil
}

// Took records nothing.
func (*previewClaim) Took(string, time.Time) {}
