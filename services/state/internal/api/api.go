// Package api serves ResourceService, the public API.
package api

import (
	"context"

	"github.com/setpoint/setpoint/internal/bus"
	"github.com/setpoint/setpoint/internal/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/access"
	"github.com/setpoint/setpoint/services/state/internal/auth"
	"github.com/setpoint/setpoint/services/state/internal/edit"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/nodes"
	"github.com/setpoint/setpoint/services/state/internal/queries"
	"github.com/setpoint/setpoint/services/state/internal/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/sweep"
	"github.com/setpoint/setpoint/services/state/internal/waiting"
)

// Service implements apiv1.ResourceServiceServer.
type Service struct {
	apiv1.UnimplementedResourceServiceServer

	Store    *store.Store
	Bus      *bus.Bus
	Key      *seal.Ring
	Schedule sweep.Schedule
	Queries  *queries.Hub
	Nodes    *nodes.Service
	Watches  *waiting.Room
	// Stopping is closed when the server drains, which ends the calls that wait.
	Stopping <-chan struct{}

	pace pace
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

func (s *Service) newEditor(ctx context.Context, tx *store.Tx, resources int) *edit.Editor {
	sizeLane(tx, resources)
	e := edit.New(tx, s.Key, s.Schedule)
	e.Permit = rules(ctx, tx).Edit
	return e
}

// rules returns those for the call's caller.
func rules(ctx context.Context, tx *store.Tx) access.Rules {
	return access.Rules{Caller: auth.From(ctx), Tx: tx}
}

// onBehalf puts what an operation does down to the call's caller.
func onBehalf(ctx context.Context, op store.Op) store.Op {
	c := auth.From(ctx)
	op.Actor, op.Method = c.GetName(), c.Method
	return op
}
