// Package control has the use cases of the public API: apply, delete, move, plan, approve and the rest.
//
// Each is a method of Service that takes a Caller and a request, and knows nothing of the transport that carried it.
// A transport serves them through Operations.
package control

import (
	"context"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/control/watchers"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	// largeRequestBytes is the size above which only maxValidations requests are validated at once. A parsed spec can take
	// thirty times the memory of its text.
	largeRequestBytes = 64 << 10
	maxValidations    = 2
	// maxPlans is how many plans and discoveries run at once. While it waits for providers, each keeps in memory all that
	// it has read, which may be every resource of a kind.
	maxPlans = 16
)

// Config holds the dependencies of the use cases.
type Config struct {
	Store    *store.Store
	Pipeline *write.Pipeline
	Bus      *bus.Bus
	// Workers answers the queries that need a provider.
	Workers  *queries.Hub
	Agents   *node.Agents
	Watchers *watchers.Hub
	// Authenticator signs people in and out.
	Authenticator *identity.Authenticator
	// Stopping is closed when the server shuts down, which ends the calls that are waiting.
	Stopping <-chan struct{}
}

// Service implements the use cases.
type Service struct {
	Config

	traffic              bulkDetector
	validating, planning slots
}

// New returns the Service of one replica.
func New(config Config) *Service {
	return &Service{Config: config, validating: make(slots, maxValidations), planning: make(slots, maxPlans)}
}

// slots lets a limited number of functions run at once.
type slots chan struct{}

func (s slots) run(ctx context.Context, f func() error) error {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkCount refuses a request for no resources, or for too many.
func checkCount(verb string, count int) error {
	switch {
	case count == 0:
		return fault.New(fault.Invalid, "there are no resources to %s", verb)
	case count > limits.RequestResources:
		return fault.New(fault.LimitExceeded,
			"%d resources are past the limit of 10,000 for one %s; send them in parts", count, verb)
	default:
		return nil
	}
}

func (s *Service) writer(c Caller, tx *store.Tx) *write.Writer {
	return s.Pipeline.Begin(tx, c.Principal)
}

func (s *Service) newEditor(c Caller, tx *store.Tx, resources int, request *consent.Cause) *write.Editor {
	useBulkLaneIfLarge(tx, resources)
	return s.writer(c, tx).EditFor(request)
}

// recordEvent records a routine event about r, unless r is nil.
func (s *Service) recordEvent(c Caller, tx *store.Tx, r *store.Record, reason, message string) {
	if r != nil {
		s.writer(c, tx).Event(r, reason, message)
	}
}
