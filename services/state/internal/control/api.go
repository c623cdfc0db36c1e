// Package control serves ResourceService, the public API.
package control

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/control/watchers"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/nodes"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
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
	Watches  *watchers.Room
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

func (s *Service) newEditor(ctx context.Context, tx *store.Tx, resources int, request *consent.Cause) *write.Editor {
	sizeLane(tx, resources)
	e := write.New(tx, s.Key, s.Schedule)
	e.Permit, e.Request, e.Why = rules(ctx, tx).Edit, request, request.GetAction()
	return e
}

// rules returns those for the call's caller.
func rules(ctx context.Context, tx *store.Tx) access.Rules {
	return access.Rules{Caller: identity.From(ctx), Tx: tx}
}

// onBehalf puts what an operation does down to the call's caller.
func onBehalf(ctx context.Context, op store.Op) store.Op {
	c := identity.From(ctx)
	op.Actor, op.Method = c.GetName(), c.Method
	return op
}

// causeOf returns the cause of all that a call leads to. The action is for people.
func causeOf(ctx context.Context, tx *store.Tx, sort storev1.CauseType, action string, deleteData bool) *consent.Cause {
	c := identity.From(ctx)
	cause := &consent.Cause{Type: sort, Actor: c.GetName(), Method: c.Method, Action: action, Time: timestamppb.New(tx.Now())}
	if deleteData {
		cause.DeleteData = &storev1.Reach{Namespaces: c.Namespaces(), Kinds: c.GetKinds()}
	}
	return cause
}

// editCause is causeOf for a request that edits specs. One of those may be a definition's, so it has a limit on deletes.
func editCause(ctx context.Context, tx *store.Tx, sort storev1.CauseType, action string, deleteData bool) *consent.Cause {
	cause := causeOf(ctx, tx, sort, action, deleteData)
	cause.DeleteLimit = &storev1.DeleteLimit{Id: uuid.NewString(), Max: defaultMaxDeletes}
	return cause
}
