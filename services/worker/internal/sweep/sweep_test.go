package sweep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

// slowSlice is an empty slice that is slow to read.
type slowSlice struct {
	workerv1.WorkServiceClient
	reads int
}

func (s *slowSlice) ReadSlice(
	context.Context, *workerv1.ReadSliceRequest, ...grpc.CallOption,
) (*workerv1.ReadSliceResponse, error) {
	s.reads++
	time.Sleep(300 * time.Millisecond)
	return &workerv1.ReadSliceResponse{}, nil
}

func TestASliceIsCheckedAgainOnlyIfDueAndForALimitedTime(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		interval, nextTurn time.Duration
		rounds             int
	}{
		{0, 0, 1},
		{time.Minute, time.Second, 1},
		{time.Minute, 10 * ms, 2},
		{400 * ms, 100 * ms, 4},
		{100 * ms, 100 * ms, 7},
	} {
		synctest.Test(t, func(t *testing.T) {
			state := &slowSlice{}
			turns := &workerv1.Sweep{Interval: durationpb.New(c.interval), NextTurn: durationpb.New(c.nextTurn)}
			err := (&Sweeper{State: state}).Run(t.Context(), "slice", turns, func() bool { return true })
			if err != nil || state.reads != c.rounds {
				t.Errorf("with %v: %d rounds and %v, want %d", turns, state.reads, err, c.rounds)
			}
		})
	}
}
