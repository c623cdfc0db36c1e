package policy_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
)

func TestWindowsFollowTheClockOfTheirTimeZone(t *testing.T) {
	t.Parallel()
	schedule, err := policy.New("p", `{"windows": {"timeZone": "Europe/Berlin", "open": [
		{"days": ["Mon", "Thu"], "from": "09:00", "to": "17:00"}, {"days": ["Sat"], "from": "22:00", "to": "04:00"}]}}`,
	).Schedule()
	if err != nil {
		t.Fatal(err)
	}
	// Berlin's clocks go forward in the night before Sunday, 29 March 2026.
	for now, want := range map[string]string{
		"2026-03-23T07:59:59Z": "2026-03-23T08:00:00Z",
		"2026-03-23T08:00:00Z": "open",
		"2026-03-23T15:59:59Z": "open",
		"2026-03-23T16:00:00Z": "2026-03-26T08:00:00Z",
		"2026-03-27T12:00:00Z": "2026-03-28T21:00:00Z",
		"2026-03-29T01:59:00Z": "open",
		"2026-03-29T02:00:00Z": "2026-03-30T07:00:00Z",
	} {
		at, _ := time.Parse(time.RFC3339, now)
		got := "open"
		if open, next := schedule.Open(at); !open {
			got = next.UTC().Format(time.RFC3339)
		}
		if got != want {
			t.Errorf("at %s: got %s, want %s", now, got, want)
		}
	}
}

func ruleOf(when string) *policy.CompiledRule {
	return policy.New("p", jsondoc.Encode(map[string]any{"rules": []any{map[string]any{"when": when}}})).Rules()[0]
}

func TestAnUnknownValueDecidesOnlyTheRulesThatDoNotNeedIt(t *testing.T) {
	t.Parallel()
	object := map[string]any{"known": true, "unknown": policy.Unknown()}
	for when, undecided := range map[string]bool{
		`object.unknown`: true, `object.?unknown.orValue(false)`: true, `object.unknown.field == 1`: true,
		`!("a" in object.unknown)`: true, `object.unknown.exists(x, x == 1)`: true, `[object].all(o, o.unknown)`: true,
		`object.?unknown.?field.orValue(1) == 1`: true, `object.unknown.startsWith("a")`: true,
		`object.known || object.unknown`: false, `has(object.known)`: false,
	} {
		applies, err := ruleOf(when).Applies(map[string]any{policy.Object: object})
		if errors.Is(err, policy.ErrUndecided) != undecided || applies == undecided {
			t.Errorf("%s gave %t, %v", when, applies, err)
		}
	}
}

func TestARuleStopsAtItsCostLimit(t *testing.T) {
	t.Parallel()
	rule := ruleOf(`object.list.exists(a, object.list.exists(b, object.list.exists(c, a + b + c < 0)))`)
	_, err := rule.Applies(map[string]any{policy.Object: map[string]any{"list": make([]int64, 1000)}})
	if err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("got %v, want an error about the cost limit", err)
	}
}
