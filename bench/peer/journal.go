package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

const journalFile = "journal.jsonl"

type op string

const (
	opCreate op = "create"
	opUpdate op = "update"
	opDelete op = "delete"
)

// write is one change to the external system, and one line of its journal.
type write struct {
	Op   op         `json:"op"`
	Name string     `json:"name"`
	Data WidgetData `json:"data"`
}

// journal is the external system's own record. It outlives a controller that is killed,
// but not the machine, so it costs no fsync.
type journal struct{ file *os.File }

func openJournal(path string) (journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return journal{file}, err
}

func (j journal) append(w write) error { return json.NewEncoder(j.file).Encode(w) }

func readJournal(path string) ([]write, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var writes []write
	for line := range bytes.Lines(content) {
		var w write
		if err := json.Unmarshal(line, &w); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(writes)+1, err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}
