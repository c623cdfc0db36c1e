package client

import (
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Condition is one condition in a resource's status.
type Condition struct {
	// Type is "Ready", "Synced", "UpToDate" or one of a controller's own.
	Type string
	// Status is "True", "False" or, from a controller, "Unknown".
	Status  string
	Reason  string
	Message string
	// ObservedGeneration is the generation of the resource that this is about.
	ObservedGeneration int64
	LastTransitionTime time.Time
}

// ConditionOf returns r's condition of the given type, ignoring case, or the zero Condition if it has none.
func ConditionOf(r *apiv1.Resource, conditionType string) Condition {
	s, _ := status.Parse(r.GetStatus()) // An invalid status has no conditions.
	for _, c := range s.Conditions {
		if strings.EqualFold(c.Type, conditionType) {
			return Condition(c)
		}
	}
	return Condition{}
}

// IsReady reports whether r is Ready at its current generation, which means that
// its latest edit is live.
func IsReady(r *apiv1.Resource) bool {
	return hasCondition(r, status.Ready, status.True, r.GetMetadata().GetGeneration())
}

// HealthOf returns the health that summarises r's conditions, as List and GetSummary report it.
func HealthOf(r *apiv1.Resource) apiv1.Health { return health.Of(r) }

func hasCondition(r *apiv1.Resource, conditionType, value string, generation int64) bool {
	c := ConditionOf(r, conditionType)
	switch {
	case c.Type == "" || !strings.EqualFold(c.Status, value):
		return false
	case c.Type == status.Ready && c.Status != status.True:
		// Ready's generation advances only when the resource converges, so Ready=False never has the current one.
		return true
	case c.Type == status.Ready && r.GetMetadata().GetDeletionTimestamp() != nil:
		return false
	default:
		return c.ObservedGeneration >= generation
	}
}
