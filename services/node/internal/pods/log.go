package pods

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/podlog"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

const pieceBytes = 1 << 20

// logSource is what the last pass knew of a container.
type logSource struct {
	id              task.ID
	inEngine, ended bool
}

// ReadLog answers a request that names a Pod's UID and a container.
func (s *Supervisor) ReadLog(ctx context.Context, request *apiv1.ReadLogRequest) (*apiv1.ReadLogResponse, error) {
	uid := request.GetRef().GetUid()
	name := request.GetContainer()
	if !folder.IsName(uid) || !folder.IsName(name) {
		return nil, fmt.Errorf("there is no container %q in a Pod with the UID %q", name, uid)
	}
	// Check whether the container has ended before reading its log, so that no final output is missed.
	source := logSource{ended: pod.ParseStatus(s.resource(uid).GetStatus()).Finished()}
	if t := s.findLocalPod(uid); t != nil {
		t.outbox.mu.Lock()
		if known, ok := t.outbox.logs[name]; ok {
			source = known
		}
		t.outbox.mu.Unlock()
	}
	if source.inEngine && s.Docker != nil {
		if err := s.Docker.Collect(ctx, source.id); err != nil {
			return nil, fmt.Errorf("read the Docker engine's log: %w", err)
		}
	}
	dir := filepath.Join(s.Folder.Pods(), uid, containersDir, name)
	from, err := logStart(dir, request)
	if err != nil {
		return nil, err
	}
	text, next, err := podlog.Read(dir, from, pieceBytes)
	if err != nil {
		return nil, err
	}
	rest, _, err := podlog.Read(dir, next, 1)
	more := len(rest) > 0
	return &apiv1.ReadLogResponse{
		Text: text, Cursor: fmt.Sprintf("%s:%d", uid, next), More: more, Ended: source.ended && !more,
	}, err
}

func logStart(dir string, request *apiv1.ReadLogRequest) (int64, error) {
	if request.GetCursor() == "" {
		if request.TailLines == nil {
			return 0, nil
		}
		return podlog.Tail(dir, int(request.GetTailLines()))
	}
	uid, digits, _ := strings.Cut(request.GetCursor(), ":")
	offset, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil || offset < 0:
		return 0, fmt.Errorf("%.100q is not a cursor that ReadLog returned", request.GetCursor())
	case uid != request.GetRef().GetUid():
		return 0, nil // The cursor is from an earlier Pod of the same name.
	default:
		return offset, nil
	}
}
