package status_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
)

var (
	then   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ready  = status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available}
	synced = status.Condition{Type: status.Synced, Status: status.False, Reason: status.ReconcileError, Message: "a < b"}
)

func TestSameFindingsGiveTheSameText(t *testing.T) {
	first := status.Status{AtProvider: json.RawMessage(`{"n":9007199254740993}`)}
	first.Set(ready, then)
	first.Set(synced, then)
	again, err := status.Parse(first.String())
	if err != nil {
		t.Fatal(err)
	}
	again.Set(synced, then.Add(time.Hour))
	again.Set(ready, then.Add(time.Hour))
	got := again.String()
	if got != first.String() || !strings.Contains(got, "9007199254740993") || !strings.Contains(got, "a < b") {
		t.Errorf("got %s, want %s", got, first)
	}
}

func TestTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	var s status.Status
	s.Set(synced, then)
	next := synced
	for _, c := range []struct {
		status string
		want   time.Time
	}{{status.False, then}, {status.True, then.Add(time.Hour)}} {
		next.Status, next.Reason = c.status, "Another"
		s.Set(next, then.Add(time.Hour))
		if got := s.Get(status.Synced).LastTransitionTime; !got.Equal(c.want) {
			t.Errorf("after %s: got %s, want %s", c.status, got, c.want)
		}
	}
}

func TestChangingACopyLeavesTheOriginal(t *testing.T) {
	var s status.Status
	s.Set(ready, then)
	s.Set(synced, then)
	want := s.String()
	changed := s
	changed.Remove(status.Ready)
	changed.Set(status.Condition{Type: status.Synced}, then)
	if s.String() != want || changed.Get(status.Ready).Type != "" {
		t.Errorf("the original is %s, and the copy %s", s, changed)
	}
}

func TestParkedMeansThatAPersonMustAct(t *testing.T) {
	for reason, want := range map[string]bool{
		"AlreadyExists": true, "CreateOutcomeUnknown": true, "TargetChanged": true, "Missing": true,
		"ReconcileError": false, "NotConverging": false, "WaitingForDependency": false, "": false,
	} {
		if status.Parked(reason) != want {
			t.Errorf("%q: want %v", reason, want)
		}
	}
}
