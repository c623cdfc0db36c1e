package notifier

import (
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

func TestAResumeIsNoRecovery(t *testing.T) {
	const ready = `{"type":"Ready","status":"True","reason":"Available"}`
	for conditions, want := range map[string]apiv1.Health{
		ready: health.Converging,
		ready + `,{"type":"Synced","status":"True","reason":"ReconcileSuccess"}`: health.Ready,
	} {
		managed := &apiv1.Resource{
			Metadata: &apiv1.Metadata{Finalizers: []string{storev1.Finalizer}}, Status: `{"conditions":[` + conditions + `]}`,
		}
		if got := stateOf(managed, time.Now()).GetHealth(); got != want {
			t.Errorf("%s: got %s, want %s", conditions, got, want)
		}
	}
}

func TestACauseIsShortAndHasNoCredentials(t *testing.T) {
	got := brief("dial postgres://app:hunter2@db/orders; run setpoint " + strings.Repeat("x", 1<<20))
	if strings.Contains(got, "hunter2") || len(got) > 2*maxMessageRunes {
		t.Errorf("got %d bytes that start with %.60q", len(got), got)
	}
}
