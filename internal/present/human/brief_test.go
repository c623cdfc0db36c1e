package human_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/present/human"
)

func TestBriefNeverCutsACommand(t *testing.T) {
	for message, want := range map[string]string{
		"short":                                  "short",
		"the quota is used up, öh":               "the quota…",
		"run `setpoint resume role/app -n prod`": "run `setpoint resume role/app -n prod`",
		"the role has gone for good; run `setpoint a` or `setpoint b`": "the role …; run `setpoint a` or `setpoint b`",
	} {
		if got := human.Brief(10, message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}
