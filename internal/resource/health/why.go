package health

import (
	"cmp"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Why returns the best explanation of a resource's state: a failed pass, or else its Ready condition.
func Why(r *apiv1.Resource) (reason, message string) {
	s, _ := status.Parse(r.GetStatus()) // An unreadable status explains nothing.
	ready := s.Get(status.Ready)
	synced := s.Get(status.Synced)
	stall, stalled := Stalled(s, r.GetMetadata().GetGeneration())
	switch {
	case synced.Status == status.False:
		return synced.Reason, cmp.Or(synced.Message, ready.Message)
	case r.GetMetadata().GetDeletionTimestamp() != nil:
		return status.Deleting, cmp.Or(synced.Message, ready.Message)
	case stalled:
		return cmp.Or(stall.Reason, stall.Type), cmp.Or(stall.Message, ready.Message)
	case ready.Type == "":
		return "Pending", "no pass has ended yet"
	case ready.Status == status.True && ready.ObservedGeneration < r.GetMetadata().GetGeneration():
		return status.Updating, "the latest edit is not live yet"
	default:
		return ready.Reason, ready.Message
	}
}

// Explain is Why in one string.
func Explain(r *apiv1.Resource) string {
	reason, message := Why(r)
	if message == "" {
		return reason
	}
	return reason + ": " + message
}
