package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// Staleness is how long a replica uses a cached token before it reads it again.
	Staleness = time.Second
	// signOnStaleness is the same for sessions, IdentityProviders and RoleBindings. It is also how often the caller of a
	// long-lived call is checked, so that together they stay well below a second.
	signOnStaleness = 250 * time.Millisecond
)

// Source is the store. A method that finds one value returns nil if there is none.
type Source interface {
	TokenByName(ctx context.Context, name string) (*apiv1.Token, error)
	TokenByDigest(ctx context.Context, digest []byte) (*apiv1.Token, error)
	OfKindsIfChanged(ctx context.Context, kinds []string, known string) ([]*store.Record, string, error)

	AddSession(ctx context.Context, digest []byte, owner string, expires time.Time, sealed []byte) error
	Session(ctx context.Context, digest []byte) ([]byte, error)
	LeaseSession(ctx context.Context, digest, sealed []byte, lease time.Duration) (bool, error)
	UpdateSession(ctx context.Context, digest, sealed []byte, pause time.Duration) error
	EndSession(ctx context.Context, digest []byte) (owner string, err error)
}

// Authenticator finds the principal behind the secret of a call, which is a token, a session or a JSON Web Token from
// an issuer. A token, and a session that was started with one, never waits for an issuer.
type Authenticator struct {
	// ReadSecret returns the values of the Secret with a key, or nil. It must be set if an IdentityProvider may have a
	// client secret.
	ReadSecret func(ctx context.Context, k string) (map[string][]byte, error)

	static Tokens
	source Source

	tokens        *recent[apiv1.Token]
	sessions      *recent[session]
	directory     *recent[directory]
	clientSecrets *recent[string]
	refreshes     singleflight.Group
}

// New returns an Authenticator that accepts the static tokens, and whoever a source knows.
func New(static Tokens, source Source) *Authenticator {
	return &Authenticator{
		static: static, source: source, tokens: newRecent[apiv1.Token](Staleness),
		sessions: newRecent[session](signOnStaleness), directory: newRecent[directory](signOnStaleness),
		clientSecrets: newRecent[string](signOnStaleness),
	}
}

// Authenticate returns the principal who has presented a secret.
func (a *Authenticator) Authenticate(ctx context.Context, secret string) (Principal, error) {
	if secret == "" {
		return Principal{}, fault.New(fault.Unauthenticated,
			`the call has no token; send the header "authorization: Bearer TOKEN"`)
	}
	switch token := a.static.match(secret); {
	case token != nil:
		p := FromToken(token)
		p.tokenDigest = Digest(secret)
		return p, nil
	case strings.HasPrefix(secret, sessionPrefix):
		return a.fromSession(ctx, secret)
	case strings.HasPrefix(secret, secretPrefix):
		return a.fromStoredToken(ctx, Digest(secret))
	case issuer.IsToken(secret):
		return a.fromIssuer(ctx, secret)
	default:
		return Principal{}, unknownToken()
	}
}

// AwaitReplicas waits until every replica uses the sessions, IdentityProviders and RoleBindings that are stored now.
func AwaitReplicas(ctx context.Context) { loop.Sleep(ctx, signOnStaleness) }

func unknownToken() error {
	return fault.New(fault.Unauthenticated, "the token is not one that this server knows")
}

// CanExpire reports whether the principal's credential can stop working while the replica runs.
func (p Principal) CanExpire() bool { return !p.expires.IsZero() }

// AwaitExpiry waits until the credential of an authenticated principal has stopped working, or has lost a grant, and
// returns that as an error. It returns nil when ctx ends. While the store or the issuer is unavailable, it waits for
// the credential to expire.
func (a *Authenticator) AwaitExpiry(ctx context.Context, p Principal, secret string) error {
	interval := Staleness
	if p.inSession || p.claims != nil {
		interval = signOnStaleness
	}
	for latest := p; loop.Sleep(ctx, interval); {
		now, err := a.recheck(ctx, p, latest, secret)
		switch {
		case fault.Is(err, fault.Unauthenticated):
			return err
		case err == nil:
			latest = now
		case ctx.Err() == nil && time.Now().After(latest.expires):
			return fault.New(fault.Unauthenticated, "the credential of %s has expired, and cannot be renewed: %v", p.Name, err)
		}
	}
	return nil
}

// recheck authenticates p again. It looks for a lost grant first, since that needs no answer from an issuer.
func (a *Authenticator) recheck(ctx context.Context, p, latest Principal, secret string) (Principal, error) {
	if latest.claims != nil {
		now, err := a.fromClaims(ctx, latest.provider, latest.claims)
		if err != nil {
			return Principal{}, err
		}
		for _, had := range p.Grants {
			if !slices.ContainsFunc(now.Grants, had.sameAccess) {
				return Principal{}, fault.New(fault.Unauthenticated,
					"%s no longer has the role %s, which rolebinding/%s gave", p.Name, had, had.Binding)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, signOnStaleness)
	defer cancel()
	return a.Authenticate(ctx, secret)
}

func (a *Authenticator) fromStoredToken(ctx context.Context, digest []byte) (Principal, error) {
	token, err := a.tokens.get(ctx, string(digest), func(ctx context.Context, _ *apiv1.Token) (*apiv1.Token, error) {
		token, err := a.source.TokenByDigest(ctx, digest)
		if err != nil {
			return nil, err
		}
		return token, a.completePeople(ctx, token)
	})
	if err != nil {
		return Principal{}, err
	} else if token == nil {
		return Principal{}, unknownToken()
	} else if err := checkValid(token); err != nil {
		return Principal{}, err
	}
	p := FromToken(token)
	p.tokenDigest, p.expires = digest, token.GetExpireTime().AsTime()
	return p, nil
}

func checkValid(token *apiv1.Token) error {
	switch expiry := token.GetExpireTime(); {
	case token.GetRevokeTime() != nil:
		return fault.New(fault.Unauthenticated, "the token %s was revoked at %s; ask an admin for another",
			token.GetName(), manifest.Time(token.GetRevokeTime()))
	case expiry != nil && !time.Now().Before(expiry.AsTime()):
		return fault.New(fault.Unauthenticated, "the token %s expired at %s; ask an admin for another",
			token.GetName(), manifest.Time(expiry))
	case token.GetSuspendTime() != nil:
		return fault.New(fault.Unauthenticated, "the token %s was suspended when the store was restored from a backup; "+
			"an admin can run `setpoint token reinstate %s`", token.GetName(), token.GetName())
	default:
		return nil
	}
}

// completePeople works out the people of a token that was stored without them, from its chain of creators. The token
// may be nil.
func (a *Authenticator) completePeople(ctx context.Context, token *apiv1.Token) error {
	if token.GetCreator() == "" || len(token.GetPeople()) > 0 {
		return nil
	}
	creator := &apiv1.Token{Name: token.GetCreator()}
	if creator.GetName() != startupAdmin {
		stored, err := a.source.TokenByName(ctx, creator.GetName())
		if err != nil {
			return err
		}
		creator = cmp.Or(stored, creator)
	}
	if err := a.completePeople(ctx, creator); err != nil {
		return err
	}
	FromToken(creator).SetCreator(token, token.GetCreateTime().AsTime())
	return nil
}
