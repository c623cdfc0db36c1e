package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	jobComplete  = "Complete"
	jobFailed    = "Failed"
	jobNameLabel = "job-name"

	// keptFinished limits how many finished Pods are kept for their logs.
	keptFinished = 100
	// The pause after a failed Pod doubles from the first to the longest.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

type jobSpec struct {
	Template              template `json:"template" setpoint:"required" description:"What its Pods are made from. Their restartPolicy must be given, as Never or OnFailure. An edit affects only later Pods."`
	Completions           *int     `json:"completions,omitempty" minimum:"0" maximum:"1000000" description:"How many Pods must succeed. Without it, none is started after the first success, and the Job is complete once all have ended."`
	Parallelism           int      `json:"parallelism" minimum:"0" maximum:"500" default:"1" description:"How many Pods may run at once, with those that are stopping."`
	BackoffLimit          int      `json:"backoffLimit" minimum:"0" maximum:"2147483647" default:"6" description:"How many failures are tried again. A failed Pod counts, and so does a container that OnFailure restarts."`
	ActiveDeadlineSeconds int32    `json:"activeDeadlineSeconds,omitempty" minimum:"1" description:"How long after its start the Job fails and its Pods are stopped."`
	Suspend               bool     `json:"suspend,omitempty" description:"Stops its Pods and starts none. The deadline starts again afterwards."`
}

type jobStatus struct {
	Active         int       `json:"active"`
	Ready          int       `json:"ready"`
	Terminating    int       `json:"terminating"`
	Succeeded      int       `json:"succeeded"`
	Failed         int       `json:"failed"`
	Restarts       int       `json:"restarts"`
	StartTime      time.Time `json:"startTime,omitzero"`
	CompletionTime time.Time `json:"completionTime,omitzero"`
	// RetryTime ends the pause after a failed Pod.
	RetryTime   time.Time `json:"retryTime,omitzero"`
	PodsCreated int64     `json:"podsCreated"`
	// Counted says, by name, what each Pod that is still there has added to the counts.
	Counted    map[string]tally `json:"counted,omitempty"`
	Conditions []condition      `json:"conditions,omitempty"`
}

type tally struct {
	Restarts int  `json:"restarts,omitempty"`
	Finished bool `json:"finished,omitempty"`
}

func jobKind() provider.AnyController {
	return provider.Controller[jobSpec, jobStatus]{
		APIVersion: batch, Name: "Job",
		Description: "Runs Pods until enough have succeeded. Once it is Complete or Failed, it never runs another.",
		Children:    []provider.KindName{podKindName()},
		Columns: []provider.Column{
			{Name: "ACTIVE", Path: "status.active"},
			{Name: "SUCCEEDED", Path: "status.succeeded"},
			{Name: "FAILED", Path: "status.failed"},
		},
		Sync: syncJob,
	}
}

func (s jobSpec) check() error {
	wrong := s.Template.check()
	policy := s.Template.Spec.RestartPolicy
	wrong.addIf(policy != pod.Never && policy != pod.OnFailure, "template.spec.restartPolicy",
		"must be Never or OnFailure in a Job; left out, it is Always")
	return wrong.err()
}

func syncJob(_ context.Context, p *provider.Parent[jobSpec, jobStatus]) (provider.Desired[jobStatus], error) {
	members := readPods(p.Children, 0, p.Now)
	s := p.Status
	end := s.finalCondition()
	if end == nil {
		if err := p.Spec.check(); err != nil {
			return provider.Desired[jobStatus]{}, err
		}
		s.count(members, p.Now)
		if p.Spec.Suspend {
			s.StartTime = time.Time{}
		} else if s.StartTime.IsZero() {
			s.StartTime = p.Now
		}
		end = checkFinished(p.Spec, s, members, p.Now)
		if end != nil && end.Type == jobComplete {
			s.CompletionTime = p.Now
		}
	}

	var pods podSet
	var notReady string
	s.Conditions = nil
	switch {
	case end != nil:
		s.Conditions = []condition{*end}
		s.Counted = nil
		s.RetryTime = time.Time{}
		notReady = end.Message
	case p.Spec.Suspend:
		s.Conditions = []condition{{Type: "Suspended", Status: status.True, Reason: "JobSuspended"}}
		notReady = "suspended by spec.suspend"
	default:
		pods = runJob(p, &s, members)
		notReady = because(fmt.Sprintf("%d of %d Pods have succeeded", s.Succeeded, p.Spec.needed(s, members)),
			lastFailure(members))
	}
	s.Active = len(pods.children)
	s.Ready = pods.ready
	s.Terminating = running(members) - len(pods.kept)
	finished := slices.DeleteFunc(members, func(m ownedPod) bool { return m.Deleting || !m.status.Finished() })
	for _, m := range finished[max(0, len(finished)-keptFinished):] {
		pods.keep(m)
	}
	return syncResult(pods, s, notReady), nil
}

// finalCondition returns the condition Complete or Failed, or nil.
func (s *jobStatus) finalCondition() *condition {
	for _, c := range s.Conditions {
		if c.Type == jobComplete || c.Type == jobFailed {
			return &c
		}
	}
	return nil
}

// count adds what the Pods have done since the last Sync.
func (s *jobStatus) count(members []ownedPod, now time.Time) {
	before := s.Counted
	s.Counted = map[string]tally{}
	for _, m := range members {
		t := before[m.Name]
		// How a Pod ends when it is told to stop says nothing about its work.
		if !m.Deleting && !t.Finished {
			more := max(0, restarts(m.status)-t.Restarts)
			s.Restarts += more
			t = tally{Restarts: t.Restarts + more, Finished: m.status.Finished()}
			switch m.status.Phase {
			case pod.Succeeded:
				s.Succeeded++
			case pod.Failed:
				s.RetryTime = now.Add(min(firstPause<<min(s.Failed, 20), longestPause))
				s.Failed++
			}
		}
		if t != (tally{}) {
			s.Counted[m.Name] = t
		}
	}
}

// restarts counts a Pod's restarts. It includes one that a container is waiting for, so that the Job can
// fail before an attempt past the limit begins.
func restarts(s pod.Status) (n int) {
	for _, c := range s.ContainerStatuses {
		n += int(c.RestartCount) + oneIf(c.State.Waiting != nil && c.LastState.Terminated != nil && !s.Finished())
	}
	return n
}

// running counts the Pods that have not finished, with those that are stopping.
func running(members []ownedPod) (n int) {
	for _, m := range members {
		n += oneIf(!m.status.Finished())
	}
	return n
}

// needed returns how many successes there will be if no more Pods fail.
func (spec jobSpec) needed(s jobStatus, members []ownedPod) int {
	switch {
	case spec.Completions != nil:
		return *spec.Completions
	case s.Succeeded == 0:
		return max(1, spec.Parallelism)
	default:
		return s.Succeeded + running(members)
	}
}

// checkFinished returns the condition that ends the Job, or nil if it goes on.
func checkFinished(spec jobSpec, s jobStatus, members []ownedPod, now time.Time) *condition {
	fail := func(reason, message string) *condition {
		message += fmt.Sprintf(" (failed Pods: %d, restarts: %d)", s.Failed, s.Restarts)
		message = because(message, cmp.Or(lastRestart(members), lastFailure(members)))
		return &condition{Type: jobFailed, Status: status.True, Reason: reason, Message: message}
	}
	switch {
	case s.Succeeded >= spec.needed(s, members):
		return &condition{Type: jobComplete, Status: status.True, Reason: "CompletionsReached"}
	case s.Failed+s.Restarts > spec.BackoffLimit:
		return fail("BackoffLimitExceeded",
			fmt.Sprintf("failed more often than its backoffLimit of %d allows", spec.BackoffLimit))
	case spec.ActiveDeadlineSeconds > 0 && !spec.Suspend && now.Sub(s.StartTime) >= seconds(spec.ActiveDeadlineSeconds):
		return fail("DeadlineExceeded",
			fmt.Sprintf("did not finish within its activeDeadlineSeconds of %d", spec.ActiveDeadlineSeconds))
	default:
		return nil
	}
}

// runJob returns the Pods that should be running.
func runJob(p *provider.Parent[jobSpec, jobStatus], s *jobStatus, members []ownedPod) (pods podSet) {
	wanted := min(p.Spec.Parallelism, p.Spec.needed(*s, members)-s.Succeeded)
	for _, m := range members {
		if m.live() && len(pods.children) < wanted {
			pods.keep(m)
		}
	}
	if p.Spec.ActiveDeadlineSeconds > 0 {
		pods.requeueAfter = s.StartTime.Add(seconds(p.Spec.ActiveDeadlineSeconds)).Sub(p.Now)
	}
	if s.RetryTime.After(p.Now) {
		pods.requeueAfter = sooner(pods.requeueAfter, s.RetryTime.Sub(p.Now))
		return pods
	}
	s.RetryTime = time.Time{}
	t := p.Spec.Template
	if len(p.Name) <= maxLabelBytes {
		t = t.labelled(jobNameLabel, p.Name)
	}
	for range wanted - running(members) {
		pods.add(t.pod(nextPodName(p.Object, p.Children, &s.PodsCreated)))
	}
	return pods
}

// lastFailure returns the reason of the newest Pod that has failed, or else of one that is not Ready.
func lastFailure(members []ownedPod) (reason string) {
	for _, m := range slices.Backward(members) {
		switch {
		case m.Deleting || m.Message == "" || m.status.Phase == pod.Succeeded:
		case m.status.Phase == pod.Failed:
			return childMessage(m.Object)
		default:
			reason = childMessage(m.Object)
		}
	}
	return reason
}

// lastRestart says why a container of an unfinished Pod was restarted, or returns "". The
// Pod's own message does not, once the container runs again.
func lastRestart(members []ownedPod) string {
	for _, m := range slices.Backward(members) {
		for _, c := range m.status.ContainerStatuses {
			if ended := c.LastState.Terminated; m.live() && ended != nil && ended.ExitCode != 0 {
				return fmt.Sprintf("pod/%s: container %s: %s", m.Name, c.Name, ended.Describe())
			}
		}
	}
	return ""
}
