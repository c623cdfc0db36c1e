package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

const (
	clients = 4
	// runLimit bounds a run in which something hangs.
	runLimit = 10 * time.Minute
)

// run is one cluster with the clients that use it.
type run struct {
	*cluster.Cluster
	// timeline logs what the harness did, and when.
	timeline *log.Logger
	history  history
	watchers watchers
	// inspector reads the end state, behind a link that no fault touches.
	inspector *user
	// timeout is how long it may take to converge.
	timeout time.Duration
	stats   stats
}

// stats counts what happened during one or more runs.
type stats struct{ requests, repeated, writes, revisions, expired, unknown, faults, destructive, holds int }

func (t *stats) add(more stats) {
	*t = stats{
		t.requests + more.requests, t.repeated + more.repeated, t.writes + more.writes, t.revisions + more.revisions,
		t.expired + more.expired, t.unknown + more.unknown, t.faults + more.faults,
		t.destructive + more.destructive, t.holds + more.holds,
	}
}

func (t stats) String() string {
	return fmt.Sprintf(
		"%d faults, %d requests (%d repeated), %d external writes, %d revisions, %d expired cursors, %d unknown creates, "+
			"%d destructive writes with consent, %d held steps",
		t.faults, t.requests, t.repeated, t.writes, t.revisions, t.expired, t.unknown, t.destructive, t.holds)
}

// withCluster starts a cluster in a new folder, and runs scenario on it while watchers check the change log. The
// folder is removed unless something fails.
func (h *harness) withCluster(
	ctx context.Context, name string, shape cluster.Shape, scenario func(context.Context, *run) error,
) (t stats, err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	dir := filepath.Join(h.dir, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return t, err
	}
	timeline, err := os.Create(filepath.Join(dir, "timeline.log"))
	if err != nil {
		return t, err
	}
	r := &run{timeline: log.New(timeline, "", log.Lmicroseconds|log.LUTC), timeout: h.timeout}
	r.watchers.mayPrune = shape.Retention < runLimit
	if r.Cluster, err = cluster.Start(ctx, h.programs, dir, shape); err == nil {
		err = r.withWatchers(ctx, scenario)
	}
	if err != nil {
		r.timeline.Print("failed: ", err)
		r.saveEndState(ctx)
	}
	if err = errors.Join(err, r.Stop(), timeline.Close()); err != nil {
		return r.stats, errors.Join(err, save(filepath.Join(dir, "history.jsonl"), r.history.all()),
			fmt.Errorf("its history, journal and logs are in %s", dir))
	}
	return r.stats, os.RemoveAll(dir)
}

func (r *run) newUser(ctx context.Context, name string, number int, timeout time.Duration) (*user, error) {
	c, err := r.Client(ctx, name)
	return &user{Client: c, number: number, history: &r.history, timeout: timeout}, err
}

func (r *run) withWatchers(ctx context.Context, scenario func(context.Context, *run) error) (err error) {
	if r.inspector, err = r.newUser(ctx, "inspector", 0, time.Minute); err != nil {
		return err
	}
	watcher, err := r.Client(ctx, "client-watcher")
	if err != nil {
		return err
	}
	start, err := r.inspector.List(ctx, &apiv1.ListRequest{PageSize: 1})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	watching, done := context.WithCancel(ctx)
	group.Go(func() error { return r.watchers.follow(watching, watcher, start.GetCursor()) })
	group.Go(func() error { return r.watchers.resumeFromOldCursors(watching, watcher, rand.New(rand.NewPCG(0, 0))) })
	group.Go(func() error {
		defer done()
		if err := scenario(ctx, r); err != nil {
			return err
		}
		return r.watchers.flood(ctx, watcher, r.timeout)
	})
	return group.Wait()
}

// runSchedule injects a schedule's faults while clients make requests, and then checks every promise.
func (r *run) runSchedule(ctx context.Context, s schedule) error {
	baseline, err := r.usageByService(ctx)
	if err != nil {
		return err
	}
	attempt := 3 * time.Second
	if s.lossless {
		attempt = runLimit
	}
	model, err := r.startModel(ctx, s.seed, attempt)
	if err != nil {
		return err
	}
	users := make([]*user, clients)
	for i := range users {
		if users[i], err = r.newUser(ctx, fmt.Sprint("client", i+1), i+1, attempt); err != nil {
			return err
		}
	}
	group, working := errgroup.WithContext(ctx)
	stop, stopClients := context.WithCancel(working)
	source := func(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }
	for _, u := range users {
		group.Go(func() error { return u.work(working, stop, source(u.number), s.lossless) })
	}
	group.Go(func() error { return editData(working, stop, model) })
	group.Go(func() error { return changeByHand(working, stop, r.World, source(clients+1)) })
	group.Go(func() error {
		defer stopClients()
		return r.injectAll(working, s, func(i int) *rand.Rand { return source(clients + 2 + i) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.timeline.Print("faults and edits have stopped")
	if err := r.finishModel(ctx, model); err != nil {
		return err
	}
	if err := r.checkPromises(ctx); err != nil {
		return err
	}
	if err := model.Audit(ctx); err != nil {
		return asViolation(err)
	}
	if s.lossless && r.stats.repeated+r.stats.unknown > 0 {
		return judge.Broken(judge.Graceful, "%d calls failed and %d creates parked", r.stats.repeated, r.stats.unknown)
	}
	return r.noLeaks(ctx, baseline)
}

func (r *run) injectAll(ctx context.Context, s schedule, source func(int) *rand.Rand) error {
	linkLocks := map[string]*sync.Mutex{}
	for name := range r.Links {
		linkLocks[name] = &sync.Mutex{}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range s.faults {
		group.Go(func() error {
			note := func(format string, args ...any) {
				r.timeline.Printf("%d. %s: %s", i+1, p.name, fmt.Sprintf(format, args...))
			}
			if !loop.Sleep(ctx, p.at) {
				return nil
			}
			note("starts, and lasts %s", p.duration)
			defer note("is over")
			if err := p.inject(&injection{
				Cluster: r.Cluster, random: source(i), duration: p.duration, note: note, linkLocks: linkLocks,
				alone: len(s.faults) == 1,
			}, ctx); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			return nil
		})
	}
	r.stats.faults = len(s.faults)
	loop.Sleep(ctx, faultWindow)
	return group.Wait()
}

// saveEndState saves whatever can still be read, for debugging a failure.
func (r *run) saveEndState(ctx context.Context) {
	if r.inspector == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	page, _ := r.inspector.List(ctx, &apiv1.ListRequest{PageSize: 1000})
	events, _ := r.inspector.ListEvents(ctx, &apiv1.ListEventsRequest{PageSize: 1000})
	work, _ := r.Postgres.Query(ctx, "SELECT string_agg(work::text, E'\\n') FROM work")
	r.timeline.Printf("the work table:\n%s", work)
	for _, s := range r.Services() {
		stacks, _ := s.Ask(ctx, "/goroutines")
		_ = os.WriteFile(filepath.Join(r.Dir, s.Name+".goroutines"), []byte(stacks), 0o644)
	}
	_ = save(filepath.Join(r.Dir, "resources.jsonl"), page.GetResources())
	_ = save(filepath.Join(r.Dir, "events.jsonl"), events.GetEvents())
}

func save[T any](path string, items []T) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for i := 0; i < len(items) && err == nil; i++ {
		err = json.NewEncoder(file).Encode(items[i])
	}
	return errors.Join(err, file.Close())
}
