package workloads

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

func newJob(t *testing.T, restartPolicy string, spec jobSpec) *owner[jobSpec, jobStatus] {
	spec.Template = serviceOf("v1").Template
	spec.Template.Spec.RestartPolicy = restartPolicy
	return newOwner(t, syncJob, spec)
}

func TestJobNeverRunsFinishedWorkAgain(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Completions: new(3), Parallelism: 2})
	pods := o.step(2)
	o.finish(pods[0], pod.Succeeded)
	pods = append(pods, o.step(1)...)
	o.step(0)
	o.delete(pods[0])
	o.reap()
	o.finish(pods[1], pod.Succeeded)
	o.step(0)
	equal(t, "Ready", o.last.Ready, false)
	o.finish(pods[2], pod.Succeeded)
	o.step(0)

	clear(o.pods)
	o.Spec = jobSpec{Completions: new(9), Parallelism: 9}
	o.step(0)
	equal(t, "Ready", o.last.Ready, true)
	equal(t, "the successes", o.Status.Succeeded, 3)
	equal(t, "the end", o.Status.finalCondition().Type, jobComplete)
}

func TestJobWithoutCompletionsStartsNoPodAfterASuccess(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Parallelism: 2})
	pods := o.step(2)
	o.finish(pods[0], pod.Succeeded)
	o.step(0)
	equal(t, "Ready", o.last.Ready, false)
	o.finish(pods[1], pod.Succeeded)
	o.step(0)
	equal(t, "Ready", o.last.Ready, true)
}

func TestJobReplacesADeletedPodOnceItHasGone(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Parallelism: 1})
	name := o.step(1)[0]
	o.delete(name)
	o.step(0)
	o.finish(name, pod.Succeeded) // It left cleanly on SIGTERM.
	o.step(1)
	equal(t, "the counts", o.Status.Succeeded+o.Status.Failed, 0)
}

func TestJobPausesBetweenAttemptsAndThenFails(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Parallelism: 1, BackoffLimit: 2})
	for _, pause := range []time.Duration{time.Second, 2 * time.Second, 0} {
		o.finish(o.step(1)[0], pod.Failed)
		o.step(0)
		o.step(0)
		equal(t, "the pause", o.last.RequeueAfter, pause)
		o.Now = o.Now.Add(pause)
	}
	message := o.last.Message
	equal(t, "the reason", o.Status.finalCondition().Reason, "BackoffLimitExceeded")
	clear(o.pods)
	o.Spec.BackoffLimit = 9
	o.step(0)
	equal(t, "the message", o.last.Message, message)
	equal(t, "the failures", o.Status.Failed, 3)
}

func TestJobCountsRestarts(t *testing.T) {
	o := newJob(t, pod.OnFailure, jobSpec{Parallelism: 1, BackoffLimit: 2})
	name := o.step(1)[0]
	o.pods[name].status.ContainerStatuses = []pod.ContainerStatus{{RestartCount: 2}}
	o.step(0)
	o.step(0)
	clear(o.pods)
	name = o.step(1)[0]
	o.pods[name].status.ContainerStatuses = []pod.ContainerStatus{{
		State: pod.State{Waiting: &pod.Waiting{}}, LastState: pod.State{Terminated: &pod.Terminated{ExitCode: 1}},
	}}
	o.step(0, name)
	equal(t, "the reason", o.Status.finalCondition().Reason, "BackoffLimitExceeded")
}

func TestJobsDeadlineStartsAgainAfterSuspend(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Parallelism: 1, ActiveDeadlineSeconds: 10})
	pods := o.step(1)
	o.Spec.Suspend = true
	o.step(0, pods...)
	o.reap()
	o.Now = o.Now.Add(time.Hour)
	o.step(0)
	o.Spec.Suspend = false
	pods = o.step(1)
	equal(t, "the requeue", o.last.RequeueAfter, 10*time.Second)
	o.Now = o.Now.Add(o.last.RequeueAfter)
	o.step(0, pods...)
	equal(t, "the reason", o.Status.finalCondition().Reason, "DeadlineExceeded")
}

func TestJobOfManyCompletionsHasFewChildren(t *testing.T) {
	o := newJob(t, pod.Never, jobSpec{Completions: new(1200), Parallelism: 300})
	for o.sync(); !o.last.Ready; o.sync() {
		o.reap()
		if len(o.pods) > 300+keptFinished {
			t.Fatalf("it has %d Pods", len(o.pods))
		}
		for name := range o.pods {
			o.finish(name, pod.Succeeded)
		}
	}
	equal(t, "the Pods made", o.Status.PodsCreated, 1200)
}
