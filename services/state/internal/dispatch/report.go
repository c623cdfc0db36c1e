package dispatch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// untilLifted is when work that a freeze holds is due, if nothing wakes it before.
const untilLifted = 24 * time.Hour

// Report records how passes ended, and frees their claims. A repeat does nothing,
// since its tokens are spent.
func (s *Service) Report(ctx context.Context, request *workerv1.ReportRequest) (*workerv1.ReportResponse, error) {
	reports := request.GetReports()
	traceparents, end := spans(ctx, s.Tracer, "store report", reports)
	defer end()
	op := store.Op{FromWorker: true, Load: request.GetLane() == workerv1.Lane_LANE_BULK, Bytes: request.SizeVT()}
	answers, registrations := make([]*composite.Answer, len(reports)), make([]*registration, len(reports))
	for i, r := range reports {
		op.Needs.Work, op.Needs.UIDs = append(op.Needs.Work, r.GetId()), append(op.Needs.UIDs, r.GetId())
		if config := r.GetOutcome().GetConfigKey(); config != "" && !slices.Contains(op.Needs.Related, config) {
			op.Needs.Related = append(op.Needs.Related, config)
		}
		if r.GetDescribed() != nil {
			registrations[i] = readRegistration(r.GetDescribed())
		}
		if r.GetSynced() != nil {
			answers[i] = composite.Read(s.Store.Kinds(), r.GetSynced())
			op.Needs.Related = append(op.Needs.Related, answers[i].Keys()...)
		}
	}
	op.Run = func(tx *store.Tx) error {
		readAhead(tx, reports)
		for i, r := range reports {
			tx.CausedBy(traceparents[i])
			if err := s.report(tx, r, answers[i], registrations[i]); err != nil {
				return err
			}
		}
		return inputs.Propagate(tx, s.Key, reported(tx, reports))
	}
	return &workerv1.ReportResponse{}, s.Store.Do(ctx, op)
}

// reported returns the resources whose statuses the reports have changed.
func reported(tx *store.Tx, reports []*workerv1.Report) (records []*store.Record) {
	for _, report := range reports {
		if report.GetOutcome() == nil && report.GetSynced() == nil {
			continue
		}
		r := tx.ByUID(report.GetId())
		if r != nil && tx.Stored(r.Key()).Status() != r.Status() {
			records = append(records, r)
		}
	}
	return records
}

// readAhead loads what removing or rebinding the reported resources will touch.
func readAhead(tx *store.Tx, reports []*workerv1.Report) {
	var records []*store.Record
	var needs store.Needs
	for _, report := range reports {
		r, outcome := tx.ByUID(report.GetId()), report.GetOutcome()
		if r == nil || outcome == nil {
			continue
		}
		if outcome.GetForget() || outcome.GetProgress().GetLedger().GetIdentity() != r.GetLedger().GetIdentity() {
			records, needs.Identities = append(records, r), appendIdentities(needs.Identities, r, outcome.GetProgress())
		}
	}
	tx.Load(needs)
	inputs.LoadRelated(tx, records)
}

func (s *Service) report(tx *store.Tx, report *workerv1.Report, answer *composite.Answer, described *registration) error {
	w, held := tx.Held(report.GetId(), report.GetToken())
	r := tx.ByUID(report.GetId())
	if !held {
		return s.keepCreated(tx, report, r)
	}
	var err error
	tx.InLane(w.Lane)
	defer keepPass(tx, tx.MarkEvents(), w, r, report)
	switch _, hinted := graph.HintedConfig(w.ID); {
	case sweep.Is(w.ID):
		s.scheduleSweep(tx, w, report)
		return nil
	case hinted:
		schedule(tx, w, report)
		return nil
	case report.GetOutcome() != nil:
		if err = s.record(tx, r, w.Lane, report.GetOutcome()); err == nil {
			err = s.followUp(tx, w, r, report.GetOutcome())
		}
	case described != nil:
		err = register(tx, r, described)
	case answer != nil:
		var outcome composite.Outcome
		if outcome, err = (composite.Store{Tx: tx, Key: s.Key, Schedule: s.Schedule}).Record(r, answer); outcome.Retry {
			report = &workerv1.Report{Result: report.GetResult(), AgainAfter: report.GetSynced().GetBackoff(), Attempts: w.Attempts + 1}
		} else if outcome.Again {
			report = &workerv1.Report{AgainAfter: durationpb.New(0)}
		} else if outcome.Recheck > 0 {
			report = &workerv1.Report{Result: report.GetResult(), AgainAfter: durationpb.New(outcome.Recheck)}
		}
	}
	if err == nil && tx.ByUID(w.ID) != nil {
		schedule(tx, w, report)
	}
	return err
}

// schedule frees a resource's work for its next pass, or drops it if there is none.
func schedule(tx *store.Tx, w store.Work, report *workerv1.Report) {
	after := report.GetAgainAfter()
	// Only a pass that was interrupted asks to run again at once.
	if report.GetResult() != nil && (after == nil || after.AsDuration() > 0) {
		w.Served = w.Token
	}
	switch {
	case w.Woken > w.Token:
		// The wake has already made the row due, and reset its attempts.
	case report.GetFrozen():
		// The freeze may have been lifted during the pass.
		if w.Frozen = graph.Frozen(tx.Freezes(), tx.ByUID(w.ID)) != ""; w.Frozen {
			w.Due, w.Attempts, w.Lane = tx.Now().Add(untilLifted), 0, workerv1.Lane_LANE_RETRY
		}
	case after == nil:
		tx.DropWork(w.ID)
		return
	default:
		w.Due, w.Attempts = tx.Now().Add(after.AsDuration()), report.GetAttempts()
		if after.AsDuration() > 0 {
			w.Lane = workerv1.Lane_LANE_RETRY
		}
		// Retries belong to the trace that caused them; routine checks do not.
		if w.Attempts == 0 && report.GetResult() != nil {
			w.Traceparent = ""
		}
	}
	tx.Free(w)
}

func (s *Service) record(tx *store.Tx, r *store.Record, lane workerv1.Lane, outcome *workerv1.Outcome) error {
	next := begin(tx, r, outcome.GetProgress())
	err := s.advance(tx, r, next, outcome.GetProgress())
	if err != nil {
		return err
	}
	if outcome.GetCopy() != nil {
		graph.NoteCopy(tx, r, outcome.GetCopy())
	}
	if next.GetHold() != nil && current(r, outcome.GetProgress()) && !mayBeHeld(next) {
		consent.EndHold(next)
	}
	noteObservation(tx, r, next, lane, outcome)
	// The status is frozen by a pause, and the pass after it comes to the same end.
	counts := current(r, outcome.GetProgress()) && !r.GetPaused()
	switch l := next.GetLedger(); {
	case counts && outcome.GetForget() && r.Deleting():
		graph.Remove(tx, next, outcome.GetLeftBehind())
		return nil
	case counts && outcome.GetConverged():
		err = s.converge(tx, r, next, lane, outcome)
	case !r.GetCancelling() || l.GetDeleteUnresolved():
	case l.GetDeleted():
		next.Cancelling = false
		tx.Wake(r.UID(), lane)
	default:
		err = graph.Undelete(tx, next, "delete cancelled")
	}
	if err != nil {
		return err
	}
	tx.Put(next)
	if was, is := r.GetResource(), next.GetResource(); is.GetStatus() != was.GetStatus() || is.GetSpec() != was.GetSpec() {
		tx.WakeUsers(key.Of(was), lane)
		return graph.PassOn(tx, r, consent.Consenting(r))
	}
	return nil
}

// noteObservation spares the store a write for each retry that finds nothing new.
func noteObservation(tx *store.Tx, r, next *store.Record, lane workerv1.Lane, outcome *workerv1.Outcome) {
	changed := next.Status() != r.Status()
	switch {
	case outcome.Observed == nil || r.GetPaused():
	case !outcome.GetObserved():
		graph.NoteUnobserved(tx, r, next, true)
	case changed || lane == workerv1.Lane_LANE_EDIT || r.GetUnobserved() != nil:
		graph.NoteObserved(tx, next)
	}
}

// followUp draws from a pass over r, which has been recorded, what follows for its inputs.
func (s *Service) followUp(tx *store.Tx, w store.Work, r *store.Record, outcome *workerv1.Outcome) error {
	if w.Woken <= w.Token {
		if outcome.GetConfigKey() != r.ConfigKey() {
			return nil
		}
		return graph.ShowConnection(tx, tx.Get(outcome.GetConfigKey()), outcome.GetConnectError())
	}
	// The pass may have had an older ProviderConfig, or older values.
	if now := tx.ByUID(w.ID); now != nil && outcome.GetConverged() && !now.Deleting() {
		return inputs.Recheck(tx, s.Key, now)
	}
	return nil
}

// mayBeHeld reports whether r's latest pass was held, or stopped before it could tell.
func mayBeHeld(r *store.Record) bool {
	s, _ := status.Parse(r.Status()) // What cannot be read tells nothing.
	return slices.Contains([]string{"", status.AwaitingApproval, status.ReconcilePaused, status.ReconcileError}, s.Get(status.Synced).Reason)
}

// converge puts into next, which is to take the place of r, what follows from a pass
// that left nothing to change.
func (s *Service) converge(tx *store.Tx, r, next *store.Record, lane workerv1.Lane, outcome *workerv1.Outcome) error {
	// A request to adopt outlasts a time of only watching.
	next.Adopt = next.GetAdopt() && next.GetLedger().GetWatched() != ""
	if outcome.GetMatched() {
		next.Removed = slices.DeleteFunc(next.GetRemoved(), func(path string) bool {
			return !fieldpath.WithinAny(path, outcome.GetNotReset())
		})
		maps.DeleteFunc(next.GetRetained(), func(path, _ string) bool { return !slices.Contains(outcome.GetRetained(), path) })
	}
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return err
	}
	var late map[string]any
	if envelope.May(catalog.LateInitialize) && outcome.GetLateInit() != "" {
		late = admission.Observed(tx.KindOf(r), outcome.GetLateInit())
	}
	if err := graph.SetSpec(next, r.Declared(), late); err != nil {
		return err
	}
	written, err := graph.WriteConnectionSecret(tx, s.Key, next, envelope.WriteConnectionSecretToRef.Name, outcome.GetConnectionDetails(), outcome.GetDetailsStale())
	if err != nil {
		return err
	}
	// The Secret's name was taken during the pass. The next claim will say so, and
	// until then the resource must not look Ready.
	if !written {
		next.Resource.Status = r.Status()
		tx.Wake(r.UID(), lane)
	}
	consent.Converged(next)
	// Writing the Secret may have started a generation of a resource that uses it.
	if stored := tx.ByUID(r.UID()); stored.Generation() != r.Generation() {
		next.Resource.Metadata.Generation, next.Authorship, next.Pending = stored.Generation(), stored.GetAuthorship(), stored.GetPending()
	}
	return nil
}

// keepCreated handles the report of a superseded claim. Nothing of it counts but what
// only that pass can know: the id from a finished create, or that its call wrote nothing.
func (s *Service) keepCreated(tx *store.Tx, report *workerv1.Report, r *store.Record) error {
	outcome := report.GetOutcome()
	late, ledger := outcome.GetProgress().GetLedger(), r.GetLedger()
	switch {
	case outcome.GetRefusedOperation() != "" && outcome.GetRefusedOperation() == ledger.GetCall().GetOperationId():
		next := r.Clone()
		next.Ledger.Call.Refused = true
		tx.Put(next)
		graph.Restart(tx, r.UID())
	case !outcome.GetCreated() || outcome.GetForget():
	case late.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED:
		// The create that finished is an earlier one. Of the latest, the pass knows no more than the store.
	case ledger.GetCreateUnresolved() && ledger.GetIdempotencyKey() == late.GetIdempotencyKey() && ledger.GetTarget() == late.GetTarget():
		ledger = ledger.CloneVT()
		ledger.Origin, ledger.Established, ledger.CreateUnresolved = workerv1.Origin_ORIGIN_CREATED, true, false
		ledger.ExternalName, ledger.Identity, ledger.Incarnation = late.GetExternalName(), late.GetIdentity(), late.GetIncarnation()
		ledger.CreateSucceededTime, ledger.DoubtAbsenceUntil = late.GetCreateSucceededTime(), late.GetDoubtAbsenceUntil()
		next := r.Clone()
		if err := s.advance(tx, r, next, &workerv1.Progress{Ledger: ledger, Private: outcome.GetProgress().GetPrivate()}); err != nil {
			return err
		}
		tx.Put(next)
		graph.Restart(tx, r.UID())
	case r == nil || ledger.GetExternalName() != late.GetExternalName() || ledger.GetTarget() != late.GetTarget():
		ref := outcome.GetRef()
		tx.Record(store.Event{
			Key: key.New(ref.GetKind(), ref.GetNamespace(), ref.GetName()), UID: report.GetId(),
			Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "LateCreate",
			Message: fmt.Sprintf("a create of %q was reported after the resource had moved on; if that thing still exists, no resource manages it", late.GetExternalName()),
		})
	}
	return nil
}
