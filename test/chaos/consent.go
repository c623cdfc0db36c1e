package main

import (
	"context"
	"errors"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
	"github.com/setpoint/setpoint/test/model/oracle"
	"github.com/setpoint/setpoint/test/model/workload"
)

const (
	// modelLatency makes writes slow enough for a fault to hit one.
	modelLatency = 50 * time.Millisecond
	// modelPause lets some edits take effect before the next one is made.
	modelPause = 120 * time.Millisecond
)

// startModel declares the model test's resources and composites, in a namespace of their own.
func (r *run) startModel(ctx context.Context, seed uint64, attempt time.Duration) (*workload.Run, error) {
	u, err := r.newUser(ctx, "client-model", 0, attempt)
	if err != nil {
		return nil, err
	}
	return workload.Start(ctx, workload.Env{
		Client: u.Client, Retry: u.retry, World: r.World, Journal: r.Journal(), Timeout: r.timeout, Latency: modelLatency,
		Log: func(format string, args ...any) { r.timeline.Printf("model: "+format, args...) },
	}, seed)
}

// editData takes the model's random steps until stop ends. Ctx bounds the last of them.
func editData(ctx, stop context.Context, model *workload.Run) error {
	for loop.Sleep(stop, modelPause) {
		if err := model.Step(ctx); err != nil {
			return asViolation(err)
		}
	}
	return nil
}

// finishModel waits until each step has been taken or is held, and then approves the rest.
func (r *run) finishModel(ctx context.Context, model *workload.Run) error {
	err := model.Settle(ctx)
	if err == nil {
		err = model.ApproveAll(ctx)
	}
	r.stats.destructive = model.Counts().Destructive()
	r.stats.holds = model.Counts().Holds()
	return asViolation(err)
}

// asViolation converts an error of the oracle to the promise that it breaks.
func asViolation(err error) error {
	switch {
	case errors.Is(err, oracle.ErrNoConsent), errors.Is(err, oracle.ErrNoAudit):
		return judge.Broken(judge.Consented, "%v", err)
	case errors.Is(err, oracle.ErrNotDone), errors.Is(err, oracle.ErrStaleHold):
		return judge.Broken(judge.Converges, "%v", err)
	default:
		return err
	}
}
