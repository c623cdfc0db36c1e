// Package model runs random sequences of requests against Setpoint's own processes, and has
// an oracle judge what they destroy. docs/reference/testing.md describes it.
package model

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/model/oracle"
	"github.com/setpoint/setpoint/test/model/workload"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run; if zero, as many as it takes to reach every case")
	binary    = flag.String("binary", "", "a setpoint executable to test in place of the one that is built")
	timeout   = flag.Duration("patience", time.Minute, "how long it may take to reach a quiet point")
)

const (
	episodes = 20
	// seedsAtOnce is how many seeds share an installation. They spend much of their time waiting.
	seedsAtOnce = 8
	// maxSeeds is how many seeds may be needed to reach every case. The first few nearly always do.
	maxSeeds = 4 * seedsAtOnce
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestNothingIsDestroyedWithoutConsent(t *testing.T) {
	if *binary == "" {
		*binary = testbin.Setpoint(t)
	}
	counts := oracle.Counts{}
	count := *seeds
	if count == 0 {
		count = maxSeeds
	}
	for done := uint64(0); done < count; done += seedsAtOnce {
		first, last := *firstSeed+done, *firstSeed+min(done+seedsAtOnce, count)-1
		t.Run(fmt.Sprintf("seeds %d to %d", first, last), func(t *testing.T) { counts.Add(runSeeds(t, first, last)) })
		if *seeds == 0 && (t.Failed() || len(counts.Unreached()) == 0) {
			break
		}
	}
	t.Logf("the seeds reached:\n%s", counts)
	if unreached := counts.Unreached(); len(unreached) > 0 && count >= maxSeeds && !t.Failed() {
		t.Errorf("%d seeds never reached %q", count, unreached)
	}
}

// runSeeds runs them at once on a new Setpoint.
func runSeeds(t *testing.T, first, last uint64) oracle.Counts {
	env := start(t)
	counts := oracle.Counts{}
	var mu sync.Mutex
	var running sync.WaitGroup
	for seed := first; seed <= last; seed++ {
		running.Go(func() {
			var steps strings.Builder
			env := env
			env.Log = func(format string, args ...any) { fmt.Fprintf(&steps, format+"\n", args...) }
			reached, err := runSeed(t.Context(), env, seed)
			if err != nil {
				t.Errorf("seed %d took these steps:\n%sseed %[1]d failed: %[3]v\nto repeat it: make test-model SEED=%[1]d",
					seed, &steps, err)
			}
			mu.Lock()
			defer mu.Unlock()
			counts.Add(reached)
		})
	}
	running.Wait()
	return counts
}

func runSeed(ctx context.Context, env workload.Env, seed uint64) (oracle.Counts, error) {
	run, err := workload.Start(ctx, env, seed)
	for episode := 1; episode <= episodes && err == nil; episode++ {
		err = run.Episode(ctx, episode)
	}
	if err == nil {
		err = run.ApproveAll(ctx)
	}
	if err == nil {
		err = run.Audit(ctx)
	}
	return run.Counts(), err
}

// start runs a state service, a worker and the two providers. The simulated external system runs in this process.
func start(t *testing.T) workload.Env {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	dir := t.TempDir()
	journal := filepath.Join(dir, "journal")
	world, err := simworld.Open(journal, true)
	check(err)
	server := httptest.NewServer(world)
	t.Cleanup(server.Close)
	s, err := stack.Start(ctx, stack.Options{
		Binary: *binary, Dir: dir, DatabaseURL: pgtest.Database(t), Env: []string{"SETPOINT_POLL=1s", "SETPOINT_LEASE=30s"},
	})
	check(err)
	t.Cleanup(func() { stop(t, s) })
	_, err = s.StartWorker(ctx)
	check(err)
	_, err = s.StartProvider(ctx, "compose")
	check(err)
	sim, err := s.Serve(ctx, []string{
		"provider", "sim", "--listen=127.0.0.1:0", "--world=" + server.Listener.Addr().String(), "--grace=10ms",
	})
	check(err)
	check(s.Register(ctx, "sim", sim.Address))
	return workload.Env{Client: s.Client, World: world, Journal: journal, Timeout: *timeout}
}

func stop(t *testing.T, s *stack.Stack) {
	if err := s.Stop(); err != nil {
		t.Error(err)
	}
	for _, p := range s.Processes {
		for line := range bytes.Lines(p.Log()) {
			if bytes.Contains(line, []byte(`"level":"ERROR"`)) {
				t.Errorf("%s has logged an error: %s", filepath.Base(p.LogFile), line)
			}
		}
	}
}
