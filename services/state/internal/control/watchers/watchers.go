// Package watchers spares watches the changes that cannot concern them.
//
// One goroutine reads the change log for all that have caught up, and looks each change up
// by its name, labels, namespace and kind. So a write costs the same however many watches
// it does not concern. A watch does its own filtering of what it is handed.
package watchers

import (
	"context"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A watch that has more than this waiting loses its seat, so one that has stopped reading holds little.
const (
	mailChanges = 32
	mailBytes   = 64 << 10
)

// Each waking of a watch costs a write to its connection. Past 2,000 a second the room rests
// between passes, so that several commits share their writes. A shorter burst is not slowed.
const (
	perWaking   = 500 * time.Microsecond
	freeBurst   = 2000
	longestRest = 50 * time.Millisecond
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

// Hub has a seat for each watch that has caught up. They get their changes only while Run runs.
type Hub struct {
	log     Log
	entered chan struct{}

	mu sync.Mutex
	// Each seat has been given all its changes up to position.
	position int64
	seats    map[*Seat]bool
	byTopic  map[Topic]map[*Seat]bool

	// paidUntil is when the wakings so far have had their time. Only Run uses it.
	paidUntil time.Time
}

// Seat is one watch's stay in a Hub.
type Seat struct {
	room   *Hub
	topics []Topic
	news   chan struct{}

	// revision is how far the watch has come once it has taken the mail.
	revision int64
	mail     []store.Change
	bytes    int
}

// NewHub returns an empty one.
func NewHub(log Log) *Hub {
	return &Hub{log: log, entered: make(chan struct{}, 1), seats: map[*Seat]bool{}, byTopic: map[Topic]map[*Seat]bool{}}
}

// Enter starts the stay of a watch that has read up to a revision. Each choice is a list of
// topics of which every change that concerns the watch has one. It must end in Leave.
func (r *Hub) Enter(revision int64, choices [][]Topic) *Seat {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &Seat{room: r, revision: revision, news: make(chan struct{}, 1)}
	if len(r.seats) == 0 {
		r.position = revision
		signal(r.entered)
	} else if revision < r.position {
		signal(s.news)
		return s
	}
	s.topics, r.seats[s] = r.leastShared(choices), true
	for _, t := range s.topics {
		if r.byTopic[t] == nil {
			r.byTopic[t] = map[*Seat]bool{}
		}
		r.byTopic[t][s] = true
	}
	return s
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// leastShared keeps a thousand watches for env=prod and a team each from all getting env=prod.
func (r *Hub) leastShared(choices [][]Topic) []Topic {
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

// News delivers when there is something to Take.
func (s *Seat) News() <-chan struct{} { return s.news }

// Take returns the changes that may concern the watch, and the revision up to which there are no
// others. If the watch has lost its seat, it must read the log from there by itself.
func (s *Seat) Take() (changes []store.Change, revision int64, seated bool) {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	if seated = s.room.seats[s]; seated {
		s.revision = max(s.revision, s.room.position)
	}
	changes, s.mail, s.bytes = s.mail, nil, 0
	return changes, s.revision, seated
}

// Leave ends the stay.
func (s *Seat) Leave() {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	if s.room.seats[s] {
		s.room.evict(s)
	}
}

func (r *Hub) evict(s *Seat) {
	s.revision = max(s.revision, r.position)
	delete(r.seats, s)
	for _, t := range s.topics {
		if delete(r.byTopic[t], s); len(r.byTopic[t]) == 0 {
			delete(r.byTopic, t)
		}
	}
	signal(s.news)
}

// Run follows the log until ctx ends, and reads nothing while the room is empty.
func (r *Hub) Run(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		position, empty := r.position, len(r.seats) == 0
		r.mu.Unlock()
		var advanced <-chan struct{}
		if !empty {
			changes, next, err := r.log.ChangesAfter(ctx, position)
			if advanced = next; len(changes) > 0 || err != nil {
				r.charge(r.pass(changes, err != nil))
				continue
			}
		}
		if rest := time.Until(r.paidUntil); rest > 0 {
			loop.Sleep(ctx, rest)
		}
		select {
		case <-advanced:
		case <-r.entered:
		case <-ctx.Done():
		}
	}
}

func (r *Hub) charge(wakings int) {
	now := time.Now()
	owed := max(r.paidUntil.Sub(now), -freeBurst*perWaking) + time.Duration(wakings)*perWaking
	r.paidUntil = now.Add(min(owed, longestRest))
}

// pass hands changes to those whom they concern. If the log has failed, each finds that out for itself.
func (r *Hub) pass(changes []store.Change, failed bool) (wakings int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failed {
		for s := range r.seats {
			r.evict(s)
		}
	}
	for _, c := range changes {
		// The room may have emptied meanwhile, and started again from another place.
		if c.Revision != r.position+1 {
			continue
		}
		kind, namespace, name := key.Split(c.Key)
		for _, t := range [...]Topic{{}, Kind(kind), Namespace(namespace), Name(name)} {
			wakings += r.deliver(c, t)
		}
		for _, labels := range [...]map[string]string{c.GetResource().GetMetadata().GetLabels(), c.GetPreviousLabels().GetLabels()} {
			for label, value := range labels {
				wakings += r.deliver(c, Label(label, value))
			}
		}
		r.position = c.Revision
	}
	return wakings
}

func (r *Hub) deliver(c store.Change, t Topic) (wakings int) {
	for s := range r.byTopic[t] {
		switch {
		case s.revision >= c.Revision:
		case len(s.mail) == mailChanges || s.bytes+c.Size() > mailBytes:
			r.evict(s)
		default:
			if len(s.mail) == 0 {
				wakings++
				signal(s.news)
			}
			s.revision, s.mail, s.bytes = c.Revision, append(s.mail, c), s.bytes+c.Size()
		}
	}
	return wakings
}
