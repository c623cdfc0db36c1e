package slots_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/worker/internal/slots"
)

const edit, bulk = workerv1.Lane_LANE_EDIT, workerv1.Lane_LANE_BULK

// takeAll returns how many slots a lane can get while none is returned.
func takeAll(t *testing.T, lanes *slots.Lanes, lane workerv1.Lane) (total int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		total += lanes.Take(ctx, lane, 1000)
	}
	return total
}

func TestEachLaneKeepsAShareAndAllStayWithinTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, size := range []int{1, 7, 8, 67, 512} {
			lanes := slots.NewLanes(size)
			total := takeAll(t, lanes, bulk)
			for _, lane := range []workerv1.Lane{edit, workerv1.Lane_LANE_RETRY, workerv1.Lane_LANE_SWEEP} {
				got := takeAll(t, lanes, lane)
				total += got
				if got != size/8 {
					t.Errorf("behind bulk traffic, %s got %d of %d slots, want an eighth", lane, got, size)
				}
			}
			if total != size {
				t.Errorf("%d of %d slots were handed out", total, size)
			}
		}
	})
}

func TestFullLaneWaitsForSeveralSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := slots.NewLanes(64)
		takeAll(t, lanes, bulk)
		taken := make(chan int, 1)
		go func() { taken <- lanes.Take(t.Context(), bulk, 64) }()
		lanes.Give(bulk, 1)
		synctest.Wait()
		if len(taken) > 0 {
			t.Fatal("a single slot was taken")
		}
		lanes.Give(bulk, 7)
		if got := <-taken; got != 8 {
			t.Errorf("took %d slots, want 8", got)
		}
	})
}

func TestTargetThatHangsStarvesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		targets := slots.NewTargets(1)
		release := targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "hung")
		if targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "hung") != nil {
			t.Fatal("a pass was admitted past the cap")
		}
		start := time.Now()
		hung := targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "hung")
		healthy := targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "healthy")
		if hung != nil || healthy == nil || time.Since(start) > 0 {
			t.Error("want the saturated target deferred and the healthy one admitted, both at once")
		}
		release()
		if targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "hung") == nil {
			t.Error("the target admits nothing after its pass has ended")
		}
	})
}

func TestTargetThatIsFullButMovingIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		targets := slots.NewTargets(1)
		for i := range 20 {
			release := targets.Enter(t.Context(), workerv1.Lane_LANE_BULK, "busy")
			if release == nil {
				t.Fatalf("pass %d was deferred", i)
			}
			time.AfterFunc(200*time.Millisecond, release)
		}
	})
}

func TestBulkTrafficLeavesATargetSlotForAnEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		targets := slots.NewTargets(8)
		admitted := func(lane workerv1.Lane) (count int) {
			for targets.Enter(t.Context(), lane, "slow") != nil {
				count++
			}
			return count
		}
		bulkPasses := admitted(bulk)
		edits := admitted(edit)
		if bulkPasses != 7 || edits != 1 {
			t.Errorf("a target with 8 slots admitted %d bulk passes and then %d edits, want 7 and 1", bulkPasses, edits)
		}
	})
}
