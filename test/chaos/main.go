// Chaos tries to break the promises of docs/reference/guarantees.md, on real processes on loopback.
// Run it from the top of the repository, through make.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
)

// convergeWithin is longer than the longest backoff.
const convergeWithin = 100 * time.Second

var errFailed = errors.New("not everything passed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	served, err := cluster.RunSubcommand(ctx, os.Args[1:])
	if !served {
		err = start(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

type harness struct {
	dir      string
	programs cluster.Programs
	timeout  time.Duration
	// failed says that dir holds the history and logs of a failure.
	failed *atomic.Bool
}

func start(ctx context.Context) (err error) {
	seed := flag.Uint64("seed", 1, "the first seed")
	seeds := flag.Uint64("seeds", 1, "how many seeds to run")
	parallel := flag.Int("parallel", 3, "how many seeds run at once")
	only := flag.String("bug", "", "with bugs: the one to plant")
	flag.Parse()
	h := &harness{timeout: convergeWithin, failed: &atomic.Bool{}}
	mode, known := map[string]func(context.Context) error{
		"":         func(ctx context.Context) error { return h.seeds(ctx, *seed, *seeds, *parallel) },
		"crashes":  h.crashes,
		"bugs":     func(ctx context.Context) error { return h.plantBugs(ctx, *only) },
		"recovery": h.recovery,
	}[flag.Arg(0)]
	if !known || flag.NArg() > 1 || *seeds == 0 || *parallel < 1 {
		return errors.New("give flags for one seed or more, or one of crashes, bugs and recovery")
	}
	if h.dir, err = os.MkdirTemp("", "setpoint-chaos-"); err != nil {
		return err
	}
	h.programs = cluster.Programs{
		Setpoint: filepath.Join(h.dir, "setpoint"), Template: filepath.Join(h.dir, "template"), Ports: cluster.NewPorts(),
	}
	// Under root, Postgres runs as another user, who must be able to pass through.
	if err = errors.Join(os.Chmod(h.dir, 0o711), build(ctx, h.programs.Setpoint),
		cluster.MakeTemplate(ctx, h.programs.Template)); err == nil {
		err = mode(ctx)
	}
	if h.failed.Load() {
		return err
	}
	return errors.Join(err, os.RemoveAll(h.dir))
}

func build(ctx context.Context, binary string, flags ...string) error {
	args := slices.Concat([]string{"build", "-tags=failpoints", "-o", binary}, flags, []string{"./cmd/setpoint"})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build setpoint: %w\n%s", err, out)
	}
	return nil
}

func (h *harness) seeds(ctx context.Context, first, count uint64, parallel int) error {
	var mu sync.Mutex
	var total stats
	passed := 0
	var group errgroup.Group
	group.SetLimit(parallel)
	for seed := first; seed < first+count && ctx.Err() == nil; seed++ {
		group.Go(func() error {
			s := scheduleOf(seed)
			began := time.Now()
			t, err := h.withCluster(ctx, fmt.Sprint("seed-", seed), s.shape,
				func(ctx context.Context, r *run) error { return r.runSchedule(ctx, s) })
			if err != nil {
				err = errors.Join(err, fmt.Errorf("to repeat it: make chaos SEED=%d", seed))
			}
			h.report(err, "seed %d (%.0f s): %s", seed, time.Since(began).Seconds(), s)
			mu.Lock()
			defer mu.Unlock()
			total.add(t)
			if err == nil {
				passed++
			}
			return err
		})
	}
	err := errors.Join(group.Wait(), ctx.Err())
	fmt.Printf("%d of %d seeds passed: %s\n", passed, count, total)
	return summarised(err)
}

// report prints how one run ended, in one write.
func (h *harness) report(err error, format string, args ...any) {
	line := "ok   " + fmt.Sprintf(format, args...)
	if err != nil {
		line = "FAIL " + fmt.Sprintf(format, args...) + strings.ReplaceAll("\n"+err.Error(), "\n", "\n     ")
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		h.failed.Store(true)
	}
	fmt.Println(line)
}

// summarised replaces failures that have already been printed with one short error.
func summarised(err error) error {
	if err != nil {
		return errFailed
	}
	return nil
}
