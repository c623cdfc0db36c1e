package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/podlog"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const positionFile = "collected.json"

// logPosition records how much of the engine's log has been copied.
type logPosition struct {
	Run   int       `json:"run"`
	Until time.Time `json:"until"`
}

// Collect copies new entries from the engine's log, which is deleted with its container.
func (r *Runtime) Collect(ctx context.Context, id task.ID) error {
	return r.withContainer(ctx, id, callTimeout, func(ctx context.Context, c container.InspectResponse) error {
		if err := r.collect(ctx, id, c.ID); !errdefs.IsConflict(err) {
			return err
		}
		return nil // Release has copied it, and is removing it.
	})
}

func (r *Runtime) collect(ctx context.Context, id task.ID, containerID string) error {
	r.collecting.Lock()
	defer r.collecting.Unlock()
	path := filepath.Join(id.Dir, positionFile)
	var had logPosition
	options := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Timestamps: true}
	if folder.ReadJSON(path, &had) == nil && had.Run == id.Run {
		next := had.Until.Add(time.Nanosecond)
		options.Since = fmt.Sprintf("%d.%09d", next.Unix(), next.Nanosecond())
	}
	stream, err := r.engine.ContainerLogs(ctx, containerID, options)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	lines := &timestampedLines{log: podlog.Writer{Dir: id.Dir}}
	defer lines.log.Close()
	_, err = stdcopy.StdCopy(lines, lines, stream)
	if !lines.latest.IsZero() {
		err = errors.Join(err, folder.WriteJSON(path, logPosition{Run: id.Run, Until: lines.latest}))
	}
	return err
}

// timestampedLines writes the engine's log entries without their timestamps. Each Write must be one entry.
type timestampedLines struct {
	log    podlog.Writer
	latest time.Time
}

func (s *timestampedLines) Write(entry []byte) (int, error) {
	timestamp, text, _ := bytes.Cut(entry, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(timestamp))
	if err != nil {
		text = entry
	}
	if _, err := s.log.Write(text); err != nil {
		return 0, err
	}
	if at.After(s.latest) {
		s.latest = at
	}
	return len(entry), nil
}
