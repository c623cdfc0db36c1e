package simworld

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Entry is one line of a journal.
type Entry struct {
	Op      Op             `json:"op"`
	Target  string         `json:"target"`
	Name    string         `json:"name"`
	UID     string         `json:"uid"`
	Data    map[string]any `json:"data"`
	Kind    string         `json:"kind,omitempty"`
	Key     string         `json:"key,omitempty"`
	ReadyAt time.Time      `json:"readyAt,omitzero"`
	Stamp   string         `json:"stamp,omitempty"`
	// Storage is what a write left, or what a delete found. Lost counts the items that it destroyed.
	Storage Storage `json:"storage,omitzero"`
	Lost    int     `json:"lost,omitempty"`

	// These fields are set only in audit mode. Tried is the call's operation, even if it changed nothing.
	Tried    Op        `json:"tried,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	Token    string    `json:"token,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Owner returns the UID that a create stamps.
func (e Entry) Owner() string { return cmp.Or(e.Stamp, e.UID) }

// journal appends to a file. Its zero value records nothing.
type journal struct{ file *os.File }

// openJournal applies each entry of the file at path. An incomplete last line is a write that was never
// answered, and is removed.
func openJournal(path string, apply func(Entry)) (journal, error) {
	if path == "" {
		return journal{}, nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return journal{}, err
	}
	j := journal{file}
	torn, err := Replay(file, apply)
	if err == nil {
		err = j.dropLast(torn)
	}
	if err != nil {
		return journal{}, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j journal) append(e Entry) error {
	if j.file == nil {
		return nil
	}
	line, err := json.Marshal(e)
	written := 0
	if err == nil {
		written, err = j.file.Write(append(line, '\n'))
	}
	if err == nil {
		return nil
	}
	// A partial line would corrupt the next one.
	return fmt.Errorf("write to the journal: %w", errors.Join(err, j.dropLast(written)))
}

func (j journal) dropLast(n int) error {
	if n == 0 {
		return nil
	}
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	return j.file.Truncate(info.Size() - int64(n))
}

// Replay calls visit for each entry of a journal, and returns the length of an incomplete last line.
func Replay(r io.Reader, visit func(Entry)) (torn int, err error) {
	reader := bufio.NewReader(r)
	for number := 1; ; number++ {
		line, err := reader.ReadBytes('\n')
		const start = `{"op":`
		var e Entry
		switch {
		case errors.Is(err, io.EOF) && bytes.HasPrefix(line, []byte(start[:min(len(start), len(line))])):
			return len(line), nil
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case err != nil, decode(bytes.NewReader(line), &e) != nil, e.Op == "":
			return 0, fmt.Errorf("line %d is not a journal entry; name another file", number)
		}
		visit(e)
	}
}

// decode reads JSON without rounding numbers.
func decode[T any](r io.Reader, into *T) error {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	return decoder.Decode(into)
}
