package restore

import (
	"cmp"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/rotation"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// risk is a warning about a restored resource that observing its external resource cannot rule out.
type risk string

const (
	deleteWithdrawn risk = "its delete is withdrawn, since it may have been cancelled after the backup; " +
		"delete it again if you still want that"
	replaceWithdrawn risk = "its replacement, or its consent to destroy, is withdrawn, " +
		"since the edit may have been undone after the backup; if it should go ahead, apply with --delete-data"
	mayBeCreated risk = "its external resource gets a generated id and may have been created after the backup; " +
		"unless that is found, it parks until `setpoint resolve`"
	secretMayBeLost risk = "if its external resource was created after the backup, " +
		"the password that was generated for it is lost; declare one"
	secretMayBeOld risk = "it uses a Secret, whose value may have changed after the backup " +
		"without showing as drift; apply the current value"
	bindingSuspended risk = "it gives no access, since it may have been narrowed or deleted after the backup; " +
		"apply it again with the admin token if you still want it"
	notObserved risk = "it is paused, so its external resource is not observed until `setpoint resume`"
)

// allRisks lists the risks, the most serious first.
func allRisks() []risk {
	return []risk{
		deleteWithdrawn, replaceWithdrawn, mayBeCreated, secretMayBeLost, secretMayBeOld, bindingSuspended, notObserved,
	}
}

func risksOf(tx *store.Tx, r *store.Record) (found []risk) {
	add := func(d risk, applies bool) {
		if applies {
			found = append(found, d)
		}
	}
	add(deleteWithdrawn, r.Deleting())
	kind, l := tx.KindOf(r), r.GetLedger()
	add(bindingSuspended, kind.Name == catalog.RoleBinding)
	if !kind.Managed() {
		return found
	}
	traits := kind.Traits()
	notCreated := l.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED && l.GetWatched() == ""
	approved := r.GetConsent() != nil || r.GetDropConsent() != nil
	add(replaceWithdrawn, l.GetReplacing() || consent.HasUnusedDeleteData(r) || approved && !r.Deleting())
	foundByName := traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME
	add(mayBeCreated, notCreated && !foundByName && binding.ExternalName(kind, r) == "")
	add(secretMayBeLost, notCreated && len(traits.GetGeneratedSecrets()) > 0 && len(r.GetSealed()) == 0)
	versions := slices.Collect(maps.Values(l.GetInputVersions()))
	versions = slices.AppendSeq(versions, maps.Values(l.GetCall().GetInputVersions()))
	add(secretMayBeOld, len(slices.DeleteFunc(versions, rotation.IsVersion)) > 0)
	add(notObserved, r.GetPaused())
	return found
}

// restoreRecord stores r under a version of the new epoch, without any consent to destroy, and schedules a pass.
func restoreRecord(w *write.Writer, r *store.Record) error {
	if r.Deleting() {
		if err := w.Undelete(w.ByUID(r.UID()), r, "restore"); err != nil {
			return err
		}
		r = r.Clone()
	}
	kind := w.KindOf(r)
	consent.Withdraw(r)
	if kind.Managed() {
		// An unanswered call stays in the ledger, because its provider may still know the id that it created.
		r.Ledger = cmp.Or(r.GetLedger(), &workerv1.Ledger{})
		r.Ledger.Restored, r.Ledger.Replacing = true, false
		if err := clearSynced(r); err != nil {
			return err
		}
	}
	if kind.Name == catalog.RoleBinding {
		if err := suspend(w, r); err != nil {
			return err
		}
	}
	if !kind.Data() {
		w.Tx.Wake(r.UID(), workerv1.Lane_LANE_BULK)
	}
	w.Reissue(r)
	return nil
}

// clearSynced removes the Synced condition, so that no one takes it for the result of the pass after the restore.
func clearSynced(r *store.Record) error {
	if r.GetPaused() {
		return nil
	}
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Remove(status.Synced)
	r.Resource.Status = s.String()
	return nil
}

// suspend makes a RoleBinding unready, and so of no effect, until it is applied again.
func suspend(w *write.Writer, r *store.Record) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Set(status.Condition{
		Type: status.Ready, Status: status.False, Reason: "Suspended", Message: string(bindingSuspended),
		ObservedGeneration: r.Generation(),
	}, w.Now())
	r.Resource.Status = s.String()
	return nil
}
