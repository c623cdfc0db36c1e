package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
	"github.com/setpoint/setpoint/test/chaos/internal/link"
)

// fault is one sort of trouble. It returns once that is over, and all that it ended runs again.
type fault struct {
	name   string
	strike func(*blow, context.Context) error
}

// The faults that others refer to.
const (
	killWorker     = "kill a worker"
	stopWorker     = "stop a worker past its lease"
	rollingRestart = "rolling restart"
	failover       = "fail over to the standby"
	natsMinute     = "NATS down for a minute"
)

func faults() []fault {
	workers := func(b *blow) []*cluster.Service { return b.Workers }
	states := func(b *blow) []*cluster.Service { return b.States }
	providers := func(b *blow) []*cluster.Service { return b.Providers }
	anyProvider := func(b *blow) []*cluster.Service { return b.AllProviders() }
	all := []fault{
		{killWorker, onOne(workers, (*blow).kill)},
		{"kill a state replica", onOne(states, (*blow).kill)},
		{"kill a provider", onOne(anyProvider, (*blow).kill)},
		{stopWorker, onOne(workers, (*blow).freeze)},
		{"stop a state replica", onOne(states, (*blow).freeze)},
		{"hang a provider", onOne(anyProvider, (*blow).freeze)},
		{"crash a worker at a failpoint", onOne(workers, (*blow).trip)},
		{"crash a state replica at a failpoint", onOne(states, (*blow).trip)},
		{"crash a provider at a failpoint", onOne(providers, (*blow).trip)},
		{rollingRestart, (*blow).roll},
		{"a provider answers nonsense", (*blow).babble},
		{"shut Postgres down at once", (*blow).crashPostgres},
		{"drop Postgres's connections", (*blow).dropConnections},
		{"lose the replies to commits", (*blow).loseCommits},
		{"a long transaction", (*blow).longTransaction},
		{failover, (*blow).failOver},
		{"NATS down", func(b *blow, ctx context.Context) error { return b.natsDown(ctx, b.lasts, false) }},
		{natsMinute, func(b *blow, ctx context.Context) error { return b.natsDown(ctx, time.Minute, false) }},
		{"wipe NATS's store", func(b *blow, ctx context.Context) error { return b.natsDown(ctx, 0, true) }},
		{"lose a NATS node", onOne(func(b *blow) []*cluster.Service { return b.NATS }, (*blow).kill)},
		{"delete the streams", (*blow).deleteStreams},
		{"drop, repeat and reorder messages", func(b *blow, ctx context.Context) error {
			return b.trouble(ctx, b.links("state", "nats"), link.Trouble{Mangle: 0.6})
		}},
	}
	for _, pair := range [][2]string{{"client", "state"}, {"worker", "state"}, {"worker", "provider"}, {"worker", "nats"}, {"state", "nats"}, {"state", "postgres"}} {
		all = append(all, fault{fmt.Sprintf("partition %s from %s", pair[0], pair[1]), func(b *blow, ctx context.Context) error {
			return b.trouble(ctx, b.some(b.links(pair[0], pair[1])), link.Trouble{Hold: true})
		}}, fault{fmt.Sprintf("delay %s to %s", pair[0], pair[1]), func(b *blow, ctx context.Context) error {
			return b.trouble(ctx, b.some(b.links(pair[0], pair[1])), link.Trouble{Delay: oneOf(b.random, 20*time.Millisecond, 150*time.Millisecond, 700*time.Millisecond)})
		}})
	}
	return all
}

// blow is one occurrence of a fault.
type blow struct {
	*cluster.Cluster
	random *rand.Rand
	lasts  time.Duration
	note   func(format string, args ...any)
	// turns has a lock for each link, since it has one trouble at a time.
	turns map[string]*sync.Mutex
}

func onOne(among func(*blow) []*cluster.Service, strike func(*blow, context.Context, *cluster.Service) error) func(*blow, context.Context) error {
	return func(b *blow, ctx context.Context) error {
		s := oneOf(b.random, among(b)...)
		s.Lock()
		defer s.Unlock()
		b.note("on %s", s.Name)
		if s.Process().Exited() {
			return fmt.Errorf("%s has ended by itself; see %s", s.Name, s.Process().LogFile)
		}
		return strike(b, ctx, s)
	}
}

func (b *blow) kill(ctx context.Context, s *cluster.Service) error {
	s.Process().Kill()
	loop.Sleep(ctx, b.lasts)
	return s.Start(ctx)
}

func (b *blow) freeze(ctx context.Context, s *cluster.Service) error {
	s.Process().Signal(syscall.SIGSTOP)
	defer s.Process().Signal(syscall.SIGCONT)
	loop.Sleep(ctx, b.Lease+b.lasts)
	return nil
}

// trip has a service die at whichever failpoint it reaches some steps from now.
func (b *blow) trip(ctx context.Context, s *cluster.Service) error {
	if _, err := s.Ask(ctx, fmt.Sprint("/failpoint/", 1+b.random.IntN(12))); err != nil {
		b.note("no answer to arming: %v", err)
	}
	loop.Sleep(ctx, b.lasts)
	return recoverFromFailpoint(ctx, s, b.note)
}

// recoverFromFailpoint stops a countdown, and starts the service again if that has ended it.
func recoverFromFailpoint(ctx context.Context, s *cluster.Service, note func(string, ...any)) error {
	_, err := s.Ask(ctx, "/failpoint/0")
	if err == nil && !bytes.Contains(s.Process().Log(), []byte("\nfailpoint ")) {
		return nil
	}
	s.Process().Kill()
	name, tripped := s.AtFailpoint()
	if !tripped {
		return fmt.Errorf("%s does not answer: %w", s.Name, err)
	}
	note("%s died at %s", s.Name, name)
	return s.Start(ctx)
}

// roll restarts each service in turn, as a deployment would.
func (b *blow) roll(ctx context.Context) error {
	services := b.Services()
	for _, i := range b.random.Perm(len(services)) {
		s := services[i]
		s.Lock()
		b.note("restarting %s", s.Name)
		err := errors.Join(s.Process().Stop(), s.Start(ctx))
		if err == nil {
			err = s.Process().AwaitReady(ctx)
		}
		if s.Unlock(); err != nil {
			return err
		}
	}
	return nil
}

// links returns the names of those between two sorts of service.
func (b *blow) links(from, to string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.turns)), func(name string) bool {
		return !strings.HasPrefix(name, from) || !strings.HasSuffix(name, "-"+to)
	})
}

// some returns one of the names, or all.
func (b *blow) some(names []string) []string {
	return oneOf(b.random, names, []string{oneOf(b.random, names...)})
}

// trouble lasts for the blow. Connections then go on, or break, as after a real partition.
func (b *blow) trouble(ctx context.Context, names []string, t link.Trouble) error {
	cut := t.Detour != "" || t.Hold && b.random.IntN(2) == 0
	for _, name := range names {
		b.turns[name].Lock()
		defer b.turns[name].Unlock()
		defer b.Links[name].Set(link.Trouble{})
		if b.Links[name].Set(t); t.Detour != "" {
			b.Links[name].Cut()
		}
	}
	b.note("on %s", strings.Join(names, ", "))
	loop.Sleep(ctx, b.lasts)
	for _, name := range names {
		if cut {
			b.Links[name].Cut()
		}
	}
	return nil
}

func (b *blow) babble(ctx context.Context) error {
	listener, err := endpoint.Listen(ctx, "127.0.0.1:0", false)
	if err != nil {
		return err
	}
	server := rpc.NewServer()
	providerv1.RegisterProviderServiceServer(server, babbler{})
	var serving sync.WaitGroup
	defer serving.Wait()
	defer server.Stop()
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with Stop.
	return b.trouble(ctx, b.links("worker", "provider"), link.Trouble{Detour: listener.Addr().String()})
}

func (b *blow) loseCommits(ctx context.Context) error {
	var lost atomic.Int64
	defer func() { b.note("lost the replies to %d commits", lost.Load()) }()
	return b.trouble(ctx, b.links("state", "postgres"), link.Trouble{CutBefore: func(data []byte) bool {
		return bytes.Contains(data, []byte("C\x00\x00\x00\x0bCOMMIT\x00")) && rand.N(4) == 0 && lost.Add(1) > 0
	}})
}

func (b *blow) crashPostgres(ctx context.Context) error {
	b.Postgres.Lock()
	defer b.Postgres.Unlock()
	err := b.Postgres.Crash()
	loop.Sleep(ctx, b.lasts)
	return errors.Join(err, b.Postgres.Start(ctx))
}

func (b *blow) failOver(ctx context.Context) error {
	b.Postgres.Lock()
	defer b.Postgres.Unlock()
	promoted, err := b.Postgres.Failover(ctx, b.lasts/2)
	b.note("promoted: %t", promoted)
	return err
}

func (b *blow) dropConnections(ctx context.Context) error {
	b.Postgres.Lock()
	defer b.Postgres.Unlock()
	for end := time.Now().Add(b.lasts); time.Now().Before(end) && loop.Sleep(ctx, 300*time.Millisecond); {
		if _, err := b.Postgres.Query(ctx, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'setpoint-state'"); err != nil {
			return err
		}
	}
	return nil
}

// longTransaction holds back vacuum, as a dump or a forgotten session does.
func (b *blow) longTransaction(ctx context.Context) error {
	b.Postgres.Lock()
	defer b.Postgres.Unlock()
	conn, err := b.Postgres.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id(), count(*) FROM work, store").ReadAll()
	loop.Sleep(ctx, 3*b.lasts)
	return errors.Join(err, conn.Close(ctx))
}

func (b *blow) natsDown(ctx context.Context, lasts time.Duration, wipe bool) error {
	for _, node := range b.NATS {
		node.Lock()
		defer node.Unlock()
		node.Process().Kill()
	}
	loop.Sleep(ctx, lasts)
	var failures []error
	for _, node := range b.NATS {
		if wipe {
			failures = append(failures, os.RemoveAll(b.NATSDir(node)))
		}
		failures = append(failures, node.Start(ctx))
	}
	return errors.Join(failures...)
}

func (b *blow) deleteStreams(ctx context.Context) error {
	node := oneOf(b.random, b.NATS...)
	node.Lock()
	defer node.Unlock()
	conn, err := nats.Connect(node.Process().Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// Amid other faults, the cluster may be in no state to delete anything.
	for _, name := range []string{bus.WorkStream, bus.ChangesStream} {
		asking, cancel := context.WithTimeout(ctx, 3*time.Second)
		b.note("deleting %s gave %v", name, js.DeleteStream(asking, name))
		cancel()
	}
	return nil
}
