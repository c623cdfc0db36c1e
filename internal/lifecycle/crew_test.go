package lifecycle_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/internal/lifecycle"
)

func TestACrewRunsEveryTaskAtOnceAndWaitsForThoseThatTasksStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew, began := lifecycle.NewCrew(), time.Now()
		var done atomic.Int32
		task := func() {
			time.Sleep(time.Minute)
			done.Add(1)
		}
		crew.Go(func() {})
		synctest.Wait()
		for range 10 {
			crew.Go(func() {
				task()
				crew.Go(task)
			})
		}
		if crew.Wait(); done.Load() != 20 || time.Since(began) != 2*time.Minute {
			t.Errorf("%d tasks ended within %s, want 20 within 2m", done.Load(), time.Since(began))
		}
	})
}
