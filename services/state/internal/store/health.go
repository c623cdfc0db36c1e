package store

import (
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

// parsedStatus is a status without atProvider, together with the value of the conditions column.
type parsedStatus struct {
	status.Status
	column string
}

// statusOf parses r's status. The result is cached for the batch, because the batch holds the lock meanwhile and
// many of its statuses differ only in atProvider.
func (tx *Tx) statusOf(r *Record) parsedStatus {
	text := status.WithoutAtProvider(r.Status())
	s, parsed := tx.statuses[text]
	if parsed {
		return s
	}
	s.Status, _ = status.ParseOpen(text) // A status that cannot be parsed is not Ready.
	s.column = search.ConditionsColumn(s.Conditions)
	tx.statuses[text] = s
	return s
}

// healthColumns returns the health and conditions columns of r. It returns zero values if they have not changed
// since stored and are already in the search index.
func (tx *Tx) healthColumns(stored, r *Record) (apiv1.Health, string) {
	unchanged := stored != nil && stored.Status() == r.Status() &&
		stored.Generation() == r.Generation() && stored.Deleting() == r.Deleting()
	if unchanged && !stored.GetStatusUnindexed() {
		return apiv1.Health_HEALTH_UNSPECIFIED, ""
	}
	s := tx.statusOf(r)
	return health.FromStatus(r.Meta(), s.Status), s.column
}

// readyIn returns how many seconds r took to become Ready, or -1 if it did not become Ready in this batch.
func (tx *Tx) readyIn(stored, r *Record) float32 {
	if r.GetReadyGeneration() == stored.GetReadyGeneration() || r.GetReadyGeneration() != r.Generation() {
		return -1
	}
	return float32(max(tx.Now().Sub(r.GetAuthorship().GetTime().AsTime()), 0).Seconds())
}
