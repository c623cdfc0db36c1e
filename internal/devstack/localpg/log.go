package localpg

import (
	"fmt"
	"os"
	"strings"
)

const (
	// maxLogSize is the size beyond which a start begins a new log file.
	maxLogSize = 16 << 20
	// excerptLines holds an error with its detail and its hint.
	excerptLines = 6
)

// logSection is the part of the log file that one process wrote.
type logSection struct {
	path   string
	offset int64
}

func (c *cluster) rotateLog() error {
	path := c.path(logFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		return os.Rename(path, path+".old")
	}
	return nil
}

func (c *cluster) openLog() (*os.File, logSection, error) {
	f, err := os.OpenFile(c.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, logSection{}, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, logSection{}, err
	}
	return f, logSection{path: f.Name(), offset: info.Size()}, nil
}

// text returns the section, or "" if the log cannot be read. It is used only to explain another error.
func (s logSection) text() string {
	all, err := os.ReadFile(s.path)
	if err != nil || int64(len(all)) < s.offset {
		return ""
	}
	return strings.TrimSpace(string(all[s.offset:]))
}

// excerpt quotes the last lines, to end an error message with.
func (s logSection) excerpt() string {
	text := s.text()
	if text == "" {
		return "it wrote nothing to " + s.path
	}
	lines := strings.Split(text, "\n")
	lines = lines[max(0, len(lines)-excerptLines):]
	return fmt.Sprintf("%s ends with:\n  %s", s.path, strings.Join(lines, "\n  "))
}
