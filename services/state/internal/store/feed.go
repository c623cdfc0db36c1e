package store

import (
	"context"
	"sync"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// feedBytes is the encoded size of the changes that are kept in addition to the latest batch. Decoded, they take
// three times as much memory.
const feedBytes = 1 << 20

// feed keeps the end of the change log in memory. Each reader pulls from it at its own pace, so a slow reader does
// not delay the others.
type feed struct {
	mu   sync.Mutex
	head int64
	// recent has no gaps, but it may end before head.
	recent   []Change
	bytes    int
	advanced chan struct{}
}

func newFeed(head int64) *feed { return &feed{head: head, advanced: make(chan struct{})} }

func (f *feed) latest() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.head
}

func (f *feed) advance(head int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if head > f.head {
		close(f.advanced)
		f.head = head
		f.advanced = make(chan struct{})
	}
}

func (f *feed) append(changes []Change) {
	if len(changes) == 0 {
		return
	}
	f.mu.Lock()
	budget := feedBytes
	for _, c := range changes {
		budget += c.size
		if n := len(f.recent); n > 0 {
			last := f.recent[n-1].Revision
			if c.Revision <= last {
				continue
			}
			if c.Revision > last+1 {
				f.recent = nil
				f.bytes = 0
			}
		}
		f.recent = append(f.recent, c)
		f.bytes += c.size
	}
	for f.bytes > budget {
		f.bytes -= f.recent[0].size
		f.recent = f.recent[1:]
	}
	f.mu.Unlock()
	f.advance(changes[len(changes)-1].Revision)
}

// after returns a page of the changes that follow a revision, if they are in memory. It also reports whether the log
// continues past that revision, and returns a channel that is closed when the log grows.
func (f *feed) after(revision int64) (changes []Change, behind bool, advanced <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := int64(len(f.recent)); n > 0 {
		if start := revision + 1 - f.recent[0].Revision; 0 <= start && start < n {
			end := start
			for size := 0; end < n && end-start < pageChanges && size < pg.PageBytes; end++ {
				size += f.recent[end].size
			}
			if failpoint.Planted(failpoint.WatchThatSkips) {
				start = min(start+(end-start)/100, end-1)
			}
			changes = f.recent[start:end:end]
		}
	}
	return changes, revision < f.head, f.advanced
}

// Advance tells the store that another replica has committed a revision.
func (s *Store) Advance(ctx context.Context, version string) error {
	if revision, err := s.ParseVersion(version); err == nil && revision <= s.feed.latest() {
		return nil
	}
	// A message is only a hint, so the revision is read from the database. A version from another epoch may mean
	// that the store has been restored, which this also detects.
	_, err := s.Head(ctx)
	return err
}

// ChangesAfter returns the changes that directly follow a revision. If there are
// none yet, it returns a channel that is closed when there may be. If they have
// been pruned, the error is CursorExpired.
func (s *Store) ChangesAfter(ctx context.Context, revision int64) ([]Change, <-chan struct{}, error) {
	changes, behind, advanced := s.feed.after(revision)
	if len(changes) > 0 || !behind {
		return changes, advanced, nil
	}
	changes, err := s.readChanges(ctx, revision)
	s.feed.append(changes)
	return changes, advanced, err
}
