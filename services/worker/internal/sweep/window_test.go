package sweep

import (
	"testing"
	"testing/synctest"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

func TestACheckWaitsForThoseBeforeItUnlessTheyHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := NewWindow(1), time.Now()
		one, other := providers.ScopeOf(&workerv1.Route{Address: "one"}), providers.ScopeOf(&workerv1.Route{Address: "other"})
		time.AfterFunc(time.Millisecond, w.Enter(t.Context(), one, checksPerCore))
		hung := w.Enter(t.Context(), one, 2*checksPerCore)
		w.Enter(t.Context(), other, checksPerCore)()
		if waited := time.Since(began); waited != time.Millisecond {
			t.Errorf("waited %s behind a check of 1ms", waited)
		}
		w.Enter(t.Context(), one, 1)()
		if waited := time.Since(began) - time.Millisecond; waited != busyFor {
			t.Errorf("waited %s behind a check that hangs, want %s", waited, busyFor)
		}
		hung()
		if len(w.scopes) > 0 {
			t.Error("a scope is remembered after its last check")
		}
	})
}
