package identity

import (
	"crypto/hmac"
	"errors"
	"fmt"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	minTokenBytes = 8
	// notifierName is a name that no stored token can have.
	notifierName = "setpoint:notifier"
)

// Tokens are the static tokens that a replica is started with. They work without the store, and do not expire.
type Tokens struct {
	Admin, Worker bearer.Token
	// Notifier may be empty.
	Notifier bearer.Token
}

// Validate refuses tokens that are too short or the same.
func (t Tokens) Validate() error {
	switch {
	case len(t.Admin) < minTokenBytes || len(t.Worker) < minTokenBytes:
		return fmt.Errorf("the admin token and the worker token each need at least %d characters; "+
			"make them with: openssl rand -hex 24", minTokenBytes)
	case t.Admin == t.Worker:
		return errors.New("the admin token and the worker token must differ")
	case t.Notifier != "" && (len(t.Notifier) < minTokenBytes || t.Notifier == t.Admin || t.Notifier == t.Worker):
		return fmt.Errorf("the notifier token needs at least %d characters, and must differ from the other tokens",
			minTokenBytes)
	default:
		return nil
	}
}

// isAdmin reports whether a digest is that of the admin token.
func (t Tokens) isAdmin(digest []byte) bool { return hmac.Equal(digest, Digest(string(t.Admin))) }

// match returns the static token that has a secret, or nil.
func (t Tokens) match(secret string) *apiv1.Token {
	switch {
	case t.Admin.Matches(secret):
		return &apiv1.Token{Name: RoleName(Admin), Role: Admin}
	case t.Worker.Matches(secret):
		return &apiv1.Token{Name: RoleName(Worker), Role: Worker}
	case t.Notifier.Matches(secret):
		return &apiv1.Token{Name: notifierName, Role: Notifier}
	default:
		return nil
	}
}
