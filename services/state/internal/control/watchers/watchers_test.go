package watchers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

type memoryLog struct {
	mu       sync.Mutex
	changes  []store.Change
	advanced chan struct{}
	err      error
}

func (l *memoryLog) ChangesAfter(_ context.Context, revision int64) ([]store.Change, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changes[revision:], l.advanced, l.err
}

func (l *memoryLog) add(name, team, previousTeam string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	labels := func(team string) map[string]string { return map[string]string{"env": "prod", "team": team} }
	change := &storev1.Change{
		Resource:       &apiv1.Resource{Metadata: &apiv1.Metadata{Labels: labels(team)}},
		PreviousLabels: &storev1.Labels{Labels: labels(previousTeam)},
	}
	revision := int64(len(l.changes) + 1)
	l.changes = append(l.changes, store.Change{Revision: revision, Key: "widget/shop/" + name, Change: change})
	close(l.advanced)
	l.advanced = make(chan struct{})
}

func start(t *testing.T) (*memoryLog, *Hub) {
	log := &memoryLog{advanced: make(chan struct{})}
	hub := NewHub(log)
	go hub.Run(t.Context())
	return log, hub
}

// expect takes a subscription's changes, and checks their revisions and the subscription's state.
func expect(t *testing.T, s *Subscription, subscribed bool, revision int64, changes ...int64) {
	t.Helper()
	synctest.Wait()
	notified := len(s.Ready()) > 0
	pending, reached, kept := s.Take()
	var got []int64
	for _, c := range pending {
		got = append(got, c.Revision)
	}
	if kept != subscribed || reached != revision || !slices.Equal(got, changes) ||
		notified != (len(changes) > 0 || !subscribed) {
		t.Errorf("got %v up to %d, subscribed %t, notified %t; want %v up to %d, subscribed %t",
			got, reached, kept, notified, changes, revision, subscribed)
	}
}

func TestSubscriptionGetsOnlyItsChangesAndEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hub := start(t)
		on := func(topic Topic) *Subscription { return hub.Subscribe(0, [][]Topic{{topic}}) }
		all := hub.Subscribe(0, nil)
		kind, name, idle := on(Kind("widget")), on(Name("b")), on(Namespace("other"))
		gained, lost := on(Label("team", "y")), on(Label("team", "z"))
		kept := on(Label("team", "x"))
		log.add("a", "x", "x")
		log.add("b", "x", "x")
		log.add("c", "y", "z")
		log.add("d", "x", "x")
		expect(t, all, true, 4, 1, 2, 3, 4)
		expect(t, kind, true, 4, 1, 2, 3, 4)
		expect(t, name, true, 4, 2)
		expect(t, gained, true, 4, 3)
		expect(t, lost, true, 4, 3)
		expect(t, kept, true, 4, 1, 2, 4)
		// The hub is past revision 3, so it cannot give a new subscription the changes after that.
		expect(t, hub.Subscribe(3, [][]Topic{{Name("none")}}), false, 3)
		expect(t, idle, true, 4)
	})
}

func TestWatchThatFallsBehindIsEvictedWithoutLosingChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hub := start(t)
		subscription := hub.Subscribe(0, [][]Topic{{Name("a")}})
		var held []int64
		for i := range int64(maxPendingChanges + 5) {
			log.add("a", "x", "x")
			log.add("b", "x", "x")
			held = append(held, 2*i+1)
		}
		expect(t, subscription, false, 2*maxPendingChanges, held[:maxPendingChanges]...)
	})
}

func TestWatchesThatShareALabelAreIndexedByAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hub := start(t)
		var subscriptions []*Subscription
		for i := range 5 {
			subscriptions = append(subscriptions,
				hub.Subscribe(0, [][]Topic{{Label("env", "prod")}, {Label("team", fmt.Sprint(i))}}))
		}
		log.add("a", "4", "4")
		expect(t, subscriptions[4], true, 1, 1)
		for _, s := range subscriptions[1:4] {
			expect(t, s, true, 1)
		}
	})
}

func TestHubThrottlesOnlyAfterABurstOfNotifications(t *testing.T) {
	for watches, delay := range map[int]time.Duration{
		burstNotifications:      0,
		burstNotifications + 10: 10 * notificationCost,
		2 * burstNotifications:  maxDelay,
	} {
		synctest.Test(t, func(t *testing.T) {
			log, hub := start(t)
			for range watches {
				hub.Subscribe(0, [][]Topic{{Name("popular")}})
			}
			subscription := hub.Subscribe(0, [][]Topic{{Name("a")}})
			log.add("popular", "x", "x")
			next := func(revision int64, want time.Duration) {
				synctest.Wait()
				began := time.Now()
				log.add("a", "x", "x")
				<-subscription.Ready()
				pending, reached, subscribed := subscription.Take()
				if waited := time.Since(began); waited != want || len(pending) != 1 || reached != revision || !subscribed {
					t.Errorf("after notifying %d: %d changes up to %d took %s, subscribed %t; want one up to %d in %s",
						watches, len(pending), reached, waited, subscribed, revision, want)
				}
			}
			next(2, delay)
			time.Sleep(time.Second)
			next(3, 0)
			next(4, 0)
		})
	}
}

func TestLogErrorEvictsEverySubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hub := start(t)
		log.err = errors.New("pruned")
		expect(t, hub.Subscribe(0, [][]Topic{{Name("a")}}), false, 0)
	})
}

func TestNoChangeIsMissed(t *testing.T) {
	const teams, changes = 8, 4000
	log, hub := start(t)
	var watches sync.WaitGroup
	for team := range teams {
		watches.Go(func() {
			var got, want []int64
			for revision := int64(team + 1); revision <= changes; revision += teams {
				want = append(want, revision)
			}
			see := func(read []store.Change) {
				for _, c := range read {
					if c.GetResource().GetMetadata().GetLabels()["team"] == fmt.Sprint(team) {
						got = append(got, c.Revision)
					}
				}
			}
			for revision := int64(0); len(got) < len(want); {
				s := hub.Subscribe(revision, [][]Topic{{Label("team", fmt.Sprint(team))}})
				for subscribed := true; subscribed && len(got) < len(want); {
					<-s.Ready()
					var pending []store.Change
					pending, revision, subscribed = s.Take()
					see(pending)
				}
				s.Close()
				read, _, _ := log.ChangesAfter(t.Context(), revision)
				see(read)
				revision += int64(len(read))
			}
			if !slices.Equal(got, want) {
				t.Errorf("the watch of team %d saw %v", team, got)
			}
		})
	}
	for i := range changes {
		log.add("a", fmt.Sprint(i%teams), "")
	}
	watches.Wait()
}
