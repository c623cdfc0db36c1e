package control

import (
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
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
	ctx context.Context, _ Caller, request *apiv1.FinishSignInRequest,
) (*apiv1.FinishSignInResponse, error) {
	return s.Authenticator.FinishSignIn(ctx, request)
}

// CreateSession starts a session that stands for the caller's token.
func (s *Service) CreateSession(
	ctx context.Context, c Caller, _ *apiv1.CreateSessionRequest,
) (*apiv1.CreateSessionResponse, error) {
	secret, err := s.Authenticator.CreateSession(ctx, c.Principal)
	return &apiv1.CreateSessionResponse{Secret: secret}, err
}

// EndSession ends a session. The secret is in the request, so that it also works while the issuer is down.
func (s *Service) EndSession(
	ctx context.Context, _ Caller, request *apiv1.EndSessionRequest,
) (*apiv1.EndSessionResponse, error) {
	return &apiv1.EndSessionResponse{}, s.Authenticator.EndSession(ctx, request.GetSecret())
}
