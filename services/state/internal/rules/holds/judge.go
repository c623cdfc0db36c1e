// Package holds describes the steps that are held for approval, and says whether one has been approved.
//
// An approval matches only the step that it was given for. Every hold's message says what would be lost, what
// caused the step, and how to approve or undo it.
package holds

import (
	"slices"
	"strconv"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Subject returns what package consent needs to know about a resource.
func Subject(tx rules.Reader, r *store.Record) consent.Subject {
	adopts := r.GetAdopt() || binding.NamedToAdopt(tx, r)
	return consent.Subject{Record: r, Traits: tx.KindOf(r).Traits(), Adopts: adopts}
}

// ID returns the id that an approval of a held step has to give. If a policy holds the step, the id changes with every
// edit of the resource, because the approval covers the whole change.
func ID(hold *storev1.Hold) string {
	intent := hold.GetIntent()
	if len(hold.GetVerdicts()) == 0 {
		return intent.GetId()
	}
	details := []string{intent.GetId(), strconv.FormatInt(hold.GetGeneration(), 10), string(intent.GetReferenced())}
	for _, v := range hold.GetVerdicts() {
		details = append(details, v.GetPolicy(), v.GetMessage())
	}
	return effect.ID(intent.GetEffect(), nil, append(details, intent.GetChangedPaths()...)...)
}

// Waits reports whether a step is held until a change window opens or a budget has room.
func Waits(hold *storev1.Hold) bool {
	return len(effect.WithAction(hold.GetVerdicts(), effect.Wait)) > 0
}

// Approval returns the approval that r has for exactly the write that an intent describes, or nil.
func Approval(tx rules.Reader, r *store.Record, intent *workerv1.Intent) *storev1.Consent {
	for _, given := range []*storev1.Consent{r.GetConsent(), r.GetDropConsent()} {
		sameStep := given.GetId() == intent.GetId() || given.GetId() == ""
		if given != nil && given.GetEffect() == intent.GetEffect() && sameStep && isSameDrop(tx, r, given) {
			return given
		}
	}
	return nil
}

// isSameDrop reports whether the approval of a drop is still about the drop that was shown. That is so while the
// ancestor that wanted it is unchanged, and once that ancestor has started it. It is true for any other approval.
func isSameDrop(tx rules.Reader, r *store.Record, given *storev1.Consent) bool {
	ancestor := given.GetDroppedBy()
	return ancestor == "" || slices.ContainsFunc(ownership.Lineage(tx, r), func(child *store.Record) bool {
		return child.GetParent() == ancestor &&
			(child.GetDroppedByParent() || tx.ByUID(ancestor).Generation() == given.GetDroppedByGeneration())
	})
}

// FirstKept returns the first record whose data must be kept, because of its policies or because it is paused. It
// returns nil if there is none.
func FirstKept(tx rules.Reader, records []*store.Record) *store.Record {
	for _, r := range records {
		envelope, err := catalog.ParseEnvelope(r.Declared())
		// A paused resource that is being deleted does not count, since it already blocks the delete of everything that
		// it uses.
		kept := err != nil || envelope.Orphan() || pause.Covers(tx, r) && !r.Deleting()
		if kept && tx.KindOf(r).HoldsData() {
			return r
		}
	}
	return nil
}
