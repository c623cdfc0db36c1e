// Package session holds the console's cookies: the session, a sign-in that is under way, and a notice.
//
// The state service keeps the sessions, and checks one on every call. The cookie has only the session's secret, and
// never a token. A browser sends a cookie to every port of a host, so another server on the console's host may get a
// copy. The cookie is therefore encrypted, and is of no use with the API. To read or change anything, a copy would also
// need the browser key, which only the console's own origin can read.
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
	// Secret is presented to the API.
	Secret string
	// browserKeyHash is empty for a browser that sent no key when it signed in, as one without scripts does.
	browserKeyHash string
}

// New returns the session with a secret. The browser key may be empty.
func New(secret, browserKey string) Session {
	return Session{Secret: secret, browserKeyHash: hashOf(browserKey)}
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
// reveals nothing about the session's secret.
func (s Session) CSRFToken() string {
	mac := hmac.New(sha256.New, []byte(s.Secret))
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

// cipher has a key for each cookie, so that none can pass for another.
func (st Store) cipher(cookie string) (cipher.AEAD, error) {
	secret, err := st.Key()
	if err == nil && len(secret) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("read the session key: %w", err)
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "setpoint console cookie "+cookie, aesKeyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// open returns the contents of an encrypted cookie, if the request has one that the key decrypts.
func (st Store) open(r *http.Request, cookie string) ([]byte, bool) {
	aead, err := st.cipher(cookie)
	if err != nil {
		return nil, false // The sign-in that follows reports the error.
	}
	plain, err := aead.Open(nil, nil, []byte(read(r, cookie)), nil)
	return plain, err == nil
}

func (st Store) seal(w http.ResponseWriter, r *http.Request, cookie string, plain []byte, maxAge int) error {
	aead, err := st.cipher(cookie)
	if err == nil {
		write(w, r, cookie, string(aead.Seal(nil, nil, plain, nil)), maxAge)
	}
	return err
}

// Of returns a request's session, if it has one.
func (st Store) Of(r *http.Request) (Session, bool) {
	plain, ok := st.open(r, sessionCookie)
	hash, secret, _ := strings.Cut(string(plain), " ")
	return Session{Secret: secret, browserKeyHash: hash}, ok
}

// Begin signs the browser in until it is closed.
func (st Store) Begin(w http.ResponseWriter, r *http.Request, s Session) error {
	return st.seal(w, r, sessionCookie, []byte(s.browserKeyHash+" "+s.Secret), 0)
}

// End drops the session's cookie.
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

// Origin returns the console's scheme and host, as the browser that has sent a form from one of its pages sees them.
func Origin(r *http.Request) string {
	if origin := r.Header.Get("Origin"); strings.HasPrefix(origin, "http") {
		return origin
	} else if overTLS(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// overTLS can trust these headers from anyone, since they only make the sender's own cookie stricter.
func overTLS(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.HasPrefix(r.Header.Get("Origin"), "https://")
}
