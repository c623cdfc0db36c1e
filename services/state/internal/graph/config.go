package graph

import (
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ShowConnection stores on a ProviderConfig, which may be nil, why a pass could not connect through it.
// With no problem, it ends that error. It wakes no user, since each retries by itself.
func ShowConnection(tx *store.Tx, config *store.Record, problem string) error {
	if config == nil || config.Deleting() || problem == "" && !Unreachable(config) {
		return nil
	}
	next := config.Clone()
	if err := ShowStored(tx, next); err != nil || problem == "" {
		tx.Put(next)
		return err
	}
	s, err := status.Parse(config.Status())
	if err != nil {
		return err
	}
	failed := status.Condition{Status: status.False, Message: problem, ObservedGeneration: config.Generation()}
	failed.Type, failed.Reason = status.Synced, status.ReconcileError
	s.Set(failed, tx.Now())
	failed.Type, failed.Reason = status.Ready, status.Unavailable
	s.Set(failed, tx.Now())
	if !Unreachable(config) {
		tx.Record(store.Event{
			Key: config.Key(), UID: config.UID(),
			Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: "CannotConnect", Message: problem,
		})
	}
	next.Resource.Status = s.String()
	tx.Put(next)
	return nil
}

// Unreachable reports whether a ProviderConfig shows that it leads to no connection. Every
// report asks, so the status is not parsed: a config has this reason for nothing else.
func Unreachable(config *store.Record) bool {
	return strings.Contains(config.Status(), status.ReconcileError)
}
