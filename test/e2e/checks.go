package e2e

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/wait"
)

// Pick returns yes if the condition holds, and otherwise no.
func Pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// Lacks fails the test if the text contains any of the secrets.
func (sp *Setpoint) Lacks(what, text string, secrets ...string) {
	sp.T.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			sp.T.Errorf("%s shows %q:\n%s", what, secret, text)
		}
	}
}

// Must stops the test if err is not nil.
func (sp *Setpoint) Must(err error) {
	sp.T.Helper()
	if err != nil {
		sp.T.Fatal(err)
	}
}

// Eventually waits until observe returns want.
func (sp *Setpoint) Eventually(what, want string, observe func() string) {
	sp.T.Helper()
	wait.UntilEqual(sp.T, what, want, observe)
}

// EventuallyMentions waits until the text that observe returns contains all the words.
func (sp *Setpoint) EventuallyMentions(what string, observe func() string, words ...string) {
	sp.T.Helper()
	wait.Until(sp.T, fmt.Sprintf("%s to mention %q", what, words), func() error {
		if text := observe(); !ContainsAll(text, words...) {
			return fmt.Errorf("got:\n%s", text)
		}
		return nil
	})
}

// ContainsAll reports whether the text contains all the words.
func ContainsAll(text string, words ...string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// Mentions fails the test unless the text contains all the words.
func (sp *Setpoint) Mentions(text string, words ...string) {
	sp.T.Helper()
	if !ContainsAll(text, words...) {
		sp.T.Errorf("this does not mention all of %q:\n%s", words, text)
	}
}

// Equal fails the test unless got equals want.
func (sp *Setpoint) Equal(what, got, want string) {
	sp.T.Helper()
	if got != want {
		sp.T.Errorf("%s is %q, want %q", what, got, want)
	}
}
