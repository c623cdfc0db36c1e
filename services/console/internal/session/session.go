// Package session keeps track of who is signed in, in cookies alone.
//
// A browser sends a cookie to every port of a host, so another server on the console's host
// may get a copy. The cookie is therefore encrypted, and is of no use as an API token. To read or change
// anything, a copy would also need the browser key, which only the console's own origin can read.
//
// The state service checks the token on every call, so revoking a token ends its sessions.
package session

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const (
	sessionCookie = "setpoint_session"
	noticeCookie  = "setpoint_notice"
	// A browser keeps about 4,000 bytes of a cookie.
	maxValueBytes = 2000
	noticeSeconds = 30
	aesKeyBytes   = 32
)

// Session is a browser that is signed in.
type Session struct {
	Token string
	// browserKeyHash is empty for a browser that sent no key when it signed in, as one without scripts does.
	browserKeyHash string
}

// New reports false for text that cannot be a token. The browser key may be empty.
func New(token, browserKey string) (Session, bool) {
	unprintable := func(c rune) bool { return c < ' ' || c > '~' }
	valid := token != "" && len(token) <= maxValueBytes && !strings.ContainsFunc(token, unprintable)
	return Session{Token: token, browserKeyHash: hashOf(browserKey)}, valid
}

func hashOf(browserKey string) string {
	if browserKey == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(browserKey))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// BelongsTo reports whether a browser key is the one that the session was started with, if it had one.
func (s Session) BelongsTo(browserKey string) bool {
	return s.browserKeyHash == "" || hmac.Equal([]byte(s.browserKeyHash), []byte(hashOf(browserKey)))
}

// CSRFToken returns the value that a form sends to show that it is from one of this session's pages. It
// reveals nothing about the API token.
func (s Session) CSRFToken() string {
	mac := hmac.New(sha256.New, []byte(s.Token))
	mac.Write([]byte("setpoint console form"))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// CheckCSRFToken reports, in constant time, whether csrfToken is the session's.
func (s Session) CheckCSRFToken(csrfToken string) bool {
	return hmac.Equal([]byte(csrfToken), []byte(s.CSRFToken()))
}

// Store keeps sessions in encrypted cookies.
type Store struct {
	// Key returns the secret that the replicas share. It is called for each request, since it may change.
	Key func() ([]byte, error)
}

func (st Store) cipher() (cipher.AEAD, error) {
	secret, err := st.Key()
	if err == nil && len(secret) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("read the session key: %w", err)
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "setpoint console session", aesKeyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Of returns a request's session, if it has one that the key decrypts.
func (st Store) Of(r *http.Request) (Session, bool) {
	aead, err := st.cipher()
	if err != nil {
		return Session{}, false // The sign-in that follows reports the error.
	}
	plain, err := aead.Open(nil, nil, []byte(read(r, sessionCookie)), nil)
	hash, token, _ := strings.Cut(string(plain), " ")
	return Session{Token: token, browserKeyHash: hash}, err == nil
}

// Begin signs the browser in until it is closed.
func (st Store) Begin(w http.ResponseWriter, r *http.Request, s Session) error {
	aead, err := st.cipher()
	if err != nil {
		return err
	}
	write(w, r, sessionCookie, string(aead.Seal(nil, nil, []byte(s.browserKeyHash+" "+s.Token), nil)), 0)
	return nil
}

// End signs the browser out.
func End(w http.ResponseWriter, r *http.Request) { write(w, r, sessionCookie, "", -1) }

// SetNotice stores a notice for the next page to show.
func SetNotice(w http.ResponseWriter, r *http.Request, notice string) {
	write(w, r, noticeCookie, notice[:min(len(notice), maxValueBytes)], noticeSeconds)
}

// TakeNotice returns the stored notice, and clears it.
func TakeNotice(w http.ResponseWriter, r *http.Request) string {
	notice := read(r, noticeCookie)
	if notice != "" {
		write(w, r, noticeCookie, "", -1)
	}
	return strings.ToValidUTF8(notice, "")
}

func read(r *http.Request, name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	value, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return ""
	}
	return string(value)
}

func write(w http.ResponseWriter, r *http.Request, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: base64.RawURLEncoding.EncodeToString([]byte(value)), Path: "/", MaxAge: maxAge,
		// Strict would show a sign-in form to whoever follows a link in an alert.
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: overTLS(r),
	})
}

// overTLS can trust these headers from anyone, since they only make the sender's own cookie stricter.
func overTLS(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.HasPrefix(r.Header.Get("Origin"), "https://")
}
