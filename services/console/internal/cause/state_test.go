package cause_test

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/cause"
)

func TestEachReasonHasItsOwnDescription(t *testing.T) {
	for _, c := range []struct{ ready, synced, want string }{
		{status.Creating, status.DependencyNotFound, "refers to something that does not exist"},
		{status.UpdatingInstances, status.InstancesFailing, "cannot update all its instances"},
		{status.UpdatingInstances, status.ReconcileSuccess, "is updating its instances"},
		{status.ChildFailing, status.ReconcileSuccess, "has a child that is failing"},
	} {
		synced := status.Condition{Type: status.Synced, Status: status.False, Reason: c.synced, ObservedGeneration: 1}
		if c.synced == status.ReconcileSuccess {
			synced.Status = status.True
		}
		var s status.Status
		s.Set(synced, time.Now())
		s.Set(status.Condition{Type: status.Ready, Status: status.False, Reason: c.ready}, time.Now())
		r := &apiv1.Resource{Metadata: &apiv1.Metadata{Generation: 1}, Status: s.String()}
		if got := cause.StateOf(r).Predicate; got != c.want {
			t.Errorf("with %s and %s, it %s; want %q", c.ready, c.synced, got, c.want)
		}
	}
}
