// Package waiting lets watches sleep through the changes that cannot concern them.
//
// One goroutine reads the change log for all that have caught up, and looks each change up
// by its name, labels, namespace and kind. So a write costs the same however many watches
// it does not concern. A watch that is woken reads the log itself, and does its own filtering.
package waiting

import (
	"context"
	"sync"

	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Topic is something that a change can have. Every change has the zero Topic.
type Topic struct{ field, value string }

// These fields cannot be the key of a label.
const nameField, namespaceField, kindField = " name", " namespace", " kind"

// Name is the topic of the resources with a name.
func Name(name string) Topic { return Topic{nameField, name} }

// Namespace is the topic of those in a namespace; "" for those that have none.
func Namespace(namespace string) Topic { return Topic{namespaceField, namespace} }

// Kind is the topic of those of the kind with a Name.
func Kind(kind string) Topic { return Topic{kindField, kind} }

// Label is the topic of those that have a label, or have just lost it.
func Label(label, value string) Topic { return Topic{label, value} }

// Log is the store's change log.
type Log interface {
	ChangesAfter(ctx context.Context, revision int64) ([]store.Change, <-chan struct{}, error)
}

// Room holds the watches that sleep. They are woken only while Run runs.
type Room struct {
	log     Log
	entered chan struct{}

	mu sync.Mutex
	// No sleeper has a change up to position that it has yet to be woken for.
	position int64
	sleepers map[*Sleeper]bool
	byTopic  map[Topic]map[*Sleeper]bool
}

// Sleeper is one watch's stay in a Room.
type Sleeper struct {
	room     *Room
	topics   []Topic
	revision int64
	woken    chan struct{}
}

// NewRoom returns an empty one.
func NewRoom(log Log) *Room {
	return &Room{log: log, entered: make(chan struct{}, 1), sleepers: map[*Sleeper]bool{}, byTopic: map[Topic]map[*Sleeper]bool{}}
}

// Sleep starts the stay of a watch that has read up to a revision. Each choice is a list of
// topics of which every change that concerns the watch has one. It must end in Leave.
func (r *Room) Sleep(revision int64, choices [][]Topic) *Sleeper {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &Sleeper{room: r, revision: revision, woken: make(chan struct{})}
	if len(r.sleepers) == 0 {
		r.position = revision
		select {
		case r.entered <- struct{}{}:
		default:
		}
	} else if revision < r.position {
		close(s.woken)
		return s
	}
	s.topics, r.sleepers[s] = r.leastShared(choices), true
	for _, t := range s.topics {
		if r.byTopic[t] == nil {
			r.byTopic[t] = map[*Sleeper]bool{}
		}
		r.byTopic[t][s] = true
	}
	return s
}

// leastShared keeps a thousand watches for env=prod and a team each from all waking for env=prod.
func (r *Room) leastShared(choices [][]Topic) []Topic {
	best, fewest := []Topic{{}}, -1
	for _, topics := range choices {
		sharers := 0
		for _, t := range topics {
			sharers += len(r.byTopic[t])
		}
		if fewest < 0 || sharers < fewest {
			best, fewest = topics, sharers
		}
	}
	return best
}

// Woken is closed when the watch must read the log.
func (s *Sleeper) Woken() <-chan struct{} { return s.woken }

// Leave returns the revision up to which nothing has concerned the watch.
func (s *Sleeper) Leave() int64 {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	if s.room.sleepers[s] {
		s.room.wake(s)
	}
	return s.revision
}

func (r *Room) wake(s *Sleeper) {
	s.revision = max(s.revision, r.position)
	delete(r.sleepers, s)
	for _, t := range s.topics {
		if delete(r.byTopic[t], s); len(r.byTopic[t]) == 0 {
			delete(r.byTopic, t)
		}
	}
	close(s.woken)
}

// Run follows the log until ctx ends, and rests while the room is empty.
func (r *Room) Run(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		position, empty := r.position, len(r.sleepers) == 0
		r.mu.Unlock()
		var advanced <-chan struct{}
		if !empty {
			changes, next, err := r.log.ChangesAfter(ctx, position)
			if advanced = next; len(changes) > 0 || err != nil {
				r.pass(changes, err != nil)
				continue
			}
		}
		select {
		case <-advanced:
		case <-r.entered:
		case <-ctx.Done():
		}
	}
}

// pass wakes those whom changes concern. If the log has failed, each finds that out for itself.
func (r *Room) pass(changes []store.Change, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failed {
		for s := range r.sleepers {
			r.wake(s)
		}
	}
	for _, c := range changes {
		// The room may have emptied meanwhile, and started again from another place.
		if c.Revision != r.position+1 {
			continue
		}
		concern := func(t Topic) {
			for s := range r.byTopic[t] {
				if s.revision < c.Revision {
					r.wake(s)
				}
			}
		}
		kind, namespace, name := key.Split(c.Key)
		for _, t := range [...]Topic{{}, Kind(kind), Namespace(namespace), Name(name)} {
			concern(t)
		}
		for _, labels := range [...]map[string]string{c.GetResource().GetMetadata().GetLabels(), c.GetPreviousLabels().GetLabels()} {
			for label, value := range labels {
				concern(Label(label, value))
			}
		}
		r.position = c.Revision
	}
}
