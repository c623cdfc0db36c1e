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

// Queue is a first-in, first-out work queue. A key that is added several times while it waits is processed once,
// and a key is never processed concurrently. The zero Queue is ready for use, and a Queue is safe for concurrent use.
type Queue[K comparable] struct {
	mu      sync.Mutex
	entries map[K]*entry
	keys    []K
	// arrived wakes a worker. Run creates it.
	arrived *sync.Cond
	stopped bool
}

// entry is the state of a key that is queued, being processed or scheduled for later.
type entry struct {
	queued, processing bool
	// retry is the delay that followed the last failure.
	retry time.Duration
	timer *time.Timer
	due   time.Time
}

// Add queues a key now, even if it is backing off. If the key is being processed, it is processed again afterwards.
func (q *Queue[K]) Add(key K) { q.AddAfter(key, 0) }

// AddAfter queues a key after a delay. If a key has several delays, the earliest applies. Queueing the key sooner
// cancels the delay.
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
	if e.queued || delay > 0 && e.timer != nil && e.due.Before(due) {
		return
	}
	e.stopTimer()
	if delay > 0 {
		e.due = due
		e.timer = time.AfterFunc(delay, func() { q.Add(key) })
		return
	}
	e.queued = true
	if !e.processing {
		q.enqueue(key)
	}
}

func (q *Queue[K]) enqueue(key K) {
	q.keys = append(q.keys, key)
	if q.arrived != nil {
		q.arrived.Signal()
	}
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// Run calls work for each key, on the given number of goroutines, until ctx ends and the running calls have
// returned. A key whose work fails is retried with its own backoff, which doubles from 100 ms to 30 s. Run does
// not log the error, so work should. Call Run only once.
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
	for len(q.keys) == 0 && !q.stopped {
		q.arrived.Wait()
	}
	if ctx.Err() != nil {
		return key, false
	}
	key, q.keys = q.keys[0], q.keys[1:]
	e := q.entries[key]
	e.queued, e.processing = false, true
	return key, true
}

func (q *Queue[K]) finish(key K, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.entries[key]
	e.processing = false
	if err == nil {
		e.retry = 0
	} else {
		e.retry = min(max(2*e.retry, firstRetry), longestRetry)
		q.add(key, e.retry-rand.N(e.retry/4)) //nolint:gosec // Jitter need not be unpredictable.
	}
	if e.queued {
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
