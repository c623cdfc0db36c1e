// Package batch combines the items of many callers into few calls. A single item is sent at once, and the items that
// arrive during one call go into the next. Only a burst of items waits briefly for the rest of the burst.
package batch

import (
	"runtime"
	"sync"
	"time"
)

const (
	// maxItems keeps a commit of marks or reports short, because an edit may have to wait for it.
	maxItems = 128
	maxBytes = 2 << 20
	// A burst is at least minBurst items. It is complete once no item has arrived for burstGap.
	burstGap = time.Millisecond
	minBurst = 4
	// maxBurstWaits limits how long a continuing burst is waited for.
	maxBurstWaits = 5
)

// Batcher combines items that have the same key.
type Batcher[K comparable, T any] struct {
	// Send makes one call. It is responsible for delivering each item's result to its caller.
	Send func(key K, items []T)
	// MaxWait is the longest that a call waits for the previous one, so that a slow item does not hold up others.
	MaxWait time.Duration

	mu      sync.Mutex
	queues  map[K][]entry[T]
	running sync.WaitGroup
}

type entry[T any] struct {
	item  T
	bytes int
}

// Add queues an item, given its approximate size.
func (b *Batcher[K, T]) Add(key K, item T, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[K][]entry[T]{}
	}
	queue, draining := b.queues[key]
	b.queues[key] = append(queue, entry[T]{item, bytes})
	if !draining {
		b.running.Go(func() { b.drain(key) })
	}
}

// Wait returns when every call has ended. Nothing may be added meanwhile.
func (b *Batcher[K, T]) Wait() { b.running.Wait() }

func (b *Batcher[K, T]) drain(key K) {
	for {
		// Let the callers that became runnable at the same time add their items first.
		runtime.Gosched()
		b.awaitBurst(key)
		items, full := b.take(key)
		if len(items) == 0 {
			return
		}
		sent := make(chan struct{})
		b.running.Go(func() {
			defer close(sent)
			b.Send(key, items)
		})
		if !full {
			select {
			case <-sent:
			case <-time.After(b.MaxWait):
			}
		}
	}
}

// awaitBurst waits while a burst of items is still arriving, because a call costs as much as a dozen items.
func (b *Batcher[K, T]) awaitBurst(key K) {
	for waits, before := 0, minBurst-1; waits < maxBurstWaits; waits++ {
		b.mu.Lock()
		waiting := len(b.queues[key])
		b.mu.Unlock()
		if waiting <= before || waiting >= maxItems {
			return
		}
		before = waiting
		time.Sleep(burstGap)
	}
}

// take returns the next batch, and whether more items are waiting.
func (b *Batcher[K, T]) take(key K) (items []T, full bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[key]
	if len(queue) == 0 {
		delete(b.queues, key)
		return nil, false
	}
	for bytes := 0; len(queue) > 0 && len(items) < maxItems && bytes < maxBytes; queue = queue[1:] {
		items = append(items, queue[0].item)
		bytes += queue[0].bytes
	}
	b.queues[key] = queue
	return items, len(queue) > 0
}
