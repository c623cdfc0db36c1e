package edit

import (
	"fmt"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// protection says why destroying r's thing under a spec needs a consent that the
// spec does not give, or returns "".
func protection(kind *kinds.Kind, r *store.Record, envelope kinds.Envelope) string {
	switch {
	case envelope.Consents() || envelope.Orphan():
		return ""
	case kind.Record.GetKind().GetHoldsData():
		return "holds data"
	case r.GetLedger().GetOrigin() == workerv1.Origin_ORIGIN_ADOPTED:
		return "was adopted"
	default:
		return ""
	}
}

// keptInside returns a violation if destroying r's thing would take along data that
// another resource's policies keep, or that a pause says to leave alone.
func keptInside(tx *store.Tx, r *store.Record) ([]fault.Violation, error) {
	inside, err := graph.Inside(tx, r)
	for _, user := range inside {
		envelope, err := kinds.ParseEnvelope(store.Declared(user))
		if err != nil {
			return nil, err
		}
		// A paused delete holds up this one by itself.
		kept := envelope.Orphan() || user.GetPaused() && !store.Deleting(user)
		if kept && graph.Kind(tx, user).Record.GetKind().GetHoldsData() {
			return []fault.Violation{{Reason: fault.Protected, Problem: fmt.Sprintf(
				"cannot be destroyed without the thing of %s, which lies inside it and is paused or to be kept; keep this one too, or change or delete that resource first",
				manifest.ShortName(user.GetResource()))}}, nil
		}
	}
	return nil, err
}

// checkContents refuses each of the records of a delete whose thing holds another's that is to be kept.
func checkContents(tx *store.Tx, records []*store.Record, refuse func(int, ...fault.Violation)) error {
	// All of a record's users are among them, so one that none uses holds nothing.
	used := map[string]bool{}
	for _, r := range records {
		for _, k := range store.ReferenceKeys(r) {
			used[k] = true
		}
	}
	for i, r := range records {
		if !graph.HasThing(r) || !used[key.Of(r.GetResource())] {
			continue
		}
		envelope, err := kinds.ParseEnvelope(store.Declared(r))
		if err != nil {
			return err
		}
		if envelope.Orphan() {
			continue
		}
		kept, err := keptInside(tx, r)
		if err != nil {
			return err
		}
		refuse(i, kept...)
	}
	return nil
}
