package e2e

import (
	"strings"
	"testing"
)

func StartWithSim(t *testing.T, env ...string) *Setpoint {
	t.Helper()
	sp := Start(t, env...)
	sp.AddProvider("sim")
	return sp
}

// SimWrites returns the sim provider's own account of a widget, a line a write.
func (sp *Setpoint) SimWrites(name string) string {
	sp.T.Helper()
	all, err := sp.Writes()
	sp.Must(err)
	var lines []string
	for _, write := range all {
		if write.Name == name {
			lines = append(lines, strings.TrimSpace(write.Op+" "+string(write.Data)))
		}
	}
	return strings.Join(lines, "\n")
}
