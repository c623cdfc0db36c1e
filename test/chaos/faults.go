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
	"github.com/setpoint/setpoint/internal/testkit/link"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
)

// fault is one type of failure. Its inject function returns once the failure is over and all that it stopped is
// running again.
type fault struct {
	name   string
	inject func(*injection, context.Context) error
}

// The faults that others refer to.
const (
	killWorker     = "kill a worker"
	stopWorker     = "stop a worker past its lease"
	rollingRestart = "rolling restart"
	failover       = "fail over to the standby"
	stalledCommit  = "cut a replica off in the middle of a commit"
	natsMinute     = "NATS down for a minute"
)

func faults() []fault {
	workers := func(in *injection) []*cluster.Service { return in.Workers }
	states := func(in *injection) []*cluster.Service { return in.States }
	providers := func(in *injection) []*cluster.Service { return in.Providers }
	anyProvider := func(in *injection) []*cluster.Service { return in.AllProviders() }
	all := []fault{
		{killWorker, onOne(workers, (*injection).kill)},
		{"kill a state replica", onOne(states, (*injection).kill)},
		{"kill a provider", onOne(anyProvider, (*injection).kill)},
		{stopWorker, onOne(workers, (*injection).suspend)},
		{"stop a state replica", onOne(states, (*injection).suspend)},
		{"hang a provider", onOne(anyProvider, (*injection).suspend)},
		{"crash a worker at a failpoint", onOne(workers, (*injection).crashAtFailpoint)},
		{"crash a state replica at a failpoint", onOne(states, (*injection).crashAtFailpoint)},
		{"crash a provider at a failpoint", onOne(providers, (*injection).crashAtFailpoint)},
		{rollingRestart, (*injection).restartAll},
		{"a provider answers nonsense", (*injection).serveGarbage},
		{"shut Postgres down at once", (*injection).crashPostgres},
		{"drop Postgres's connections", (*injection).dropConnections},
		{"lose the replies to commits", (*injection).loseCommits},
		{stalledCommit, (*injection).stallCommit},
		{"a long transaction", (*injection).longTransaction},
		{failover, (*injection).failOver},
		{"NATS down", func(in *injection, ctx context.Context) error { return in.natsDown(ctx, in.duration, false) }},
		{natsMinute, func(in *injection, ctx context.Context) error { return in.natsDown(ctx, time.Minute, false) }},
		{"wipe NATS's store", func(in *injection, ctx context.Context) error { return in.natsDown(ctx, 0, true) }},
		{"lose a NATS node", onOne(func(in *injection) []*cluster.Service { return in.NATS }, (*injection).kill)},
		{"delete the streams", (*injection).deleteStreams},
		{"drop, repeat and reorder messages", func(in *injection, ctx context.Context) error {
			return in.disruptLinks(ctx, in.links("state", "nats"), link.Fault{Mangle: 0.6})
		}},
	}
	for _, pair := range [][2]string{
		{"client", "state"}, {"worker", "state"}, {"worker", "provider"},
		{"worker", "nats"}, {"state", "nats"}, {"state", "postgres"},
	} {
		all = append(all,
			fault{fmt.Sprintf("partition %s from %s", pair[0], pair[1]), func(in *injection, ctx context.Context) error {
				return in.disruptLinks(ctx, in.some(in.links(pair[0], pair[1])), link.Fault{Hold: true})
			}}, fault{fmt.Sprintf("delay %s to %s", pair[0], pair[1]), func(in *injection, ctx context.Context) error {
				return in.disruptLinks(ctx, in.some(in.links(pair[0], pair[1])),
					link.Fault{Delay: oneOf(in.random, 20*time.Millisecond, 150*time.Millisecond, 700*time.Millisecond)})
			}})
	}
	return all
}

// injection is one occurrence of a fault.
type injection struct {
	*cluster.Cluster
	random   *rand.Rand
	duration time.Duration
	note     func(format string, args ...any)
	// linkLocks has a lock for each link, since a link can have only one fault at a time.
	linkLocks map[string]*sync.Mutex
	// alone says that no fault of another type is injected meanwhile.
	alone bool
}

func onOne(
	among func(*injection) []*cluster.Service, inject func(*injection, context.Context, *cluster.Service) error,
) func(*injection, context.Context) error {
	return func(in *injection, ctx context.Context) error {
		s := oneOf(in.random, among(in)...)
		s.Lock()
		defer s.Unlock()
		in.note("on %s", s.Name)
		if s.Process().Exited() {
			return fmt.Errorf("%s has exited unexpectedly; see %s", s.Name, s.Process().LogFile)
		}
		return inject(in, ctx, s)
	}
}

func (in *injection) kill(ctx context.Context, s *cluster.Service) error {
	s.Process().Kill()
	loop.Sleep(ctx, in.duration)
	return s.Start(ctx)
}

func (in *injection) suspend(ctx context.Context, s *cluster.Service) error {
	s.Process().Signal(syscall.SIGSTOP)
	defer s.Process().Signal(syscall.SIGCONT)
	loop.Sleep(ctx, in.Lease+in.duration)
	return nil
}

// crashAtFailpoint makes a service crash after it has passed a random number of failpoints.
func (in *injection) crashAtFailpoint(ctx context.Context, s *cluster.Service) error {
	if _, err := s.Ask(ctx, fmt.Sprint("/failpoint/", 1+in.random.IntN(12))); err != nil {
		in.note("could not arm the failpoint: %v", err)
	}
	loop.Sleep(ctx, in.duration)
	return recoverFromFailpoint(ctx, s, in.note)
}

// recoverFromFailpoint disarms the failpoint counter, and restarts the service if it has crashed.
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
func (in *injection) restartAll(ctx context.Context) error {
	services := in.Services()
	for _, i := range in.random.Perm(len(services)) {
		s := services[i]
		s.Lock()
		in.note("restarting %s", s.Name)
		err := errors.Join(s.Process().Stop(), s.Start(ctx))
		if err == nil {
			err = s.Process().AwaitReady(ctx)
		}
		s.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// links returns the names of the links between two types of service.
func (in *injection) links(from, to string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(in.linkLocks)), func(name string) bool {
		return !strings.HasPrefix(name, from) || !strings.HasSuffix(name, "-"+to)
	})
}

// some returns one of the names, or all.
func (in *injection) some(names []string) []string {
	return oneOf(in.random, names, []string{oneOf(in.random, names...)})
}

// disruptLinks applies a fault to the links for the duration of the injection. Afterwards, connections either continue
// or break, as after a real partition.
func (in *injection) disruptLinks(ctx context.Context, names []string, t link.Fault) error {
	cut := t.Redirect != "" || t.Hold && in.random.IntN(2) == 0
	for _, name := range names {
		in.linkLocks[name].Lock()
		defer in.linkLocks[name].Unlock()
		defer in.Links[name].Set(link.Fault{})
		in.Links[name].Set(t)
		if t.Redirect != "" {
			in.Links[name].Cut()
		}
	}
	in.note("on %s", strings.Join(names, ", "))
	loop.Sleep(ctx, in.duration)
	for _, name := range names {
		if cut {
			in.Links[name].Cut()
		}
	}
	return nil
}

func (in *injection) serveGarbage(ctx context.Context) error {
	listener, err := endpoint.Listen(ctx, "127.0.0.1:0", false)
	if err != nil {
		return err
	}
	server := rpc.NewServer()
	providerv1.RegisterProviderServiceServer(server, garbageProvider{})
	var serving sync.WaitGroup
	defer serving.Wait()
	defer server.Stop()
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with Stop.
	return in.disruptLinks(ctx, in.links("worker", "provider"), link.Fault{Redirect: listener.Addr().String()})
}

func (in *injection) loseCommits(ctx context.Context) error {
	var lost atomic.Int64
	defer func() { in.note("lost the replies to %d commits", lost.Load()) }()
	return in.disruptLinks(ctx, in.links("state", "postgres"), link.Fault{CutBefore: func(data []byte) bool {
		return bytes.Contains(data, []byte("C\x00\x00\x00\x0bCOMMIT\x00")) && rand.N(4) == 0 && lost.Add(1) > 0
	}})
}

const (
	// lockLimit is how long a replica that was cut off may keep the store's lock.
	lockLimit = 10 * time.Second
	// commitBytes is less than a commit sends, and more than nearly any query does.
	commitBytes = 1500
)

// stallCommit stops one commit at a random byte, without closing its connection. Unless other faults may be keeping
// both replicas from it, the store's lock must be free again in time.
func (in *injection) stallCommit(ctx context.Context) error {
	in.Postgres.Lock()
	defer in.Postgres.Unlock()
	name := oneOf(in.random, in.links("state", "postgres")...)
	in.linkLocks[name].Lock()
	defer in.linkLocks[name].Unlock()
	defer in.Links[name].Cut()
	defer in.Links[name].Set(link.Fault{})
	waiting, stalled := context.WithTimeout(ctx, in.duration)
	defer stalled()
	share := in.random.Float64()
	in.Links[name].Set(link.Fault{StallAfter: func(data []byte) int {
		if waiting.Err() != nil || len(data) < commitBytes {
			return len(data)
		}
		defer stalled()
		return int(share * float64(len(data)))
	}})
	<-waiting.Done()
	began := time.Now()
	_, err := in.Postgres.Query(ctx,
		fmt.Sprintf("SET lock_timeout = %d; SELECT revision FROM store FOR UPDATE", lockLimit.Milliseconds()))
	in.note("on %s, the lock was free after %s, or else: %v", name, time.Since(began).Round(time.Millisecond), err)
	if err != nil && in.alone {
		return fmt.Errorf("the store's lock was not freed: %w", err)
	}
	return nil
}

func (in *injection) crashPostgres(ctx context.Context) error {
	in.Postgres.Lock()
	defer in.Postgres.Unlock()
	err := in.Postgres.Crash()
	loop.Sleep(ctx, in.duration)
	return errors.Join(err, in.Postgres.Start(ctx))
}

func (in *injection) failOver(ctx context.Context) error {
	in.Postgres.Lock()
	defer in.Postgres.Unlock()
	promoted, err := in.Postgres.Failover(ctx, in.duration/2)
	in.note("promoted: %t", promoted)
	return err
}

func (in *injection) dropConnections(ctx context.Context) error {
	in.Postgres.Lock()
	defer in.Postgres.Unlock()
	for end := time.Now().Add(in.duration); time.Now().Before(end) && loop.Sleep(ctx, 300*time.Millisecond); {
		if _, err := in.Postgres.Query(ctx,
			"SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'setpoint-state'"); err !=
			nil {
			return err
		}
	}
	return nil
}

// longTransaction holds back vacuum, as a dump or a forgotten session does.
func (in *injection) longTransaction(ctx context.Context) error {
	in.Postgres.Lock()
	defer in.Postgres.Unlock()
	conn, err := in.Postgres.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx,
		"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id(), count(*) FROM work, store").ReadAll()
	loop.Sleep(ctx, 3*in.duration)
	return errors.Join(err, conn.Close(ctx))
}

func (in *injection) natsDown(ctx context.Context, duration time.Duration, wipe bool) error {
	for _, node := range in.NATS {
		node.Lock()
		defer node.Unlock()
		node.Process().Kill()
	}
	loop.Sleep(ctx, duration)
	var failures []error
	for _, node := range in.NATS {
		if wipe {
			failures = append(failures, os.RemoveAll(in.NATSDir(node)))
		}
		failures = append(failures, node.Start(ctx))
	}
	return errors.Join(failures...)
}

func (in *injection) deleteStreams(ctx context.Context) error {
	node := oneOf(in.random, in.NATS...)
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
	// During other faults, the cluster may be unable to delete anything.
	for _, name := range []string{bus.WorkStream, bus.ChangesStream} {
		asking, cancel := context.WithTimeout(ctx, 3*time.Second)
		in.note("deleting %s gave %v", name, js.DeleteStream(asking, name))
		cancel()
	}
	return nil
}
