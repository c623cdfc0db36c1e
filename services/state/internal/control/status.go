package control

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	maxEvents       = 20
	maxEventReason  = 128
	maxEventMessage = 4000
)

// UpdateStatus replaces the status of a resource whose controller is a client of the API, such as a Pod.
func (s *Service) UpdateStatus(
	ctx context.Context, c Caller, request *apiv1.UpdateStatusRequest,
) (*apiv1.UpdateStatusResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Report, request.GetRef())
	if err != nil {
		return refuse[*apiv1.UpdateStatusResponse](ctx, s, c, request, err)
	}
	kindName, _, _ := key.Split(requested.key)
	if kind := s.Store.Kinds().Get(kindName); kind != nil && kind.Builtin.RunsProcesses {
		if !c.HasRole(identity.Admin, identity.Node) {
			return nil, c.Refuse("report on a %s; only its node may", kind.Title())
		}
		requested.caller.Principal = c.As(identity.Admin, identity.Node)
	}
	report, err := conditions.ReadReported(request.GetStatus())
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: status: %v", key.Short(requested.key), err)
	}
	if err := checkEvents(request.GetEvents()); err != nil {
		return nil, err
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}}
	return mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.UpdateStatusResponse, error) {
		live := tx.Get(requested.key)
		if !requested.isVisible(live) {
			return nil, requested.notFound()
		}
		if kind := tx.KindOf(live); !kind.External() || kind.Builtin.NoController {
			return nil, fault.New(fault.Invalid, "%s: its status is set by Setpoint alone; "+
				"only a Pod, or a kind that was defined without a controller, takes one from a client", key.Short(requested.key))
		}
		var violations fault.List
		violations.Add(0, key.Short(requested.key), write.CheckVersion(live, request.GetResourceVersion())...)
		if err := violations.Err(); err != nil {
			return nil, err
		}
		for _, e := range request.GetEvents() {
			tx.RecordEvent(store.Event{
				Key: requested.key, UID: live.UID(), Type: cmp.Or(e.GetType(), apiv1.EventType_EVENT_TYPE_NORMAL),
				Reason: e.GetReason(), Message: e.GetMessage(),
			})
		}
		w := s.writer(c, tx)
		result, err := setStatus(w, live, report)
		if err != nil {
			return nil, err
		}
		if now := tx.ByUID(live.UID()); now != nil && now != live {
			err = w.PropagateValues([]*store.Record{now})
		}
		return &apiv1.UpdateStatusResponse{Result: result}, err
	})
}

func setStatus(w *write.Writer, live *store.Record, report status.Status) (*apiv1.Result, error) {
	tx := w.Tx
	// A controller cannot overwrite the conditions which show that a resource is paused or being deleted.
	var kept []string
	if live.GetPaused() {
		kept = append(kept, status.Synced)
	}
	if live.Deleting() {
		kept = append(kept, status.Ready)
	}
	known, err := conditions.Reported(tx, live, report, kept...)
	if err != nil {
		return nil, err
	}
	next := live.Clone()
	next.Resource.Status = known.String()
	if next.Status() == live.Status() {
		return &apiv1.Result{Resource: live.GetResource(), Outcome: apiv1.Outcome_OUTCOME_UNCHANGED}, nil
	}
	w.UpdateStatus(next)
	tx.WakeUsers(next.Key(), tx.Lane())
	if next.Deleting() {
		if err := w.StartDeletes(next); err != nil {
			return nil, err
		}
	}
	if still := tx.ByUID(next.UID()); still != nil {
		return &apiv1.Result{Resource: still.GetResource(), Outcome: apiv1.Outcome_OUTCOME_CONFIGURED}, nil
	}
	return &apiv1.Result{Resource: next.GetResource(), Outcome: apiv1.Outcome_OUTCOME_DELETED}, nil
}

func checkEvents(events []*apiv1.Event) error {
	if len(events) > maxEvents {
		return fault.New(fault.LimitExceeded, "%d events are past the limit of %d for one update", len(events), maxEvents)
	}
	for _, e := range events {
		notWord := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }
		reason := e.GetReason()
		badReason := reason == "" || len(reason) > maxEventReason || strings.ContainsFunc(reason, notWord)
		if badReason || len(e.GetMessage()) > maxEventMessage {
			return fault.New(fault.Invalid,
				"an event needs a reason of at most %d letters and digits, and its message may have %d bytes",
				maxEventReason, maxEventMessage)
		}
	}
	return nil
}
