// Package relay connects the store to the bus. Work that is due is announced, and each change is published, at least
// once, even after an outage of the bus.
//
// Every replica publishes the wake-ups of its own commits, scans for due work that has no wake-up, and listens for
// other replicas' commits. The change log is published by one replica at a time, which holds a lease on its cursor.
package relay

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// headPollInterval is how long a replica waits for a message about other replicas' commits before it asks the store.
	headPollInterval = 250 * time.Millisecond
	// stepTimeout bounds a call to the store or the bus.
	stepTimeout = 5 * time.Second
)

// Relay connects one replica's store to the bus.
type Relay struct {
	// ID is unique to this replica.
	ID     string
	Store  *store.Store
	Bus    *bus.Bus
	Log    *slog.Logger
	Tracer trace.Tracer
}

// Run relays until ctx ends. It keeps retrying while the store or the bus is unavailable.
func (r *Relay) Run(ctx context.Context) error {
	versions := make(chan string, 1)
	err := r.Bus.OnChanges(func(version string) {
		// Only the latest version matters.
		select {
		case <-versions:
		default:
		}
		versions <- version
	})
	if err != nil {
		return err
	}
	var loops sync.WaitGroup
	loops.Go(func() { r.announce(ctx) })
	loops.Go(func() { loop.Repeat(ctx, r.Log, "look for due work", scanInterval, (&scanner{Relay: r}).scan) })
	loops.Go(func() { r.publishChanges(ctx) })
	loops.Go(func() {
		loop.Repeat(ctx, r.Log, "follow the change log", 0,
			func(ctx context.Context) error { return r.follow(ctx, versions) })
	})
	loops.Wait()
	return nil
}

// follow wakes this replica's watches for what other replicas commit.
func (r *Relay) follow(ctx context.Context, versions <-chan string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	select {
	case version := <-versions:
		return r.Store.Advance(ctx, version)
	case <-time.After(headPollInterval):
		_, err := r.Store.Head(ctx)
		return err
	case <-ctx.Done():
		return nil
	}
}

func publishSpanOptions(stream string) []trace.SpanStartOption {
	return []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.operation.type", "send"),
		attribute.String("messaging.destination.name", stream))}
}
