package stack

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

// Write is one line of the sim provider's journal.
type Write struct {
	// Op is create, update, delete, or refused for a create of a name that exists.
	Op     string
	Target string
	Name   string
	UID    string
	Data   json.RawMessage
}

// Writes returns every write in the sim provider's journal, which is independent of what Setpoint reports.
func (s *Stack) Writes() ([]Write, error) {
	text, err := os.ReadFile(s.Journal())
	if err != nil {
		return nil, err
	}
	var writes []Write
	// The provider may be in the middle of the last line.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var w Write
		if err := json.Unmarshal(line, &w); err != nil {
			return nil, fmt.Errorf("read %s: %w", s.Journal(), err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}
