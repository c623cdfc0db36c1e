package cause

import (
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// State describes a resource's own state.
type State struct {
	Health apiv1.Health
	// Reason is the reason of the most relevant condition.
	Reason string
	// Predicate follows the resource's name: "is failing".
	Predicate string
	// Message may be empty.
	Message string
}

// StateOf describes a resource's state. A nil resource is one that does not exist.
func StateOf(r *apiv1.Resource) State {
	if r == nil {
		return State{Health: health.Failing, Reason: "NotFound", Predicate: "does not exist"}
	}
	s := State{Health: health.Of(r)}
	s.Reason, s.Message = health.Why(r)
	if upToDate := client.ConditionOf(r, status.UpToDate); s.Reason == status.Available && s.Health != health.Ready {
		s.Reason = upToDate.Reason
		s.Message = upToDate.Message
	}
	switch s.Health {
	case health.Ready:
		s.Predicate = fmt.Sprintf("is live at generation %d", r.GetMetadata().GetGeneration())
	case health.Drifted:
		s.Reason = status.Drifted
		s.Predicate = "has drifted"
	case health.Paused:
		s.Predicate = "is paused"
		generation := r.GetMetadata().GetGeneration()
		if client.ConditionOf(r,
			status.Ready).ObservedGeneration < generation {
			s.Predicate += fmt.Sprintf(", and generation %d is not live yet", generation)
		}
	case health.Failing:
		s.Predicate = failing(r, s.Reason)
	default:
		s.Predicate = converging(s.Reason)
	}
	return s
}

func failing(r *apiv1.Resource, reason string) string {
	switch {
	case client.AwaitsApproval(r):
		return "needs consent"
	case reason == status.PolicyDenied:
		return "is denied by a policy"
	case reason == status.DependencyNotFound:
		return "refers to something that does not exist"
	case reason == status.InstancesFailing:
		return "cannot update all its instances"
	case reason == status.ChildFailing:
		return "has a child that is failing"
	case reason == status.ReconcileError && r.GetKind() == "ProviderConfig":
		return "cannot connect"
	default:
		return "is failing"
	}
}

func converging(reason string) string {
	switch reason {
	case status.Creating:
		return "is being created"
	case status.Updating:
		return "is being updated"
	case status.Deleting:
		return "is being deleted"
	case status.WaitingForDependency:
		return "is waiting"
	case status.UpdatingInstances:
		return "is updating its instances"
	default:
		return "is not live yet"
	}
}

// Because returns the words between a resource's name and the description of what blocks it.
func Because(r *apiv1.Resource) string {
	switch {
	case r.GetMetadata().GetDeletionTimestamp() != nil:
		return "is not gone yet because"
	case client.IsReady(r):
		return "is live, but"
	default:
		return "is not ready because"
	}
}
