package status_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/status"
)

// A status that changed on each reading would cost a revision on each pass.
func FuzzAStatusThatWasWrittenOnceStaysTheSame(f *testing.F) {
	f.Add(`{"conditions":[{"type":"Ready","status":"True","lastTransitionTime":"2030-01-01T00:00:00+02:00"}],` +
		`"atProvider":{"n": 9007199254740993}}`)
	f.Add(`{"drift":[{"path":"a","desired":null,"observed":"<"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := status.Parse(text)
		if err != nil {
			return
		}
		if again, err := status.Parse(s.String()); err != nil || again.String() != s.String() {
			t.Errorf("%s becomes %s, %v", s, again, err)
		}
	})
}
