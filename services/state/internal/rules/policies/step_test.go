package policies

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestABudgetHasRoomAgainAnHourAfterAStep(t *testing.T) {
	t.Parallel()
	p, stored := policy.New("p", `{"budget": {"destructiveStepsPerHour": 2}}`), &store.Record{}
	start := time.Date(2026, time.January, 1, 12, 0, 30, 0, time.UTC)
	Spend(stored, start)
	if v := budgetVerdict(p, stored, start); v != nil {
		t.Fatalf("the second step got %v", v)
	}
	Spend(stored, start.Add(20*time.Minute))
	until := budgetVerdict(p, stored, start.Add(time.Hour)).GetUntil().AsTime()
	if want := start.Add(time.Hour + 30*time.Second); !until.Equal(want) {
		t.Fatalf("the third step waits until %v, want %v", until, want)
	}
	if v := budgetVerdict(p, stored, until); v != nil {
		t.Fatalf("the third step still got %v", v)
	}
	Spend(stored, until)
	if budgetVerdict(p, stored, until) == nil || len(stored.GetBudgetSpent()) != 2 {
		t.Errorf("a fourth step was allowed, or old steps are kept: %v", stored.GetBudgetSpent())
	}
}
