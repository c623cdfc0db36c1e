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
	next, private := proto.CloneOf(was), p.m.GetPrivate()
	stranger := ledger.Stranger(p.m, p.got, origin)
	if stranger {
		// A password that was made for another thing is not this one's.
		private = &workerv1.Private{ProviderState: private.GetProviderState()}
	}
	ledger.Bind(next, p.m, p.got, origin, p.claim.Now())

	if was.GetCreateUnresolved() || stranger {
		next.Unproven = was.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_ADOPTED && !p.m.GetAdopt()
	}
	var events []*workerv1.Event
	switch name := next.GetExternalName(); {
	case was.GetCreateUnresolved() && origin == workerv1.Origin_ORIGIN_CREATED:
		events = append(events, normal(created, fmt.Sprintf("created %q", name)))
	case was.GetCreateUnresolved():
		events = append(events, warning(adopted, fmt.Sprintf("found %q after a create whose answer was lost; nothing proves that it is ours, so it counts as adopted", name)))
	case origin == workerv1.Origin_ORIGIN_ADOPTED && (origin != was.GetOrigin() || was.GetIdentity() == ""):
		events = append(events, normal(adopted, fmt.Sprintf("adopted %q", name)))
	}
	outdated := len(private.GetGeneratedSecrets()) != len(p.m.GetPrivate().GetGeneratedSecrets()) || stranger && len(p.m.GetRemoved()) > 0
	p.tookOver = stranger
	if end := p.mark(ctx, next, private, "", events, nil); end != nil {
		return end
	}
	// Fields that were removed from an earlier thing were never declared for this one,
	// nor was a new password asked for.
	if stranger {
		p.m.Removed, p.m.Reverted, p.m.Retained, p.m.Rotation = nil, nil, nil, 0
		maps.DeleteFunc(p.m.GetInputVersions(), func(_, version string) bool { return rotation.IsVersion(version) })
	}
	// The observation was made with secrets or removed fields that no longer apply.
	if outdated {
		p.got = nil
	}
	return nil
}

// release lets go of a thing that has gone or is to stay, so that the next
// observation looks where the spec says.
func (p *pass) release(leftBehind bool) {
	l := p.m.GetLedger()
	if leftBehind {
		p.events = append(p.events, normal(orphaned, fmt.Sprintf("left %q in place, to be replaced for %s", p.m.GetExternalName(), p.differences())))
	} else if !l.GetReplacing() {
		p.events, l.Vanished = append(p.events, p.vanished()), true
	}
	ledger.Release(l, p.traits())
	p.setLedger(l)
	p.m.Private.ProviderState, p.privateChanged = nil, true
	p.got, p.status.AtProvider = nil, nil
}

// refuseStranger ends a pass that found a thing in its way, and names its owner if it has one.
func (p *pass) refuseStranger(step decide.Step) *ending {
	owner, err := p.claim.Owner(p.sighted())
	if err != nil || owner == "" {
		return &ending{Step: step, recheck: err != nil}
	}
	return &ending{Step: decide.Owned(p.m, owner), recheck: true}
}

// sighted returns the binding of the thing that was last observed.
func (p *pass) sighted() *workerv1.Ledger {
	return &workerv1.Ledger{Target: p.got.GetTarget(), Identity: decide.Identity(p.m, p.got), Parts: p.got.GetParts()}
}

// mark makes a ledger durable, and only then takes it for the pass's own. The intent is that
// of the ledger's call, if it has one.
func (p *pass) mark(
	ctx context.Context, l *workerv1.Ledger, private *workerv1.Private, shown string, events []*workerv1.Event, intent *workerv1.Intent,
) *ending {
	progress := &workerv1.Progress{
		Generation: p.m.GetGeneration(), Ledger: l, Status: shown, Events: slices.Concat(p.events, events),
		TookOver: p.tookOver, WriteDone: p.writeDone,
	}
	if p.tookOver = false; l.GetCall() == nil {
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
			return &ending{Step: decide.Step{Action: decide.Fail, Message: "the state service did not check for consent; upgrade it"}}
		}
		p.setLedger(l)
		p.m.Private, p.m.Adopt, p.privateChanged, p.events, p.writeDone = private, false, false, nil, false
		return nil
	case workerv1.Verdict_VERDICT_HELD:
		return &ending{Step: decide.Step{Action: decide.Halt, Reason: status.AwaitingApproval, Message: result.GetMessage()}}
	case workerv1.Verdict_VERDICT_OWNED:
		p.got, p.status.AtProvider = nil, nil
		if p.m.GetDeleting() {
			return &ending{Step: decide.Step{Action: decide.Forget}}
		}
		// The owner may let the thing go without any change that a sweep would see.
		return &ending{Step: decide.Owned(p.m, result.GetOwner()), recheck: true}
	case workerv1.Verdict_VERDICT_TARGET_CHANGED:
		step := decide.TargetChanged(p.m, p.got)
		p.got, p.status.AtProvider = nil, nil
		return &ending{Step: step, recheck: true}
	default:
		return interrupted()
	}
}
