// Package loop runs the background loops of a service.
package loop

import (
	"context"
	"log/slog"
	"time"

	"github.com/setpoint/setpoint/internal/platform/secure"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Repeat calls step until ctx ends, pausing between calls, and logs each Outage.
func Repeat(ctx context.Context, log *slog.Logger, what string, pause time.Duration, step func(context.Context) error) {
	const pauseAfterError = 200 * time.Millisecond
	for outage := (Outage{Log: log, What: what}); ctx.Err() == nil; {
		err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		outage.Note(ctx, err)
		if err != nil {
			Sleep(ctx, max(pause, pauseAfterError))
		} else if pause > 0 {
			Sleep(ctx, pause)
		}
	}
}

// Outage logs a series of failures only when it starts, when it turns out to be a TLS mismatch, and when it ends.
type Outage struct {
	Log *slog.Logger
	// What is the action that failed. It follows "cannot" in the log.
	What string

	failing  bool
	mismatch string
}

// Note records the result of an attempt.
func (o *Outage) Note(ctx context.Context, err error) {
	switch mismatch := secure.Mismatch(err); {
	case mismatch != "" && mismatch != o.mismatch:
		o.Log.WarnContext(ctx, "cannot "+o.What+"; trying again", "error", mismatch)
		o.mismatch = mismatch
	case err != nil && !o.failing:
		o.Log.WarnContext(ctx, "cannot "+o.What+"; trying again", "error", err)
	case err == nil && o.failing:
		o.Log.InfoContext(ctx, "can "+o.What+" again")
		o.mismatch = ""
	}
	o.failing = err != nil
}
