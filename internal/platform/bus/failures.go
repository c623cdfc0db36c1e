package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// refusalMemory is how long a failure counts if its action is not tried again.
const refusalMemory = 10 * time.Second

// failures has the latest failure of each action that has not worked since.
type failures struct {
	mu       sync.Mutex
	byAction map[string]failure
}

type failure struct {
	err error
	at  time.Time
}

// note takes the result of an action, and returns it.
func (b *Bus) note(action string, err error) error {
	f := &b.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil || errors.Is(err, context.Canceled) || !b.conn.IsConnected() {
		delete(f.byAction, action)
	} else {
		f.byAction[action] = failure{err, time.Now()}
	}
	return err
}

// RecentFailures returns what a server that is connected has lately failed to do, such as to make a stream.
func (b *Bus) RecentFailures() (all []error) {
	f := &b.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, action := range slices.Sorted(maps.Keys(f.byAction)) {
		if last := f.byAction[action]; time.Since(last.at) < refusalMemory && b.conn.IsConnected() {
			all = append(all, last.err)
		}
	}
	return all
}
