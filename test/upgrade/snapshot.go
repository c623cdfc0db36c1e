package upgrade

import (
	"context"
	"errors"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Snapshot is all that the API tells an admin of a store.
type Snapshot struct {
	// Resources has the Secrets with their values. Its keys, and those of History, come from Key.
	Resources map[string]Message[*apiv1.Resource]
	History   map[string]Message[*apiv1.ListHistoryResponse]
	Events    Message[*apiv1.ListEventsResponse]
	Audit     Message[*apiv1.ListAuditResponse]
	Tokens    Message[*apiv1.ListTokensResponse]
	Freezes   Message[*apiv1.ListFreezesResponse]
}

// Key returns "default/widget.sim.setpoint.dev/plain".
func Key(r *apiv1.Resource) string {
	return r.GetMetadata().GetNamespace() + "/" + manifest.FullName(r)
}

// Take reads a Snapshot. The events and the audit log are read last, since revealing the Secrets adds to both.
func Take(ctx context.Context, c *client.Client) (Snapshot, error) {
	s := Snapshot{
		Resources: map[string]Message[*apiv1.Resource]{}, History: map[string]Message[*apiv1.ListHistoryResponse]{},
	}
	for page, err := range c.Pages(ctx, &apiv1.Selector{}) {
		if err != nil {
			return s, err
		}
		for _, r := range page.GetResources() {
			if err := s.add(ctx, c, r); err != nil {
				return s, err
			}
		}
	}
	var errs [4]error
	s.Events.Value, errs[0] = c.ListEvents(ctx, &apiv1.ListEventsRequest{PageSize: limits.PageSize})
	s.Tokens.Value, errs[1] = c.ListTokens(ctx, &apiv1.ListTokensRequest{})
	s.Freezes.Value, errs[2] = c.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	s.Audit.Value, errs[3] = c.ListAudit(ctx, &apiv1.ListAuditRequest{PageSize: limits.PageSize})
	if s.Events.Value.GetMore() || s.Audit.Value.GetMore() {
		return s, errors.New("the events or the audit log take more than one page")
	}
	return s, errors.Join(errs[:]...)
}

func (s Snapshot) add(ctx context.Context, c *client.Client, r *apiv1.Resource) error {
	got, err := c.Get(ctx, &apiv1.GetRequest{Ref: manifest.Ref(r), Reveal: r.GetKind() == "Secret"})
	if err != nil {
		return err
	}
	history, err := c.ListHistory(ctx, &apiv1.ListHistoryRequest{Ref: manifest.Ref(r)})
	s.Resources[Key(r)] = Message[*apiv1.Resource]{got.GetResource()}
	s.History[Key(r)] = Message[*apiv1.ListHistoryResponse]{history}
	return err
}

// Message lets encoding/json read and write a protobuf message.
type Message[M proto.Message] struct{ Value M }

// MarshalJSON implements json.Marshaler.
func (m Message[M]) MarshalJSON() ([]byte, error) { return protojson.Marshal(m.Value) }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Message[M]) UnmarshalJSON(text []byte) error {
	m.Value = m.Value.ProtoReflect().New().Interface().(M)
	return protojson.Unmarshal(text, m.Value)
}
