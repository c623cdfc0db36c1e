// Package bearer carries tokens on gRPC calls.
package bearer

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const header = "authorization"

// Token is a credentials.PerRPCCredentials that sends itself with every call.
type Token string

// GetRequestMetadata returns the authorization header.
func (t Token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if t == "" {
		return nil, nil
	}
	return map[string]string{header: "Bearer " + string(t)}, nil
}

// RequireTransportSecurity is false, since loopback needs no TLS.
func (Token) RequireTransportSecurity() bool { return false }

// On returns conn, which must have no token of its own, with t added to every call.
func (t Token) On(conn grpc.ClientConnInterface) grpc.ClientConnInterface {
	return connWithToken{conn, grpc.PerRPCCredentials(t)}
}

// Source is a credentials.PerRPCCredentials that gets a token for each call.
type Source func(context.Context) (string, error)

// GetRequestMetadata returns the authorization header.
func (s Source) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := s(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return Token(token).GetRequestMetadata(ctx)
}

// RequireTransportSecurity is false, since loopback needs no TLS.
func (Source) RequireTransportSecurity() bool { return false }

// On is like Token.On.
func (s Source) On(conn grpc.ClientConnInterface) grpc.ClientConnInterface {
	return connWithToken{conn, grpc.PerRPCCredentials(s)}
}

type connWithToken struct {
	conn  grpc.ClientConnInterface
	token grpc.CallOption
}

func (b connWithToken) Invoke(
	ctx context.Context, method string, request, response any, options ...grpc.CallOption,
) error {
	return b.conn.Invoke(ctx, method, request, response, append([]grpc.CallOption{b.token}, options...)...)
}

func (b connWithToken) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return b.conn.NewStream(ctx, desc, method, append([]grpc.CallOption{b.token}, options...)...)
}

// Matches reports, in constant time, whether t is the presented token. An empty
// Token matches nothing.
func (t Token) Matches(presented string) bool {
	want := sha256.Sum256([]byte(t))
	got := sha256.Sum256([]byte(presented))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && t != ""
}

// Presented returns the token of an incoming call, or "".
func Presented(ctx context.Context) string {
	return FromHeader(metadata.ValueFromIncomingContext(ctx, header))
}

// FromHeader returns the token in the values of an authorization header, or "".
func FromHeader(values []string) string {
	for _, value := range values {
		if scheme, token, ok := strings.Cut(value, " "); ok && strings.EqualFold(scheme, "bearer") {
			return strings.TrimSpace(token)
		}
	}
	return ""
}

// Exempt reports whether a method needs no token. Only the health service is exempt, because an orchestrator's
// probes send none.
func Exempt(fullMethod string) bool {
	return strings.HasPrefix(fullMethod, "/grpc.health.v1.Health/")
}
