package conditions

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ShowStored sets the status of a resource that is Ready as soon as it is stored, such as a Secret. The caller
// stores r.
func ShowStored(tx rules.Reader, r *store.Record) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Keys = slices.Sorted(maps.Keys(r.GetValueGenerations()))
	if !r.Deleting() {
		s.Remove(status.Synced)
		s.Set(status.Condition{
			Type: status.Ready, Status: status.True, Reason: status.Available,
			ObservedGeneration: r.Generation(),
		}, tx.Now())
	}
	r.Resource.Status = s.String()
	return nil
}
