package e2e

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// patience bounds every wait. It is no measure of speed.
const patience = 90 * time.Second

const quickstart = "../../examples/quickstart"

// world is a running Setpoint.
type world struct {
	*stack.Stack
	t       *testing.T
	workers []*stack.Process
}

// newWorld starts the state service and two workers, with extra variables.
func newWorld(t *testing.T, env ...string) *world {
	t.Helper()
	return worldOf(t, binaryFor(t), env...)
}

func worldOf(t *testing.T, binary string, env ...string) *world {
	t.Helper()
	return worldOn(t, stack.Options{Binary: binary, DatabaseURL: pgtest.Database(t), Env: env})
}

func worldOn(t *testing.T, options stack.Options) *world {
	t.Helper()
	options.Dir = t.TempDir()
	options.Env = append([]string{"SETPOINT_POLL=1s", "SETPOINT_LEASE=3s", "SETPOINT_LOG_LEVEL=debug", "GORACE=atexit_sleep_ms=0"}, options.Env...)
	s, err := stack.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{Stack: s, t: t}
	t.Cleanup(w.stop)
	first := w.revision()
	t.Cleanup(func() { w.checkHistory(first) })
	w.startWorker()
	w.startWorker()
	return w
}

func (w *world) stop() {
	if err := w.Stop(); err != nil {
		w.t.Error(err)
	}
	for _, p := range w.Processes {
		log := p.Log()
		if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte(`"level":"ERROR"`)) {
			w.t.Errorf("%s reports a fault:\n%s", p.LogFile, log)
		} else if w.t.Failed() {
			w.t.Logf("%s ends:\n%s", p.LogFile, log[max(0, len(log)-2000):])
		}
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) startWorker(env ...string) *stack.Process {
	w.t.Helper()
	p, err := w.StartWorker(w.t.Context(), env...)
	w.check(err)
	w.workers = append(w.workers, p)
	return p
}

func (w *world) stopWorkers() {
	w.t.Helper()
	for _, p := range w.workers {
		w.check(p.Stop())
	}
	w.workers = nil
}

func (w *world) startProvider(name string) *stack.Process {
	w.t.Helper()
	p, err := w.StartProvider(w.t.Context(), name)
	w.check(err)
	return p
}

// try runs the CLI, and returns its standard output and error.
func (w *world) try(stdin string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, releaseBinary, args...)
	cmd.Env = append(append(stack.Environ(), w.Env...), "SETPOINT_TOKEN="+w.AdminToken)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (w *world) feed(stdin string, args ...string) string {
	w.t.Helper()
	stdout, stderr, err := w.try(stdin, args...)
	if err != nil {
		w.t.Fatalf("setpoint %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// run runs a command that must work, and returns its output.
func (w *world) run(args ...string) string {
	w.t.Helper()
	return w.feed("", args...)
}

func (w *world) apply(manifests string, flags ...string) string {
	w.t.Helper()
	return w.feed(manifests, append([]string{"apply", "-f", "-"}, flags...)...)
}

// refused runs a command that must fail, and returns its error.
func (w *world) refused(stdin string, args ...string) string {
	w.t.Helper()
	stdout, stderr, err := w.try(stdin, args...)
	if err == nil {
		w.t.Fatalf("setpoint %s worked, and should not have:\n%s", strings.Join(args, " "), stdout)
	}
	return stderr
}

func ref(name string) *apiv1.ResourceRef {
	kind, name, _ := strings.Cut(name, "/")
	return &apiv1.ResourceRef{Kind: kind, Name: name}
}

func (w *world) get(name string) *apiv1.Resource {
	w.t.Helper()
	response, err := w.Client.Get(w.t.Context(), &apiv1.GetRequest{Ref: ref(name), Reveal: true})
	w.check(err)
	return response.GetResource()
}

// eventually waits until observe returns want.
func (w *world) eventually(what, want string, observe func() string) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		got := observe()
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("%s is %q, and never became %q", what, got, want)
		}
	}
}

// awaitSynced waits for a reason at the resource's current generation, and returns its message.
func (w *world) awaitSynced(name, reason string) (message string) {
	w.t.Helper()
	w.eventually("Synced of "+name, reason, func() string {
		r := w.get(name)
		synced := client.ConditionOf(r, "Synced")
		if message = synced.Message; synced.Reason == reason && synced.ObservedGeneration == r.GetMetadata().GetGeneration() {
			return reason
		}
		return r.GetStatus()
	})
	return message
}

// awaitEvent waits until the events of a resource mention all the words in one line.
func (w *world) awaitEvent(name string, words ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the events of %s, searched for %q,", name, words), "found", func() string {
		events := w.run("events", name)
		for line := range strings.Lines(events) {
			if containsAll(line, words...) {
				return "found"
			}
		}
		return events
	})
}

func containsAll(text string, words ...string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func (w *world) mentions(text string, words ...string) {
	w.t.Helper()
	if !containsAll(text, words...) {
		w.t.Errorf("this does not mention all of %q:\n%s", words, text)
	}
}

func (w *world) equal(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s is %q, want %q", what, got, want)
	}
}

// revision returns the cursor of the store's latest change.
func (w *world) revision() string {
	w.t.Helper()
	page, err := w.Client.List(context.Background(), &apiv1.ListRequest{PageSize: 1})
	w.check(err)
	return page.GetCursor()
}

// awaitPolls waits until every sweep has run from start to end that many times.
func (w *world) awaitPolls(count int) {
	w.t.Helper()
	for range count + 1 {
		serial := query(w.t, w.DatabaseURL, "SELECT serial FROM store")
		w.eventually("the number of sweeps that have yet to run", "0", func() string {
			return query(w.t, w.DatabaseURL, "SELECT count(*) FROM work WHERE id LIKE 'sweep/%' AND token <= "+serial)
		})
	}
}

// decompressed returns the change log and the kept answers, in which a dump would show no text.
func (w *world) decompressed() string {
	w.t.Helper()
	var all []byte
	for row := range strings.FieldsSeq(query(w.t, w.DatabaseURL, `SELECT encode(changes, 'hex') FROM changes UNION ALL SELECT encode(response, 'hex') FROM requests`)) {
		compressed, err := hex.DecodeString(row)
		w.check(err)
		plain, err := snappy.Decode(nil, compressed)
		w.check(err)
		all = append(all, plain...)
	}
	return string(all)
}
