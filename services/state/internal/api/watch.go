package api

import (
	"context"
	"slices"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admit"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/waiting"
)

const (
	bookmarkInterval = 5 * time.Second
	// sendTimeout is how long a watcher may go without reading.
	sendTimeout = 30 * time.Second
)

// Watch streams every change after a cursor.
func (s *Service) Watch(request *apiv1.WatchRequest, stream apiv1.ResourceService_WatchServer) error {
	ctx := stream.Context()
	_, selected, err := s.selection(ctx, request.GetSelector())
	if err != nil {
		return err
	}
	revision, err := s.watchStart(ctx, request.GetCursor())
	if err != nil {
		return err
	}
	bookmarks := time.NewTicker(bookmarkInterval)
	defer bookmarks.Stop()
	topics := selected.topics()
	for bookmark := true; ; {
		changes, _, err := s.Store.ChangesAfter(ctx, revision)
		if err != nil {
			return err
		}
		if bookmark {
			if err := s.send(stream, nil, revision); err != nil {
				return err
			}
		}
		if len(changes) > 0 {
			revision = changes[len(changes)-1].Revision
			if seen := selected.see(changes); len(seen) > 0 {
				if err := s.send(stream, seen, revision); err != nil {
					return err
				}
			}
			// One that is behind catches up by itself, so that the others need not wait for it.
			if bookmark, err = s.glance(ctx, bookmarks); err != nil {
				return err
			}
			continue
		}
		sleeper := s.Watches.Sleep(revision, topics)
		select {
		case <-sleeper.Woken():
			bookmark = false
		case <-bookmarks.C:
			bookmark = true
		case <-s.Stopping:
			err = errStopping()
		case <-ctx.Done():
			err = ctx.Err()
		}
		if revision = sleeper.Leave(); err != nil {
			return err
		}
	}
}

// glance reports, without waiting, whether a bookmark is due or the watch must end.
func (s *Service) glance(ctx context.Context, bookmarks *time.Ticker) (bookmark bool, err error) {
	select {
	case <-bookmarks.C:
		return true, nil
	case <-s.Stopping:
		return false, errStopping()
	default:
		return false, ctx.Err()
	}
}

// topics returns the ways to tell the changes that may be selected, the likely narrowest first.
func (s selection) topics() (choices [][]waiting.Topic) {
	choose := func(values []string, topic func(string) waiting.Topic) {
		var topics []waiting.Topic
		for _, value := range values {
			topics = append(topics, topic(value))
		}
		choices = append(choices, topics)
	}
	for _, r := range s.fields {
		if r.Key == nameField && r.Values != nil && !r.Negated {
			choose(r.Values, waiting.Name)
		}
	}
	for _, r := range s.requiredLabels() {
		if r.Values != nil && !r.Negated {
			choose(r.Values, func(value string) waiting.Topic { return waiting.Label(r.Key, value) })
		}
	}
	if s.namespaces != nil {
		choose(append([]string{""}, s.namespaces...), waiting.Namespace)
	}
	if s.kind != "" {
		choose([]string{s.kind}, waiting.Kind)
	}
	return choices
}

func (s *Service) watchStart(ctx context.Context, cursor string) (int64, error) {
	head, err := s.Store.Head(ctx)
	if err != nil || cursor == "" {
		return head, err
	}
	revision, err := s.Store.ParseVersion(cursor)
	if err == nil && revision > head {
		return 0, fault.New(fault.CursorExpired, "the cursor is ahead of the store; list again")
	}
	return revision, err
}

// send gives up on a watcher that has stopped reading. Returning from the handler
// ends the stream, and with it the Send that is stuck.
func (s *Service) send(stream apiv1.ResourceService_WatchServer, changes []*apiv1.Change, revision int64) error {
	sent := make(chan error, 1)
	go func() { sent <- stream.Send(&apiv1.WatchResponse{Changes: changes, Cursor: s.Store.Version(revision)}) }()
	select {
	case err := <-sent:
		return err
	case <-time.After(sendTimeout):
		return fault.New(fault.Overloaded, "the watch was not read for %s; resume it from its cursor", sendTimeout)
	}
}

// see returns the changes as they look through the selection.
func (s selection) see(changes []store.Change) []*apiv1.Change {
	var seen []*apiv1.Change
	for _, c := range changes {
		meta := c.GetResource().GetMetadata()
		// The finalizer tells a managed resource even after its kind has gone.
		if !s.matchesKey(c.Key) || !s.caller.Sees(c.GetResource()) || s.managedOnly && !slices.Contains(meta.GetFinalizers(), admit.Finalizer) {
			continue
		}
		matches := s.labels.Matches(meta.GetLabels())
		matched := matches
		if previous := c.GetPreviousLabels(); previous != nil {
			matched = s.labels.Matches(previous.GetLabels())
		}
		change := &apiv1.Change{Type: c.GetType(), Resource: c.GetResource()}
		switch {
		case !matches && !matched:
			continue
		case !matched:
			change.Type = apiv1.ChangeType_CHANGE_TYPE_ADDED
		case !matches:
			change.Type = apiv1.ChangeType_CHANGE_TYPE_DELETED
		}
		seen = append(seen, change)
	}
	return seen
}
