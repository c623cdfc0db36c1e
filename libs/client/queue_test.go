package client_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/libs/client"
)

// starts runs a queue for an hour, and returns the times at which the work on each key started.
func starts(
	t *testing.T, work func(key string, attempt int) error, feed func(*client.Queue[string]),
) map[string][]time.Duration {
	started := map[string][]time.Duration{}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var q client.Queue[string]
		var mu sync.Mutex
		begin := time.Now()
		go feed(&q)
		q.Run(ctx, 4, func(_ context.Context, key string) error {
			mu.Lock()
			started[key] = append(started[key], time.Since(begin))
			attempt := len(started[key])
			mu.Unlock()
			return work(key, attempt)
		})
	})
	return started
}

func startedAt(t *testing.T, got []time.Duration, want ...time.Duration) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("work started at %v, want %v", got, want)
	}
}

func TestAQueueFoldsRepeatsAndNeverRunsAKeyTwiceAtOnce(t *testing.T) {
	got := starts(t, func(string, int) error { time.Sleep(time.Minute); return nil }, func(q *client.Queue[string]) {
		for range 10 {
			q.Add("busy")
			time.Sleep(time.Second)
		}
		q.Add("other")
	})
	startedAt(t, got["busy"], 0, time.Minute)
	startedAt(t, got["other"], 10*time.Second)
}

func TestAQueueKeepsTheEarliestTime(t *testing.T) {
	got := starts(t, func(string, int) error { return nil }, func(q *client.Queue[string]) {
		for _, delay := range []time.Duration{3 * time.Second, time.Second, 2 * time.Second} {
			q.AddAfter("timed", delay)
		}
		q.AddAfter("hurried", time.Second)
		q.Add("hurried")
		q.AddAfter("too late", 2*time.Hour)
	})
	startedAt(t, got["timed"], time.Second)
	startedAt(t, got["hurried"], 0)
	startedAt(t, got["too late"])
}

func TestAQueueBacksOffForEachKeyUntilItWorks(t *testing.T) {
	const good = 13
	got := starts(t, func(key string, attempt int) error {
		if key == "failing" && attempt != good && attempt != good+2 {
			return errors.New("not yet")
		}
		return nil
	}, func(q *client.Queue[string]) {
		q.Add("failing")
		time.Sleep(time.Minute)
		q.Add("sound")
		time.Sleep(30 * time.Minute)
		q.Add("failing")
	})
	startedAt(t, got["sound"], time.Minute)
	at := got["failing"]
	if len(at) != good+2 {
		t.Fatalf("work started at %v", at)
	}
	for i, longest := 1, 100*time.Millisecond; i < good; i, longest = i+1, min(2*longest, 30*time.Second) {
		if pause := at[i] - at[i-1]; pause > longest || pause < longest/2 {
			t.Errorf("pause %d is %s, want about %s", i, pause, longest)
		}
	}
	if pause := at[good+1] - at[good]; pause > 100*time.Millisecond {
		t.Errorf("the first pause after a success is %s", pause)
	}
}
