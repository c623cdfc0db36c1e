// Package human formats times and freezes in the same way for the command line and the console.
//
// Its results may contain a user's text unchanged, so the caller must escape them.
package human

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The placeholders for a value that is not shown.
const (
	Sensitive = "(sensitive)"
	None      = "(none)"
)

// Age formats a duration with two or three digits, as kubectl does.
func Age(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Span formats an elapsed time.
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
