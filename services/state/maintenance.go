package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/migrations"
	"github.com/setpoint/setpoint/services/state/internal/control/rekey"
	"github.com/setpoint/setpoint/services/state/internal/control/restore"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Access is what a maintenance command needs to open the store directly. The fields are as in Config.
type Access struct {
	DatabaseURL     string
	SealKey         string
	EarlierSealKeys []string
}

// RestoreReport says what Restore found.
type RestoreReport = restore.Report

// Restore makes a database that was loaded from a backup safe to serve, and leaves it frozen.
func Restore(ctx context.Context, a Access) (report RestoreReport, err error) {
	err = a.open(ctx, store.Options{Restoring: true}, func(s *store.Store, pipeline *write.Pipeline) (err error) {
		report, err = restore.Run(ctx, s, pipeline)
		return err
	})
	if err != nil {
		return report, fmt.Errorf("restore: %w", err)
	}
	return report, nil
}

// RotateKey encrypts every sealed value with a.SealKey, and returns how many were encrypted with another key.
func RotateKey(ctx context.Context, a Access) (count int, err error) {
	err = a.open(ctx, store.Options{}, func(s *store.Store, pipeline *write.Pipeline) (err error) {
		count, err = rekey.Run(ctx, s, pipeline)
		return err
	})
	if err != nil {
		return count, fmt.Errorf("rotate the sealing key: %w", err)
	}
	return count, nil
}

// Replaced reports whether Run returned err because its store needs a restore, or was restored while it ran.
func Replaced(err error) bool {
	_, replaced := errors.AsType[*store.ReplacedError](err)
	return replaced
}

// Restored reports whether a database holds a store that needs no restore.
func Restored(ctx context.Context, databaseURL string) (bool, error) {
	return store.Restored(ctx, databaseURL)
}

// open migrates and opens the store, and runs its writer until use returns.
func (a Access) open(
	ctx context.Context, options store.Options, use func(*store.Store, *write.Pipeline) error,
) (err error) {
	if options.Keys, err = seal.NewRing(a.SealKey, a.EarlierSealKeys...); err != nil {
		return err
	}
	if err := migrations.UpExisting(ctx, a.DatabaseURL); err != nil {
		return err
	}
	options.URL = a.DatabaseURL
	options.Log = slog.New(slog.DiscardHandler)
	options.Tracer = noop.NewTracerProvider().Tracer(telemetry.Scope)
	pipeline := newPipeline(options.Keys, 0)
	options.Builtins = write.Builtins(pipeline.Strategies)
	s, err := store.Open(ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	writing, stop := context.WithCancel(ctx)
	var writer errgroup.Group
	writer.Go(func() error { return s.Run(writing) })
	err = use(s, pipeline)
	stop()
	return errors.Join(err, writer.Wait())
}
