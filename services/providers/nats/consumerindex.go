package nats

import (
	"maps"
	"slices"
	"sync"
)

// consumerIndex has the consumers that existed when they were last observed. Once a stream is deleted, the server
// can no longer say which consumers it had. The zero value is an empty index.
type consumerIndex struct {
	mu       sync.Mutex
	byStream map[string]map[location]bool
}

// record updates the index from readings. It skips streams, and consumers that could not be read.
func (r *consumerIndex) record(readings map[location]reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byStream == nil {
		r.byStream = map[string]map[location]bool{}
	}
	for at, found := range readings {
		switch consumers := r.byStream[at.stream]; {
		case at.consumer == "" || found.err != nil:
		case found.entry == nil:
			delete(consumers, at)
			if len(consumers) == 0 {
				delete(r.byStream, at.stream)
			}
		case consumers == nil:
			r.byStream[at.stream] = map[location]bool{at: true}
		default:
			consumers[at] = true
		}
	}
}

func (r *consumerIndex) of(stream string) []location {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.byStream[stream]))
}
