package dev

import (
	"context"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
)

// service blocks until ctx ends, and then returns nil.
type service func(ctx context.Context, log *slog.Logger, tracing trace.TracerProvider) error

// tier is a group of services that stop together. They do not use the run's context, so that tiers can be stopped
// in order.
type tier struct {
	ctx      context.Context
	cancel   context.CancelFunc
	fail     context.CancelCauseFunc
	services errgroup.Group
}

// newTier returns a tier that calls fail if a service ends before stop.
func newTier(fail context.CancelCauseFunc) *tier {
	ctx, cancel := context.WithCancel(context.Background())
	return &tier{ctx: ctx, cancel: cancel, fail: fail}
}

func (t *tier) start(name string, log *slog.Logger, run service) {
	t.services.Go(func() error {
		err := serve.Traced(t.ctx, name, log, func(tracing trace.TracerProvider) error { return run(t.ctx, log, tracing) })
		if t.ctx.Err() == nil {
			if err == nil {
				err = fmt.Errorf("run %s: it stopped unexpectedly; see %s in the data folder", name, logFile)
			}
			t.fail(err)
		}
		return err
	})
}

// stop waits for the services. It may be called again, and on a nil tier.
func (t *tier) stop() error {
	if t == nil {
		return nil
	}
	t.cancel()
	return t.services.Wait()
}
