package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	loopCrossplane = "crossplane"
	loopLean       = "lean"
)

type settings struct {
	loop, only                               string
	widgets, clients, samples, workers, gogc int
	timeout                                  time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == "controller" {
		err = runController(ctx, os.Args[2:])
	} else {
		err = runBenchmark(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

func runBenchmark(ctx context.Context) error {
	var s settings
	flag.StringVar(&s.loop, "loop", "", "the controller: crossplane or lean")
	flag.StringVar(&s.only, "only", "", "`throughput` stops after throughput and memory")
	flag.IntVar(&s.widgets, "widgets", 5000, "Widgets in the load")
	flag.IntVar(&s.clients, "clients", 64, "clients that create at once")
	flag.IntVar(&s.samples, "samples", 300, "creates that measure idle latency")
	flag.IntVar(&s.workers, "workers", 16, "passes that the controller runs at once")
	flag.IntVar(&s.gogc, "gogc", 400, "GOGC of etcd, kube-apiserver and the controller")
	flag.DurationVar(&s.timeout, "timeout", 15*time.Minute, "when to give up")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	case s.loop != loopCrossplane && s.loop != loopLean:
		return errors.New("-loop must be crossplane or lean")
	case s.only != "" && s.only != "throughput":
		return errors.New("-only must be throughput, or left out")
	case min(s.widgets, s.clients, s.samples, s.workers, s.gogc) < 1:
		return errors.New("every count must be at least 1")
	}

	debug.SetGCPercent(400) // The clients share the cores.
	_, _, errno := syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
	if errno != 0 {
		return fmt.Errorf("set the timer slack that the servers inherit, which needs a build without cgo: %w", errno)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("not done after %s; raise -timeout", s.timeout))
	defer cancel()
	result, err := run(ctx, s)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "peer: "+format+"\n", args...)
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
