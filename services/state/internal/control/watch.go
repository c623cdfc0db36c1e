package control

import (
	"context"
	"slices"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control/watchers"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	bookmarkInterval = 5 * time.Second
	// sendTimeout is how long a watcher may go without reading.
	sendTimeout = 30 * time.Second
)

// Watch streams every change after a cursor.
func (s *Service) Watch(ctx context.Context, c Caller, request *apiv1.WatchRequest, send Sender) error {
	_, selected, err := s.selection(ctx, c, request.GetSelector())
	if err != nil {
		return err
	}
	revision, err := s.watchStart(ctx, request.GetCursor())
	if err != nil {
		return err
	}
	w := watch{
		Service: s, sender: send, selected: selected, revision: revision,
		bookmarks: time.NewTicker(bookmarkInterval), bookmark: true,
	}
	defer w.bookmarks.Stop()
	for {
		changes, _, err := s.Store.ChangesAfter(ctx, w.revision)
		switch {
		case err != nil:
		case len(changes) > 0:
			// A watch that is behind reads the log itself, so that it does not delay the others.
			if err = w.deliver(ctx, changes, changes[len(changes)-1].Revision); err == nil {
				err = w.await(ctx, closedChannel)
			}
		default:
			err = w.follow(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// watch is one call of Watch.
type watch struct {
	*Service
	sender   Sender
	selected selection
	// revision is the latest one that it has processed.
	revision  int64
	bookmarks *time.Ticker
	// bookmark says that a bookmark is due.
	bookmark bool
}

// closedChannel makes await return without waiting.
var closedChannel = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// follow receives the watch's changes from the hub, until the watch falls behind.
func (w *watch) follow(ctx context.Context) error {
	subscription := w.Watchers.Subscribe(w.revision, w.selected.topics())
	defer subscription.Close()
	for {
		changes, revision, subscribed := subscription.Take()
		if err := w.deliver(ctx, changes, revision); err != nil || !subscribed {
			return err
		}
		if err := w.await(ctx, subscription.Ready()); err != nil {
			return err
		}
	}
}

// deliver sends a bookmark if one is due, and then the selected changes. It advances the watch to revision.
func (w *watch) deliver(ctx context.Context, changes []store.Change, revision int64) error {
	if len(changes) == 0 {
		w.revision = revision
	}
	if w.bookmark {
		if err := w.send(nil); err != nil {
			return err
		}
	}
	w.revision = revision
	w.bookmark = false
	redacted := func(r *apiv1.Resource) *apiv1.Resource { return w.redacted(ctx, r) }
	if seen := w.selected.filter(changes, redacted); len(seen) > 0 {
		return w.send(seen)
	}
	return nil
}

// await returns when changes are ready, a bookmark is due or the watch must end.
func (w *watch) await(ctx context.Context, ready <-chan struct{}) error {
	select {
	case <-ready:
	case <-w.bookmarks.C:
		w.bookmark = true
	case <-w.Stopping:
		return errStopping()
	case <-ctx.Done():
	}
	return ctx.Err()
}

// topics returns the alternative topic lists under which the hub can index the watch, the most selective first.
func (s selection) topics() (choices [][]watchers.Topic) {
	choose := func(values []string, topic func(string) watchers.Topic) {
		var topics []watchers.Topic
		for _, value := range values {
			topics = append(topics, topic(value))
		}
		choices = append(choices, topics)
	}
	for _, r := range s.fields {
		if r.Key == nameField && r.Values != nil && !r.Negated {
			choose(r.Values, watchers.Name)
		}
	}
	for _, r := range s.requiredLabels() {
		if r.Values != nil && !r.Negated {
			choose(r.Values, func(value string) watchers.Topic { return watchers.Label(r.Key, value) })
		}
	}
	if s.namespaces != nil {
		choose(append([]string{""}, s.namespaces...), watchers.Namespace)
	}
	if s.kind != "" {
		choose([]string{s.kind}, watchers.Kind)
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

// send sends a response, and gives up if the client has stopped reading. The watch then returns, which ends the stream
// and with it the blocked send.
func (w *watch) send(changes []*apiv1.Change) error {
	sent := make(chan error, 1)
	response := &apiv1.WatchResponse{Changes: changes, Cursor: w.Store.Version(w.revision)}
	go func() { sent <- w.sender(response) }()
	select {
	case err := <-sent:
		return err
	case <-time.After(sendTimeout):
		return fault.New(fault.Overloaded, "the watch was not read for %s; resume it from its cursor", sendTimeout)
	}
}

// redacted returns a resource with its credentials hidden. Its kind may have been registered after the watch began.
func (w *watch) redacted(ctx context.Context, r *apiv1.Resource) *apiv1.Resource {
	kinds := w.Store.Kinds()
	if kind := kinds.Get(key.KindOf(r)); kind == nil || kind.IsConfig() {
		if fresh, err := w.Store.FreshKinds(ctx); err == nil {
			kinds = fresh
		}
	}
	return redact.Shown(kinds, r)
}

// filter returns the changes that match the selection. A resource that starts or stops matching the labels is shown as
// added or deleted.
func (s selection) filter(changes []store.Change, redacted func(*apiv1.Resource) *apiv1.Resource) []*apiv1.Change {
	var seen []*apiv1.Change
	for _, c := range changes {
		meta := c.GetResource().GetMetadata()
		if !s.matchesKey(c.Key) || !s.caller.Sees(c.GetResource()) {
			continue
		}
		// The finalizer identifies a managed resource even after its kind has been removed.
		if s.managedOnly && !slices.Contains(meta.GetFinalizers(), storev1.Finalizer) {
			continue
		}
		matches := s.labels.Matches(meta.GetLabels())
		matched := matches
		if previous := c.GetPreviousLabels(); previous != nil {
			matched = s.labels.Matches(previous.GetLabels())
		}
		as := c.GetType()
		switch {
		case !matches && !matched:
			continue
		case !matched:
			as = apiv1.ChangeType_CHANGE_TYPE_ADDED
		case !matches:
			as = apiv1.ChangeType_CHANGE_TYPE_DELETED
		}
		seen = append(seen, &apiv1.Change{Type: as, Resource: redacted(c.GetResource())})
	}
	return seen
}
