package inflight

import (
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// reserve admits a call whose request takes so many bytes.
func reserve(t *testing.T, l *Limiter, class control.Class, bytes int) *Reservation {
	t.Helper()
	r, err := l.Admit(class)
	if err == nil {
		err = r.Resize(bytes)
	}
	if err != nil {
		t.Fatalf("reserve %d bytes in class %d: %v", bytes, class, err)
	}
	return r
}

func expectOverloaded(t *testing.T, what string, err error) {
	t.Helper()
	if !fault.Is(err, fault.Overloaded) {
		t.Errorf("%s: got %v, want OVERLOADED", what, err)
	}
}

func TestEachClassAdmitsItsOwnNumberOfCallsHoweverFullTheOthersAre(t *testing.T) {
	l := New()
	reserve(t, l, control.Writes, largeBudget)
	for class, fit := range map[control.Class]int{
		control.Writes: 3072, control.Reads: 2048, control.Watches: 4096, control.Stops: 512,
	} {
		var last *Reservation
		for range fit {
			last = reserve(t, l, class, 0)
		}
		refused, err := l.Admit(class)
		expectOverloaded(t, "a call too many", err)
		expectOverloaded(t, "a request that does not fit", last.Resize(1))

		// Neither releasing a refused call nor releasing twice frees more than was reserved.
		refused.Release()
		last.Release()
		last.Release()
		reserve(t, l, class, 0)
		_, err = l.Admit(class)
		expectOverloaded(t, "the second call after one was released", err)
	}
}

func TestLargeRequestsOfAllClassesShareOneBudget(t *testing.T) {
	l := New()
	first := reserve(t, l, control.Writes, largeBudget-callOverhead)
	second := reserve(t, l, control.Reads, SmallRequest)
	expectOverloaded(t, "a large read during a large write", second.Resize(SmallRequest+1))

	first.Release()
	if err := second.Resize(SmallRequest + 1); err != nil {
		t.Errorf("a large read after the write: %v", err)
	}
	second.Release()
	if used := l.large.used + l.classes[control.Writes].used + l.classes[control.Reads].used; used != 0 {
		t.Errorf("%d bytes are still reserved", used)
	}
}

func TestRequestLargerThanItsBudgetIsAdmittedOnlyAlone(t *testing.T) {
	l := New()
	other := reserve(t, l, control.Writes, SmallRequest+1)
	huge := reserve(t, l, control.Writes, 0)
	expectOverloaded(t, "together with another large request", huge.Resize(2*largeBudget))

	other.Release()
	if err := huge.Resize(2 * largeBudget); err != nil {
		t.Errorf("alone: %v", err)
	}
}
