package postgres

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/libs/provider"
)

// SQLSTATE codes, and classes of them.
const (
	notSupported          = "0A"
	dataException         = "22"
	raised                = "P0"
	invalidPassword       = "28P01"
	insufficientPrivilege = "42501"
)

// pgErrorIn returns the server's error inside err, or nil if there is none.
func pgErrorIn(err error) *pgconn.PgError {
	if refusal, ok := errors.AsType[*serverError](err); ok {
		return refusal.answer
	}
	answer, _ := errors.AsType[*pgconn.PgError](err)
	return answer
}

// hasCode reports whether err is a server error whose SQLSTATE is one of the codes, or in one of those classes.
func hasCode(err error, codes ...string) bool {
	answer := pgErrorIn(err)
	return answer != nil &&
		slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(answer.Code, code) })
}

// classifyWriteError marks the error of a statement that writes as a refusal or as an unknown outcome.
func classifyWriteError(err error) error {
	const completionUnknown, connectionException = "40003", "08"
	answer, answered := errors.AsType[*pgconn.PgError](err)
	// FATAL does not mean that the statement failed: a session can be ended after its commit.
	if err == nil || answered && answer.SeverityUnlocalized == "ERROR" &&
		answer.Code != completionUnknown && !strings.HasPrefix(answer.Code, connectionException) {
		return asRefusal(err)
	}
	return &unknownError{provider.OutcomeUnknown(withStableMessage(err))}
}

// unknownError marks a statement whose outcome is unknown, so that transact can recognise it.
type unknownError struct{ error }

func (e *unknownError) Unwrap() error { return e.error }

// uncommitted turns an unknown outcome into a refusal, for a transaction that was never committed.
func uncommitted(err error) error {
	if _, unknown := errors.AsType[*unknownError](err); unknown {
		return provider.Retry(uncommittedError{err})
	}
	return err
}

// uncommittedError marks an unknownError that has written nothing after all.
type uncommittedError struct{ error }

func (e uncommittedError) Unwrap() error { return e.error }

// mayBeCommitted reports whether a write may have taken effect despite its error.
func mayBeCommitted(err error) bool {
	_, unknown := errors.AsType[*unknownError](err)
	_, undone := errors.AsType[uncommittedError](err)
	return unknown && !undone
}

// asRefusal marks an error after which nothing has been written. Most refusals end when someone grants a privilege
// or closes a session, so only those about the request itself are terminal.
func asRefusal(err error) error {
	const reservedName = "42939"
	if err == nil {
		return nil
	}
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (strings.HasPrefix(answer.Code, dataException) || answer.Code == reservedName) {
		return provider.Terminal(withStableMessage(err))
	}
	return provider.Retry(withStableMessage(err))
}

// serverError is an error of the server whose text includes its DETAIL and HINT.
type serverError struct {
	text   string
	answer *pgconn.PgError
}

func (e *serverError) Error() string { return e.text }

// failedTo puts the action and its object in front of an error, if there is one.
func failedTo(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", action, err)
}

// withStableMessage adds the DETAIL and HINT, which pgx leaves out, to a server error. It gives a network error a
// text that is the same at every attempt.
func withStableMessage(err error) error {
	// pgx has no types for these failures.
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		switch text := failure.Error(); {
		case strings.Contains(text, `requirement "`+noCleartextPassword+`" failed`):
			return errCleartextPassword
		case strings.Contains(text, "server refused TLS connection") && len(failure.Config.Fallbacks) == 0:
			return errNoTLS
		}
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		text := answer.Message
		if answer.Detail != "" {
			text += "; DETAIL: " + answer.Detail
		}
		if answer.Hint != "" {
			text += "; HINT: " + answer.Hint
		}
		return &serverError{text + " (SQLSTATE " + answer.Code + ")", answer}
	}
	// These name the local port, which differs at every attempt.
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return errors.New("look up " + lookup.Name + ": no such host")
		}
		return errors.New("look up " + lookup.Name + ": the name server gave no answer")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}
