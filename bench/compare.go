package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	// idlePause lets the services fall idle between samples.
	idlePause = 20 * time.Millisecond
	checkTime = 10 * time.Second
)

// figures are those of one run. The peer prints them as JSON.
type figures struct {
	PerSecond, MemoryMiB, IdleP50Ms, IdleP99Ms, ChecksPerSecond, ResumeSeconds float64
	// The peer has neither.
	bulkPerSecond, othersMs float64
}

// side is the runs of one system.
type side []figures

func (s side) of(figure func(figures) float64) (all runs) {
	for _, f := range s {
		all = append(all, figure(f))
	}
	return all
}

// row is a figure, and the ratio to the peer's that it should reach.
type row struct {
	name         string
	ours, theirs func(figures) float64
	judge        func(value, target float64) string
	target       float64
}

func rows() []row {
	same := func(name string, figure func(figures) float64, judge func(value, target float64) string, target float64) row {
		return row{name, figure, figure, judge, target}
	}
	perSecond := func(f figures) float64 { return f.PerSecond }
	return []row{
		same("Converged a second", perSecond, atLeast, 30),
		{"The same, in bulk", func(f figures) float64 { return f.bulkPerSecond }, perSecond, atLeast, 40},
		same("Idle p50, ms", func(f figures) float64 { return f.IdleP50Ms }, atMost, 0.5),
		same("Idle p99, ms", func(f figures) float64 { return f.IdleP99Ms }, atMost, 0.5),
		same("Drift checks a second", func(f figures) float64 { return f.ChecksPerSecond }, atLeast, 80),
		same("Memory, MiB", func(f figures) float64 { return f.MemoryMiB }, atMost, 0.25),
	}
}

// compare alternates between the systems, so that a slow period of the machine affects them all.
func compare(ctx context.Context, s settings) error {
	var ours, crossplane, lean side
	for range s.rounds {
		a, err := runSetpoint(ctx, s)
		if err != nil {
			return err
		}
		b, err := runPeer(ctx, s, "-loop", "crossplane")
		if err != nil {
			return err
		}
		c, err := runPeer(ctx, s, "-loop", "lean", "-only", "throughput")
		if err != nil {
			return err
		}
		// The GOGC that makes the peer fastest doubles its memory, so each figure uses the setting that is best for
		// the peer.
		lowMemory, err := runPeer(ctx, s, "-loop", "crossplane", "-only", "throughput", "-gogc", "100")
		if err != nil {
			return err
		}
		b.MemoryMiB = min(b.MemoryMiB, lowMemory.MemoryMiB)
		b.PerSecond = max(b.PerSecond, lowMemory.PerSecond)
		ours, crossplane, lean = append(ours, a), append(crossplane, b), append(lean, c)
	}
	line := func(r row, peer side) []string {
		a := ours.of(r.ours)
		b := peer.of(r.theirs)
		return []string{
			r.name, a.String(), b.String(), number(a.median() / b.median()), r.judge(a.median()/b.median(), r.target),
		}
	}
	table := [][]string{{"", "SETPOINT", "PEER", "RATIO", "TARGET"}}
	for _, r := range rows() {
		table = append(table, line(r, crossplane))
	}
	first, resume := rows()[0], func(f figures) float64 { return f.ResumeSeconds }
	return printTable(append(table,
		line(row{first.name + ", beside the lean loop", first.ours, first.theirs, atLeast, 6}, lean),
		[]string{
			"Resumes after kill -9, s", ours.of(resume).String(), crossplane.of(resume).String(),
			"", atMost(ours.of(resume).median(), 7),
		},
		[]string{"Slowest later apply, ms", ours.of(func(f figures) float64 { return f.othersMs }).String()})...)
}

// alone is Setpoint's side of compare.
func alone(ctx context.Context, s settings) error {
	var ours side
	for range s.rounds {
		f, err := runSetpoint(ctx, s)
		if err != nil {
			return err
		}
		ours = append(ours, f)
	}
	var table [][]string
	for _, r := range rows() {
		table = append(table, []string{r.name, ours.of(r.ours).String()})
	}
	return printTable(table...)
}

func runPeer(ctx context.Context, s settings, args ...string) (f figures, err error) {
	cmd := exec.CommandContext(ctx, filepath.Join(s.programs, "peer", "peer"),
		append(args, "-widgets", strconv.Itoa(s.widgets), "-clients",
			strconv.Itoa(s.clients), "-samples", strconv.Itoa(s.samples))...)
	// It has servers of its own to stop.
	cmd.Stderr, cmd.Cancel = os.Stderr, func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	if err != nil {
		return f, fmt.Errorf("run the peer: %w", err)
	}
	fmt.Printf("%s: %s", args[1], out)
	return f, json.Unmarshal(out, &f)
}

func runSetpoint(ctx context.Context, s settings) (f figures, err error) {
	err = withRig(ctx, s, tuning{}, func(r *rig) error {
		if err := r.measureSingles(ctx, &f); err != nil {
			return err
		}
		if err := r.pollContinuously(ctx); err != nil {
			return err
		}
		var cost string
		if f.ChecksPerSecond, cost, err = r.checkRate(ctx, checkTime); err != nil {
			return err
		}
		fmt.Printf("setpoint: %.0f drift checks/s; %s\n", f.ChecksPerSecond, cost)
		return r.verify(writes{creates: s.widgets + s.samples})
	})
	if err != nil {
		return f, err
	}
	// Like the peer's load, this one runs on servers that have just started.
	if err = withRig(ctx, s, tuning{}, func(r *rig) error { return r.measureBulk(ctx, &f) }); err != nil {
		return f, err
	}
	// Only one of two workers can be killed, so there are two whatever the flag says.
	s.workers = 2
	err = withRig(ctx, s, tuning{}, func(r *rig) error { return r.measureRecovery(ctx, &f) })
	return f, err
}

func (r *rig) measureSingles(ctx context.Context, f *figures) (err error) {
	cpu := r.meterCPU()
	if f.PerSecond, err = r.throughput(ctx, r.singly("single", r.widgets)); err != nil {
		return err
	}
	fmt.Printf("setpoint: %.0f/s; %s\n", f.PerSecond, cpu(r.widgets))
	var parts string
	f.MemoryMiB, parts = r.memory()
	fmt.Printf("setpoint: %.0f MiB: %s\n", f.MemoryMiB, parts)

	idle := load{namespace: "idle"}
	latencies, err := r.latencies(ctx, idle, idlePause, func(i int) *apiv1.Resource {
		if i == r.samples {
			return nil
		}
		return idle.widget(i)
	})
	if err != nil {
		return err
	}
	f.IdleP50Ms, f.IdleP99Ms = percentile(latencies, 50), percentile(latencies, 99)
	fmt.Printf("setpoint: idle p50 %.1f ms, p99 %.1f ms\n", f.IdleP50Ms, f.IdleP99Ms)
	return nil
}

func (r *rig) measureBulk(ctx context.Context, f *figures) (err error) {
	cpu := r.meterCPU()
	if f.bulkPerSecond, err = r.throughput(ctx, r.inBulk("bulk", r.widgets)); err != nil {
		return err
	}
	fmt.Printf("setpoint: %.0f/s in bulk; %s\n", f.bulkPerSecond, cpu(r.widgets))
	return r.verify(writes{creates: r.widgets})
}
