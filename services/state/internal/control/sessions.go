package control

import (
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
)

// ListIssuers lists the IdentityProviders through which people can sign in.
func (s *Service) ListIssuers(
	ctx context.Context, _ Caller, _ *apiv1.ListIssuersRequest,
) (*apiv1.ListIssuersResponse, error) {
	offered, err := s.Authenticator.SignInProviders(ctx)
	return &apiv1.ListIssuersResponse{IdentityProviders: offered}, err
}

// BeginSignIn returns the issuer's page at which a person signs in.
func (s *Service) BeginSignIn(
	ctx context.Context, _ Caller, request *apiv1.BeginSignInRequest,
) (*apiv1.BeginSignInResponse, error) {
	return s.Authenticator.BeginSignIn(ctx, request)
}

// FinishSignIn starts a session for the person who has signed in.
func (s *Service) FinishSignIn(
	ctx context.Context, c Caller, request *apiv1.FinishSignInRequest,
) (*apiv1.FinishSignInResponse, error) {
	response, person, err := s.Authenticator.FinishSignIn(ctx, request)
	if err == nil {
		err = s.auditSession(ctx, c, person, "signed in")
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// CreateSession starts a session that stands for the caller's token.
func (s *Service) CreateSession(
	ctx context.Context, c Caller, _ *apiv1.CreateSessionRequest,
) (*apiv1.CreateSessionResponse, error) {
	secret, err := s.Authenticator.CreateSession(ctx, c.Principal)
	if err == nil {
		err = s.auditSession(ctx, c, c.Name, "signed in")
	}
	if err != nil {
		return nil, err
	}
	return &apiv1.CreateSessionResponse{Secret: secret}, nil
}

// EndSession ends a session. The secret is in the request, so that it also works while the issuer is down. When
// it returns, no replica accepts the secret any more.
func (s *Service) EndSession(
	ctx context.Context, c Caller, request *apiv1.EndSessionRequest,
) (*apiv1.EndSessionResponse, error) {
	owner, err := s.Authenticator.EndSession(ctx, request.GetSecret())
	if err == nil {
		err = s.auditSession(ctx, c, owner, "signed out")
	}
	if err != nil {
		return nil, err
	}
	identity.AwaitReplicas(ctx)
	return &apiv1.EndSessionResponse{}, ctx.Err()
}

// auditSession records that a call has started or ended a session of an owner. It does nothing if the owner is "".
func (s *Service) auditSession(ctx context.Context, c Caller, owner, action string) error {
	if owner == "" {
		return nil
	}
	return s.Store.Do(ctx, store.Op{Actor: owner, Method: c.operation, Run: func(tx *store.Tx) error {
		tx.Audit(action, key.New(logs.SessionKind, "", ""), nil)
		return nil
	}})
}
