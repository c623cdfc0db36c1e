package identity

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// Staleness is how long a replica uses a cached token before it reads it again.
	Staleness = time.Second

	lookupTimeout = 5 * time.Second
	// maxUnknownLookups limits how many database connections the lookups of unknown secrets can use at once.
	maxUnknownLookups = 2
)

// Source finds a token by its name or by the digest of its secret, and returns nil if there is none.
type Source interface {
	TokenByName(ctx context.Context, name string) (*apiv1.Token, error)
	TokenByDigest(ctx context.Context, digest []byte) (*apiv1.Token, error)
}

// Authenticator finds the principal behind the token of a call.
type Authenticator struct {
	static Tokens
	source Source

	// known has a cachedToken for the digest of each token that has been found.
	known          sync.Map
	lookups        singleflight.Group
	unknownLookups chan struct{}
}

// cachedToken is a token, with the time at which its lookup began.
type cachedToken struct {
	token *apiv1.Token
	began time.Time
}

// New returns an Authenticator that accepts the static tokens and those in a source.
func New(static Tokens, source Source) *Authenticator {
	return &Authenticator{static: static, source: source, unknownLookups: make(chan struct{}, maxUnknownLookups)}
}

// Authenticate returns the principal who has presented a secret.
func (a *Authenticator) Authenticate(ctx context.Context, secret string) (Principal, error) {
	token, err := a.identify(ctx, secret)
	if err != nil {
		return Principal{}, err
	}
	return FromToken(token), nil
}

// AwaitExpiry waits until the token of an authenticated principal has expired or been revoked, and returns that
// as an error. It returns nil when ctx ends. While the store is unavailable nothing can be revoked, so it then
// waits for the token to expire.
func (a *Authenticator) AwaitExpiry(ctx context.Context, p Principal, secret string) error {
	for loop.Sleep(ctx, Staleness) {
		if err := checkValid(p.Token); err != nil {
			return err
		}
		if _, err := a.identify(ctx, secret); fault.Is(err, fault.Unauthenticated) {
			return err
		}
	}
	return nil
}

func (a *Authenticator) identify(ctx context.Context, secret string) (*apiv1.Token, error) {
	if secret == "" {
		return nil, fault.New(fault.Unauthenticated, `the call has no token; send the header "authorization: Bearer TOKEN"`)
	}
	token := a.static.match(secret)
	if token == nil && strings.HasPrefix(secret, secretPrefix) {
		var err error
		if token, err = a.find(ctx, string(Digest(secret))); err != nil {
			return nil, err
		}
	}
	if token == nil {
		return nil, fault.New(fault.Unauthenticated, "the token is not one that this server knows")
	}
	return token, checkValid(token)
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

// find returns the token with a digest, or nil. The answer is at most Staleness old.
func (a *Authenticator) find(ctx context.Context, digest string) (*apiv1.Token, error) {
	oldest := time.Now().Add(-Staleness)
	for {
		found, seen := a.known.Load(digest)
		if last, _ := found.(cachedToken); last.began.After(oldest) {
			return last.token, nil
		}
		token, err := a.read(ctx, digest, seen)
		if token == nil || err != nil {
			return nil, err
		}
	}
}

// read looks a token up in the source. Concurrent calls for the same digest share one lookup.
func (a *Authenticator) read(ctx context.Context, digest string, seen bool) (*apiv1.Token, error) {
	if !seen {
		select {
		case a.unknownLookups <- struct{}{}:
			defer func() { <-a.unknownLookups }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	found, err, _ := a.lookups.Do(digest, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		began := time.Now()
		token, err := a.source.TokenByDigest(ctx, []byte(digest))
		if err == nil {
			err = a.completePeople(ctx, token)
		}
		if token != nil && err == nil {
			a.known.Store(digest, cachedToken{token, began})
		}
		return token, err
	})
	token, _ := found.(*apiv1.Token)
	return token, err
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
