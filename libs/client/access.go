package client

import (
	"context"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// CreateToken creates a token. If the response is lost, a token may remain whose secret nobody knows.
func (c *Client) CreateToken(
	ctx context.Context, request *apiv1.CreateTokenRequest,
) (*apiv1.CreateTokenResponse, error) {
	return call(ctx, c, c.api.CreateToken, request)
}

// ListTokens returns one page of tokens.
func (c *Client) ListTokens(ctx context.Context, request *apiv1.ListTokensRequest) (*apiv1.ListTokensResponse, error) {
	return call(ctx, c, c.api.ListTokens, request)
}

// RevokeToken revokes a token, so that it no longer works.
func (c *Client) RevokeToken(
	ctx context.Context, request *apiv1.RevokeTokenRequest,
) (*apiv1.RevokeTokenResponse, error) {
	return call(ctx, c, c.api.RevokeToken, request)
}

// ReinstateToken makes a token valid again after a restore has suspended it.
func (c *Client) ReinstateToken(
	ctx context.Context, request *apiv1.ReinstateTokenRequest,
) (*apiv1.ReinstateTokenResponse, error) {
	return call(ctx, c, c.api.ReinstateToken, request)
}

// GetCaller says who the client is to the server, and which roles it has.
func (c *Client) GetCaller(ctx context.Context, request *apiv1.GetCallerRequest) (*apiv1.GetCallerResponse, error) {
	return call(ctx, c, c.api.GetCaller, request)
}

// ListAudit returns one page of the audit log.
func (c *Client) ListAudit(ctx context.Context, request *apiv1.ListAuditRequest) (*apiv1.ListAuditResponse, error) {
	return call(ctx, c, c.api.ListAudit, request)
}

// ListIssuers lists the IdentityProviders through which people can sign in. It needs no token.
func (c *Client) ListIssuers(
	ctx context.Context, request *apiv1.ListIssuersRequest,
) (*apiv1.ListIssuersResponse, error) {
	return call(ctx, c, c.api.ListIssuers, request)
}

// BeginSignIn returns the issuer's page at which a person signs in. It needs no token.
func (c *Client) BeginSignIn(
	ctx context.Context, request *apiv1.BeginSignInRequest,
) (*apiv1.BeginSignInResponse, error) {
	return call(ctx, c, c.api.BeginSignIn, request)
}

// FinishSignIn starts a session for the person who has signed in. Pass its secret to As.
func (c *Client) FinishSignIn(
	ctx context.Context, request *apiv1.FinishSignInRequest,
) (*apiv1.FinishSignInResponse, error) {
	return call(ctx, c, c.api.FinishSignIn, request)
}

// CreateSession starts a session that stands for the client's token, and that can be ended by itself.
func (c *Client) CreateSession(
	ctx context.Context, request *apiv1.CreateSessionRequest,
) (*apiv1.CreateSessionResponse, error) {
	return call(ctx, c, c.api.CreateSession, request)
}

// EndSession ends a session on every replica. It needs no token.
func (c *Client) EndSession(
	ctx context.Context, request *apiv1.EndSessionRequest,
) (*apiv1.EndSessionResponse, error) {
	return call(ctx, c, c.api.EndSession, request)
}
