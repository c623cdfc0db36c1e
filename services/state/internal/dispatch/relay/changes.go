package relay

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	leaseDuration = 3 * time.Second
	// renewInterval is how long the holder of the lease publishes between renewals.
	renewInterval = time.Second
	// publishPause is the pause after publishing, in which changes collect for the next message. It is longer during bulk
	// traffic.
	publishPause     = 5 * time.Millisecond
	bulkPublishPause = 20 * time.Millisecond
)

// publisher publishes each change at least once. After a crash, the next holder of the lease repeats what was sent
// since the last renewal.
type publisher struct {
	*Relay
	published int64
}

func (r *Relay) publishChanges(ctx context.Context) {
	p := &publisher{Relay: r}
	loop.Repeat(ctx, r.Log, "publish changes", 0, p.publishUntilRenewal)

	// Releasing the lease lets another replica take over without waiting for it to expire.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _, _ = r.Store.LeaseRelay(ctx, r.ID, 0, p.published)
}

func (p *publisher) publishUntilRenewal(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := p.Bus.OpenChanges(ctx); err != nil {
		return err
	}
	published, held, err := p.Store.LeaseRelay(ctx, p.ID, leaseDuration, p.published)
	if err != nil {
		return err
	}
	if !held {
		loop.Sleep(ctx, renewInterval)
		return nil
	}
	p.published = published
	for end := time.Now().Add(renewInterval); time.Now().Before(end) && ctx.Err() == nil; {
		if err := p.publishNext(ctx, end); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) publishNext(ctx context.Context, end time.Time) error {
	changes, advanced, err := p.Store.ChangesAfter(ctx, p.published)
	if fault.Is(err, fault.CursorExpired) {
		oldest, err := p.Store.Oldest(ctx)
		if err == nil {
			p.Log.WarnContext(ctx, "changes were pruned before they could be published", "count", oldest-p.published)
			p.published = oldest
		}
		return err
	}
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		select {
		case <-advanced:
		case <-time.After(time.Until(end)):
		case <-ctx.Done():
		}
		return nil
	}
	for part := range slices.Chunk(changes, bus.ChangesPerMessage) {
		if err := p.publish(ctx, part); err != nil {
			return err
		}
		failpoint.Hit("state/after-publish")
		p.published = part[len(part)-1].Revision
	}
	if len(changes) > store.SmallOp {
		loop.Sleep(ctx, bulkPublishPause)
	} else {
		loop.Sleep(ctx, publishPause)
	}
	return nil
}

func (p *publisher) publish(ctx context.Context, changes []store.Change) error {
	messages := make([]bus.Change, len(changes))
	spans := make([]trace.Span, len(changes))
	options := publishSpanOptions(bus.ChangesStream)
	for i, c := range changes {
		var traced context.Context
		traced, spans[i] = telemetry.Continue(ctx, p.Tracer, c.GetTraceparent(),
			"relay publish "+bus.ChangesStream, options...)
		meta := c.GetResource().GetMetadata()
		messages[i] = bus.Change{
			Epoch:           p.Store.Epoch(),
			ResourceVersion: meta.GetResourceVersion(),
			Type:            strings.TrimPrefix(c.GetType().String(), "CHANGE_TYPE_"),
			UID:             meta.GetUid(),
			Traceparent:     telemetry.Traceparent(traced),
		}
		messages[i].Kind, messages[i].Namespace, messages[i].Name = key.Split(c.Key)
	}
	err := p.Bus.PublishChanges(ctx, messages)
	for _, span := range spans {
		span.RecordError(err)
		span.End()
	}
	return err
}
