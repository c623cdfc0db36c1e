// Package session keeps who is signed in, in cookies alone.
//
// The cookie holds the API token itself, which the state service judges on every call. So
// replicas share neither a store nor a key, and revoking a token ends its sessions.
package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
)

const (
	tokenCookie  = "setpoint_session"
	noticeCookie = "setpoint_notice"
	// A browser keeps about 4,000 bytes of a cookie.
	maxValueBytes = 2000
	noticeSeconds = 30
)

// Session is the bearer of a token.
type Session struct{ Token string }

// New reports false for text that cannot be a token.
func New(token string) (Session, bool) {
	return Session{token}, token != "" && len(token) <= maxValueBytes && !strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' })
}

// Of returns a request's session, if it has one.
func Of(r *http.Request) (Session, bool) { return New(read(r, tokenCookie)) }

// Begin signs the browser in until it is closed.
func (s Session) Begin(w http.ResponseWriter, r *http.Request) { write(w, r, tokenCookie, s.Token, 0) }

// End signs the browser out.
func End(w http.ResponseWriter, r *http.Request) { write(w, r, tokenCookie, "", -1) }

// Proof is what a form sends to show that it is from one of this session's pages. It
// tells nothing of the token.
func (s Session) Proof() string {
	mac := hmac.New(sha256.New, []byte(s.Token))
	mac.Write([]byte("setpoint console form"))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Proves reports, in constant time, whether proof is the session's.
func (s Session) Proves(proof string) bool { return hmac.Equal([]byte(proof), []byte(s.Proof())) }

// Tell leaves a notice for the next page.
func Tell(w http.ResponseWriter, r *http.Request, notice string) {
	write(w, r, noticeCookie, notice[:min(len(notice), maxValueBytes)], noticeSeconds)
}

// TakeNotice returns what Tell has left, once.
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
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") || strings.HasPrefix(r.Header.Get("Origin"), "https://")
}
