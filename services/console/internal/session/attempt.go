package session

import (
	"crypto/hmac"
	"encoding/json"
	"net/http"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	attemptCookie  = "setpoint_signin"
	attemptSeconds = 15 * 60
)

// Attempt is what a browser carries while it is at an issuer's pages.
type Attempt struct {
	SignIn     *apiv1.SignInAttempt
	BrowserKey string
	// Next is the page to go on to.
	Next string
}

// BeginAttempt stores an attempt in the browser.
func (st Store) BeginAttempt(w http.ResponseWriter, r *http.Request, a Attempt) error {
	if len(a.Next) > maxValueBytes/2 {
		a.Next = "/"
	}
	plain, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return st.seal(w, r, attemptCookie, plain, attemptSeconds)
}

// TakeAttempt returns and clears the browser's attempt, if it has the state that the issuer has sent back. No one can
// therefore make another's browser finish a sign-in that they have begun.
func (st Store) TakeAttempt(w http.ResponseWriter, r *http.Request, state string) (a Attempt, ok bool) {
	plain, ok := st.open(r, attemptCookie)
	if !ok || json.Unmarshal(plain, &a) != nil || !hmac.Equal([]byte(state), []byte(a.SignIn.GetState())) {
		return Attempt{}, false
	}
	write(w, r, attemptCookie, "", -1)
	return a, true
}
