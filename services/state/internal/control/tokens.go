package control

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/loop"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
)

const (
	defaultTTL = 90 * 24 * time.Hour
	maxTTL     = 3653 * 24 * time.Hour
)

// CreateToken creates a token. It takes no request id, since storing its response would store the secret.
func (s *Service) CreateToken(
	ctx context.Context, c Caller, request *apiv1.CreateTokenRequest,
) (*apiv1.CreateTokenResponse, error) {
	ttl := defaultTTL
	if request.GetTtl() != nil {
		ttl = request.GetTtl().AsDuration()
	}
	if ttl < time.Second || ttl > maxTTL {
		return nil, fault.New(fault.Invalid, "a token lasts from a second to ten years, not %s", ttl)
	}
	kinds, err := s.Store.FreshKinds(ctx)
	if err != nil {
		return nil, err
	}
	token, err := identity.ValidateToken(kinds, request.GetToken())
	if err != nil {
		return nil, err
	}
	secret := identity.NewSecret()
	err = s.Store.Do(ctx, c.withActor(store.Op{Run: func(tx *store.Tx) error {
		if tx.Token(token.GetName()) != nil {
			return fault.New(fault.NameTaken,
				"there is or was a token named %s, and the history refers to it by that name; choose another", token.GetName())
		}
		now := time.Now() // Replicas check the expiry against their own clocks, not the store's.
		c.SetCreator(token, tx.Now())
		token.CreateTime, token.ExpireTime = timestamppb.New(now), timestamppb.New(now.Add(ttl))
		tx.PutToken(&store.Token{Token: token, Digest: identity.Digest(secret)})
		tx.Audit("created", key.New(logs.TokenKind, "", token.GetName()), nil)
		return nil
	}}))
	return &apiv1.CreateTokenResponse{Token: token, Secret: secret}, err
}

// ListTokens returns a page of tokens.
func (s *Service) ListTokens(
	ctx context.Context, c Caller, request *apiv1.ListTokensRequest,
) (*apiv1.ListTokensResponse, error) {
	size, err := pageSize(request.GetPageSize())
	if err != nil {
		return nil, err
	}
	if after := request.GetPageToken(); after != "" && identity.CheckName(after) != nil {
		return nil, fault.New(fault.Invalid, "page_token is not one that ListTokens returned")
	}
	response := &apiv1.ListTokensResponse{}
	response.Tokens, err = s.Store.Tokens(ctx, request.GetPageToken(), size)
	if len(response.GetTokens()) == size {
		response.NextPageToken = response.GetTokens()[size-1].GetName()
	}
	return response, err
}

// RevokeToken revokes a token. When it returns, no replica accepts the token any more.
func (s *Service) RevokeToken(
	ctx context.Context, c Caller, request *apiv1.RevokeTokenRequest,
) (*apiv1.RevokeTokenResponse, error) {
	token, err := s.updateToken(ctx, c, request.GetName(), "revoked", func(tx *store.Tx, t *apiv1.Token) error {
		t.RevokeTime = cmp.Or(t.GetRevokeTime(), timestamppb.New(tx.Now()))
		return nil
	})
	return &apiv1.RevokeTokenResponse{Token: token}, err
}

// ReinstateToken ends the suspension of a token after a restore.
func (s *Service) ReinstateToken(
	ctx context.Context, c Caller, request *apiv1.ReinstateTokenRequest,
) (*apiv1.ReinstateTokenResponse, error) {
	token, err := s.updateToken(ctx, c, request.GetName(), "reinstated", func(_ *store.Tx, t *apiv1.Token) error {
		if t.GetRevokeTime() != nil {
			return fault.New(fault.Invalid, "the token %s was revoked, which cannot be undone; create another", t.GetName())
		}
		t.SuspendTime = nil
		return nil
	})
	return &apiv1.ReinstateTokenResponse{Token: token}, err
}

// updateToken changes a token, and waits until no replica can still have its earlier state cached.
func (s *Service) updateToken(
	ctx context.Context, c Caller, name, action string, change func(*store.Tx, *apiv1.Token) error,
) (token *apiv1.Token, err error) {
	if err := identity.CheckName(name); err != nil {
		return nil, err
	}
	err = s.Store.Do(ctx, c.withActor(store.Op{Run: func(tx *store.Tx) error {
		stored := tx.Token(name)
		if stored == nil {
			return fault.New(fault.NotFound, "there is no token named %s; `setpoint token list` shows the names", name)
		}
		token = proto.CloneOf(stored.Token)
		if err := change(tx, token); err != nil || proto.Equal(token, stored.Token) {
			return err
		}
		tx.PutToken(&store.Token{Token: token, Digest: stored.Digest})
		tx.Audit(action, key.New(logs.TokenKind, "", name), nil)
		return nil
	}}))
	if err == nil && !loop.Sleep(ctx, identity.Staleness) {
		err = ctx.Err()
	}
	return token, err
}

// GetCaller says who the caller is, and which roles it has.
func (s *Service) GetCaller(
	ctx context.Context, c Caller, _ *apiv1.GetCallerRequest,
) (*apiv1.GetCallerResponse, error) {
	return c.Describe(), nil
}
