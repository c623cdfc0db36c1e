package e2e

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/wait"
)

func Pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (sp *Setpoint) Lacks(what, text string, secrets ...string) {
	sp.T.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			sp.T.Errorf("%s shows %q:\n%s", what, secret, text)
		}
	}
}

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

func ContainsAll(text string, words ...string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func (sp *Setpoint) Mentions(text string, words ...string) {
	sp.T.Helper()
	if !ContainsAll(text, words...) {
		sp.T.Errorf("this does not mention all of %q:\n%s", words, text)
	}
}

func (sp *Setpoint) Equal(what, got, want string) {
	sp.T.Helper()
	if got != want {
		sp.T.Errorf("%s is %q, want %q", what, got, want)
	}
}
