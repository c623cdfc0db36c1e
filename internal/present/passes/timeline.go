package passes

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

var stepsByName = func() map[string]workerv1.Step {
	all := map[string]workerv1.Step{}
	for number := range workerv1.Step_name {
		all[nameOf(workerv1.Step(number))] = workerv1.Step(number)
	}
	return all
}()

func nameOf(step workerv1.Step) string {
	return strings.ToLower(strings.TrimPrefix(step.String(), "STEP_"))
}

// Add appends a step, which is named as in a PassStep.
func Add(t *workerv1.Timeline, name string, offset, took time.Duration) {
	t.Steps = append(t.Steps, stepsByName[name])
	t.Offsets = append(t.Offsets, offset.Microseconds())
	t.Durations = append(t.Durations, took.Microseconds())
}

func length(t *workerv1.Timeline) int {
	return min(len(t.GetSteps()), len(t.GetOffsets()), len(t.GetDurations()))
}

func micro(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// End returns the offset at which the last step ended.
func End(t *workerv1.Timeline) time.Duration {
	if last := length(t) - 1; last >= 0 {
		return micro(t.GetOffsets()[last] + t.GetDurations()[last])
	}
	return 0
}

// Steps converts a timeline to the API's messages.
func Steps(t *workerv1.Timeline) []*apiv1.PassStep {
	steps := make([]*apiv1.PassStep, length(t))
	for i := range steps {
		steps[i] = &apiv1.PassStep{
			Name: nameOf(t.GetSteps()[i]), Offset: durationpb.New(micro(t.GetOffsets()[i])),
			Duration: durationpb.New(micro(t.GetDurations()[i])),
		}
	}
	return steps
}
