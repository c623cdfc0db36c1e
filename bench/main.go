// Command bench measures Setpoint: beside Crossplane and OpenTofu, and alone at scale.
//
// Each scenario starts a Postgres with fsync on, and NATS, the state service, the workers and a provider as separate
// processes with their defaults. It fails unless the provider's journal shows that the work was done. A missed target
// is printed, but is not a failure. docs/reference/performance.md describes the method. The command reads /proc, so it
// runs only on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	programs, plugins                        string
	widgets, clients, workers, bulk, samples int
	rounds, fleet                            int
	churn, cutOff                            time.Duration
	shapes                                   string
	seed                                     uint64
}

func scenarios() map[string]func(context.Context, settings) error {
	return map[string]func(context.Context, settings) error{
		"compare": compare, "alone": alone, "edits": edits, "workers": scaleOut, "handicaps": handicaps,
		"shapes":   shapes,
		"replicas": replicas, "size": storeSize, "million": million, "churn": churn, "tofu": compareWithTofu,
		"bridged": bridged, "import": importState, "policies": policies,
	}
}

func main() {
	var s settings
	flag.StringVar(&s.programs, "programs", "bin", "the folder that has setpoint, nats-server and peer/")
	flag.StringVar(&s.plugins, "plugins", ".tools/terraform", "the folder that has bin/tofu and plugins/")
	flag.IntVar(&s.widgets, "widgets", 5000, "Widgets in a load; the loads of edits have ten times as many")
	flag.IntVar(&s.clients, "clients", 64, "clients that apply at once")
	flag.IntVar(&s.workers, "workers", 2, "worker processes")
	flag.IntVar(&s.bulk, "bulk", 500, "Widgets in each apply of a bulk load")
	flag.IntVar(&s.samples, "samples", 300, "applies that measure idle latency")
	flag.IntVar(&s.rounds, "rounds", 3, "how often each side runs")
	flag.IntVar(&s.fleet, "fleet", 1_000_000, "Widgets in million")
	flag.DurationVar(&s.churn, "churn", 20*time.Minute, "how long churn lasts")
	flag.StringVar(&s.shapes, "shapes", "", "a regular expression that picks steps of shapes, such as '^chain/|/plan/cli'")
	flag.Uint64Var(&s.seed, "seed", 1, "decides the sizes and the contents in shapes")
	flag.DurationVar(&s.cutOff, "cut-off", 30*time.Second, "how long one step of shapes may take")
	timeout := flag.Duration("timeout", time.Hour, "when to give up")
	flag.Parse()
	// The clients run in this process, and should take little of the cores.
	debug.SetGCPercent(400)
	if err := run(s, flag.Args(), *timeout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings, names []string, timeout time.Duration) error {
	if min(s.widgets, s.clients, s.workers, s.bulk, s.samples, s.rounds) < 1 || s.fleet < parts || s.churn <= 0 {
		return errors.New("every count must be at least 1, and -fleet at least 10")
	}
	known := scenarios()
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return known[name] == nil }) {
		return fmt.Errorf("name one or more of these: %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	// A closed output pipe must not kill this process before it has stopped its servers.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, name := range names {
		fmt.Printf("\n%s, on %d cores (%s/%s)\n\n", name, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
		if err := known[name](ctx, s); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
