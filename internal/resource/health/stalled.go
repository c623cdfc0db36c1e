package health

import (
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
)

// Grace is how long a resource may wait for something that does not exist before that counts as a
// failure. It lets files be applied in any order.
const Grace = 10 * time.Second

// Stalled returns the condition with which a controller says that a generation will not become Ready by itself.
// That is Failed, as on a Job, Stalled, as in kstatus, or a Deployment's missed deadline.
func Stalled(s status.Status, generation int64) (status.Condition, bool) {
	if s.Get(status.Ready).Status == status.True {
		return status.Condition{}, false
	}
	for _, c := range s.Conditions {
		gaveUp := (c.Type == "Failed" || c.Type == "Stalled") && c.Status == status.True
		overdue := c.Type == "Progressing" && c.Status == status.False && c.Reason == "ProgressDeadlineExceeded"
		if (gaveUp || overdue) && c.ObservedGeneration >= generation {
			return c, true
		}
	}
	return status.Condition{}, false
}

// ContainerFails reports whether the reason for which a container is not ready is a failure.
func ContainerFails(reason string) bool {
	return reason == podOOMKilled || reason == podLost ||
		strings.HasSuffix(reason, "BackOff") || strings.HasSuffix(reason, "Error")
}
