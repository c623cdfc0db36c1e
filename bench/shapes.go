package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A step misses if ten times the work costs more than growthTarget times the CPU, or if the p99 of another client's
// edits is over editTarget.
const (
	largeFactor  = 10
	growthTarget = 13
	editTarget   = 250 // Milliseconds.
)

// errCutOff is the result of a step that took too long.
var errCutOff = errors.New("cut off")

// shape is one kind of work. Its steps run in order on the same resources, first at the usual size and then, in another
// namespace, at ten times that.
type shape struct {
	name string
	// size is the usual size, before the seed takes up to a tenth off it.
	size  int
	needs []service
	steps []step
}

// step is one timed use of one interface. A step without a name only prepares the next.
type step struct {
	name string
	// input gives the manifests for the action, if it takes any.
	input  manifests
	action action
	check  check
}

// shapes times every selected step of allShapes.
func shapes(ctx context.Context, s settings) error {
	pattern, err := regexp.Compile(s.shapes)
	if err != nil {
		return fmt.Errorf("-shapes: %w", err)
	}
	fmt.Printf("Seed %d. Each pair is the usual size, then ten times that. The edits are another client's, to Ready.\n\n",
		s.seed)
	printRow("SHAPE", "SIZE", "TIME, S", "CPU, S", "GROWTH", "MOST CPU", "PEAK MIB", "EDIT P99, MAX MS", "LOCK MS", "")
	var failures []error
	matched := false
	for _, sh := range allShapes() {
		if sh = sh.selected(pattern); len(sh.steps) == 0 {
			continue
		}
		matched = true
		// Sweeps are off, since they would add a cost that depends on when a step happens to run.
		err := withRig(ctx, s, tuning{env: []string{"SETPOINT_POLL=8760h"}},
			func(r *rig) error { return sh.run(ctx, r, pattern) })
		if err != nil {
			fmt.Println(sh.name, "FAILED; the error follows the table")
			failures = append(failures, fmt.Errorf("%s: %w", sh.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if !matched {
		return fmt.Errorf("-shapes %q matches no step", s.shapes)
	}
	return errors.Join(failures...)
}

func (sh shape) nameOf(st step) string { return sh.name + "/" + st.name + "/" + st.action.via }

func (sh shape) shows(st step, pattern *regexp.Regexp) bool {
	return st.name != "" && pattern.MatchString(sh.nameOf(st))
}

// selected returns the shape with the steps that match, and those before them that change something.
func (sh shape) selected(pattern *regexp.Regexp) shape {
	var steps []step
	for _, st := range slices.Backward(sh.steps) {
		if sh.shows(st, pattern) || len(steps) > 0 && !st.action.readOnly {
			steps = append(steps, st)
		}
	}
	slices.Reverse(steps)
	sh.steps = steps
	return sh
}

// random returns numbers that depend only on the seed and the shape's name.
func (sh shape) random(seed uint64) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(sh.name))
	return rand.New(rand.NewPCG(seed, hash.Sum64()))
}

func (sh shape) run(ctx context.Context, r *rig, pattern *regexp.Regexp) (err error) {
	site := &site{rig: r}
	defer func() { err = errors.Join(err, site.close()) }()
	if err := site.start(ctx, sh); err != nil {
		return err
	}
	random := sh.random(r.seed)
	size := sh.size - random.IntN(sh.size/10+1)
	usual := &trial{site: site, namespace: "usual", size: size, random: random}
	large := &trial{site: site, namespace: "large", size: size * largeFactor, random: random}

	var before []cost
	err = usual.run(ctx, sh, func(_ int, c cost) { before = append(before, c) })
	if err == nil {
		err = large.run(ctx, sh, func(i int, c cost) {
			if sh.shows(sh.steps[i], pattern) {
				printCosts(sh.nameOf(sh.steps[i]), size, before[i], c)
			}
		})
	}
	if !errors.Is(err, errCutOff) {
		return err
	}
	fmt.Printf("%s: MISSED, and its later steps were not run\n", err)
	site.kill()
	return nil
}

func printCosts(name string, size int, usual, large cost) {
	growth := large.cpu.Seconds() / usual.cpu.Seconds()
	p99 := max(percentile(usual.edits, 99), percentile(large.edits, 99))
	slowest := slices.Max(slices.Concat(usual.edits, large.edits))
	var missed []string
	if growth > growthTarget {
		missed = append(missed, "growth")
	}
	if p99 > editTarget {
		missed = append(missed, "p99")
	}
	verdict := ""
	if missed != nil {
		verdict = "MISSED: " + strings.Join(missed, ", ")
	}
	seconds := func(a, b time.Duration) string { return number(a.Seconds()) + ", " + number(b.Seconds()) }
	printRow(name, fmt.Sprint(size), seconds(usual.took, large.took), seconds(usual.cpu, large.cpu),
		fmt.Sprintf("%.1f", growth), large.busiest, large.largest,
		fmt.Sprintf("%.0f, %.0f", p99, 1000*slowest.Seconds()),
		fmt.Sprintf("≤ %g", 1000*max(usual.lockHold, large.lockHold)), verdict)
}

// printRow has fixed widths, so that each row can be printed as soon as it is known.
func printRow(cells ...any) {
	const format = "%-30s %5s  %-10s  %-10s  %6s  %-13s  %-13s  %-16s  %-7s  %s"
	fmt.Println(strings.TrimSpace(fmt.Sprintf(format, cells...)))
}
