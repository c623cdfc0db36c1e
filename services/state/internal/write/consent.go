package write

import (
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// causeOf returns the cause of an edit.
func (e *Editor) causeOf(ed Edit) *consent.Cause {
	if ed.composed {
		return consent.ForChild(ed.parent, ed.Wanted.Key)
	}
	cause := consent.On(e.Request, ed.Wanted.Key)
	// Without pruning, only what a definition's edit deletes is limited.
	if !e.Prunes && ed.Wanted.Defines == nil {
		cause.DeleteLimit = nil
	}
	return cause
}

// addsConsent reports whether --delete-data gives a resource a consent that it may need and
// that no hold has asked for yet, even if the edit leaves its spec as it is.
func addsConsent(ed Edit) bool {
	if ed.composed || !consent.Flagged(ed.cause) || consent.AnyFlagged(ed.Live) {
		return false
	}
	if ed.Wanted.Kind.Composite() {
		return consent.Unsynced(ed.Live) && len(ed.Live.GetFamily().GetChildren()) > 0
	}
	// A restore freezes everything, so a replacement is not held until that is lifted.
	s, _ := status.Parse(ed.Live.Status()) // What cannot be read shows no drift.
	return ed.Live.GetLedger().GetRestored() && len(s.Drift) > 0
}

// noteCause records in next why it has a new generation.
func noteCause(ed Edit, next *store.Record) error {
	kind := ed.Wanted.Kind
	if kind.Composite() {
		consent.NoteComposite(next, ed.cause)
	}
	if !kind.Managed() || next.Deleting() {
		return nil
	}
	// The next pass says whether the new spec is held too.
	consent.EndHold(next)
	if next.GetConsent().GetId() == "" {
		next.Consent = nil
	}
	if !ed.Live.HasExternal() || next.GetAdopt() || addsConsent(ed) {
		consent.NoteWhole(next, ed.cause)
		return nil
	}
	return consent.NoteEdit(kind, next, ed.Live.Declared(), ed.Wanted.Spec, ed.cause)
}

// passOnConsent ties the consent of each edit to the values that it was given for, and
// passes it on to the resources that refer to what was edited.
func (e *Editor) passOnConsent(places []int) error {
	for _, i := range places {
		s := e.saved[i]
		if r := e.Tx.Get(s.key); s.renewed && r.HasExternal() && reference.MayOccurIn(r.Declared()) {
			if next := r.Clone(); consent.Pin(e.Tx.Get, next) {
				e.Tx.Put(next)
			}
		}
	}
	for _, i := range places {
		if s := e.saved[i]; s.outcome == apiv1.Outcome_OUTCOME_CONFIGURED {
			if err := graph.PassOn(e.Tx, s.was, s.cause); err != nil {
				return err
			}
		}
	}
	return nil
}

// approveHeld takes --delete-data as the approval of what is held on the resources that the
// request names, on all that they own, and on what an edit of a definition among them has caused.
func (e *Editor) approveHeld() error {
	if !consent.Flagged(e.Request) {
		return nil
	}
	named := map[string]int{}
	for i, s := range e.saved {
		if s.cause == nil {
			continue
		}
		named[s.key] = i
		// The edit has ended the hold, and the next pass may call for the same step.
		if r := e.Tx.Get(s.key); s.was.GetHold() != nil && r.GetHold() == nil && approvable(s.was.GetHold()) {
			next := r.Clone()
			next.Consent = graph.Approval(e.Tx, s.was.GetHold(), consent.ByFlag)
			e.Tx.Put(next)
		}
	}
	for _, held := range e.Tx.Holds("", 0) {
		held = e.Tx.ByUID(held.UID())
		i, covered := e.covering(named, held)
		if !covered || !approvable(held.GetHold()) {
			continue
		}
		if err := graph.Approve(e.Tx, held, e.Request, consent.ByFlag); err != nil {
			return err
		}
		if s := e.saved[i]; s.outcome == apiv1.Outcome_OUTCOME_UNCHANGED {
			s.outcome = apiv1.Outcome_OUTCOME_CONFIGURED
			e.saved[i] = s
		}
	}
	return nil
}

// approvable reports whether --delete-data is enough for a hold. It does not stand for --adopt or --max-deletes.
func approvable(hold *storev1.Hold) bool {
	return !hold.GetPastLimit() && hold.GetIntent().GetEffect() != effect.Overwrite && !hold.GetIntent().GetOverwrites()
}

// covering returns the place of the named resource whose --delete-data covers a held one.
func (e *Editor) covering(named map[string]int, held *store.Record) (place int, covered bool) {
	origin := held.GetHold().GetCause().GetKey()
	originKind, _, _ := key.Split(origin)
	byDefinition, definitionNamed := named[origin]
	// A definition approves only what it is known to have caused.
	definitionNamed = definitionNamed && !held.GetHold().GetCause().GetShared()
	for _, r := range graph.Lineage(e.Tx, held) {
		if i, ok := named[r.Key()]; ok {
			return i, true
		}
		isInstance := originKind == catalog.Definition && e.Tx.KindOf(r).Source() == origin
		if definitionNamed && isInstance && consent.Flagged(consent.ToUser(e.Request, origin, r)) {
			return byDefinition, true
		}
	}
	return 0, false
}
