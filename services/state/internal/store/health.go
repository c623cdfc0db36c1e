package store

import (
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

// parsedStatus is a status without its observation, and its column conditions.
type parsedStatus struct {
	status.Status
	column string
}

// statusOf parses a status once for a batch, which holds the lock meanwhile. Many in a
// batch differ only in what was observed.
func (tx *Tx) statusOf(r *Record) parsedStatus {
	text := status.WithoutAtProvider(r.Status())
	s, parsed := tx.statuses[text]
	if parsed {
		return s
	}
	s.Status, _ = status.ParseOpen(text) // What cannot be read is not Ready.
	s.column = search.ConditionsColumn(s.Conditions)
	tx.statuses[text] = s
	return s
}

// judge returns the columns health and conditions of r, or zeros if they are those of stored and that is listed.
func (tx *Tx) judge(stored, r *Record) (apiv1.Health, string) {
	if stored != nil && !stored.GetStatusUnindexed() && stored.Status() == r.Status() && stored.Generation() == r.Generation() && stored.Deleting() == r.Deleting() {
		return apiv1.Health_HEALTH_UNSPECIFIED, ""
	}
	s := tx.statusOf(r)
	return health.FromStatus(r.Meta(), s.Status), s.column
}

// readyIn returns how many seconds r took to become Ready, or -1 unless this batch has seen it do so.
func (tx *Tx) readyIn(stored, r *Record) float32 {
	if r.GetReadyGeneration() == stored.GetReadyGeneration() || r.GetReadyGeneration() != r.Generation() {
		return -1
	}
	return float32(max(tx.Now().Sub(r.GetAuthorship().GetTime().AsTime()), 0).Seconds())
}
