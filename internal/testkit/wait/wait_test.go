package wait_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/wait"
)

// recorder stands in for a test that is expected to fail.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestUntilEqualReturnsAtTheFirstMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		wait.UntilEqual(t, "the count", 3, func() int {
			calls++
			return calls
		})
		if calls != 3 {
			t.Errorf("observe was called %d times, want 3", calls)
		}
	})
}

func TestUntilEqualReportsWhatItLastSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{TB: t}
		start := time.Now()
		wait.UntilEqual(r, "the phase", "Running", func() string {
			if time.Since(start) < wait.Timeout {
				return "Pending"
			}
			return "Failed"
		})
		if want := `gave up waiting for the phase: got "Failed", want "Running"`; r.failure != want {
			t.Errorf("got the failure %q, want %q", r.failure, want)
		}
	})
}

func TestPollEndsEarly(t *testing.T) {
	cause := errors.New("the server is down")
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if err := wait.Poll(t.Context(), time.Hour, func() error { return wait.Stop(cause) }); !errors.Is(err, cause) {
			t.Errorf("after Stop, got %v, want %v", err, cause)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := wait.Poll(ctx, time.Hour, func() error { return cause })
		if !errors.Is(err, cause) || !errors.Is(err, context.Canceled) {
			t.Errorf("after a cancel, got %v, want both the last error and the cancel", err)
		}
		if waited := time.Since(start); waited > 0 {
			t.Errorf("waited %s", waited)
		}
	})
}
