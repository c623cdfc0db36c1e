package view

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const keptEvents = 200

// Event is something that happened to a resource.
type Event struct {
	Name            Name
	Warning         bool
	Reason, Message string
	Count           int64
	First, Last     time.Time
	// TraceURL may be empty.
	TraceURL string
}

// Span is the time from its first occurrence to its last.
func (e Event) Span() time.Duration { return e.Last.Sub(e.First) }

// Events is the page of a resource's events, newest first.
type Events struct {
	Heading
	Events []Event
}

// Events reads the page of a resource's events.
func (s Source) Events(ctx context.Context, name Name) (v Events, err error) {
	if v.Heading, err = s.heading(ctx, name, "events"); err != nil {
		return v, err
	}
	events, err := s.readEvents(ctx, v.ref())
	v.Events = s.events(events)
	return v, err
}

// readEvents returns the latest, newest first.
func (s Source) readEvents(ctx context.Context, ref *apiv1.ResourceRef) ([]*apiv1.Event, error) {
	var all []*apiv1.Event
	for cursor, more := "", true; more; {
		page, err := s.API.ListEvents(ctx, &apiv1.ListEventsRequest{Ref: ref, PageSize: limits.PageSize, Cursor: cursor})
		if err != nil {
			return nil, err
		}
		all = append(all, page.GetEvents()...)
		cursor = page.GetCursor()
		more = page.GetMore()
		all = all[max(len(all)-keptEvents, 0):]
	}
	slices.Reverse(all)
	return all, nil
}

func (s Source) events(events []*apiv1.Event) []Event {
	all := make([]Event, len(events))
	for i, e := range events {
		all[i] = Event{
			Name: nameOfRef(e.GetResource()), Warning: e.GetType() == apiv1.EventType_EVENT_TYPE_WARNING,
			Reason: e.GetReason(), Message: e.GetMessage(),
			Count: e.GetCount(), First: e.GetFirstTime().AsTime(), Last: e.GetLastTime().AsTime(),
			TraceURL: s.traceURL(e.GetTraceId()),
		}
	}
	return all
}

func (s Source) traceURL(id string) string {
	if s.TraceURL == "" || id == "" {
		return ""
	}
	return strings.TrimRight(s.TraceURL, "/") + "/trace/" + url.PathEscape(id)
}
