package control

import (
	"context"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// reveal returns a Secret with its values. It first commits an audit entry that names the caller.
func (s *Service) reveal(ctx context.Context, c Caller, requested requestedResource) (*apiv1.GetResponse, error) {
	if err := c.Check(identity.Reveal, requested.key); err != nil {
		return nil, err
	}
	var secret *store.Record
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}}
	op.Run = func(tx *store.Tx) error {
		if err := c.rules(tx).Reveal(requested.key); err != nil {
			return err
		}
		secret = tx.Get(requested.key)
		if !requested.matches(secret) {
			return requested.notFound()
		}
		tx.Audit("revealed", requested.key, secret.GetResource())
		s.recordEvent(c, tx, secret, "Revealed", "revealed to "+tx.Actor())
		return nil
	}
	if err := s.Store.Do(ctx, c.withActor(op)); err != nil {
		return nil, err
	}
	values, err := secrets.Values(s.Pipeline.Keys, secret)
	if err != nil {
		return nil, err
	}
	resource := proto.CloneOf(secret.GetResource())
	resource.StringData, resource.Data = map[string]string{}, map[string][]byte{}
	for name, value := range values {
		if utf8.Valid(value) {
			resource.StringData[name] = string(value)
		} else {
			resource.Data[name] = value
		}
	}
	return &apiv1.GetResponse{Resource: resource}, nil
}
