package control

import (
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
)

// ListAudit returns a page of the audit log, which records what callers have changed or revealed.
func (s *Service) ListAudit(
	ctx context.Context, c Caller, request *apiv1.ListAuditRequest,
) (*apiv1.ListAuditResponse, error) {
	picked, err := s.eventQuery(ctx, c, request)
	if err != nil {
		return nil, err
	}
	if actor := request.GetActor(); actor != "" && !identity.IsActor(actor) {
		return nil, fault.New(fault.Invalid, "%q is not the name of a token, nor PROVIDER:NAME", actor)
	}
	query := logs.AuditQuery{
		EventQuery: picked, Actor: request.GetActor(), Since: request.GetStartTime().AsTime(), Tokens: c.Admin(),
	}
	entries, last, err := s.Store.Logs.Audit(ctx, query)
	if err != nil {
		return nil, err
	}
	more := len(entries) == query.Limit
	return &apiv1.ListAuditResponse{Entries: entries, Cursor: s.Store.Version(last), More: more}, nil
}
