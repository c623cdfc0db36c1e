package dev

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/bootstrap"
	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/devstack/localpg"
)

const (
	maintenanceDatabase = "postgres"
	storeDatabase       = "setpoint"
)

// servers are the Postgres and NATS servers. One that did not start is nil.
type servers struct {
	store, playgroundPostgres *localpg.Server
	bus, playgroundNATS       *localnats.Server
}

func (d *instance) startServers(ctx context.Context) error {
	s := &d.servers
	group, starting := errgroup.WithContext(ctx)
	start := func(what string, do func(context.Context) error) {
		group.Go(func() error {
			if err := do(starting); err != nil {
				return fmt.Errorf("start %s: %w", what, err)
			}
			return nil
		})
	}
	start("the store", d.startStore)
	start("the playground's Postgres", d.startPlaygroundPostgres)
	start("the bus", func(ctx context.Context) error {
		return onSomePort(&d.ports.Bus, func(port int) (err error) {
			s.bus, err = d.startNATS(ctx, busDir, port, d.credentials.busToken)
			return err
		})
	})
	start("the playground's NATS", func(ctx context.Context) error {
		return onSamePort(d.folder, &d.ports.PlaygroundNATS, func(port int) (err error) {
			s.playgroundNATS, err = d.startNATS(ctx, playgroundNATSDir, port, d.credentials.playgroundNATSToken)
			return err
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	go d.watch(ctx, "the store", s.store)
	go d.watch(ctx, "the playground's Postgres", s.playgroundPostgres)
	return nil
}

func (d *instance) startNATS(ctx context.Context, dir string, port int, token string) (*localnats.Server, error) {
	return localnats.Start(ctx, localnats.Config{Dir: d.folder.path(dir), Port: port, Token: token, Log: d.log.of(dir)})
}

func (d *instance) startStore(ctx context.Context) error {
	// The only message at this level says that Postgres is being downloaded, which explains a long wait.
	log := d.log.showing(slog.LevelInfo, storeDir)
	err := onSomePort(&d.ports.Store, func(port int) (err error) {
		d.servers.store, err = localpg.Start(ctx, localpg.Config{Dir: d.folder.path(storeDir), Port: port, Log: log})
		return err
	})
	if err != nil {
		return err
	}
	return bootstrap.CreateDatabase(ctx, d.servers.store.URL(maintenanceDatabase), storeDatabase)
}

func (d *instance) startPlaygroundPostgres(ctx context.Context) error {
	err := onSamePort(d.folder, &d.ports.PlaygroundPostgres, func(port int) (err error) {
		config := localpg.Config{Dir: d.folder.path(playgroundPostgresDir), Port: port, Log: d.log.of(playgroundPostgresDir)}
		d.servers.playgroundPostgres, err = localpg.Start(ctx, config)
		return err
	})
	if err != nil {
		return err
	}
	return bootstrap.CreateLogin(ctx, d.servers.playgroundPostgres.URL(maintenanceDatabase),
		d.credentials.playgroundPassword)
}

// watch ends the run if the server exits before it.
func (d *instance) watch(ctx context.Context, what string, server *localpg.Server) {
	select {
	case <-ctx.Done():
	case <-server.Done():
		cause := server.Stop()
		if cause == nil {
			cause = fmt.Errorf("something else shut Postgres down; see %s", server.LogFile())
		}
		d.fail(fmt.Errorf("lost %s: %w; start dev again to continue", what, cause))
	}
}

func (s servers) stop() error {
	var all sync.WaitGroup
	for _, nats := range []*localnats.Server{s.bus, s.playgroundNATS} {
		if nats != nil {
			all.Go(nats.Stop)
		}
	}
	var problems [2]error
	for i, postgres := range []*localpg.Server{s.store, s.playgroundPostgres} {
		if postgres != nil {
			all.Go(func() { problems[i] = postgres.Stop() })
		}
	}
	all.Wait()
	return errors.Join(problems[:]...)
}
