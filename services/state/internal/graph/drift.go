package graph

import (
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const hintsPrefix = "hints/"

// Place puts a managed resource, which has yet to be Put, in the sweep that it belongs to.
func Place(tx *store.Tx, schedule sweep.Schedule, r *store.Record) {
	if id := SweepOf(tx, r); id != r.GetSweep() {
		r.Sweep = id
		tx.NeedSweep(id, schedule.Next(id, tx.Kinds(), tx.Now()))
	}
}

// SweepOf returns the id of the sweep that a managed resource belongs to.
func SweepOf(tx *store.Tx, r *store.Record) string {
	limited := ""
	if config := tx.Get(r.ConfigKey()); config.GetRateLimit() != nil {
		limited = config.UID()
	}
	return sweep.ID(r.KindName(), r.Meta().GetAnnotations()[manifest.PollInterval], r.UID(), limited)
}

// WakeHints opens the stream of hints for r anew, if r is the ProviderConfig of a
// provider that has one.
func WakeHints(tx *store.Tx, r *store.Record) {
	if tx.KindOf(r).Record.GetWatches() {
		tx.Wake(hintsPrefix+r.UID(), workerv1.Lane_LANE_RETRY)
	}
}

// HintedConfig returns the UID of the ProviderConfig whose hints a work id names, if it does.
func HintedConfig(id string) (string, bool) { return strings.CutPrefix(id, hintsPrefix) }
