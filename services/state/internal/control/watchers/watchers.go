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
	maxPendingChanges = 32
	maxPendingBytes   = 64 << 10
)

// Each waking of a watch costs a write to its connection. Past 2,000 a second the room rests
// between passes, so that several commits share their writes. A shorter burst is not slowed.
const (
	notificationCost   = 500 * time.Microsecond
	burstNotifications = 2000
	maxDelay           = 50 * time.Millisecond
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
	started chan struct{}

	mu sync.Mutex
	// Each seat has been given all its changes up to position.
	position      int64
	subscriptions map[*Subscription]bool
	byTopic       map[Topic]map[*Subscription]bool

	// throttledUntil is when the wakings so far have had their time. Only Run uses it.
	throttledUntil time.Time
}

// Subscription is one watch's stay in a Hub.
type Subscription struct {
	hub    *Hub
	topics []Topic
	ready  chan struct{}

	// revision is how far the watch has come once it has taken the mail.
	revision int64
	pending  []store.Change
	bytes    int
}

// NewHub returns an empty one.
func NewHub(log Log) *Hub {
	return &Hub{log: log, started: make(chan struct{}, 1), subscriptions: map[*Subscription]bool{}, byTopic: map[Topic]map[*Subscription]bool{}}
}

// Subscribe starts the stay of a watch that has read up to a revision. Each choice is a list of
// topics of which every change that concerns the watch has one. It must end in Leave.
func (h *Hub) Subscribe(revision int64, choices [][]Topic) *Subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &Subscription{hub: h, revision: revision, ready: make(chan struct{}, 1)}
	if len(h.subscriptions) == 0 {
		h.position = revision
		signal(h.started)
	} else if revision < h.position {
		signal(s.ready)
		return s
	}
	s.topics, h.subscriptions[s] = h.leastShared(choices), true
	for _, t := range s.topics {
		if h.byTopic[t] == nil {
			h.byTopic[t] = map[*Subscription]bool{}
		}
		h.byTopic[t][s] = true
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
func (h *Hub) leastShared(choices [][]Topic) []Topic {
	best, fewest := []Topic{{}}, -1
	for _, topics := range choices {
		subscribers := 0
		for _, t := range topics {
			subscribers += len(h.byTopic[t])
		}
		if fewest < 0 || subscribers < fewest {
			best, fewest = topics, subscribers
		}
	}
	return best
}

// Ready delivers when there is something to Take.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Take returns the changes that may concern the watch, and the revision up to which there are no
// others. If the watch has lost its seat, it must read the log from there by itself.
func (s *Subscription) Take() (changes []store.Change, revision int64, subscribed bool) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if subscribed = s.hub.subscriptions[s]; subscribed {
		s.revision = max(s.revision, s.hub.position)
	}
	changes, s.pending, s.bytes = s.pending, nil, 0
	return changes, s.revision, subscribed
}

// Close ends the stay.
func (s *Subscription) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.hub.subscriptions[s] {
		s.hub.evict(s)
	}
}

func (h *Hub) evict(s *Subscription) {
	s.revision = max(s.revision, h.position)
	delete(h.subscriptions, s)
	for _, t := range s.topics {
		if delete(h.byTopic[t], s); len(h.byTopic[t]) == 0 {
			delete(h.byTopic, t)
		}
	}
	signal(s.ready)
}

// Run follows the log until ctx ends, and reads nothing while the room is empty.
func (h *Hub) Run(ctx context.Context) {
	for ctx.Err() == nil {
		h.mu.Lock()
		position, empty := h.position, len(h.subscriptions) == 0
		h.mu.Unlock()
		var advanced <-chan struct{}
		if !empty {
			changes, next, err := h.log.ChangesAfter(ctx, position)
			if advanced = next; len(changes) > 0 || err != nil {
				h.throttle(h.distribute(changes, err != nil))
				continue
			}
		}
		if delay := time.Until(h.throttledUntil); delay > 0 {
			loop.Sleep(ctx, delay)
		}
		select {
		case <-advanced:
		case <-h.started:
		case <-ctx.Done():
		}
	}
}

func (h *Hub) throttle(notified int) {
	now := time.Now()
	delay := max(h.throttledUntil.Sub(now), -burstNotifications*notificationCost) + time.Duration(notified)*notificationCost
	h.throttledUntil = now.Add(min(delay, maxDelay))
}

// distribute hands changes to those whom they concern. If the log has failed, each finds that out for itself.
func (h *Hub) distribute(changes []store.Change, failed bool) (notified int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if failed {
		for s := range h.subscriptions {
			h.evict(s)
		}
	}
	for _, c := range changes {
		// The room may have emptied meanwhile, and started again from another place.
		if c.Revision != h.position+1 {
			continue
		}
		kind, namespace, name := key.Split(c.Key)
		for _, t := range [...]Topic{{}, Kind(kind), Namespace(namespace), Name(name)} {
			notified += h.deliver(c, t)
		}
		for _, labels := range [...]map[string]string{c.GetResource().GetMetadata().GetLabels(), c.GetPreviousLabels().GetLabels()} {
			for label, value := range labels {
				notified += h.deliver(c, Label(label, value))
			}
		}
		h.position = c.Revision
	}
	return notified
}

func (h *Hub) deliver(c store.Change, t Topic) (notified int) {
	for s := range h.byTopic[t] {
		switch {
		case s.revision >= c.Revision:
		case len(s.pending) == maxPendingChanges || s.bytes+c.Size() > maxPendingBytes:
			h.evict(s)
		default:
			if len(s.pending) == 0 {
				notified++
				signal(s.ready)
			}
			s.revision, s.pending, s.bytes = c.Revision, append(s.pending, c), s.bytes+c.Size()
		}
	}
	return notified
}
