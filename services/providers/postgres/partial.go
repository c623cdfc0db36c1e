package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// A write is one transaction. But while the server refuses one part of it, drift in the other parts must still be
// repaired, so a refused write is followed by a second one with the parts that work. An invalid value is different:
// it is a mistake in an edit, and holds back that whole edit.

// attempt runs f under a savepoint, so that the open transaction survives a failure of f.
func (s *session) attempt(ctx context.Context, f func() error) error {
	if _, err := s.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return asRefusal(err)
	}
	failure := f()
	end := "RELEASE attempt"
	if failure != nil {
		end = "ROLLBACK TO attempt; " + end
	}
	if _, err := s.Exec(ctx, end); err != nil && failure == nil {
		return asRefusal(err)
	}
	return failure
}

// attemptEach runs each step in the open transaction, and skips those that are refused.
func (s *session) attemptEach(ctx context.Context, steps []func() error) error {
	for _, step := range steps {
		if err := s.attempt(ctx, step); err != nil && !isPartialRefusal(err) {
			return err
		}
	}
	return nil
}

// steps makes a step of each statement.
func (s *session) steps(ctx context.Context, statements ...string) []func() error {
	steps := make([]func() error, len(statements))
	for i, statement := range statements {
		steps[i] = func() error { return s.exec(ctx, statement) }
	}
	return steps
}

// runSteps runs steps until one fails.
func runSteps(steps []func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// partError is a refusal by the provider itself that concerns one part of a write.
type partError struct{ error }

func (e partError) Unwrap() error { return e.error }

// isPartialRefusal reports whether an error is about what a statement asks for, and not about the connection, a
// timeout or another writer.
func isPartialRefusal(err error) bool {
	const invalidGrant, dependants, accessRule = "0L", "2B", "42"
	if _, own := errors.AsType[partError](err); own || errors.Is(err, errJoinsIAM) {
		return true
	}
	return hasCode(err, notSupported, invalidGrant, dataException, dependants, accessRule, raised)
}

// comment runs COMMENT statements in the open transaction. It ignores a refusal, because some hosting services allow
// an object but no comment on it. The object is then identified by its oid alone.
func (s *session) comment(ctx context.Context, statements ...string) error {
	err := s.exec(ctx, "SAVEPOINT comment; "+strings.Join(statements, "; ")+"; RELEASE comment")
	if !commentRefused(err) {
		return err
	}
	if _, err = s.Exec(ctx, "ROLLBACK TO comment; RELEASE comment"); err != nil || len(statements) == 1 {
		return provider.Retry(err)
	}
	for _, statement := range statements {
		if err := s.comment(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func commentRefused(err error) bool {
	return hasCode(err, insufficientPrivilege, notSupported, raised)
}
