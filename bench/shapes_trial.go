package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// The other client pauses between its edits, and takes turns on several connections. On one, so many edits would count
// as bulk traffic.
const (
	probePause       = 50 * time.Millisecond
	probeConnections = 8
)

// trial is one shape at one size, in a namespace and a simulated target of its own.
type trial struct {
	*site
	namespace string
	size      int
	random    *rand.Rand

	// These belong to the current step. file and resources are its input, and output is what its action printed.
	file      string
	resources []*apiv1.Resource
	output    string
	// journalStart is where the sim provider's journal ended before the step.
	journalStart int64
	// commandPeak is the most memory that the CLI had, in MiB.
	commandPeak float64
}

// cost is what one step took.
type cost struct {
	took, cpu time.Duration
	// busiest and largest name the processes with the most CPU time and the most memory.
	busiest, largest string
	edits            []time.Duration
	// lockHold is an upper bound, in seconds, of the longest hold of the store's lock.
	lockHold float64
}

// expand replaces @ns with the namespace, @size with the size, and @last with the highest index.
func (t *trial) expand(text string) string {
	return strings.NewReplacer("@ns", t.namespace, "@size", strconv.Itoa(t.size), "@last", strconv.Itoa(t.size-1)).
		Replace(text)
}

// run reports the cost of each step, and stops at the first that fails.
func (t *trial) run(ctx context.Context, sh shape, report func(int, cost)) error {
	if _, err := t.measure(ctx, step{input: t.configs, action: goApply(), check: prints("CREATED", some)}); err != nil {
		return fmt.Errorf("apply the ProviderConfigs: %w", err)
	}
	for i, st := range sh.steps {
		c, err := t.measure(ctx, st)
		if err != nil {
			return fmt.Errorf("%s of %d: %w", sh.nameOf(st), t.size, err)
		}
		report(i, c)
	}
	return nil
}

func (t *trial) measure(ctx context.Context, st step) (c cost, err error) {
	if err := t.prepare(st); err != nil {
		return c, err
	}
	holdsBefore, err := t.lockHolds(ctx)
	if err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, t.cutOff, errCutOff)
	defer cancel()
	done := make(chan struct{})
	probed := make(chan error)
	meter := t.startMeter()
	began := time.Now()
	go func() {
		var err error
		c.edits, err = t.probe(ctx, done)
		probed <- err
	}()
	t.output, err = st.action.do(ctx, t)
	c.took = time.Since(began)
	close(done)
	err = errors.Join(err, <-probed)
	c.cpu, c.busiest, c.largest = meter.read(t.commandPeak)
	if errors.Is(context.Cause(ctx), errCutOff) {
		return c, fmt.Errorf("%w after %s (most CPU: %s; peak MiB: %s)", errCutOff, t.cutOff, c.busiest, c.largest)
	}
	if err != nil {
		return c, err
	}
	holdsAfter, err := t.lockHolds(ctx)
	if err != nil {
		return c, err
	}
	c.lockHold = longestHold(holdsBefore, holdsAfter)
	return c, st.check(ctx, t)
}

// prepare makes a step's input, so that this is not timed.
func (t *trial) prepare(st step) error {
	journal, err := os.Stat(t.Journal())
	if err != nil {
		return err
	}
	t.journalStart = journal.Size()
	t.commandPeak = 0
	t.file = ""
	t.resources = nil
	if st.input == nil {
		return nil
	}
	var file strings.Builder
	for _, text := range st.input(t) {
		text = t.expand(text)
		file.WriteString("---\n" + text + "\n")
		value, err := jsondoc.Parse(text)
		if err != nil {
			return err
		}
		r, faults := manifest.Decode(value)
		if len(faults) > 0 {
			return faults[0]
		}
		if r.GetKind() != "KindDefinition" {
			r.Metadata.Namespace = t.namespace
		}
		t.resources = append(t.resources, r)
	}
	t.file = filepath.Join(t.Dir, "input.yaml")
	return os.WriteFile(t.file, []byte(file.String()), 0o600)
}

// probe edits one Widget until done is closed, and returns how long each edit took to be Ready.
func (s *site) probe(ctx context.Context, done <-chan struct{}) (edits []time.Duration, err error) {
	seen, err := watch(ctx, s.others[0], s.probed.selector())
	if err != nil {
		return nil, err
	}
	defer seen.stop()
	for {
		s.probed.version++
		clear(seen.ready)
		other := s.others[s.probed.version%len(s.others)]
		began := time.Now()
		if _, err := other.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{s.probed.widget(0)}}); err != nil {
			return nil, fmt.Errorf("another client's edit: %w", err)
		}
		if err := seen.await(1); err != nil {
			return nil, fmt.Errorf("another client's edit: %w", err)
		}
		edits = append(edits, time.Since(began))
		select {
		case <-done:
			return edits, nil
		case <-time.After(probePause):
		}
	}
}

// check fails unless a step had the right result.
type check func(context.Context, *trial) error

// count judges a number, given the size of the trial.
type count func(got, size int) bool

func each(got, size int) bool { return got == size }

func some(got, _ int) bool { return got > 0 }

func exactly(want int) count { return func(got, _ int) bool { return got == want } }

// linear wants factor times the size, plus more.
func linear(factor, more int) count {
	return func(got, size int) bool { return got == factor*size+more }
}

// counts checks the number that read returns.
func counts(what string, want count, read func(context.Context, *trial) (int, error)) check {
	return func(ctx context.Context, t *trial) error {
		got, err := read(ctx, t)
		if err == nil && !want(got, t.size) {
			err = fmt.Errorf("%d is the wrong number of %s; the output ends with:\n%s", got, what, tail([]byte(t.output)))
		}
		return err
	}
}

// prints checks how often the output has a text.
func prints(text string, want count) check {
	return counts(strconv.Quote(text), want, func(_ context.Context, t *trial) (int, error) {
		return strings.Count(t.output, t.expand(text)), nil
	})
}

// journaled checks how many writes of one type the sim provider has made during the step, and that it made no others.
func journaled(op simworld.Op, want count) check {
	return counts(string(op)+"s in the journal", want, func(_ context.Context, t *trial) (got int, err error) {
		var unwanted error
		err = t.replay(t.journalStart, func(e simworld.Entry) {
			switch {
			case e.Target != t.namespace:
			case e.Op == op:
				got++
			default:
				unwanted = fmt.Errorf("the journal has an unwanted %s of %s", e.Op, e.Name)
			}
		})
		return got, errors.Join(err, unwanted)
	})
}

func creates(want count) check { return journaled(simworld.Create, want) }

func updates(want count) check { return journaled(simworld.Update, want) }

func deletes(want count) check { return journaled(simworld.Delete, want) }
