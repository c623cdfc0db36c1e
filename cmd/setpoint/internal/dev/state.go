package dev

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state"
)

const restorePoll = 200 * time.Millisecond

// runState runs the state service. Unlike `serve state`, it waits for a restore instead of exiting, because the
// restore needs the store's Postgres, which runs only while dev does.
func (d *instance) runState(ctx context.Context, log *slog.Logger, tracing trace.TracerProvider) error {
	config := state.Config{
		Listener: d.api, HTTP: d.http,
		DatabaseURL: d.servers.store.URL(storeDatabase), NATSURL: d.servers.bus.URL(),
		AdminToken: d.credentials.adminToken, WorkerToken: d.credentials.workerToken,
		NotifierToken: d.credentials.notifierToken,
		SealKey:       d.credentials.sealKey, EarlierSealKeys: d.credentials.earlierSealKeys,
		Poll: d.poll, Log: log, TracerProvider: tracing,
	}
	for {
		err := state.Run(ctx, config)
		if !state.Replaced(err) {
			return err
		}
		if !d.ready.Load() {
			return fmt.Errorf("%w, which dev does if it is started with --restore", err)
		}
		log.WarnContext(ctx, "not serving until the store is restored", "error", err)
		for restored := false; !restored; {
			if !loop.Sleep(ctx, restorePoll) {
				return nil
			}
			restored, _ = state.Restored(ctx, config.DatabaseURL) // It fails while a dump is being loaded.
		}
		if config.Listener, err = endpoint.Listen(ctx, d.api.Addr().String(), d.insecure); err != nil {
			return err
		}
		if config.HTTP, err = endpoint.Listen(ctx, d.http.Addr().String(), d.insecure); err != nil {
			_ = config.Listener.Close()
			return err
		}
	}
}

func (d *instance) restoreIfAsked(ctx context.Context) error {
	if !d.restore {
		return nil
	}
	return serve.Restore(ctx, d.stdout, state.Access{
		DatabaseURL: d.servers.store.URL(storeDatabase), SealKey: d.credentials.sealKey,
		EarlierSealKeys: d.credentials.earlierSealKeys,
	})
}
