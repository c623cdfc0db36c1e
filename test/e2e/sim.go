package e2e

import (
	"strings"
	"testing"
)

// StartWithSim is Start with the sim provider.
func StartWithSim(t *testing.T, env ...string) *Setpoint {
	t.Helper()
	sp := Start(t, env...)
	sp.AddProvider("sim")
	return sp
}

// SimWrites returns the writes that the sim provider has recorded for an external name, one on each line.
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
