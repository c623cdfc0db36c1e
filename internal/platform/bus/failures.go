package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// failureRetention is how long a failure is reported if its action is not tried again.
const failureRetention = 10 * time.Second

// failures has the latest failure of each action that has not worked since.
type failures struct {
	mu       sync.Mutex
	byAction map[string]failure
}

type failure struct {
	err error
	at  time.Time
}

// record records the result of an action, and returns it.
func (b *Bus) record(action string, err error) error {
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

// RecentFailures returns the actions that a connected server has recently failed, such as creating a stream.
func (b *Bus) RecentFailures() (all []error) {
	f := &b.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, action := range slices.Sorted(maps.Keys(f.byAction)) {
		if last := f.byAction[action]; time.Since(last.at) < failureRetention && b.conn.IsConnected() {
			all = append(all, last.err)
		}
	}
	return all
}
