package control

import (
	"context"

	"github.com/google/uuid"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
)

// ListEvents returns a page of events, oldest first.
func (s *Service) ListEvents(
	ctx context.Context, c Caller, request *apiv1.ListEventsRequest,
) (*apiv1.ListEventsResponse, error) {
	query, err := s.eventQuery(ctx, c, request)
	if err != nil {
		return nil, err
	}
	events, last, err := s.Store.Logs.Events(ctx, query)
	if err != nil {
		return nil, err
	}
	return &apiv1.ListEventsResponse{Events: events, Cursor: s.Store.Version(last), More: len(events) == query.Limit}, nil
}

// logRequest is a request for a page of the events or of the audit log.
type logRequest interface {
	GetRef() *apiv1.ResourceRef
	GetPageSize() int32
	GetCursor() string
}

func (s *Service) eventQuery(ctx context.Context, c Caller, request logRequest) (query logs.EventQuery, err error) {
	ref := request.GetRef()
	query.UID = ref.GetUid()
	if query.UID != "" && uuid.Validate(query.UID) != nil {
		return query, fault.New(fault.Invalid, "%q is not a UID", query.UID)
	}
	if query.Limit, err = pageSize(request.GetPageSize()); err != nil {
		return query, err
	}
	if request.GetCursor() != "" {
		if query.After, err = s.Store.ParseVersion(request.GetCursor()); err != nil {
			return query, err
		}
	}
	if ref.GetName() != "" {
		requested, err := s.findAuthorized(ctx, c, identity.Read, ref)
		query.Key = requested.key
		return query, err
	}
	kinds, selected, err := s.selection(ctx, c, &apiv1.Selector{Kind: ref.GetKind(), Namespace: ref.GetNamespace()})
	if err != nil {
		return query, err
	}
	query.Namespaces, query.Kinds = selected.namespaces, selected.kindNames(kinds)
	query.Patterns = selected.keyPatterns()
	if !c.Admin() {
		query.HiddenKinds = identity.AdminKinds()
	}
	return query, nil
}
