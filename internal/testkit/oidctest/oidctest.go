// Package oidctest runs an OpenID Connect issuer on loopback. It has the code flow with PKCE, the device flow, and
// refresh tokens that can each be used once. Whoever opens one of its pages is signed in at once.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// Audience is the id of the issuer's one client.
const Audience = "setpoint"

// Claims are the claims of a token. A nil value removes a default.
type Claims = map[string]any

// Settings are what a test can change while the issuer runs.
type Settings struct {
	// Person is whoever signs in. If it is nil, sign-ins and refreshes are refused.
	Person Claims
	// Lifetime is that of the tokens.
	Lifetime     time.Duration
	ClientSecret string
	// Down makes every request fail. While Stall is set, a request waits until it is closed.
	Down  bool
	Stall chan struct{}
}

// Issuer is safe for concurrent use.
type Issuer struct {
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	settings Settings
	key      jose.JSONWebKey
	// grants has the request behind each code and refresh token. That of a device code is nil while it is pending.
	grants   map[string]url.Values
	requests map[string]int
}

// New starts an issuer without TLS.
func New(t testing.TB) *Issuer { return start(t, httptest.NewServer) }

// NewTLS starts an issuer whose certificate only CA vouches for.
func NewTLS(t testing.TB) *Issuer { return start(t, httptest.NewTLSServer) }

func start(t testing.TB, serve func(http.Handler) *httptest.Server) *Issuer {
	i := &Issuer{
		t: t, settings: Settings{Lifetime: time.Hour}, grants: map[string]url.Values{}, requests: map[string]int{},
	}
	i.Rotate()
	i.Server = serve(http.HandlerFunc(i.serve))
	t.Cleanup(i.Close)
	return i
}

// CA returns the certificate of an issuer with TLS, as PEM.
func (i *Issuer) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw}))
}

// Set changes the settings.
func (i *Issuer) Set(change func(*Settings)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.settings)
}

// SignInAs sets the person.
func (i *Issuer) SignInAs(person Claims) { i.Set(func(s *Settings) { s.Person = person }) }

// Person returns the claims of NAME@example.com, who is in some groups.
func Person(name string, groups ...string) Claims {
	return Claims{"sub": "id-" + name, "email": name + "@example.com", "email_verified": true, "groups": groups}
}

// Rotate replaces the signing key.
func (i *Issuer) Rotate() {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.check(err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// Requests returns how many requests a path, such as /keys or /token, has had.
func (i *Issuer) Requests(path string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests[path]
}

// Token returns a signed token, as a CI platform would give to a job.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sign(claims)
}

func (i *Issuer) sign(claims ...Claims) string {
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "someone", "exp": time.Now().Add(i.settings.Lifetime).Unix()}
	for _, more := range claims {
		maps.Copy(all, more)
	}
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil)
	i.check(err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	i.check(err)
	return token
}

func (i *Issuer) check(err error) {
	if err != nil {
		i.t.Errorf("the issuer: %v", err)
	}
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	i.requests[r.URL.Path]++
	stall := i.settings.Stall
	i.mu.Unlock()
	if stall != nil {
		select {
		case <-stall:
		case <-r.Context().Done():
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.settings.Down {
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
		return
	}
	switch code := rand.Text(); r.URL.Path {
	case "/.well-known/openid-configuration":
		answer(w, http.StatusOK, Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize",
			"token_endpoint": i.URL + "/token", "device_authorization_endpoint": i.URL + "/device",
			"scopes_supported": []string{"openid", "email", "groups", "offline_access"},
		})
	case "/keys":
		answer(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Public()}})
	case "/authorize":
		back := url.Values{"state": {r.FormValue("state")}, "code": {code}}
		if i.grants[code] = r.Form; i.settings.Person == nil {
			back = url.Values{"state": {r.FormValue("state")}, "error": {"access_denied"}}
		}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	case "/device":
		i.grants[code] = nil
		answer(w, http.StatusOK, Claims{
			"device_code": code, "user_code": "WXYZ", "verification_uri": i.URL + "/activate?code=" + code, "interval": 1,
		})
	case "/activate":
		i.grants[r.FormValue("code")] = url.Values{}
	case "/token":
		i.redeem(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (i *Issuer) redeem(w http.ResponseWriter, r *http.Request) {
	field := map[string]string{
		"authorization_code": "code", "refresh_token": "refresh_token",
		"urn:ietf:params:oauth:grant-type:device_code": "device_code",
	}[r.FormValue("grant_type")]
	request, known := i.grants[r.FormValue(field)]
	id, secret, inHeader := r.BasicAuth()
	if !inHeader {
		id = r.FormValue("client_id")
	}
	proven := request.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) &&
		request.Get("redirect_uri") == r.FormValue("redirect_uri")
	switch {
	case id != Audience || secret != i.settings.ClientSecret:
		answer(w, http.StatusUnauthorized, Claims{"error": "invalid_client"})
	case known && request == nil:
		answer(w, http.StatusBadRequest, Claims{"error": "authorization_pending"})
	case !known || i.settings.Person == nil || field == "code" && !proven:
		answer(w, http.StatusBadRequest, Claims{"error": "invalid_grant"})
	default:
		delete(i.grants, r.FormValue(field))
		refresh := "refresh-" + rand.Text()
		i.grants[refresh] = url.Values{}
		answer(w, http.StatusOK, Claims{
			"access_token": rand.Text(), "token_type": "Bearer", "refresh_token": refresh,
			"id_token": i.sign(i.settings.Person, Claims{"nonce": request.Get("nonce")}),
		})
	}
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has left.
}

// Authorize opens a page of the code flow, and returns where the issuer sends the browser.
func (i *Issuer) Authorize(page string) *url.URL {
	i.t.Helper()
	request, err := http.NewRequestWithContext(i.t.Context(), http.MethodGet, page, nil)
	if err != nil {
		i.t.Fatal(err)
	}
	response, err := i.Client().Transport.RoundTrip(request)
	if err != nil {
		i.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	back, err := response.Location()
	if err != nil {
		i.t.Fatal(err)
	}
	return back
}
