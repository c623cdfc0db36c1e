// Package api serves ResourceService, the public API.
package api

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/edit"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/nodes"
	"github.com/setpoint/setpoint/services/state/internal/queries"
	"github.com/setpoint/setpoint/services/state/internal/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/sweep"
)

// Service implements apiv1.ResourceServiceServer.
type Service struct {
	apiv1.UnimplementedResourceServiceServer

	Store    *store.Store
	Key      *seal.Ring
	Schedule sweep.Schedule
	Queries  *queries.Hub
	Nodes    *nodes.Service
	// Stopping is closed when the server drains, which ends the calls that wait.
	Stopping <-chan struct{}
}

// checkCount refuses a request for no resources, or too many.
func checkCount(verb string, count int) error {
	switch {
	case count == 0:
		return fault.New(fault.Invalid, "there are no resources to %s", verb)
	case count > limits.RequestResources:
		return fault.New(fault.LimitExceeded, "%d resources are past the limit of 10,000 for one %s; send them in parts", count, verb)
	default:
		return nil
	}
}

// laneFor keeps bulk loads out of the way of people's edits.
func laneFor(resources int) workerv1.Lane {
	if resources > store.SmallOp {
		return workerv1.Lane_LANE_BULK
	}
	return workerv1.Lane_LANE_EDIT
}

func (s *Service) newEditor(tx *store.Tx, resources int) *edit.Editor {
	tx.InLane(laneFor(resources))
	return edit.New(tx, s.Key, s.Schedule)
}
