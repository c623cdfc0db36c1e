package pass

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/rotation"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

// The reasons of events. They are the same as Crossplane's, where it has an equivalent.
const (
	created       = "CreatedExternalResource"
	updated       = "UpdatedExternalResource"
	deleted       = "DeletedExternalResource"
	adopted       = "AdoptedExternalResource"
	orphaned      = "OrphanedExternalResource"
	vanished      = "ExternalResourceVanished"
	recreated     = "RecreatedExternalResource"
	fighting      = "FightingAnotherWriter"
	cannotObserve = "CannotObserveExternalResource"
)

const (
	maxMessageBytes  = 4000
	maxListBytes     = 64 << 10
	namedDifferences = 10
)

func cannot(verb workerv1.Verb) string {
	switch verb {
	case workerv1.Verb_VERB_CREATE:
		return "CannotCreateExternalResource"
	case workerv1.Verb_VERB_UPDATE:
		return "CannotUpdateExternalResource"
	default:
		return "CannotDeleteExternalResource"
	}
}

func normal(reason, message string) *workerv1.Event {
	return &workerv1.Event{Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: reason, Message: message}
}

func warning(reason, message string) *workerv1.Event {
	return &workerv1.Event{Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: reason, Message: message}
}

// announce records the event for a successful call.
func (p *pass) announce(ctx context.Context, call *workerv1.Call) {
	var event *workerv1.Event
	switch call.GetVerb() {
	case workerv1.Verb_VERB_CREATE:
		event = normal(created, fmt.Sprintf("created %q", p.m.GetExternalName()))
	case workerv1.Verb_VERB_UPDATE:
		if call.GetRepair() {
			p.m.Ledger.UnconfirmedRepair = call.GetSummary()
			return
		}
		event = normal(updated, call.GetSummary())
	default:
		event = normal(deleted, cmp.Or(call.GetSummary(), fmt.Sprintf("deleted %q", p.m.GetExternalName())))
	}
	p.record(ctx, event)
}

// record records a write in an event and in the log.
func (p *pass) record(ctx context.Context, event *workerv1.Event) {
	p.events = append(p.events, event)
	p.Log.InfoContext(ctx, event.GetMessage(), "kind", p.m.GetKind(),
		"namespace", p.m.GetNamespace(), "name", p.m.GetName())
}

func (p *pass) vanished() *workerv1.Event {
	p.gone = true
	return warning(vanished, fmt.Sprintf("drift in %s: observed false, desired true; "+
		"%q has gone, and is to be created again without what it held", status.Exists, p.m.GetExternalName()))
}

func contestedMessage(paths []string) string {
	return fmt.Sprintf("a fight with another writer, which has changed %s back %d times within an hour; "+
		"stop that writer, or list the field in spec.ignoreFields",
		strings.Join(paths, ", "), ledger.ContestedRepairs)
}

// repairsDrift reports whether an update would undo a change that was made outside Setpoint.
func (p *pass) repairsDrift() bool {
	onlyUnverified := len(p.got.GetUnverified()) > 0 && p.differences() == ""
	return ledger.Drifted(p.m) && !onlyUnverified
}

func (p *pass) updateSummary() string {
	if unverified := p.got.GetUnverified(); len(unverified) > 0 && p.differences() == "" {
		return "wrote " + strings.Join(unverified, ", ") + " again, since it cannot be checked"
	}
	if p.repairsDrift() {
		return correctedDrift + p.differences()
	}
	return "updated " + p.differences()
}

// driftedPaths returns the paths that an update would repair, as opposed to change because of an edit.
func (p *pass) driftedPaths() []string {
	if !ledger.Drifted(p.m) {
		return nil
	}
	var paths []string
	for _, d := range p.differing {
		paths = append(paths, d.GetPath())
	}
	return paths
}

// unwritten returns the sensitive paths that an update would write. For an external resource that is only observed,
// it returns none, because it is unknown whether they differ.
func (p *pass) unwritten() []string {
	if decide.Ownership(p.m, p.got) == workerv1.Origin_ORIGIN_WATCHED {
		return nil
	}
	return decide.Unwritten(p.m)
}

// unseen returns the unwritten paths that the observation does not already report as differences.
func (p *pass) unseen() []string {
	return slices.DeleteFunc(p.unwritten(), func(path string) bool {
		return slices.ContainsFunc(p.got.GetDifferences(), func(d *providerv1.Difference) bool { return d.GetPath() == path })
	})
}

// differences describes everything that an update has to change, with the observed and desired values.
func (p *pass) differences() string {
	var parts []string
	for _, d := range decide.Differences(p.m, p.got) {
		parts = append(parts, decide.Describe(d))
	}
	for _, path := range p.unseen() {
		switch version, declared := p.m.GetInputVersions()[path]; {
		case rotation.IsVersion(version):
			parts = append(parts, path+": a new one was asked for")
		case declared:
			parts = append(parts, path+": its Secret has a new value")
		default:
			parts = append(parts, path+": no longer declared")
		}
	}
	if more := len(parts) - namedDifferences; more > 0 {
		parts = append(parts[:namedDifferences], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// clean prepares a provider's text for display by masking secrets and limiting its length.
func (p *pass) clean(text string) string { return p.cleanUpTo(text, maxMessageBytes) }

// cleanValue is like clean, but keeps more of a list of objects, which can be compared by element only if it is
// complete.
func (p *pass) cleanValue(text string) string {
	if listdiff.Is(text) {
		return p.cleanUpTo(text, maxListBytes)
	}
	return p.clean(text)
}

func (p *pass) cleanUpTo(text string, size int) string {
	if text == "" {
		return ""
	}
	generated := maps.Values(p.m.GetPrivate().GetGeneratedSecrets())
	text = mask.Text(text, slices.AppendSeq(slices.Clone(p.m.GetSecretValues()), generated))
	return clip(text, size)
}

func clip(text string, size int) string {
	if len(text) > size {
		text = text[:size] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// masked returns got with clean applied to all the text that people can see.
func (p *pass) masked(got *providerv1.Observation) *providerv1.Observation {
	if got.GetMessage() == "" && got.GetRefusal() == "" &&
		len(got.GetDifferences())+len(got.GetConsequences())+len(got.GetNotReset()) == 0 {
		return got
	}
	got = proto.CloneOf(got)
	got.Message = p.clean(got.GetMessage())
	got.Refusal = p.clean(got.GetRefusal())
	for _, d := range slices.Concat(got.GetDifferences(), got.GetConsequences(), got.GetNotReset()) {
		d.Desired = p.cleanValue(d.GetDesired())
		d.Observed = p.cleanValue(d.GetObserved())
		d.Loss = p.clean(d.GetLoss())
	}
	return got
}
