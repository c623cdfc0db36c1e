package notifier

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

const (
	// pageRevisions is how much of the change log one call reads.
	pageRevisions   = 2000
	maxMessageRunes = 600
)

// selection is what one Notifier reports: resources of its own namespace, other than itself.
type selection struct {
	notifier *store.Record
	settings
	labels selector.Selector
}

func selectionOf(notifier *store.Record) selection {
	s := selection{notifier: notifier, settings: settingsOf(notifier.Declared())}
	s.labels, _ = selector.Parse(s.Labels) // Admission has checked it.
	return s
}

func (s selection) hasKind(kind string) bool { return s.Kinds == nil || slices.Contains(s.Kinds, kind) }

// hasKey reports whether the resource with the key k is selected if its labels match.
func (s selection) hasKey(k string) bool {
	kind, namespace, name := key.Split(k)
	return namespace == s.notifier.Namespace() && s.hasKind(kind) && (kind != kindName || name != s.notifier.Name())
}

// has reports whether r, which may be nil, is selected.
func (s selection) has(r *store.Record) bool {
	return r != nil && s.hasKey(r.Key()) && s.labels.Matches(r.Meta().GetLabels())
}

func stateOf(r *apiv1.Resource, at time.Time) *workerv1.ResourceState {
	s, _ := status.ParseOpen(r.GetStatus()) // What cannot be read is not Ready.
	state := &workerv1.ResourceState{
		Ref: key.Ref(key.Of(r)), Health: health.FromStatus(r.GetMetadata(), s), Generation: r.GetMetadata().GetGeneration(),
		Time: timestamppb.New(at),
	}
	// A resume and a restore remove a managed resource's Synced. Only its next pass shows whether it has recovered.
	if s.Get(status.Synced).Type == "" && slices.Contains(r.GetMetadata().GetFinalizers(), storev1.Finalizer) {
		state.Health = health.Converging
	}
	state.Ref.Uid = r.GetMetadata().GetUid()
	reason, message := health.Why(r)
	state.Reason = human.Clip(maxReasonRunes, reason)
	if state.GetHealth() == health.Failing {
		state.Message = brief(message)
	}
	return state
}

func gone(uid string, at time.Time) *workerv1.ResourceState {
	return &workerv1.ResourceState{Ref: &apiv1.ResourceRef{Uid: uid}, Time: timestamppb.New(at)}
}

// brief returns a message of a bounded length, without the credentials of any URL in it.
func brief(message string) string {
	message = mask.URLs(message)
	if withCommand := human.Brief(maxMessageRunes, message); len(withCommand) <= 2*maxMessageRunes {
		return withCommand
	}
	return human.Clip(maxMessageRunes, message)
}

// ReadChanges returns what has happened to a Notifier's resources after its cursors.
func (s Service) ReadChanges(
	ctx context.Context, request *workerv1.ReadChangesRequest,
) (*workerv1.ReadChangesResponse, error) {
	response := &workerv1.ReadChangesResponse{}
	return response, s.view(ctx, request.GetLease(), func(tx *store.Tx, notifier *store.Record) error {
		selected := selectionOf(notifier)
		response.Time = timestamppb.New(tx.Now())
		response.Settings = &workerv1.NotifierSettings{
			Namespace: notifier.Namespace(), Name: notifier.Name(), Generation: notifier.Generation(),
			Format: selected.Format, Events: selected.Events, Kinds: selected.Kinds, Labels: selected.Labels,
			WebhookVersion: webhookVersion(tx, notifier),
		}
		err := s.addChanges(ctx, response, selected, request.GetCursor(), tx.Revision())
		if fault.Is(err, fault.CursorExpired) {
			response.Changes, response.More, response.Expired = nil, false, true
			response.Cursor = s.Store.Version(tx.Revision())
		} else if err != nil {
			return err
		}
		return s.addRepairs(ctx, tx, response, selected, request.GetRepairCursor())
	})
}

func (s Service) addChanges(
	ctx context.Context, response *workerv1.ReadChangesResponse, selected selection, cursor string, head int64,
) error {
	after, err := s.Store.ParseVersion(cursor)
	if err != nil {
		return err
	}
	last := min(head, after+pageRevisions)
	response.Cursor, response.More = s.Store.Version(last), last < head
	return s.Store.EachChange(ctx, after, last, func(c store.Change) {
		if !selected.hasKey(c.Key) {
			return
		}
		meta := c.GetResource().GetMetadata()
		matches := selected.labels.Matches(meta.GetLabels())
		matched := c.GetPreviousLabels() != nil && selected.labels.Matches(c.GetPreviousLabels().GetLabels())
		if matches && c.GetType() != apiv1.ChangeType_CHANGE_TYPE_DELETED {
			response.Changes = append(response.Changes, stateOf(c.GetResource(), c.Time))
		} else if matches || matched {
			response.Changes = append(response.Changes, gone(meta.GetUid(), c.Time))
		}
	})
}

// addRepairs reads the events, because a drift repair may change no status.
func (s Service) addRepairs(
	ctx context.Context, tx *store.Tx, response *workerv1.ReadChangesResponse, selected selection, cursor int64,
) error {
	events, last, err := s.Store.Logs.NextRepairs(ctx, logs.EventQuery{
		Namespaces: []string{selected.notifier.Namespace()}, Kinds: selected.Kinds, After: cursor, Limit: limits.PageSize,
	})
	response.RepairCursor = last
	response.More = response.GetMore() || len(events) == limits.PageSize
	created := selected.notifier.Meta().GetCreationTimestamp().AsTime()
	events = slices.DeleteFunc(events, func(e *apiv1.Event) bool { return e.GetLastTime().AsTime().Before(created) })
	if err != nil || len(events) == 0 {
		return err
	}
	if selected.labels != nil {
		var needs store.Needs
		for _, e := range events {
			needs.UIDs = append(needs.UIDs, e.GetResource().GetUid())
		}
		tx.Load(needs)
	}
	for _, e := range events {
		if selected.labels == nil || selected.has(tx.ByUID(e.GetResource().GetUid())) {
			response.Repairs = append(response.Repairs, &workerv1.ResourceState{
				Ref: e.GetResource(), Reason: e.GetReason(), Message: brief(e.GetMessage()), Time: e.GetLastTime(),
			})
		}
	}
	return nil
}

// ReadStates returns the current state of the given resources, or of those that are failing.
func (s Service) ReadStates(
	ctx context.Context, request *workerv1.ReadStatesRequest,
) (*workerv1.ReadStatesResponse, error) {
	uids := request.GetUids()
	malformed := func(uid string) bool { return uuid.Validate(uid) != nil }
	if len(uids) > limits.PageSize || slices.ContainsFunc(uids, malformed) {
		return nil, fault.New(fault.Invalid, "give at most %d UIDs", limits.PageSize)
	}
	response := &workerv1.ReadStatesResponse{}
	return response, s.view(ctx, request.GetLease(), func(tx *store.Tx, notifier *store.Record) error {
		selected := selectionOf(notifier)
		if len(uids) == 0 {
			return s.addFailing(ctx, response, selected, request, tx.Now())
		}
		tx.Load(store.Needs{UIDs: uids})
		for _, uid := range uids {
			if r := tx.ByUID(uid); selected.has(r) {
				response.States = append(response.States, stateOf(r.GetResource(), tx.Now()))
			} else {
				response.States = append(response.States, gone(uid, tx.Now()))
			}
		}
		return nil
	})
}

// addFailing adds the next page of failing resources, which are all of one kind.
func (s Service) addFailing(
	ctx context.Context, response *workerv1.ReadStatesResponse, selected selection,
	request *workerv1.ReadStatesRequest, now time.Time,
) error {
	used, err := s.Store.KindsInUse(ctx)
	if err != nil {
		return err
	}
	prefixes := map[string]bool{}
	for kind := range used {
		prefixes[key.Prefix(kind, selected.notifier.Namespace())] = selected.hasKind(kind)
	}
	after := request.GetPageToken()
	for _, prefix := range slices.Sorted(maps.Keys(prefixes)) {
		if !prefixes[prefix] || after > prefix && !strings.HasPrefix(after, prefix) {
			continue
		}
		records, _, err := s.Store.Search.Page(ctx, search.Range{
			Prefix: prefix, After: after, Limit: limits.PageSize, Health: health.Failing,
		})
		for _, r := range records {
			response.NextPageToken = r.Key()
			if selected.has(r) && !s.changedAfter(r, request.GetUnchangedSince()) {
				response.States = append(response.States, stateOf(r.GetResource(), now))
			}
		}
		if err != nil || len(records) > 0 {
			return err
		}
	}
	return nil
}

// changedAfter reports whether r has changed after a cursor, which may be "" for the end of the log.
func (s Service) changedAfter(r *store.Record, cursor string) bool {
	limit, err := s.Store.ParseVersion(cursor)
	revision, _ := s.Store.ParseVersion(r.Meta().GetResourceVersion()) // A restore gives every resource a new version.
	return err == nil && revision > limit
}
