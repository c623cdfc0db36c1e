package control

import (
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ReadLog asks the agent of a Pod's node for part of a container's log.
func (s *Service) ReadLog(
	ctx context.Context, c Caller, request *apiv1.ReadLogRequest,
) (*apiv1.ReadLogResponse, error) {
	if request.GetTailLines() < 0 {
		return nil, fault.New(fault.Invalid, "tail_lines must not be negative")
	}
	refusal := c.Refuse("read a log, which may show Secrets")
	if !c.SeesKind(catalog.Secret) {
		return nil, refusal
	}
	var source node.LogSource
	err := s.view(ctx, c, request.GetRef(), func(tx *store.Tx, r *store.Record) (err error) {
		if !c.As(identity.Admin, identity.Editor).May(identity.Reveal, references.SecretKey(r, "")) {
			return refusal
		}
		source, err = node.FindLog(tx, r, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Agents.ReadLog(ctx, source)
}
