// Package batch turns many callers' items into few calls, without making a lone
// item wait: what arrives during one call goes into the next. Only a crowd waits a moment for its rest.
package batch

import (
	"runtime"
	"sync"
	"time"
)

const (
	// maxItems keeps a commit of marks or reports short, since an edit may have to wait for it.
	maxItems = 128
	maxBytes = 2 << 20
	// lull is how long no item must come for a crowd to count as complete, and crowd how few items are none.
	lull  = time.Millisecond
	crowd = 4
	// maxLulls bounds the wait for a crowd that keeps coming.
	maxLulls = 5
)

// Batcher gathers items that share a key.
type Batcher[K comparable, T any] struct {
	// Send makes one call. It must itself hand each item's result to whoever waits.
	Send func(key K, items []T)
	// Patience is how long the next call waits for the one before it, so that a
	// slow item holds up no others.
	Patience time.Duration

	mu      sync.Mutex
	queues  map[K][]entry[T]
	running sync.WaitGroup
}

type entry[T any] struct {
	item  T
	bytes int
}

// Add queues an item of about that many bytes.
func (b *Batcher[K, T]) Add(key K, item T, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[K][]entry[T]{}
	}
	queue, draining := b.queues[key]
	if b.queues[key] = append(queue, entry[T]{item, bytes}); !draining {
		b.running.Go(func() { b.drain(key) })
	}
}

// Wait returns when every call has ended. Nothing may be added meanwhile.
func (b *Batcher[K, T]) Wait() { b.running.Wait() }

func (b *Batcher[K, T]) drain(key K) {
	for {
		// Callers that became runnable together get to add their items first.
		runtime.Gosched()
		b.awaitCrowd(key)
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
			case <-time.After(b.Patience):
			}
		}
	}
}

// awaitCrowd waits while many items keep coming, since a call costs as much as a dozen of them.
func (b *Batcher[K, T]) awaitCrowd(key K) {
	for lulls, before := 0, crowd-1; lulls < maxLulls; lulls++ {
		b.mu.Lock()
		waiting := len(b.queues[key])
		b.mu.Unlock()
		if waiting <= before || waiting >= maxItems {
			return
		}
		before = waiting
		time.Sleep(lull)
	}
}

// take returns the next batch, and whether it left items behind.
func (b *Batcher[K, T]) take(key K) (items []T, full bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[key]
	if len(queue) == 0 {
		delete(b.queues, key)
		return nil, false
	}
	for bytes := 0; len(queue) > 0 && len(items) < maxItems && bytes < maxBytes; queue = queue[1:] {
		items, bytes = append(items, queue[0].item), bytes+queue[0].bytes
	}
	b.queues[key] = queue
	return items, len(queue) > 0
}
