package client

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 30 * time.Second
)

// Queue hands keys to workers, oldest first. A key that is added many times while it
// waits is worked on once, and no key is worked on twice at once. The zero Queue is
// ready for use, and a Queue is safe for concurrent use.
type Queue[K comparable] struct {
	mu      sync.Mutex
	entries map[K]*entry
	line    []K
	// arrived wakes a worker. Run makes it.
	arrived *sync.Cond
	stopped bool
}

// entry exists while its key waits, is worked on or is due later.
type entry struct {
	wanted, working bool
	// retry is the last pause after a failure.
	retry time.Duration
	timer *time.Timer
	due   time.Time
}

// Add asks for work on a key now, even if it is backing off. If that work is under
// way, it is done once more afterwards.
func (q *Queue[K]) Add(key K) { q.AddAfter(key, 0) }

// AddAfter asks for work on a key within a time. Of several such times the earliest
// counts, and any work on the key that starts sooner stands in for it.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(key, delay)
}

func (q *Queue[K]) add(key K, delay time.Duration) {
	if q.stopped {
		return
	}
	if q.entries == nil {
		q.entries = map[K]*entry{}
	}
	e := q.entries[key]
	if e == nil {
		e = &entry{}
		q.entries[key] = e
	}
	due := time.Now().Add(delay)
	if e.wanted || delay > 0 && e.timer != nil && e.due.Before(due) {
		return
	}
	e.stopTimer()
	if delay > 0 {
		e.due, e.timer = due, time.AfterFunc(delay, func() { q.Add(key) })
	} else if e.wanted = true; !e.working {
		q.enqueue(key)
	}
}

func (q *Queue[K]) enqueue(key K) {
	if q.line = append(q.line, key); q.arrived != nil {
		q.arrived.Signal()
	}
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// Run calls work for each key, from a number of goroutines, until ctx ends and the
// calls under way have returned. A key whose work fails is tried again after a pause
// of its own, which doubles from 100 ms to 30 s; the error is for work to log. Call
// Run once.
func (q *Queue[K]) Run(ctx context.Context, workers int, work func(context.Context, K) error) {
	q.mu.Lock()
	q.arrived = sync.NewCond(&q.mu)
	q.mu.Unlock()
	var all sync.WaitGroup
	for range max(workers, 1) {
		all.Go(func() {
			for key, ok := q.take(ctx); ok; key, ok = q.take(ctx) {
				q.finish(key, work(ctx, key))
			}
		})
	}
	<-ctx.Done()
	q.stop()
	all.Wait()
}

func (q *Queue[K]) take(ctx context.Context) (key K, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.line) == 0 && !q.stopped {
		q.arrived.Wait()
	}
	if ctx.Err() != nil {
		return key, false
	}
	key, q.line = q.line[0], q.line[1:]
	e := q.entries[key]
	e.wanted, e.working = false, true
	return key, true
}

func (q *Queue[K]) finish(key K, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	if e.working = false; err == nil {
		e.retry = 0
	} else {
		e.retry = min(max(2*e.retry, firstRetry), longestRetry)
		q.add(key, e.retry-rand.N(e.retry/4)) //nolint:gosec // Jitter is no secret.
	}
	if e.wanted {
		q.enqueue(key)
	} else if e.timer == nil {
		delete(q.entries, key)
	}
}

func (q *Queue[K]) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, e := range q.entries {
		e.stopTimer()
	}
	q.arrived.Broadcast()
}
