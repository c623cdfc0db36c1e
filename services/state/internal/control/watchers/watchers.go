// Package watchers routes each change to the watches that it may concern, in order and without a gap.
//
// One goroutine reads the change log for all the watches that have caught up, and looks each change up by its name,
// labels, namespace and kind. So unrelated watches add nothing to the cost of a write. A watch may get more changes
// than it selected, and filters them itself.
package watchers

import (
	"context"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A subscription with more than this pending is evicted, so a watch that has stopped reading holds little memory.
const (
	maxPendingChanges = 32
	maxPendingBytes   = 64 << 10
)

// Each notification of a watch costs a write to its connection. Above 2,000 a second the hub pauses between reads of
// the log, so that several commits share one write. A shorter burst is not slowed.
const (
	notificationCost   = 500 * time.Microsecond
	burstNotifications = 2000
	maxDelay           = 50 * time.Millisecond
)

// Topic is a property of a change by which watches are indexed. Every change has the zero Topic.
type Topic struct{ field, value string }

// The leading space keeps these from colliding with the key of a label.
const nameField, namespaceField, kindField = " name", " namespace", " kind"

// Name is the topic of the resources with a name.
func Name(name string) Topic { return Topic{nameField, name} }

// Namespace is the topic of the resources in a namespace. Cluster-scoped resources are in "".
func Namespace(namespace string) Topic { return Topic{namespaceField, namespace} }

// Kind is the topic of the resources of a kind, given by its full name.
func Kind(kind string) Topic { return Topic{kindField, kind} }

// Label is the topic of the resources that have a label, or have just lost it.
func Label(label, value string) Topic { return Topic{label, value} }

// Log is the store's change log.
type Log interface {
	ChangesAfter(ctx context.Context, revision int64) ([]store.Change, <-chan struct{}, error)
}

// Hub has a subscription for each watch that has caught up. They get their changes only while Run runs.
type Hub struct {
	log     Log
	started chan struct{}

	mu sync.Mutex
	// position is the revision up to which every subscription has been given its changes.
	position      int64
	subscriptions map[*Subscription]bool
	byTopic       map[Topic]map[*Subscription]bool

	// throttledUntil is when the hub may read the log again. Only Run uses it.
	throttledUntil time.Time
}

// Subscription is one watch's registration with a Hub.
type Subscription struct {
	hub    *Hub
	topics []Topic
	ready  chan struct{}

	// revision is the one that the watch has reached once it has taken the pending changes.
	revision int64
	pending  []store.Change
	bytes    int
}

// NewHub returns a hub without subscriptions.
func NewHub(log Log) *Hub {
	return &Hub{
		log: log, started: make(chan struct{}, 1), subscriptions: map[*Subscription]bool{},
		byTopic: map[Topic]map[*Subscription]bool{},
	}
}

// Subscribe registers a watch that has read up to a revision. Each choice is a list of topics, such that every change
// which concerns the watch has one of them. If the hub is already past the revision, the subscription starts evicted.
// The caller must call Close.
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
	s.topics = h.leastShared(choices)
	h.subscriptions[s] = true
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

// leastShared returns the choice with the fewest subscribers. So if a thousand watches each select env=prod and a team
// of their own, they are indexed by team.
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

// Ready receives a value when there is something to Take.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Take returns the changes that may concern the watch, and the revision up to which there are no others. If subscribed
// is false, the watch was evicted and must read the log from that revision itself.
func (s *Subscription) Take() (changes []store.Change, revision int64, subscribed bool) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	subscribed = s.hub.subscriptions[s]
	if subscribed {
		s.revision = max(s.revision, s.hub.position)
	}
	changes = s.pending
	s.pending, s.bytes = nil, 0
	return changes, s.revision, subscribed
}

// Close ends the subscription.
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
		delete(h.byTopic[t], s)
		if len(h.byTopic[t]) == 0 {
			delete(h.byTopic, t)
		}
	}
	signal(s.ready)
}

// Run follows the log until ctx ends. It reads nothing while there are no subscriptions.
func (h *Hub) Run(ctx context.Context) {
	for ctx.Err() == nil {
		h.mu.Lock()
		position := h.position
		empty := len(h.subscriptions) == 0
		h.mu.Unlock()
		var advanced <-chan struct{}
		if !empty {
			changes, next, err := h.log.ChangesAfter(ctx, position)
			advanced = next
			if len(changes) > 0 || err != nil {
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

// throttle accounts for some notifications, as a token bucket does.
func (h *Hub) throttle(notified int) {
	now := time.Now()
	delay := max(h.throttledUntil.Sub(now), -burstNotifications*notificationCost)
	delay += time.Duration(notified) * notificationCost
	h.throttledUntil = now.Add(min(delay, maxDelay))
}

// distribute gives changes to the subscriptions that they concern. If reading the log has failed, it evicts them all,
// and each watch gets the error from its own read.
func (h *Hub) distribute(changes []store.Change, failed bool) (notified int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if failed {
		for s := range h.subscriptions {
			h.evict(s)
		}
	}
	for _, c := range changes {
		// The hub may have lost all its subscriptions meanwhile, and restarted from another revision.
		if c.Revision != h.position+1 {
			continue
		}
		kind, namespace, name := key.Split(c.Key)
		for _, t := range [...]Topic{{}, Kind(kind), Namespace(namespace), Name(name)} {
			notified += h.deliver(c, t)
		}
		current, previous := c.GetResource().GetMetadata().GetLabels(), c.GetPreviousLabels().GetLabels()
		for _, labels := range [...]map[string]string{current, previous} {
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
			s.revision = c.Revision
			s.pending = append(s.pending, c)
			s.bytes += c.Size()
		}
	}
	return notified
}
