package pods

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// running returns a pass over a Pod whose one container has been up for a while, after earlier runs.
func running(up time.Duration, ready bool, exitCode int, runs ...time.Duration) *pass {
	wanted := pod.Container{Name: "main"}
	p := &pass{localPod: &localPod{Containers: map[string]*container{}}}
	p.spec = pod.Spec{RestartPolicy: pod.Always, Containers: []pod.Container{wanted}}
	c := p.container(wanted.Name)
	for _, run := range runs {
		ended := &pod.Terminated{
			ExitCode: exitCode, Reason: task.Error, StartedAt: time.Now().Add(-run), FinishedAt: time.Now(),
		}
		c.end(ended)
	}
	c.Active = true
	c.Seen = time.Now().Add(-up)
	c.Starts = int32(len(runs) + 1)
	c.Digest = digest(p.spec, wanted)
	c.monitor = &monitor{}
	if ready {
		c.monitor.result.Store(&probeResult{ready: true})
	} else {
		c.monitor.result.Store(&probeResult{cause: "refused"})
	}
	return p
}

func healthOf(p *pass) (apiv1.Health, string) {
	r := &apiv1.Resource{Metadata: &apiv1.Metadata{Generation: 1}}
	p.resource = r
	s := p.status(nil)
	if s.Conditions[0].Status != "True" {
		s.Conditions[0].ObservedGeneration = 0 // As the server keeps it for a Pod that was never Ready.
	}
	r.Status = encode(s)
	return health.Of(r), health.Explain(r)
}

func TestAContainerThatKeepsCrashingIsNotReadyInBetween(t *testing.T) {
	const s, m = time.Second, time.Minute
	for name, c := range map[string]struct {
		pass *pass
		want apiv1.Health
	}{
		"after one early crash":           {running(11*s, true, 1, 12*s), health.Failing},
		"crashing every 12 s":             {running(11*s, true, 1, 12*s, 12*s, 12*s), health.Failing},
		"crashing every few minutes":      {running(2*m, true, 1, 3*m, 3*m), health.Failing},
		"after runs of uneven length":     {running(30*s, true, 1, 40*s, s), health.Failing},
		"exiting cleanly again and again": {running(11*s, true, 0, 12*s, 12*s), health.Failing},
		"killed again and again":          {running(s, true, exitKilled, 12*s, 12*s, 12*s), health.Failing},
		"once it has outlasted them":      {running(25*s, true, 1, 12*s, 12*s), health.Ready},
		"killed once":                     {running(s, true, exitKilled, 12*s), health.Ready},
		"one crash after a stable run":    {running(s, true, 1, 12*s, 12*s, time.Hour), health.Ready},
		"a probe that has yet to pass":    {running(m, false, 0), health.Converging},
		"a probe that never passes":       {running(11*m, false, 0), health.Failing},
	} {
		if got, why := healthOf(c.pass); got != c.want {
			t.Errorf("%s: it is %v (%s), want %v", name, got, why, c.want)
		}
	}
	const want = "CrashLoopBackOff: container main: CrashLoopBackOff: ended with exit code 3 (restarts: 2)"
	if _, why := healthOf(running(s, true, 3, 12*s, 12*s)); why != want {
		t.Errorf("the reason is %q, want %q", why, want)
	}
}

func TestACompletedContainerDoesNotHideAFailingOne(t *testing.T) {
	p := running(time.Second, true, 1, time.Minute, time.Minute)
	p.spec.RestartPolicy = pod.OnFailure
	p.spec.Containers = append([]pod.Container{{Name: "setup"}}, p.spec.Containers...)
	p.container("setup").end(&pod.Terminated{Reason: task.Completed})
	if got, why := healthOf(p); got != health.Failing {
		t.Errorf("it is %v (%s)", got, why)
	}
}
