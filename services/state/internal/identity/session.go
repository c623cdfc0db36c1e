package identity

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/loop"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
)

const (
	sessionPrefix   = secretPrefix + "session_"
	sessionLifetime = 7 * 24 * time.Hour
	// refreshLease covers the exchanges with the issuer that one refresh may need.
	refreshLease = 4 * issuer.Timeout
	// refreshPause is the least time between two attempts to refresh a session.
	refreshPause = time.Second
	leasePoll    = 50 * time.Millisecond
)

// session is a stored session, opened with its secret.
type session struct {
	*storev1.Session
	sealed []byte
	// claims is nil if it was started with a token.
	claims *issuer.Claims
}

func sessionEnded() error {
	return fault.New(fault.Unauthenticated, "the session has ended; sign in again")
}

// sealSession encrypts a session with its own secret, so that the store alone never gives away a refresh token.
func sealSession(secret string, s *storev1.Session) ([]byte, error) {
	ring, err := seal.NewRing(secret)
	if err != nil {
		return nil, err
	}
	return ring.Seal(ring.Newest(), "", s)
}

// readSession returns the session as it was after a time.
func (a *Authenticator) readSession(ctx context.Context, secret string, since time.Time) (*session, error) {
	digest := Digest(secret)
	s, err := a.sessions.getSince(ctx, string(digest), since, func(ctx context.Context, last *session) (*session, error) {
		sealed, err := a.source.Session(ctx, digest)
		if sealed == nil || err != nil {
			return nil, err
		} else if last != nil && bytes.Equal(sealed, last.sealed) {
			return last, nil
		}
		return openSession(secret, sealed)
	})
	if err == nil && (s == nil || time.Now().After(s.GetExpireTime().AsTime())) {
		return nil, sessionEnded()
	}
	return s, err
}

func openSession(secret string, sealed []byte) (*session, error) {
	ring, err := seal.NewRing(secret)
	if err != nil {
		return nil, err
	}
	s := &session{Session: &storev1.Session{}, sealed: sealed}
	if err := ring.Open("", sealed, s.Session); err != nil || s.GetClaims() == "" {
		return s, err
	}
	s.claims, err = issuer.ParseClaims(s.GetClaims())
	return s, err
}

func (a *Authenticator) fromSession(ctx context.Context, secret string) (p Principal, err error) {
	s, err := a.currentSession(ctx, secret)
	switch {
	case err != nil:
	case s.claims != nil:
		p, err = a.fromClaims(ctx, s.GetIdentityProvider(), s.claims)
	case a.static.isAdmin(s.GetTokenDigest()):
		p = FromToken(a.static.match(string(a.static.Admin)))
	default:
		p, err = a.fromStoredToken(ctx, s.GetTokenDigest())
	}
	if err != nil {
		return Principal{}, err
	}
	p.inSession = true
	if end := s.GetExpireTime().AsTime(); p.expires.IsZero() || end.Before(p.expires) {
		p.expires = end
	}
	return p, nil
}

// currentSession returns a session whose claims, if it has any, are valid. It starts a refresh before they expire, and
// waits for it only once they have.
func (a *Authenticator) currentSession(ctx context.Context, secret string) (*session, error) {
	s, err := a.readSession(ctx, secret, time.Now().Add(-signOnStaleness))
	if err != nil || s.claims == nil {
		return s, err
	}
	if s.refreshDue() {
		refreshed := a.refreshes.DoChan(secret, func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*refreshLease)
			defer cancel()
			return a.refreshOnce(ctx, secret)
		})
		if s.claims.Expired() {
			if s, err = awaitRefresh(ctx, refreshed); err != nil {
				return nil, err
			}
		}
	}
	if s.claims.Expired() {
		return nil, sessionEnded()
	}
	return s, nil
}

func awaitRefresh(ctx context.Context, refreshed <-chan singleflight.Result) (*session, error) {
	select {
	case result := <-refreshed:
		s, _ := result.Val.(*session)
		return s, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) refreshDue() bool {
	return s.GetRefreshTime() != nil && time.Now().After(s.GetRefreshTime().AsTime())
}

// refreshOnce refreshes a session, or waits for the replica that is doing so.
func (a *Authenticator) refreshOnce(ctx context.Context, secret string) (*session, error) {
	for {
		s, err := a.readSession(ctx, secret, time.Now())
		if err != nil || !s.refreshDue() {
			return s, err
		}
		switch leased, err := a.source.LeaseSession(ctx, Digest(secret), s.sealed, refreshLease); {
		case err != nil:
			return nil, err
		case leased:
			if err := a.refresh(ctx, secret, s); err != nil {
				return nil, err
			}
			return a.readSession(ctx, secret, time.Now())
		case !loop.Sleep(ctx, leasePoll):
			return nil, fault.New(fault.Unavailable, "another replica is still renewing the session")
		}
	}
}

// refresh asks the issuer for new claims for a leased session. If the issuer refuses, it ends the session.
func (a *Authenticator) refresh(ctx context.Context, secret string, s *session) error {
	grant, failure := a.askForClaims(ctx, s)
	if fault.Is(failure, fault.Unauthenticated) {
		ended := fault.New(fault.Unauthenticated, "the session has ended, because %v; sign in again", failure)
		_, err := a.source.EndSession(ctx, Digest(secret))
		return cmp.Or(err, error(ended))
	}
	next := proto.CloneOf(s.Session)
	next.RefreshToken = cmp.Or(grant.RefreshToken, s.GetRefreshToken())
	if failure == nil {
		setClaims(next, grant.Claims)
	}
	sealed, err := sealSession(secret, next)
	if err != nil {
		return err
	}
	return cmp.Or(a.source.UpdateSession(ctx, Digest(secret), sealed, refreshPause), failure)
}

func (a *Authenticator) askForClaims(ctx context.Context, s *session) (issuer.Grant, error) {
	_, from, err := a.verifierOf(ctx, s.GetIdentityProvider(), s.claims)
	if err != nil {
		return issuer.Grant{}, err
	}
	client, err := a.clientOf(ctx, from)
	if err != nil {
		return issuer.Grant{}, err
	}
	grant, err := client.Refresh(ctx, s.GetRefreshToken())
	if err == nil && grant.Claims.Subject != s.claims.Subject {
		return issuer.Grant{}, fault.New(fault.Unauthenticated, "the issuer has answered for another subject")
	}
	return grant, err
}

// setClaims stores claims in a session. If it can be refreshed, that is due after four fifths of their time.
func setClaims(s *storev1.Session, claims *issuer.Claims) {
	s.Claims = claims.JSON
	if expiry := claims.Expiry.Time(); s.GetRefreshToken() != "" {
		s.RefreshTime = timestamppb.New(expiry.Add(-time.Until(expiry) / 5))
	}
}

// CreateSession starts a session that stands for the credential of p, and returns its secret.
func (a *Authenticator) CreateSession(ctx context.Context, p Principal) (string, error) {
	if p.inSession {
		return "", fault.New(fault.Invalid, "a session cannot start another, which would outlast signing out; use a token")
	}
	return a.startSession(ctx, p, "")
}

func (a *Authenticator) startSession(ctx context.Context, p Principal, refreshToken string) (string, error) {
	expires := time.Now().Add(sessionLifetime)
	s := &storev1.Session{
		ExpireTime: timestamppb.New(expires), TokenDigest: p.tokenDigest,
		IdentityProvider: p.provider, RefreshToken: refreshToken,
	}
	if p.claims != nil {
		setClaims(s, p.claims)
	}
	secret := sessionPrefix + randomHex(secretBytes)
	sealed, err := sealSession(secret, s)
	if err != nil {
		return "", err
	}
	return secret, a.source.AddSession(ctx, Digest(secret), p.Name, expires, sealed)
}

// EndSession ends a session, and returns the name of its owner, or "" if it has ended already. Other replicas accept
// the secret until AwaitReplicas has returned.
func (a *Authenticator) EndSession(ctx context.Context, secret string) (owner string, err error) {
	if !strings.HasPrefix(secret, sessionPrefix) {
		return "", fault.New(fault.Invalid, "that is not the secret of a session; to end a token, revoke it")
	}
	// This lookup is limited, so that callers without a session cannot keep the store busy.
	switch _, err := a.readSession(ctx, secret, time.Now()); {
	case fault.Is(err, fault.Unauthenticated):
		return "", nil
	case err != nil:
		return "", err
	}
	return a.source.EndSession(ctx, Digest(secret))
}
