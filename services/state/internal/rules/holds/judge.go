// Package holds describes the steps that are held for approval, and says whether one has been approved.
package holds

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Subject returns what package consent needs to know of a resource.
func Subject(tx rules.Reader, r *store.Record) consent.Subject {
	return consent.Subject{Record: r, Traits: tx.KindOf(r).Traits(), Adopts: r.GetAdopt() || binding.NamedToAdopt(tx, r)}
}

// Approved reports whether r has consent for exactly the write of an intent.
func Approved(r *store.Record, intent *workerv1.Intent) bool {
	given := r.GetConsent()
	return given != nil && given.GetEffect() == intent.GetEffect() && (given.GetId() == intent.GetId() || given.GetId() == "")
}

// FirstKept returns the first of the records that holds data which its policies keep, or
// which a pause says to leave alone, or nil.
func FirstKept(tx rules.Reader, records []*store.Record) *store.Record {
	for _, r := range records {
		envelope, err := catalog.ParseEnvelope(r.Declared())
		// A paused delete holds up the delete of what it uses by itself.
		kept := err != nil || envelope.Orphan() || r.GetPaused() && !r.Deleting()
		if kept && tx.KindOf(r).HoldsData() {
			return r
		}
	}
	return nil
}
