package dev

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
)

// rotateBytes is the size above which the log is rotated at start. One old log is kept.
const rotateBytes = 32 << 20

// logs writes every record to a file, and only warnings and errors to the terminal.
type logs struct {
	// file logs only to the file, for records that the terminal does not need or gets in another form.
	file     *slog.Logger
	terminal io.Writer
	level    slog.Level
	closer   io.Closer
}

func parseLevel(name string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(name)) != nil {
		return 0, fmt.Errorf("--log-level is %q; use debug, info, warn or error", name)
	}
	return level, nil
}

func openLogs(f folder, level string, terminal io.Writer) (l logs, err error) {
	if l.level, err = parseLevel(level); err != nil {
		return l, err
	}
	path := f.path(logFile)
	if info, err := os.Stat(path); err == nil && info.Size() > rotateBytes {
		_ = os.Rename(path, path+".1") // Failing that, the log just grows.
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return l, fmt.Errorf("open the log: %w; pass a --data-dir that you can write to", err)
	}
	l.terminal, l.closer = terminal, file
	if l.file, err = telemetry.NewLogger(file, "json", level); err != nil {
		l.close()
	}
	return l, err
}

func (l logs) close() { _ = l.closer.Close() }

// of returns the logger of one service.
func (l logs) of(service string) *slog.Logger {
	return l.showing(slog.LevelWarn, service)
}

// showing returns a logger that also writes records of the given level and above to the terminal.
func (l logs) showing(level slog.Level, service string) *slog.Logger {
	terminal := slog.NewTextHandler(l.terminal, &slog.HandlerOptions{Level: max(level, l.level)})
	return slog.New(slog.NewMultiHandler(l.file.Handler(), terminal)).With("service", service)
}
