// Package health summarises a resource's conditions in one word, and explains it.
//
// It looks at the one resource and reads no clock, so the store can keep the answer until
// the resource changes.
package health

import (
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The values of health.
const (
	Ready      = apiv1.Health_HEALTH_READY
	Converging = apiv1.Health_HEALTH_CONVERGING
	Drifted    = apiv1.Health_HEALTH_DRIFTED
	Paused     = apiv1.Health_HEALTH_PAUSED
	Failing    = apiv1.Health_HEALTH_FAILING
)

// All returns every health, from the best to the worst, which is also the order of their numbers.
func All() []apiv1.Health { return []apiv1.Health{Ready, Converging, Drifted, Paused, Failing} }

// Name spells a health in lower case.
func Name(h apiv1.Health) string { return strings.ToLower(strings.TrimPrefix(h.String(), "HEALTH_")) }

// Parse is the inverse of Name.
func Parse(name string) (apiv1.Health, bool) {
	h := apiv1.Health(apiv1.Health_value["HEALTH_"+strings.ToUpper(name)])
	return h, h != apiv1.Health_HEALTH_UNSPECIFIED
}

// Of returns a resource's health.
func Of(r *apiv1.Resource) apiv1.Health {
	s, _ := status.ParseOpen(r.GetStatus()) // What cannot be read is not Ready.
	return FromStatus(r.GetMetadata(), s)
}

// FromStatus is like Of, for a status that ParseOpen has read.
func FromStatus(meta *apiv1.Metadata, s status.Status) apiv1.Health {
	ready := s.Get(status.Ready)
	synced := s.Get(status.Synced)
	upToDate := s.Get(status.UpToDate)
	// Ready's generation is the latest that was live, whatever its status is now.
	wasLive := ready.Type != "" && ready.ObservedGeneration >= meta.GetGeneration()
	_, stalled := Stalled(s, meta.GetGeneration())
	switch {
	case synced.Reason == status.ReconcilePaused || synced.Reason == podFrozen:
		return Paused
	case synced.Status == status.False && synced.Reason != status.WaitingForDependency &&
		synced.ObservedGeneration >= meta.GetGeneration():
		return Failing
	case ready.Reason == status.ChildFailing && synced.ObservedGeneration >= meta.GetGeneration():
		return Failing
	case meta.GetDeletionTimestamp() != nil, synced.Reason == status.WaitingForDependency:
		return Converging
	case stalled:
		return Failing
	case ready.Status != status.True && s.Get(jobSuspended).Status == status.True:
		return Paused
	case ready.Status != status.True:
		return unready(ready.Reason, wasLive)
	case !wasLive, upToDate.Reason == status.Updating:
		return Converging
	case upToDate.Reason == status.Drifted, upToDate.Type != "" && s.Fields["contested"] != nil:
		return Drifted
	default:
		return Ready
	}
}

// jobSuspended is the condition of a Job that has been told to run nothing.
const jobSuspended = "Suspended"

// Reasons that a node gives for a Pod.
const (
	podFrozen    = "Frozen"
	podStarting  = "ContainerCreating"
	podCompleted = "Completed"
	podOOMKilled = "OOMKilled"
	podLost      = "ContainerStatusUnknown"
)

func unready(reason string, wasLive bool) apiv1.Health {
	switch {
	case reason == podCompleted, reason == status.Superseded:
		return Ready
	case ContainerFails(reason):
		return Failing
	case !wasLive, reason == podStarting:
		return Converging
	case reason == status.Creating: // Its external resource has vanished, and is being recreated.
		return Drifted
	default:
		return Failing
	}
}
