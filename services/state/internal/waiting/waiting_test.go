package waiting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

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
	l.changes = append(l.changes, store.Change{Revision: int64(len(l.changes) + 1), Key: "widget/shop/" + name, Change: &storev1.Change{
		Resource: &apiv1.Resource{Metadata: &apiv1.Metadata{Labels: labels(team)}}, PreviousLabels: &storev1.Labels{Labels: labels(previousTeam)},
	}})
	close(l.advanced)
	l.advanced = make(chan struct{})
}

func start(t *testing.T) (*memoryLog, *Room) {
	log := &memoryLog{advanced: make(chan struct{})}
	room := NewRoom(log)
	go room.Run(t.Context())
	return log, room
}

func expect(t *testing.T, s *Sleeper, woken bool, revision int64) {
	t.Helper()
	synctest.Wait()
	got := false
	select {
	case <-s.Woken():
		got = true
	default:
	}
	if left := s.Leave(); got != woken || left != revision {
		t.Errorf("woken %t at %d, want %t at %d", got, left, woken, revision)
	}
}

func TestASleeperSkipsToJustBeforeItsChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, room := start(t)
		on := func(topic Topic) *Sleeper { return room.Sleep(0, [][]Topic{{topic}}) }
		all, kind, name, gained, lost, idle := room.Sleep(0, nil), on(Kind("widget")), on(Name("b")), on(Label("team", "y")), on(Label("team", "z")), on(Namespace("other"))
		log.add("a", "x", "x")
		log.add("b", "x", "x")
		log.add("c", "y", "z")
		log.add("d", "x", "x")
		expect(t, all, true, 0)
		expect(t, kind, true, 0)
		expect(t, name, true, 1)
		expect(t, gained, true, 2)
		expect(t, lost, true, 2)
		// The room has gone past these, and cannot vouch for them.
		expect(t, room.Sleep(3, [][]Topic{{Name("none")}}), true, 3)
		expect(t, idle, false, 4)
	})
}

func TestWatchesThatShareALabelSleepOnAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, room := start(t)
		var sleepers []*Sleeper
		for i := range 5 {
			sleepers = append(sleepers, room.Sleep(0, [][]Topic{{Label("env", "prod")}, {Label("team", fmt.Sprint(i))}}))
		}
		log.add("a", "4", "4")
		for i, s := range sleepers[1:] {
			expect(t, s, i == 3, map[bool]int64{true: 0, false: 1}[i == 3])
		}
	})
}

func TestAFailingLogWakesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, room := start(t)
		log.err = errors.New("pruned")
		expect(t, room.Sleep(0, [][]Topic{{Name("a")}}), true, 0)
	})
}

func TestNoChangeIsSleptThrough(t *testing.T) {
	const teams, changes = 8, 4000
	log, room := start(t)
	var watches sync.WaitGroup
	for team := range teams {
		watches.Go(func() {
			var got, want []int64
			for revision := int64(team + 1); revision <= changes; revision += teams {
				want = append(want, revision)
			}
			for revision := int64(0); len(got) < len(want); {
				s := room.Sleep(revision, [][]Topic{{Label("team", fmt.Sprint(team))}})
				<-s.Woken()
				read, _, _ := log.ChangesAfter(t.Context(), s.Leave())
				for _, c := range read {
					if revision = c.Revision; c.GetResource().GetMetadata().GetLabels()["team"] == fmt.Sprint(team) {
						got = append(got, revision)
					}
				}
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
