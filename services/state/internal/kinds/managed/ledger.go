package managed

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Bind releases the external resource that r's current ledger names, and makes r the owner of the one that next
// names. Next may be nil. Bind never takes an external resource from another owner.
func Bind(w *write.Writer, r *store.Record, next *workerv1.Ledger) {
	current := r.GetLedger()
	if current.GetTarget() == next.GetTarget() && current.GetIdentity() == next.GetIdentity() &&
		slices.Equal(current.GetParts(), next.GetParts()) {
		return
	}
	from, to := binding.Identities(r.KindName(), current), binding.Identities(r.KindName(), next)
	w.Load(store.Needs{Identities: slices.Concat(from, to)})
	for _, id := range from {
		if w.Owner(id) == r.UID() {
			w.Tx.SetOwner(id, "")
		}
	}
	for _, id := range to {
		if w.Owner(id) == "" {
			w.Tx.SetOwner(id, r.UID())
		}
	}
}

// SetLedger gives next a new ledger, and shows it in the annotations.
func SetLedger(w *write.Writer, next *store.Record, ledger *workerv1.Ledger) {
	Bind(w, next, ledger)
	next.Ledger = ledger
	meta := next.Meta()
	if meta.Annotations == nil {
		meta.Annotations = map[string]string{}
	}
	show := func(annotation, value string) {
		if value == "" {
			delete(meta.Annotations, annotation)
		} else {
			meta.Annotations[annotation] = value
		}
	}
	// Until the resource has had an external resource, this annotation is the user's request to adopt one. Setpoint
	// must not add it before then, or exporting the manifest and applying it again would ask for an adoption.
	if ledger.GetEstablished() {
		show(manifest.ExternalName, ledger.GetExternalName())
	}
	show(manifest.CreatePending, manifest.Time(ledger.GetCreatePendingTime()))
	show(manifest.CreateSucceeded, manifest.Time(ledger.GetCreateSucceededTime()))
	show(manifest.CreateFailed, manifest.Time(ledger.GetCreateFailedTime()))
}

// RestartPass supersedes any claim on a resource whose ledger has been changed, and asks for a new pass.
func RestartPass(w *write.Writer, r *store.Record) {
	if item, queued := w.Tx.Work(work.PassOf(r.UID())); queued {
		w.Tx.Free(item)
	}
	w.Tx.Wake(r.UID(), w.Tx.Lane())
}
