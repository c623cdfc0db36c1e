package resources

import (
	"errors"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/kinds/secret"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/observation"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// ReadReport accepts the reports that carry the outcome of a pass.
func (Handler) ReadReport(report *workerv1.Report, needs *store.Needs) dispatch.Result {
	if report.GetOutcome() == nil {
		return nil
	}
	if config := report.GetOutcome().GetConfigKey(); config != "" && !slices.Contains(needs.Related, config) {
		needs.Related = append(needs.Related, config)
	}
	return result{report}
}

type result struct{ report *workerv1.Report }

// Prefetch adds to needs the rows that removing or rebinding the resource will read.
func (res result) Prefetch(w *write.Writer, needs *store.Needs) {
	r, outcome := w.ByUID(res.report.GetId()), res.report.GetOutcome()
	ledger := outcome.GetProgress().GetLedger()
	if r == nil || !outcome.GetForget() && ledger.GetIdentity() == r.GetLedger().GetIdentity() {
		return
	}
	needs.Identities = append(needs.Identities, binding.Identities(r.KindName(), r.GetLedger())...)
	needs.Identities = append(needs.Identities, binding.Identities(r.KindName(), ledger)...)
	needs.Related = append(needs.Related, inputs.RelatedKeys(w, []*store.Record{r})...)
}

func (res result) Record(w *write.Writer, item store.Work) error {
	r, outcome := w.ByUID(item.ID.UID()), res.report.GetOutcome()
	if err := recordOutcome(w, r, outcome); err != nil {
		return err
	}
	if err := checkInputs(w, item, r, outcome); err != nil {
		return err
	}
	dispatch.Requeue(w, item, res.report)
	return nil
}

// recordOutcome stores the ledger and the status from a pass over r, or removes r if its delete is complete. If r has
// changed, it wakes the resources that refer to it.
func recordOutcome(w *write.Writer, r *store.Record, outcome *workerv1.Outcome) error {
	progress := outcome.GetProgress()
	next := withoutUsedConsent(w, r, progress)
	if err := applyProgress(w, r, next, progress); err != nil {
		return err
	}
	if outcome.GetCopy() != nil {
		providerconfig.NoteCopy(w, w.Get(r.ConfigKey()), outcome.GetCopy())
	}
	if next.GetHold() != nil && isCurrent(r, progress) && !mayBeHeld(next) {
		consent.EndHold(next)
	}
	noteObservation(w, r, next, outcome)

	// The status of a paused resource does not change. The pass after the resume reaches the same outcome.
	current := isCurrent(r, progress) && !r.GetPaused()
	var err error
	switch ledger := next.GetLedger(); {
	case current && outcome.GetForget() && r.Deleting():
		return w.Remove(next, outcome.GetLeftBehind())
	case current && outcome.GetConverged():
		err = recordConverged(w, r, next, outcome)
	case !r.GetCancelling() || ledger.GetDeleteUnresolved():
		w.UpdateStatus(next)
	case ledger.GetDeleted():
		// The delete had completed before it could be cancelled.
		next.Cancelling = false
		w.UpdateStatus(next)
		w.Tx.Wake(r.UID(), w.Tx.Lane())
	default:
		err = w.Undelete(r, next, "delete cancelled")
	}
	if err != nil || next.Status() == r.Status() && next.GetResource().GetSpec() == r.GetResource().GetSpec() {
		return err
	}
	w.Tx.WakeUsers(r.Key(), w.Tx.Lane())
	return w.PassOnConsent(r, consent.Consenting(r))
}

// mayBeHeld reports whether r's latest pass was held, or stopped before it could tell.
func mayBeHeld(r *store.Record) bool {
	switch r.Condition(status.Synced).Reason {
	case "", status.AwaitingApproval, status.ReconcilePaused, status.ReconcileError:
		return true
	default:
		return false
	}
}

// noteObservation records when the resource was observed. It skips a retry that found nothing new, to save a write.
func noteObservation(w *write.Writer, r, next *store.Record, outcome *workerv1.Outcome) {
	switch {
	case outcome.Observed == nil || r.GetPaused():
	case !outcome.GetObserved():
		observation.NoteUnobserved(w.Tx, r, next, true)
	case next.Status() != r.Status() || w.Tx.Lane() == workerv1.Lane_LANE_EDIT || r.GetUnobserved() != nil:
		observation.NoteObserved(w.Tx, next)
	}
}

// recordConverged stores next, a copy of r, after a pass that left nothing to change.
func recordConverged(w *write.Writer, r, next *store.Record, outcome *workerv1.Outcome) error {
	// A request to adopt stays pending while the resource only observes.
	next.Adopt = next.GetAdopt() && next.GetLedger().GetWatched() != ""
	if outcome.GetMatched() {
		next.Removed = slices.DeleteFunc(next.GetRemoved(), func(path string) bool {
			return !fieldpath.WithinAny(path, outcome.GetNotReset())
		})
		retained := merge.Among(outcome.GetRetained())
		maps.DeleteFunc(next.GetRetained(), func(path, _ string) bool { return !retained(path) })
	}
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return err
	}
	// No write is left that an approval could be for, unless the edit is hidden in a field that is ignored.
	if len(next.GetRequiredApprovals()) > 0 && outcome.GetMatched() && len(envelope.Ignored(w.KindOf(r))) == 0 {
		next.RequiredApprovals = nil
	}
	if len(next.GetRequiredApprovals()) == 0 && (outcome.GetMatched() || envelope.May(catalog.Update)) {
		next.Authors = nil
	}
	var late map[string]any
	if envelope.May(catalog.LateInitialize) && outcome.GetLateInit() != "" {
		late = admission.Observed(w.KindOf(r), outcome.GetLateInit())
	}
	if err := write.ShowLateValues(next, late); err != nil {
		return err
	}

	name := envelope.WriteConnectionSecretToRef.From(r.Namespace())
	changed, err := managed.WriteConnectionSecret(w, next, managed.Connection{
		Secret: name, Values: outcome.GetConnectionDetails(), Partial: outcome.GetDetailsStale(),
	})
	if errors.Is(err, managed.ErrSecretTaken) {
		// Another Secret took the name during the pass. The next claim reports that, and until then the resource must not
		// look Ready.
		next.Resource.Status = r.Status()
		w.Tx.Wake(r.UID(), w.Tx.Lane())
	} else if err != nil {
		return err
	}
	var changes map[string]secret.Change
	if len(changed) > 0 {
		changes = map[string]secret.Change{references.SecretKey(r, name): {Keys: changed, Cause: consent.Outgoing(next)}}
	}
	consent.Converged(next)
	w.UpdateStatus(next)
	return secret.InvalidateUsers(w, changes)
}

// checkInputs shows on r's ProviderConfig whether the pass could connect. If r was woken during the pass, it checks
// instead whether r's referenced values have changed.
func checkInputs(w *write.Writer, item store.Work, r *store.Record, outcome *workerv1.Outcome) error {
	if item.Woken > item.Token {
		// The pass may have had an older ProviderConfig, or older values.
		if now := w.ByUID(r.UID()); now != nil && outcome.GetConverged() && !now.Deleting() {
			return w.RecheckValues(now)
		}
		return nil
	}
	if outcome.GetConfigKey() != r.ConfigKey() {
		return nil
	}
	return providerconfig.ShowConnection(w, w.Get(r.ConfigKey()), outcome.GetConnectError())
}
