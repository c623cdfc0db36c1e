package inflight

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/control"
)

// sender is a call whose request does not arrive until the test lets it.
type sender struct {
	cancel context.CancelFunc
	// reading is closed once the call has a reader slot. The test closes arrived to complete the request.
	reading, arrived chan struct{}
	result           chan error
}

// stall starts a write on a connection, and returns once it is blocked.
func stall(t *testing.T, l *Limiter, connection string) *sender {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	s := &sender{cancel: cancel, reading: make(chan struct{}), arrived: make(chan struct{}), result: make(chan error, 1)}
	r := reserve(t, l, control.Writes, 0)
	go func() {
		defer cancel()
		defer r.Release()
		s.result <- r.Read(ctx, connection, func() error {
			close(s.reading)
			select {
			case <-s.arrived:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	synctest.Wait()
	return s
}

// stallMany stalls one write on each of count connections.
func stallMany(t *testing.T, l *Limiter, count int) (senders []*sender) {
	t.Helper()
	for i := range count {
		senders = append(senders, stall(t, l, fmt.Sprint("stalled ", i)))
	}
	return senders
}

func (s *sender) isReading() bool {
	synctest.Wait()
	select {
	case <-s.reading:
		return true
	default:
		return false
	}
}

// expectReadAfter reads a request that has already arrived, and checks how long it waited for a slot.
func expectReadAfter(t *testing.T, l *Limiter, class control.Class, want time.Duration) {
	t.Helper()
	r := reserve(t, l, class, 0)
	defer r.Release()
	began := time.Now()
	err := r.Read(t.Context(), "prompt", func() error { return nil })
	if took := time.Since(began); err != nil || took != want {
		t.Errorf("a prompt request got %v after %s, want it read after %s", err, took, want)
	}
}

func TestOnlyMaxReadersRequestsOfAClassAreReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		senders := stallMany(t, l, maxReaders+1)
		for i, s := range senders {
			if got, want := s.isReading(), i < maxReaders; got != want {
				t.Errorf("request %d is being read: %t, want %t", i, got, want)
			}
		}
		expectReadAfter(t, l, control.Stops, 0)

		close(senders[0].arrived)
		if !senders[maxReaders].isReading() {
			t.Error("the waiting request did not get the slot that was freed")
		}
	})
}

func TestOnlyMaxUnreadCallsOfAClassWaitToBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		var last *sender
		for range maxUnread {
			last = stall(t, l, "burst")
		}
		began := time.Now()
		expectOverloaded(t, "an unread call too many", <-stall(t, l, "burst").result)
		if took := time.Since(began); took > 0 {
			t.Errorf("it was refused after %s, want at once", took)
		}
		expectReadAfter(t, l, control.Stops, 0)

		last.cancel()
		synctest.Wait()
		expectReadAfter(t, l, control.Writes, 0)
	})
}

func TestOneStalledConnectionDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		for range 100 {
			stall(t, l, "stalled")
		}
		expectReadAfter(t, l, control.Writes, 0)

		// It cannot take all the slow slots either, so another client's slow upload still succeeds.
		time.Sleep(2 * maxSlowReaders * slowRead)
		upload := stall(t, l, "slow link")
		time.Sleep(readTimeout / 2)
		close(upload.arrived)
		if err := <-upload.result; err != nil {
			t.Errorf("a slow request on another connection: %v", err)
		}
	})
}

func TestSlowRequestsGiveUpTheirSlotsAndTheExcessIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		slow := stallMany(t, l, maxReaders)
		expectReadAfter(t, l, control.Writes, slowRead)
		expectOverloaded(t, "a slow request too many", <-stall(t, l, "one more").result)
		expectReadAfter(t, l, control.Writes, 0)

		for _, s := range slow {
			close(s.arrived)
			if err := <-s.result; err != nil {
				t.Errorf("a slow request that arrived in time: %v", err)
			}
		}
	})
}

func TestRequestThatNeverArrivesIsRefusedAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		expectOverloaded(t, "a request that never arrives", <-stall(t, New(), "stalled").result)
		if took := time.Since(began); took != readTimeout {
			t.Errorf("it was refused after %s, want %s", took, readTimeout)
		}
	})
}

func TestCancellationFreesEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		slow := stallMany(t, l, maxSlowReaders)
		time.Sleep(slowRead)
		synctest.Wait()
		reading := stallMany(t, l, maxReaders)
		waiting := []*sender{stall(t, l, "stalled 0"), stall(t, l, "another")}

		for _, senders := range [][]*sender{waiting, reading, slow} {
			for _, s := range senders {
				s.cancel()
				if err := <-s.result; !errors.Is(err, context.Canceled) {
					t.Errorf("a cancelled call got %v", err)
				}
			}
		}
		synctest.Wait()
		writes := l.classes[control.Writes]
		if !writes.readers.fast.TryAcquire(maxReaders) || !writes.readers.slow.TryAcquire(maxSlowReaders) {
			t.Error("a reader slot is still taken")
		}
		if len(writes.readers.connections) > 0 || writes.used > 0 {
			t.Errorf("%d connections and %d bytes are left", len(writes.readers.connections), writes.used)
		}
	})
}
