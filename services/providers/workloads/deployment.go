package workloads

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/provider"
)

const recreate = "Recreate"

type deploymentSpec struct {
	replicaSetSpec
	Strategy                strategy `json:"strategy" default:"{}" description:"How Pods are replaced when the template changes."`
	RevisionHistoryLimit    int      `json:"revisionHistoryLimit" minimum:"0" maximum:"100" default:"10" description:"How many old ReplicaSets without Pods to keep."`
	ProgressDeadlineSeconds int32    `json:"progressDeadlineSeconds" minimum:"1" default:"600" description:"How long an update may get no further before the condition Progressing is False. It is not undone."`
}

type strategy struct {
	Type          string         `json:"type,omitempty" enum:"RollingUpdate,Recreate" default:"RollingUpdate" description:"Recreate stops all old Pods before it starts a new one."`
	RollingUpdate *rollingBounds `json:"rollingUpdate,omitempty" description:"The bounds of a RollingUpdate. They cannot both be 0."`
}

type rollingBounds struct {
	MaxSurge       any `json:"maxSurge,omitempty" description:"How many Pods there may be beyond replicas, with those that are stopping: a number, or a percentage that is rounded up. By default 25%."`
	MaxUnavailable any `json:"maxUnavailable,omitempty" description:"How many fewer than replicas may be available: a number, or a percentage that is rounded down. By default 25%."`
}

type deploymentStatus struct {
	ObservedGeneration  int64       `json:"observedGeneration"`
	Replicas            int         `json:"replicas"`
	UpdatedReplicas     int         `json:"updatedReplicas"`
	ReadyReplicas       int         `json:"readyReplicas"`
	AvailableReplicas   int         `json:"availableReplicas"`
	UnavailableReplicas int         `json:"unavailableReplicas"`
	TerminatingReplicas int         `json:"terminatingReplicas"`
	Progress            *progress   `json:"progress,omitempty"`
	Conditions          []condition `json:"conditions"`
}

// progress is the fewest Pods that an unfinished update has had left to do. Only a new minimum counts, so a
// Pod that crashes and returns does not extend the deadline.
type progress struct {
	Remaining int       `json:"remaining"`
	Time      time.Time `json:"time"`
}

func deploymentKind() provider.AnyController {
	return provider.Controller[deploymentSpec, deploymentStatus]{
		APIVersion: apps, Name: "Deployment",
		Description: "Keeps a number of Pods, and replaces them when the template changes. " +
			"It has one ReplicaSet for each template.",
		Children: []provider.KindName{replicaSetKindName()},
		Columns: []provider.Column{
			{Name: "DESIRED", Path: "spec.replicas"},
			{Name: "UP-TO-DATE", Path: "status.updatedReplicas"},
			{Name: "AVAILABLE", Path: "status.availableReplicas"},
		},
		Sync: syncDeployment,
	}
}

// rollout checks the spec, and returns a rollout that has its bounds.
func (s deploymentSpec) rollout() (rollout, error) {
	const at = "strategy.rollingUpdate"
	wrong := s.check()
	if s.Strategy.Type == recreate {
		wrong.addIf(s.Strategy.RollingUpdate != nil, at, "is only for the type RollingUpdate")
		return rollout{replicas: s.Replicas}, wrong.err()
	}
	given := cmp.Or(s.Strategy.RollingUpdate, &rollingBounds{})
	quarter := amount{25, true}
	surge := wrong.amount(at+".maxSurge", given.MaxSurge, quarter)
	unavailable := wrong.amount(at+".maxUnavailable", given.MaxUnavailable, quarter)
	wrong.addIf(unavailable.exceedsAll(), at+".maxUnavailable", "must be at most 100%")
	wrong.addIf(surge.n == 0 && unavailable.n == 0, at, "maxSurge and maxUnavailable cannot both be 0")
	r := rollout{
		replicas: s.Replicas, maxSurge: surge.roundedUp(s.Replicas), maxUnavailable: unavailable.roundedDown(s.Replicas),
	}
	if r.maxSurge == 0 {
		r.maxUnavailable = max(r.maxUnavailable, 1) // Rounding must not leave it unable to move.
	}
	r.maxUnavailable = min(r.maxUnavailable, s.Replicas)
	return r, wrong.err()
}

func syncDeployment(
	_ context.Context, p *provider.Parent[deploymentSpec, deploymentStatus],
) (provider.Desired[deploymentStatus], error) {
	var d provider.Desired[deploymentStatus]
	r, err := p.Spec.rollout()
	if err != nil {
		return d, err
	}
	current, old, err := readRevisions(p)
	if err != nil {
		return d, err
	}
	r.current = &current.scale
	for _, o := range old {
		r.old = append(r.old, &o.scale)
	}
	if p.Spec.Strategy.Type == recreate {
		r.recreate()
	} else {
		r.roll()
	}
	d.Children = append(retain(old, p.Spec.RevisionHistoryLimit), current.child())
	d.Ready = current.Ready && r.remaining() == 0
	if !d.Ready {
		d.Message = waitingFor(current, old)
	}

	d.Status = r.counts()
	d.Status.ObservedGeneration = p.Generation
	d.Status.Progress = advance(p, r.remaining())
	progressing := condition{Type: "Progressing", Status: status.True, Reason: "NewReplicaSetAvailable"}
	if latest := d.Status.Progress; latest != nil {
		progressing.Reason = "ReplicaSetUpdated"
		d.RequeueAfter = max(0, latest.Time.Add(seconds(p.Spec.ProgressDeadlineSeconds)).Sub(p.Now))
		if d.RequeueAfter == 0 {
			d.Message = because(fmt.Sprintf("stalled: no progress for %ds", p.Spec.ProgressDeadlineSeconds), d.Message)
			progressing.Status = status.False
			progressing.Reason = "ProgressDeadlineExceeded"
			progressing.Message = d.Message
		}
	}
	available := condition{Type: "Available", Status: status.True, Reason: "MinimumReplicasAvailable"}
	if d.Status.AvailableReplicas < r.replicas-r.maxUnavailable {
		available.Status = status.False
		available.Reason = "MinimumReplicasUnavailable"
	}
	d.Status.Conditions = []condition{available, progressing}
	return d, nil
}

func (r rollout) counts() deploymentStatus {
	s := deploymentStatus{
		Replicas:            r.sum(func(s *scale) int { return s.seen.Replicas }),
		UpdatedReplicas:     r.current.seen.Replicas,
		ReadyReplicas:       r.sum(func(s *scale) int { return s.seen.ReadyReplicas }),
		AvailableReplicas:   r.sum(func(s *scale) int { return s.seen.AvailableReplicas }),
		TerminatingReplicas: r.sum(func(s *scale) int { return s.seen.TerminatingReplicas }),
	}
	s.UnavailableReplicas = max(0, r.replicas-s.AvailableReplicas)
	return s
}

// advance returns the progress of this generation, or nil once it has been rolled out.
func advance(p *provider.Parent[deploymentSpec, deploymentStatus], remaining int) *progress {
	switch best := p.Status.Progress; {
	case remaining == 0:
		return nil
	case p.Status.ObservedGeneration != p.Generation, best != nil && remaining < best.Remaining:
		return &progress{Remaining: remaining, Time: p.Now}
	default:
		return best
	}
}

// waitingFor says what a Deployment that is not Ready waits for.
func waitingFor(current *revision, old []*revision) string {
	if reason := childMessage(current.Object); reason != "" {
		return reason
	}
	for _, r := range old {
		if r.maxPods() > 0 {
			return cmp.Or(childMessage(r.Object), fmt.Sprintf("replacing the Pods of replicaset/%s", r.Name))
		}
	}
	return fmt.Sprintf("waiting for replicaset/%s", current.Name)
}
