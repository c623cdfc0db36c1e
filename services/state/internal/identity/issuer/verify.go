package issuer

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const maxTokenBytes = 64 << 10

// algorithms has only those with public keys.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Claims is the payload of a token.
type Claims struct {
	jwt.Claims
	Nonce string `json:"nonce"`
	// JSON has all of them.
	JSON string `json:"-"`
}

// ParseClaims parses a token's payload.
func ParseClaims(payload string) (*Claims, error) {
	c := &Claims{JSON: payload}
	if err := json.Unmarshal([]byte(payload), c); err != nil {
		return nil, refuse("the token's claims are malformed: %.*s", maxQuoted, err.Error())
	}
	return c, nil
}

// Expired reports whether the claims may no longer be used. Those without an expiry never may.
func (c *Claims) Expired() bool { return !time.Now().Before(c.Expiry.Time()) }

// Token is a JSON Web Token that has yet to be verified.
type Token struct {
	// Unverified serves only to choose the Issuer.
	Unverified *Claims
	text       string
	signed     *jose.JSONWebSignature
}

// IsToken reports whether a secret has the form of a JSON Web Token.
func IsToken(secret string) bool {
	return strings.HasPrefix(secret, "ey") && strings.Count(secret, ".") == 2
}

// Parse parses a JSON Web Token.
func Parse(text string) (*Token, error) {
	if len(text) > maxTokenBytes {
		return nil, refuse("the token has %d bytes, past the limit of 64 KiB", len(text))
	}
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if unexpected, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, refuse("the token is signed with the algorithm %.20q; use one of %s", unexpected.Got, algorithms)
	} else if err != nil {
		return nil, refuse("the token is not a valid JSON Web Token")
	}
	claims, err := ParseClaims(string(signed.UnsafePayloadWithoutVerification()))
	return &Token{Unverified: claims, text: text, signed: signed}, err
}

// Verify checks a token's signature, issuer, audience and times, and returns its claims.
func (i *Issuer) Verify(ctx context.Context, t *Token) (*Claims, error) {
	keys := &keySet{issuer: i, signed: t.signed}
	config := &oidc.Config{ClientID: i.Audience, SupportedSigningAlgs: []string{t.signed.Signatures[0].Header.Algorithm}}
	_, err := oidc.NewVerifier(i.URL, keys, config).Verify(ctx, t.text)
	expired, isExpired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case keys.failure != nil:
		return nil, keys.failure
	case isExpired && t.Unverified.Expiry == nil:
		return nil, refuse("the token of %s has no expiry", i.URL)
	case isExpired:
		return nil, refuse("the token of %s expired at %s; get a new one", i.URL, expired.Expiry.UTC().Format(time.RFC3339))
	case err != nil:
		return nil, refuse("the token of %s is refused: %.*s", i.URL, maxQuoted, strings.TrimPrefix(err.Error(), "oidc: "))
	case t.Unverified.Subject == "":
		return nil, refuse("the token of %s has no subject", i.URL)
	default:
		return t.Unverified, nil
	}
}

// keySet is an oidc.KeySet for one token. It keeps its error, of which the verifier would return only the text.
type keySet struct {
	issuer  *Issuer
	signed  *jose.JSONWebSignature
	failure error
}

func (k *keySet) VerifySignature(ctx context.Context, _ string) (payload []byte, _ error) {
	payload, k.failure = k.issuer.checkSignature(ctx, k.signed)
	return payload, k.failure
}

func (i *Issuer) checkSignature(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	id := signed.Signatures[0].Header.KeyID
	if len(i.Keys) > 0 {
		if payload, ok := signedByOneOf(i.Keys, signed); ok {
			return payload, nil
		}
		return nil, refuse("the token's signature (key id %.80q) is not from a key in the IdentityProvider's spec.jwks", id)
	}
	current, err := i.describe(ctx)
	if err != nil {
		return nil, err
	}
	if payload, ok := signedByOneOf(current.keys, signed); ok {
		return payload, nil
	}
	// The issuer may have rotated its keys.
	if current, err = i.refetch(ctx); err != nil {
		return nil, err
	}
	if payload, ok := signedByOneOf(current.keys, signed); ok {
		return payload, nil
	}
	return nil, refuse("the token's signature (key id %.80q) is not from a key that %s publishes", id, i.URL)
}

func signedByOneOf(keys []jose.JSONWebKey, signed *jose.JSONWebSignature) (payload []byte, ok bool) {
	header := signed.Signatures[0].Header
	for _, k := range keys {
		if header.KeyID != "" && k.KeyID != header.KeyID || k.Algorithm != "" && k.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(k); err == nil {
			return payload, true
		}
	}
	return nil, false
}
