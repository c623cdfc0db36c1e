package graph

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Subject returns what package consent needs to know of a resource.
func Subject(tx *store.Tx, r *store.Record) consent.Subject {
	return consent.Subject{Record: r, Traits: tx.KindOf(r).Traits(), Adopts: r.GetAdopt() || NamedToAdopt(tx, r)}
}

// Authorize is the one check before an external write. R has the ledger from before the write,
// and has yet to be Put. If the write may go ahead, it uses the consent up, writes the audit
// entry and returns nil. Otherwise it holds the step in r, and returns the hold.
func Authorize(tx *store.Tx, r *store.Record, intent *workerv1.Intent) (*storev1.Hold, error) {
	verdict := consent.Judge(tx.Get, Subject(tx, r), intent)
	given := r.GetConsent()
	if Approved(r, intent) {
		verdict.Cause, verdict.Source = cmp.Or(given.GetCause(), verdict.Cause), given.GetSource()
	} else {
		given = nil
		if hold, err := holdFor(tx, r, intent, verdict); hold != nil || err != nil {
			if hold != nil && r.GetHold().GetDroppedBy() == "" {
				SetHold(tx, r, hold)
			}
			return cmp.Or(r.GetHold(), hold), err
		}
	}
	consent.EndHold(r)
	// The users of r take the cause of their own changes from here. Its authorship has an edit of its own.
	if cause := verdict.Cause; cause.GetThrough() != "" || cause.GetActor() == "" {
		r.WriteCause = consent.WithoutConsent(cause)
		r.WriteCause.Time = cmp.Or(cause.GetTime(), timestamppb.New(tx.Now()))
	}
	if intent.GetId() == "" || given.GetMarked() {
		return nil, nil
	}
	consent.Use(r)
	r.Consent = &storev1.Consent{
		Effect: intent.GetEffect(), Id: intent.GetId(), Paths: intent.GetPaths(), Source: verdict.Source, Cause: verdict.Cause, Marked: true,
	}
	detail := "loses " + intent.GetLoss() + "; caused by " + consent.Describe(verdict.Cause)
	if verdict.Needed || given != nil {
		detail += "; consent: " + verdict.Source
	}
	tx.AuditStep(effect.Name(intent.GetEffect()), r, verdict.Cause, detail)
	return nil, nil
}

// Approved reports whether r has consent for exactly the write of an intent.
func Approved(r *store.Record, intent *workerv1.Intent) bool {
	given := r.GetConsent()
	return given != nil && given.GetEffect() == intent.GetEffect() && (given.GetId() == intent.GetId() || given.GetId() == "")
}

// holdFor returns the hold for a write that no one has approved, or nil if it needs none. It
// counts a delete that may go ahead against its request's limit.
func holdFor(tx *store.Tx, r *store.Record, intent *workerv1.Intent, verdict consent.Verdict) (*storev1.Hold, error) {
	hold, held := &storev1.Hold{Intent: intent, Cause: verdict.Cause}, verdict.Refused()
	if verdict.Needed && intent.GetEffect() == effect.Replace {
		inside, err := Inside(tx, r)
		if err != nil {
			return nil, err
		}
		if len(inside) > 0 {
			hold.Intent = intent.CloneVT()
			hold.Intent.Loss += ", with " + NameWithin(r, inside)
		}
		// Consent that came with a request was not given for what another resource is to keep.
		held = held || FirstKept(tx, inside) != nil
	}
	if !held && intent.GetEffect() == effect.Delete && consent.Limited(verdict.Cause) {
		hold.PastLimit = r.GetHold().GetPastLimit() || !tx.CountDeletes(verdict.Cause.GetDeleteLimit(), 1)
		held = hold.GetPastLimit()
	}
	if !held {
		return nil, nil
	}
	return hold, nil
}

// FirstKept returns the first of the records that holds data which its policies keep, or
// which a pause says to leave alone, or nil.
func FirstKept(tx *store.Tx, records []*store.Record) *store.Record {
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

// authorizeRemoval judges the delete of a child that has no external resource and so meets
// no Mark, such as a Secret. It reports whether the record may go.
func authorizeRemoval(tx *store.Tx, r *store.Record) (bool, error) {
	kind := tx.KindOf(r)
	if !consent.Limited(r.GetDeletion()) || kind.Managed() || kind.Composite() || kind.Name == catalog.Pod {
		return true, nil
	}
	next := r.Clone()
	intent := &workerv1.Intent{Effect: effect.Delete, Id: effect.ID(effect.Delete, nil), Loss: r.ShortName()}
	hold, err := Authorize(tx, next, intent)
	if hold != nil {
		tx.Put(next)
	}
	return hold == nil, err
}

// PassOn notes a change with --delete-data on the resources whose references it gives new
// values. Was is the changed resource as it was before. A change without consent is left
// to inputs.Propagate, which looks at the users of a whole batch at once.
func PassOn(tx *store.Tx, was *store.Record, cause *consent.Cause) error {
	if was == nil || !consent.Flagged(cause) {
		return nil
	}
	k := was.Key()
	renewal := NewValue(tx, was)
	for _, user := range tx.Users([]string{k}, store.Filter{Live: true})[k] {
		if !tx.KindOf(user).Managed() || !user.HasExternal() {
			continue
		}
		fields := consent.Affected(tx.Get, user, was)
		if len(fields) == 0 {
			continue
		}
		// A new generation keeps a pass that has the old values from counting as this change's.
		err := renewal.Renew(user, func(next *store.Record) {
			if consent.NotePassedOn(next, fields, consent.ToUser(cause, k, next)) {
				consent.Pin(tx.Get, next)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
