package pass

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/rotation"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

func (p *pass) bind(ctx context.Context, origin workerv1.Origin) *ending {
	was := p.m.GetLedger()
	next := proto.CloneOf(was)
	private := p.m.GetPrivate()
	takesOver := ledger.TakesOver(p.m, p.got, origin)
	if takesOver {
		// A password that was generated for another external resource does not apply to this one.
		private = &workerv1.Private{ProviderState: private.GetProviderState()}
	}
	ledger.Bind(next, p.m, p.got, origin, p.claim.Now())

	if was.GetCreateUnresolved() || takesOver {
		next.Unproven = was.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_ADOPTED && !p.m.GetAdopt()
	}
	var events []*workerv1.Event
	switch name := next.GetExternalName(); {
	case was.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_CREATED:
		events = append(events, normal(created, fmt.Sprintf("created %q", name)))
	case was.GetCreateUnresolved():
		events = append(events, warning(adopted, fmt.Sprintf("found %q after a create whose answer was lost; "+
			"nothing proves that it is ours, so it counts as adopted", name)))
	case origin == workerv1.Origin_ORIGIN_ADOPTED && (origin != was.GetOrigin() || was.GetIdentity() == ""):
		events = append(events, normal(adopted, fmt.Sprintf("adopted %q", name)))
	}
	outdated := len(private.GetGeneratedSecrets()) != len(p.m.GetPrivate().GetGeneratedSecrets()) ||
		takesOver && len(p.m.GetRemoved()) > 0
	p.tookOver = takesOver
	if end := p.mark(ctx, next, private, "", events, nil); end != nil {
		return end
	}
	// Fields that were removed from an earlier external resource were never declared for this one, and no new
	// password was requested for it.
	if takesOver {
		p.m.Removed = nil
		p.m.Reverted = nil
		p.m.Retained = nil
		p.m.Rotation = 0
		maps.DeleteFunc(p.m.GetInputVersions(), func(_, version string) bool { return rotation.IsVersion(version) })
	}
	// The observation was made with secrets or removed fields that no longer apply.
	if outdated {
		p.got = nil
	}
	return nil
}

// release unbinds an external resource that has vanished or is to be left in place, so that the next observation
// uses the location in the spec.
func (p *pass) release(leftBehind bool) {
	l := p.m.GetLedger()
	if leftBehind {
		message := fmt.Sprintf("left %q in place, to be replaced for %s", p.m.GetExternalName(), p.differences())
		p.events = append(p.events, normal(orphaned, message))
	} else if !l.GetReplacing() {
		p.events = append(p.events, p.vanished())
		l.Vanished = true
	}
	ledger.Release(l, p.traits())
	p.setLedger(l)
	p.m.Private.ProviderState = nil
	p.privateChanged = true
	p.got = nil
	p.status.AtProvider = nil
}

// haltOnConflict ends a pass that found someone else's external resource in its way. If another resource owns that,
// the message names it.
func (p *pass) haltOnConflict(step decide.Step) *ending {
	owner, err := p.claim.Owner(p.observedBinding())
	if err != nil || owner == "" {
		return &ending{Step: step, recheck: err != nil}
	}
	return &ending{Step: decide.Owned(p.m, owner), recheck: true}
}

// observedBinding returns the binding fields of the external resource that was last observed.
func (p *pass) observedBinding() *workerv1.Ledger {
	return &workerv1.Ledger{Target: p.got.GetTarget(), Identity: decide.Identity(p.m, p.got), Parts: p.got.GetParts()}
}

// mark stores a ledger, and only then makes it the pass's own. If the ledger has a call, intent describes it.
func (p *pass) mark(
	ctx context.Context, l *workerv1.Ledger, private *workerv1.Private, statusText string,
	events []*workerv1.Event, intent *workerv1.Intent,
) *ending {
	progress := &workerv1.Progress{
		Generation: p.m.GetGeneration(), Ledger: l, Status: statusText, Events: slices.Concat(p.events, events),
		TookOver: p.tookOver, WriteDone: p.writeDone,
	}
	p.tookOver = false
	if l.GetCall() == nil {
		progress.AtProvider = string(p.status.AtProvider)
	}
	if p.privateChanged || private != p.m.GetPrivate() {
		progress.Private = private
	}
	result, err := p.claim.Mark(telemetry.Traceparent(ctx), progress, intent)
	if err != nil {
		return &ending{Step: decide.Step{Action: decide.Fail, Message: "record the next step: " + err.Error()}}
	}
	switch result.GetVerdict() {
	case workerv1.Verdict_VERDICT_ACCEPTED:
		if !result.GetAuthorized() && effect.Destructive(intent, p.traits(), p.m.GetLedger()) {
			return &ending{
				Step: decide.Step{Action: decide.Fail, Message: "the state service did not check for consent; upgrade it"},
			}
		}
		p.setLedger(l)
		p.m.Private = private
		p.m.Adopt = false
		p.privateChanged = false
		p.events = nil
		p.writeDone = false
		return nil
	case workerv1.Verdict_VERDICT_HELD:
		step := decide.Step{Action: decide.Halt, Reason: status.AwaitingApproval, Message: result.GetMessage()}
		return &ending{Step: step, recheck: result.GetRecheck()}
	case workerv1.Verdict_VERDICT_DENIED:
		step := decide.Step{Action: decide.Halt, Reason: status.PolicyDenied, Message: result.GetMessage()}
		return &ending{Step: step, recheck: true}
	case workerv1.Verdict_VERDICT_OWNED:
		p.got = nil
		p.status.AtProvider = nil
		if p.m.GetDeleting() {
			return &ending{Step: decide.Step{Action: decide.Forget}}
		}
		// The owner may release the external resource without any change that a sweep would notice.
		return &ending{Step: decide.Owned(p.m, result.GetOwner()), recheck: true}
	case workerv1.Verdict_VERDICT_TARGET_CHANGED:
		step := decide.TargetChanged(p.m, p.got)
		p.got = nil
		p.status.AtProvider = nil
		return &ending{Step: step, recheck: true}
	default:
		return interrupted()
	}
}
