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

// GetCaller describes the client's own token.
func (c *Client) GetCaller(ctx context.Context, request *apiv1.GetCallerRequest) (*apiv1.GetCallerResponse, error) {
	return call(ctx, c, c.api.GetCaller, request)
}

// ListAudit returns one page of the audit log.
func (c *Client) ListAudit(ctx context.Context, request *apiv1.ListAuditRequest) (*apiv1.ListAuditResponse, error) {
	return call(ctx, c, c.api.ListAudit, request)
}
