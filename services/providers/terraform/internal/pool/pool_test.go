package pool

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type process struct{ exited, closed atomic.Bool }

func (p *process) NeedsReplacement() bool { return p.exited.Load() }
func (p *process) Close()                 { p.closed.Store(true) }

func get(t *testing.T, p *Pool[*process], key string) (*process, func()) {
	t.Helper()
	got, release, err := p.Get(t.Context(), key, func(context.Context) (*process, error) { return &process{}, nil })
	if err != nil {
		t.Fatal(err)
	}
	return got, release
}

func TestAProcessRunsUntilItIsIdleOrEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New[*process](time.Minute, 1)
		defer p.Close()
		first, release := get(t, p, "a")
		release()
		again, release := get(t, p, "a")
		time.Sleep(time.Hour)
		if _, _, err := p.Get(t.Context(), "b", nil); again != first || first.closed.Load() || err == nil {
			t.Fatal("a process in use was not kept, or the limit was passed")
		}
		release()
		time.Sleep(time.Minute + 1)
		second, release := get(t, p, "a")
		release()
		_, release = get(t, p, "b")
		defer release()
		synctest.Wait()
		if !first.closed.Load() || second == first || !second.closed.Load() {
			t.Error("an idle process was not stopped, or was not evicted at the limit")
		}
	})
}

func TestADeadProcessIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New[*process](time.Minute, 1)
		dead, release := get(t, p, "a")
		dead.exited.Store(true)
		fresh, releaseFresh := get(t, p, "a")
		release()
		releaseFresh()
		p.Close()
		if fresh == dead || !dead.closed.Load() || !fresh.closed.Load() {
			t.Error("it was not replaced, or one was left running")
		}
	})
}

func TestAFailedStartIsNotRepeatedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New[*process](time.Minute, 1)
		refused := errors.New("refused")
		defer p.Close()
		_, _, _ = p.Get(t.Context(), "a", func(context.Context) (*process, error) { return nil, refused })
		if _, _, err := p.Get(t.Context(), "a", nil); !errors.Is(err, refused) {
			t.Errorf("the second caller got %v", err)
		}
		time.Sleep(failurePause + 1)
		_, release := get(t, p, "a")
		release()
	})
}
