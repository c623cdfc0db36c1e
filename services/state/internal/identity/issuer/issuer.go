// Package issuer is the client of one OpenID Connect issuer. It verifies the issuer's tokens, and runs its flows.
//
// It contacts the issuer only when it is used, follows no redirect, and bounds how often a caller without a valid
// token can make it do so. If the issuer cannot be reached the error is Unavailable, and if it or a check refuses, the
// error is Unauthenticated.
package issuer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// Timeout limits each exchange with an issuer.
	Timeout = 5 * time.Second

	maxResponseBytes = 1 << 20
	maxQuoted        = 300
	// The issuer's keys are fetched again once they are keyLifetime old. While that fails, they are used for keyGrace.
	keyLifetime = time.Minute
	keyGrace    = 24 * time.Hour
	// After fetchBurst fetches, there is at most one in each fetchInterval.
	fetchBurst    = 3
	fetchInterval = 5 * time.Second
	// signInRate is how many steps of sign-ins reach the issuer in a second, after signInBurst.
	signInRate  = 20
	signInBurst = 100
)

// Config describes an issuer.
type Config struct {
	URL string
	// Audience is also the client's id.
	Audience string
	// Roots replaces the system's CAs, unless it is nil.
	Roots *x509.CertPool
	// Keys replaces the keys that the issuer publishes, unless it is empty.
	Keys []jose.JSONWebKey
}

// Issuer is safe for concurrent use.
type Issuer struct {
	Config
	client           *http.Client
	fetches, signIns *rate.Limiter
	fetching         singleflight.Group

	mu     sync.Mutex
	latest *published
	// failure is the error of the latest fetch.
	failure error
}

// published is what an issuer says about itself.
type published struct {
	KeysURL     string   `json:"jwks_uri"`
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`

	endpoint oauth2.Endpoint
	keys     []jose.JSONWebKey
	fetched  time.Time
}

// New returns an Issuer, without contacting it.
func New(config Config) *Issuer {
	return &Issuer{
		Config:  config,
		fetches: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst), signIns: rate.NewLimiter(signInRate, signInBurst),
		client: &http.Client{
			Timeout:       Timeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: checkedTransport{&http.Transport{
				Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true,
				TLSClientConfig: &tls.Config{RootCAs: config.Roots, MinVersion: tls.VersionTLS12},
			}},
		},
	}
}

// CheckURL refuses a URL at which others on the network could read or forge the issuer's answers.
func CheckURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !secure.Loopback(u.Hostname())) {
		return errors.New("must be an https URL, or an http one on loopback")
	}
	return nil
}

// checkedTransport applies CheckURL to the URLs that an issuer names, and limits the size of its responses.
type checkedTransport struct{ next http.RoundTripper }

func (t checkedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := CheckURL(request.URL.String()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// ParseKeys returns the public signing keys of a JSON Web Key Set. It skips keys of types that it does not know.
func ParseKeys(text []byte) (keys []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, fmt.Errorf("is not a JSON Web Key Set: %w", err)
	}
	for _, encoded := range set.Keys {
		var k jose.JSONWebKey
		if k.UnmarshalJSON(encoded) == nil && k.IsPublic() && k.Use != "enc" {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("has no public key for signatures")
	}
	return keys, nil
}

// describe returns what the issuer publishes. Once a fetch has failed, it uses the earlier answer without waiting for
// the next fetch.
func (i *Issuer) describe(ctx context.Context) (*published, error) {
	latest, failure := i.known()
	switch {
	case latest == nil:
	case time.Since(latest.fetched) < keyLifetime:
		return latest, nil
	case failure != nil:
		i.startFetch(ctx)
		return latest, nil //nolint:nilerr // The failure is that of an earlier fetch.
	}
	latest, err := i.refetch(ctx)
	if latest != nil {
		return latest, nil
	}
	return nil, err
}

// known returns the latest answer that may still be used, or nil, and the error of the latest fetch.
func (i *Issuer) known() (*published, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.latest != nil && time.Since(i.latest.fetched) > keyGrace {
		i.latest = nil
	}
	return i.latest, i.failure
}

// refetch is known, after a fetch if the rate limit allows one.
func (i *Issuer) refetch(ctx context.Context) (*published, error) {
	select {
	case <-i.startFetch(ctx):
		return i.known()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (i *Issuer) startFetch(ctx context.Context) <-chan singleflight.Result {
	return i.fetching.DoChan("", func() (any, error) {
		if !i.fetches.Allow() {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
		defer cancel()
		fetched, err := i.fetch(ctx)
		i.mu.Lock()
		defer i.mu.Unlock()
		if err != nil {
			i.failure = i.unreachable(err)
		} else {
			i.latest, i.failure = fetched, nil
		}
		return nil, nil
	})
}

func (i *Issuer) fetch(ctx context.Context) (*published, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.URL)
	if err != nil {
		return nil, err
	}
	p := &published{endpoint: provider.Endpoint(), keys: i.Keys, fetched: time.Now()}
	if err := provider.Claims(p); err != nil || len(p.keys) > 0 {
		return p, err
	}
	// The key set of package oidc would fetch once for every token with an unknown key.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.KeysURL, nil)
	if err != nil {
		return nil, err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", p.KeysURL, response.Status)
	}
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if p.keys, err = ParseKeys(text); err != nil {
		return nil, fmt.Errorf("%s %w", p.KeysURL, err)
	}
	return p, nil
}

func (i *Issuer) unreachable(cause error) error {
	return fault.New(fault.Unavailable, "the issuer %s is not available: %.*s", i.URL, maxQuoted, cause.Error())
}

func refuse(format string, args ...any) error {
	return fault.New(fault.Unauthenticated, format, args...)
}
