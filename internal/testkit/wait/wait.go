// Package wait is how tests wait for something that sends no signal. When it gives up, it reports what it last saw.
// Where there is a signal, such as a channel, a watch or setpoint wait, use that instead.
package wait

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
)

// Timeout is how long a test waits. Only a failing test reaches it, so it is long enough for a busy machine.
const Timeout = 90 * time.Second

const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 200 * time.Millisecond
)

// Until calls check until it returns nil, and fails the test with its last error if that takes longer than Timeout.
func Until(t testing.TB, what string, check func() error) {
	t.Helper()
	// The test's own context has already ended when its cleanups run.
	if err := Poll(context.Background(), Timeout, check); err != nil {
		t.Fatalf("gave up waiting for %s: %v", what, err)
	}
}

// UntilEqual waits until observe returns want.
func UntilEqual[T comparable](t testing.TB, what string, want T, observe func() T) {
	t.Helper()
	Until(t, what, func() error {
		if got := observe(); got != want {
			return fmt.Errorf("got %#v, want %#v", got, want)
		}
		return nil
	})
}

// Poll is Until for code that has no test. It calls check at least once, and returns the last error if the timeout
// passes or ctx ends first.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	start := time.Now()
	for {
		checkStart := time.Now()
		err := check()
		if stopped, ok := errors.AsType[stopError](err); ok {
			return stopped.error
		}
		if err == nil || time.Since(start) >= timeout {
			return err
		}
		// A check may start a process or open a connection. The pause grows with the wait and with the cost of
		// a check, so that polling does not take the CPU from the servers that the test is waiting for.
		pause := max(shortestPause, time.Since(start)/5, 3*time.Since(checkStart))
		if !loop.Sleep(ctx, min(pause, longestPause)) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// Stop wraps an error that more waiting cannot fix. A check that returns it ends the wait at once.
func Stop(err error) error { return stopError{err} }

type stopError struct{ error }
