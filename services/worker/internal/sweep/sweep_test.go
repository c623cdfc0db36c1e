package sweep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

// slowSlice is empty, and takes a while to read.
type slowSlice struct {
	workerv1.WorkServiceClient
	reads int
}

func (s *slowSlice) ReadSlice(context.Context, *workerv1.ReadSliceRequest, ...grpc.CallOption) (*workerv1.ReadSliceResponse, error) {
	s.reads++
	time.Sleep(300 * time.Millisecond)
	return &workerv1.ReadSliceResponse{}, nil
}

func TestOnlyASliceThatIsDueAgainIsCheckedAgainAndNotForEver(t *testing.T) {
	for interval, want := range map[time.Duration]int{0: 1, time.Minute: 1, 100 * time.Millisecond: 7} {
		synctest.Test(t, func(t *testing.T) {
			state := &slowSlice{}
			if err := (&Sweeper{State: state}).Run(t.Context(), "slice", interval, func() bool { return true }); err != nil || state.reads != want {
				t.Errorf("at an interval of %s: %d rounds and %v, want %d", interval, state.reads, err, want)
			}
		})
	}
}
