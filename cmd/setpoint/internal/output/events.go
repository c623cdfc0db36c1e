package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// EventTable prints events as a table.
type EventTable struct {
	Namespaces bool
	NoHeaders  bool

	grid grid
}

// Print adds rows. The header is printed once, before the first.
func (t *EventTable) Print(w io.Writer, events []*apiv1.Event) error {
	var rows [][]string
	if len(events) > 0 && t.grid.widths == nil && !t.NoHeaders {
		rows = append(rows, []string{"NAMESPACE", "LAST-SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"})
	}
	now := time.Now()
	for _, e := range events {
		rows = append(rows, []string{
			e.GetResource().GetNamespace(), lastSeen(e, now), eventType(e), e.GetReason(),
			manifest.ShortKind(e.GetResource().GetKind()) + "/" + e.GetResource().GetName(), e.GetMessage(),
		})
	}
	if !t.Namespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return t.grid.write(w, rows)
}

// EventValue returns an event as a jsondoc value.
func EventValue(e *apiv1.Event) map[string]any {
	ref := e.GetResource()
	v := map[string]any{
		"resource": map[string]any{
			"kind": ref.GetKind(), "namespace": ref.GetNamespace(), "name": ref.GetName(), "uid": ref.GetUid(),
		},
		"type": eventType(e), "reason": e.GetReason(), "message": e.GetMessage(),
		"count":     json.Number(strconv.FormatInt(e.GetCount(), 10)),
		"firstTime": manifest.Time(e.GetFirstTime()), "lastTime": manifest.Time(e.GetLastTime()),
	}
	if e.GetTraceId() != "" {
		v["traceId"] = e.GetTraceId()
	}
	return v
}

func eventType(e *apiv1.Event) string {
	if e.GetType() == apiv1.EventType_EVENT_TYPE_WARNING {
		return "Warning"
	}
	return "Normal"
}

func lastSeen(e *apiv1.Event, now time.Time) string {
	if e.GetCount() <= 1 {
		return ageOf(e.GetLastTime(), now)
	}
	span := ageOf(e.GetFirstTime(), e.GetLastTime().AsTime())
	return fmt.Sprintf("%s (x%d over %s)", ageOf(e.GetLastTime(), now), e.GetCount(), span)
}
