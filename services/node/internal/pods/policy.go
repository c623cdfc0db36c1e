package pods

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

const (
	// settleTime is how long a container must stay up to be ready. It applies to one with a probe too, since
	// another process on the same port could answer the probe.
	settleTime = 300 * time.Millisecond
	// steadyTime is how long a container must stay up to be restarted without a pause.
	steadyTime = 10 * time.Second
	// probeDeadline is how long a container may run without passing its probe before it counts as failing.
	probeDeadline = 10 * time.Minute

	firstBackOff   = 250 * time.Millisecond
	longestBackOff = time.Minute
	defaultGrace   = 30 * time.Second
)

// backOff returns the pause before a restart, after a number of consecutive short runs.
func backOff(crashes int) time.Duration {
	if crashes <= 1 {
		return 0
	}
	return min(firstBackOff<<min(crashes-2, 16), longestBackOff)
}

// end records how the task ended.
func (c *container) end(ended *pod.Terminated) {
	c.Active = false
	c.Last = ended
	c.Interrupted = !c.StopAsked.IsZero() && !ended.FinishedAt.Before(c.StopAsked)
	c.Streak = c.Streak.after(ended)
	switch {
	case c.Interrupted:
		c.Crashes = 0
		c.Streak = exitStreak{}
	case !ended.StartedAt.IsZero() && ended.FinishedAt.Sub(ended.StartedAt) >= steadyTime:
		c.Crashes = 1
	default:
		c.Crashes++
	}
}

// done reports whether the container has had its last run.
func (c *container) done(policy string) bool {
	if c.Active || c.Last == nil {
		return false
	}
	if c.Interrupted {
		return c.Halted && policy == pod.Never
	}
	return policy == pod.Never || policy == pod.OnFailure && c.Last.ExitCode == 0
}

// outcome returns the final phase, once every container is done.
func (t *localPod) outcome(spec pod.Spec) string {
	phase := pod.Succeeded
	for _, wanted := range spec.Containers {
		if c := t.container(wanted.Name); !c.done(spec.RestartPolicy) || t.active() {
			return ""
		} else if c.Last.ExitCode != 0 || c.Interrupted {
			phase = pod.Failed
		}
	}
	return phase
}

func graceOf(spec pod.Spec) time.Duration {
	if spec.TerminationGracePeriodSeconds == nil {
		return defaultGrace
	}
	return time.Duration(*spec.TerminationGracePeriodSeconds) * time.Second
}

// digest hashes a container's spec and the volumes that it uses. The result must not change between
// releases, or an upgrade would restart every Pod.
func digest(spec pod.Spec, c pod.Container) string {
	var volumes []pod.Volume
	for _, v := range spec.Volumes {
		if c.Uses(v) {
			volumes = append(volumes, v)
		}
	}
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(c) // Neither the types nor the writer can fail.
	_ = json.NewEncoder(sum).Encode(volumes)
	return hex.EncodeToString(sum.Sum(nil))
}
