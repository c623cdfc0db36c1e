package pass

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// maxStalledUpdates is how many successful updates a difference may survive before the resource is NotConverging.
const maxStalledUpdates = 3

func verbName(verb workerv1.Verb) string {
	return strings.ToLower(strings.TrimPrefix(verb.String(), "VERB_"))
}

// write makes one mutation. Everything that is needed to find out its outcome is stored before it is sent.
func (p *pass) write(ctx context.Context, verb workerv1.Verb, step decide.Step) *ending {
	if p.done[verb] {
		return p.notYetVisible(verb)
	}
	// Wait for the rate limit before the mark, because the call's deadline starts there.
	if end := p.mayCall(ctx); end != nil {
		return end
	}
	mutation := &providerv1.Mutation{Target: p.got.GetTarget(), Incarnation: p.got.GetIncarnation()}
	if verb == workerv1.Verb_VERB_UPDATE {
		mutation.Differences = p.differing
		mutation.Rotated = append(decide.Rotated(p.m), p.got.GetUnverified()...)
	}
	// This is the id of the new call, which counts as refused until it is sent. Even a mark that appears to fail may
	// have been stored, if its answer was lost, and the report must then say that the call wrote nothing.
	p.refused = uuid.NewString()
	if end := p.begin(ctx, verb, p.refused, decide.Intent(p.m, p.got, step)); end != nil {
		return end
	}
	beforeWrite(verb)
	call := p.m.GetLedger().GetCall()
	if !p.claim.Live() {
		ledger.Refused(p.m.GetLedger(), p.claim.Now())
		return interrupted()
	}
	p.refused = ""
	var end func(*providerv1.Error)
	mutation.Resource, end = p.call(ctx, verbName(verb), verb == workerv1.Verb_VERB_CREATE)
	if verb == workerv1.Verb_VERB_UPDATE {
		mutation.Resource.ForProvider = decide.ForUpdate(p.m, p.got)
	}
	// The ledger's deadline is by the store's clock, which may differ from the provider's.
	left := call.GetDeadline().AsTime().Sub(p.claim.Latest())
	mutation.OperationId = call.GetOperationId()
	mutation.Deadline = timestamppb.New(time.Now().Add(left))
	operation, err := p.Providers.Mutate(providers.ScopeOf(p.m.GetRoute()), verb, ledger.Timeout(p.traits()), mutation)
	if err != nil {
		// The call stays in the ledger, and the next pass asks the provider about it.
		lost := &providerv1.Error{Message: err.Error()}
		end(lost)
		return p.failed(cannot(verb), lost)
	}
	end(operation.GetError())
	if operation.GetDone() != nil {
		afterWrite(verb)
	}
	return p.settle(ctx, operation)
}

func beforeWrite(verb workerv1.Verb) {
	switch verb {
	case workerv1.Verb_VERB_CREATE:
		failpoint.Hit("worker/before-create")
	case workerv1.Verb_VERB_UPDATE:
		failpoint.Hit("worker/before-update")
	default:
		failpoint.Hit("worker/before-delete")
	}
}

func afterWrite(verb workerv1.Verb) {
	switch verb {
	case workerv1.Verb_VERB_CREATE:
		failpoint.Hit("worker/after-create")
	case workerv1.Verb_VERB_UPDATE:
		failpoint.Hit("worker/after-update")
	default:
		failpoint.Hit("worker/after-delete")
	}
}

// begin adds the call with the given id to the ledger, and stores that with a mark. If it returns nil, the call may
// be sent.
func (p *pass) begin(ctx context.Context, verb workerv1.Verb, id string, intent *workerv1.Intent) *ending {
	next := p.m.GetLedger().CloneVT()
	private := p.m.GetPrivate()
	ledger.Begin(next, p.m, p.got, verb, id, p.claim.Now())
	next.Unproven = false
	if verb != workerv1.Verb_VERB_DELETE && private.GetRotation() < p.m.GetRotation() {
		// The mark stores the new secrets, so a retry after a crash writes the same ones.
		private = withGeneratedSecrets(p.withoutRotated(private), p.traits())
	}
	if verb == workerv1.Verb_VERB_UPDATE {
		next.Call.Summary = p.updateSummary()
		next.Call.Repairs = p.driftedPaths()
		next.Call.Repair = p.repairsDrift()
	}
	if verb == workerv1.Verb_VERB_DELETE && next.GetReplacing() {
		next.Call.Summary = fmt.Sprintf("deleted %q, to be replaced for %s", p.m.GetExternalName(), p.differences())
		next.ReplaceGeneration = p.m.GetGeneration()
		next.ReplaceTime = timestamppb.New(p.claim.Now())
	}
	if verb != workerv1.Verb_VERB_CREATE {
		return p.mark(ctx, next, private, "", nil, intent)
	}
	var events []*workerv1.Event
	if was := p.m.GetLedger(); was.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED && !was.GetReplacing() {
		events = append(events, p.vanished())
		next.Vanished = true
	}
	creating := p.status
	p.setReady(&creating, status.Creating, "")
	// A retry leaves the last error visible, so that it writes no new revision.
	synced := creating.Get(status.Synced)
	if synced.Reason != status.ReconcileError || synced.ObservedGeneration != p.m.GetGeneration() {
		p.setSynced(&creating, status.ReconcileSuccess, "")
	}
	creating.Remove(status.UpToDate)
	creating.Drift = nil
	if failpoint.Planted(failpoint.NoPendingMark) && !p.traits().GetHoldsData() {
		p.events = append(p.events, events...)
		p.status = creating
		p.setLedger(next)
		return nil
	}
	end := p.mark(ctx, next, withGeneratedSecrets(private, p.traits()), creating.String(), events, intent)
	if end == nil {
		p.status = creating
	}
	return end
}

// withGeneratedSecrets generates the secrets that are missing. Existing ones are kept, so that a recreated external
// resource has the password that its users know.
func withGeneratedSecrets(private *workerv1.Private, traits *providerv1.Traits) *workerv1.Private {
	for _, name := range traits.GetGeneratedSecrets() {
		if private.GetGeneratedSecrets()[name] == "" {
			private = proto.CloneOf(private)
			proto.Merge(private, &workerv1.Private{GeneratedSecrets: map[string]string{name: rand.Text()}})
		}
	}
	return private
}

// withoutRotated returns a copy of private without the generated secrets that are to be replaced.
func (p *pass) withoutRotated(private *workerv1.Private) *workerv1.Private {
	private = proto.CloneOf(private)
	private.Rotation = p.m.GetRotation()
	maps.DeleteFunc(private.GetGeneratedSecrets(), func(name, _ string) bool {
		return !fieldpath.WithinAny(name, p.m.GetPolicy().GetIgnored())
	})
	return private
}

// notYetVisible ends a pass whose write succeeded but still appears to be needed. The next pass observes again after
// a delay, which avoids a hot loop.
func (p *pass) notYetVisible(verb workerv1.Verb) *ending {
	l := p.m.GetLedger()
	if verb == workerv1.Verb_VERB_UPDATE {
		if l.GetStalledGeneration() != p.m.GetGeneration() {
			l.StalledUpdates = 0
			l.StalledGeneration = p.m.GetGeneration()
		}
		l.StalledUpdates = min(l.GetStalledUpdates()+1, maxStalledUpdates)
		if l.GetStalledUpdates() == maxStalledUpdates {
			return &ending{Step: decide.Step{
				Action: decide.Fail, Reason: status.NotConverging,
				Message: "updates work, but a difference remains: " + p.differences(),
			}}
		}
	}
	return &ending{Step: decide.Step{Action: decide.Wait}}
}
