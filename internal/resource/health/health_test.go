package health_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// resource is at generation 2, with conditions spelled "TYPE STATUS REASON GENERATION".
func resource(t *testing.T, conditions ...string) *apiv1.Resource {
	var s status.Status
	for _, text := range conditions {
		var c status.Condition
		if _, err := fmt.Sscan(text, &c.Type, &c.Status, &c.Reason, &c.ObservedGeneration); err != nil {
			t.Fatal(err)
		}
		s.Set(c, time.Time{})
	}
	return &apiv1.Resource{Metadata: &apiv1.Metadata{Generation: 2}, Status: s.String()}
}

func TestOf(t *testing.T) {
	const live = "Ready True Available 2"
	deleting := resource(t, live)
	fought := resource(t, live, "UpToDate True Matched 2")
	deleting.Metadata.DeletionTimestamp = timestamppb.Now()
	s, _ := status.Parse(fought.GetStatus())
	s.Contested = []string{"size"}
	s.AtProvider = json.RawMessage(`{}`)
	fought.Status = s.String()

	for _, c := range []struct {
		name string
		r    *apiv1.Resource
		want apiv1.Health
	}{
		{"a live edit is ready", resource(t, live, "Synced True ReconcileSuccess 2"), health.Ready},
		{"no pass yet", resource(t), health.Converging},
		{"an edit that is not live yet", resource(t, "Ready True Available 1"), health.Converging},
		{"a rollout is no failure", resource(t, "Ready False Unavailable 1"), health.Converging},
		{"a wait is no failure", resource(t, "Ready False Creating 0", "Synced False WaitingForDependency 2"),
			health.Converging},
		{"an edit clears the error before it", resource(t, "Ready False Creating 0", "Synced False ReconcileError 1"),
			health.Converging},
		{"a reference to nothing", resource(t, "Ready False Creating 0", "Synced False DependencyNotFound 2"),
			health.Failing},
		{"a child has failed", resource(t, "Ready False ChildFailing 0", "Synced True ReconcileSuccess 2"), health.Failing},
		{"an edit clears a child's failure", resource(t, "Ready False ChildFailing 0", "Synced True ReconcileSuccess 1"),
			health.Converging},
		{"a delete", deleting, health.Converging},
		{"an error outweighs readiness", resource(t, live, "Synced False ReconcileError 2"), health.Failing},
		{"parked", resource(t, "Ready False Unavailable 0", "Synced False AlreadyExists 2"), health.Failing},
		{"what was live has gone down", resource(t, "Ready False Unavailable 2"), health.Failing},
		{"a Job that has failed", resource(t, "Ready False Creating 0", "Failed True DeadlineExceeded 2"), health.Failing},
		{"a Job that is suspended", resource(t, "Ready False Creating 0", "Suspended True JobSuspended 2"), health.Paused},
		{"an edit after a missed deadline",
			resource(t, "Ready False Creating 0", "Progressing False ProgressDeadlineExceeded 1"), health.Converging},
		{"a Pod that never stays up", resource(t, "Ready False CrashLoopBackOff 0"), health.Failing},
		{"a Pod that has done its job", resource(t, "Ready False Completed 2"), health.Ready},
		{"a pause outweighs drift", resource(t, live, "Synced False ReconcilePaused 2", "UpToDate False Drifted 2"),
			health.Paused},
		{"drift that stays", resource(t, live, "UpToDate False Drifted 2"), health.Drifted},
		{"an external resource that has vanished", resource(t, "Ready False Creating 2"), health.Drifted},
		{"a fight, just after a repair", fought, health.Drifted},
	} {
		if got := health.Of(c.r); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
