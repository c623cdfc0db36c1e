package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// figures is what a run prints. One that was not measured is 0.
type figures struct {
	PerSecond       float64 `json:"perSecond"`
	MemoryMiB       float64 `json:"memoryMiB"`
	IdleP50Ms       float64 `json:"idleP50Ms"`
	IdleP99Ms       float64 `json:"idleP99Ms"`
	ChecksPerSecond float64 `json:"checksPerSecond"`
	ResumeSeconds   float64 `json:"resumeSeconds"`
}

// bench is one run on a cluster of its own.
type bench struct {
	settings
	*cluster
	created int // Widgets so far, in all namespaces.
}

// run leaves no process and no file behind.
func run(ctx context.Context, s settings) (_ figures, err error) {
	dir, err := os.MkdirTemp("", "setpoint-peer-")
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	processes := &supervisor{dir: dir, gogc: s.gogc, abort: abort}
	defer processes.killAll()
	defer func() {
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}()

	progress("starting etcd and kube-apiserver")
	c, err := startCluster(ctx, processes)
	if err != nil {
		return figures{}, err
	}
	b := &bench{settings: s, cluster: c}
	result, err := b.measure(ctx)
	if err != nil {
		return figures{}, err
	}
	return result, b.verify(ctx)
}

func (b *bench) measure(ctx context.Context) (f figures, err error) {
	controller, err := b.startReplica(ctx, "controller")
	if err != nil {
		return f, err
	}
	if err := b.probe(ctx, "first"); err != nil {
		return f, err
	}

	progress("%s: creating %d Widgets from %d clients", b.loop, b.widgets, b.clients)
	if f.PerSecond, err = b.throughput(ctx); err != nil {
		return f, fmt.Errorf("measure throughput: %w", err)
	}
	progress("%.0f Widgets a second", f.PerSecond)
	if f.MemoryMiB, err = memoryMiB(b.processes.running); err != nil {
		return f, fmt.Errorf("measure memory: %w", err)
	}
	if b.only != "" {
		return f, nil
	}

	latencies, err := b.idleLatencies(ctx)
	if err != nil {
		return f, fmt.Errorf("measure idle latency: %w", err)
	}
	f.IdleP50Ms, f.IdleP99Ms = percentile(latencies, 50), percentile(latencies, 99)
	progress("idle latency: p50 %.1f ms, p99 %.1f ms", f.IdleP50Ms, f.IdleP99Ms)
	if b.loop != loopCrossplane {
		return f, nil
	}

	controller.kill()
	if f.ChecksPerSecond, err = b.checks(ctx); err != nil {
		return f, fmt.Errorf("measure drift checks: %w", err)
	}
	progress("%.0f drift checks a second", f.ChecksPerSecond)
	resumed, err := b.failover(ctx)
	if err != nil {
		return f, fmt.Errorf("measure failover: %w", err)
	}
	f.ResumeSeconds = resumed.Seconds()
	progress("work resumes %s after the leader is killed", resumed.Round(100*time.Millisecond))
	return f, nil
}
