package judge

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
)

// Revision is one change as a watcher saw it.
type Revision struct {
	Number int64
	Type   string
	Seen
	Status string
}

// Log is what all watchers together have seen. It is safe for concurrent use.
type Log struct {
	mu        sync.Mutex
	revisions map[int64]Revision
}

// Add checks that a watcher got each revision between after and its new cursor once and in order, and that other
// watchers got the same.
func (l *Log) Add(after int64, got []Revision, cursor int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revisions == nil {
		l.revisions = map[int64]Revision{}
	}
	for _, r := range got {
		after++
		if r.Number != after {
			return Broken(NoGap, "a watcher got revision %d in place of %d", r.Number, after)
		}
		if other, seen := l.revisions[r.Number]; seen && other != r {
			return Broken(NoGap, "two watchers disagree: %+v and %+v", other, r)
		}
		l.revisions[r.Number] = r
	}
	if cursor != after {
		return Broken(NoGap, "a watcher's cursor went from %d to %d with no change", after, cursor)
	}
	return nil
}

// Contains checks that the watchers saw every result that a client got, and returns how many revisions they saw. If
// the log was pruned during the run, they may have missed some.
func (l *Log) Contains(ops []Op, pruned bool) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, op := range ops {
		if r, seen := l.revisions[Number(op.Version)]; op.Refusal == "" && (seen || !pruned) && r.Seen != op.Result {
			return 0, Broken(NoGap, "a client got %+v at %s, and watchers %+v", op.Result, op.Version, r)
		}
	}
	return len(l.revisions), l.noStaleStatus()
}

// noStaleStatus checks that no condition goes back to an earlier generation, as it would if the report of a pass that
// has lost its claim were stored.
func (l *Log) noStaleStatus() error {
	latest := map[[2]string]int64{}
	for _, number := range slices.Sorted(maps.Keys(l.revisions)) {
		r := l.revisions[number]
		var status struct {
			Conditions []struct {
				Type               string
				ObservedGeneration int64
			}
		}
		_ = json.Unmarshal([]byte(r.Status), &status) // A new resource has none.
		for _, c := range status.Conditions {
			at := [2]string{r.UID, c.Type}
			if c.ObservedGeneration < latest[at] {
				return Broken(OnePass, "revision %d took %s of %s back from generation %d to %d",
					number, c.Type, r.UID, latest[at], c.ObservedGeneration)
			}
			latest[at] = c.ObservedGeneration
		}
	}
	return nil
}
