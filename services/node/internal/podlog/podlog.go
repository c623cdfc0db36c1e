// Package podlog keeps a container's most recent output, across restarts.
//
// A log is one stream of bytes, split into files that are named after the offset at which they start, so a
// reader's offset stays valid across rotation. A log has one writer at a time, and any number of readers in
// other processes.
package podlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// FileBytes is the maximum size of a log file. Two files are kept.
	FileBytes = 4 << 20
	prefix    = "log-"
)

func path(dir string, start int64) string { return filepath.Join(dir, fmt.Sprint(prefix, start)) }

// starts returns the offsets of the files in order.
func starts(dir string) ([]int64, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var found []int64
	for _, entry := range entries {
		digits, isLog := strings.CutPrefix(entry.Name(), prefix)
		if start, err := strconv.ParseInt(digits, 10, 64); isLog && err == nil {
			found = append(found, start)
		}
	}
	slices.Sort(found)
	return found, err
}

// Writer appends to the log in Dir.
type Writer struct {
	Dir string

	file      *os.File
	bytesLeft int64
}

func (w *Writer) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if w.bytesLeft <= 0 {
			if err := w.open(); err != nil {
				return written, err
			}
		}
		var n int
		n, err = w.file.Write(p[written:min(len(p), written+int(w.bytesLeft))])
		written += n
		w.bytesLeft -= int64(n)
	}
	return written, err
}

func (w *Writer) open() error {
	w.Close()
	all, err := starts(w.Dir)
	if err != nil {
		return err
	}
	var start, size int64
	if len(all) > 0 {
		start = all[len(all)-1]
		info, err := os.Stat(path(w.Dir, start))
		if err != nil {
			return err
		}
		size = info.Size()
	}
	if size >= FileBytes {
		start += size
		size = 0
		for _, old := range all[:len(all)-1] {
			_ = os.Remove(path(w.Dir, old)) // The next rotation tries again.
		}
	}
	if w.file, err = os.OpenFile(path(w.Dir, start), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		w.bytesLeft = FileBytes - size
	}
	return err
}

// Close closes the file that is open, if any.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close() // Nothing is buffered.
	}
	w.file = nil
	w.bytesLeft = 0
}

// Read returns up to limit bytes and the offset after them. It starts at from or, if that has been rotated
// away, at the oldest byte that is kept.
func Read(dir string, from int64, limit int) (text []byte, next int64, err error) {
	all, err := starts(dir)
	for _, start := range all {
		if len(text) == limit || len(text) > 0 && start > from {
			break // Stop at the limit, or before a gap that a rotation has left.
		}
		piece, err := readFile(path(dir, start), max(from-start, 0), limit-len(text))
		if err != nil {
			return nil, 0, err
		}
		if len(piece) > 0 {
			text = append(text, piece...)
			from = max(from, start) + int64(len(piece))
		}
	}
	return text, from, err
}

func readFile(path string, from int64, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // It has just been rotated away.
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.NewSectionReader(file, min(from, FileBytes), int64(limit)))
}

// Tail returns the offset at which the last lines start.
func Tail(dir string, lines int) (int64, error) {
	text, end, err := Read(dir, 0, 2*FileBytes)
	if lines <= 0 {
		return end, err
	}
	at := len(bytes.TrimSuffix(text, []byte("\n")))
	for ; lines > 0 && at >= 0; lines-- {
		at = bytes.LastIndexByte(text[:at], '\n')
	}
	return end - int64(len(text)-at-1), err
}
