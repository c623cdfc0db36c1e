// Package human words times and freezes the same way for the command line and the console.
//
// What it returns may hold a user's text as it was given, which the caller escapes.
package human

import (
	"fmt"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The words for a value that is not shown.
const (
	Sensitive = "(sensitive)"
	None      = "(none)"
)

// Age spells a duration in two or three digits, as kubectl does.
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	both := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s%d%s", d/large, largeUnit, int64(rest), smallUnit)
		}
		return fmt.Sprintf("%d%s", d/large, largeUnit)
	}
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 10*time.Minute:
		return both(time.Minute, "m", time.Second, "s")
	case d < 3*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 8*time.Hour:
		return both(time.Hour, "h", time.Minute, "m")
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d < 8*day:
		return both(day, "d", time.Hour, "h")
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

// Span spells how long something took.
func Span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.1fms", 1000*d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.2fs", d.Seconds())
	default:
		return Age(d)
	}
}

// Scope names what a freeze covers.
func Scope(scope *apiv1.FreezeScope) string {
	switch config := scope.GetProviderConfig(); {
	case config != nil:
		return config.GetKind() + "/" + config.GetName() + " in " + config.GetNamespace()
	case scope.GetNamespace() != "":
		return "namespace/" + scope.GetNamespace()
	default:
		return "everything"
	}
}

// Freeze says what is frozen, by whom and why.
func Freeze(f *apiv1.Freeze) string {
	text := fmt.Sprintf("%s, by %s %s ago", Scope(f.GetScope()), f.GetActor(), Age(time.Since(f.GetTime().AsTime())))
	if f.GetReason() != "" {
		text += ": " + f.GetReason()
	}
	return text
}
