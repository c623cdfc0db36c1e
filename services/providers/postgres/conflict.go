package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	maxAttempts = 10
	firstPause  = 5 * time.Millisecond
	// lockTimeout is short because clients queue behind a statement that waits for a lock, and because DROP DATABASE
	// waits only five seconds for the provider's own session to end.
	lockTimeout = "2s"
	// idleTimeout makes the server end the session of a provider that hangs.
	idleTimeout = "10s"
	// privilegeLock is the advisory lock "setp", "oint".
	privilegeLock = "1936028784, 1869180532"
)

var errConflict = errors.New(
	"other sessions keep changing the same objects or holding them locked; it will be tried again")

// transactSerially is transact for changes to privileges and to the catalog rows that hold them. Postgres fails the
// second of two concurrent writers of such a row, so the provider's replicas share an advisory lock in each
// database.
func (s *session) transactSerially(ctx context.Context, f func() error) error {
	return s.transact(ctx, func() error {
		if err := s.advisoryLock(ctx, privilegeLock); err != nil {
			return err
		}
		return f()
	})
}

// advisoryLock holds an advisory lock of the session's database until the open transaction ends.
func (s *session) advisoryLock(ctx context.Context, lock string) error {
	const lockNotAvailable = "55P03"
	err := s.exec(ctx,
		"SET LOCAL lock_timeout = '"+lockTimeout+"'; SET LOCAL idle_in_transaction_session_timeout = '"+idleTimeout+"'; "+
			"SELECT pg_advisory_xact_lock("+lock+")")
	if refusal, ok := errors.AsType[*serverError](err); ok && refusal.answer.Code == lockNotAvailable {
		return provider.Retry(errConflict)
	}
	return err
}

// retryOnConflict repeats an attempt that conflicted with another session and so wrote nothing. People and other
// tools do not take the provider's advisory lock.
func retryOnConflict(ctx context.Context, attempt func() error) error {
	for try := range maxAttempts {
		if err := attempt(); !isConflict(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return provider.Retry(errConflict)
		case <-time.After(rand.N(firstPause << try)):
		}
	}
	return provider.Retry(errConflict)
}

func isConflict(err error) bool {
	const internalError, deadlock, uniqueViolation = "XX000", "40P01", "23505"
	refusal, ok := errors.AsType[*serverError](err)
	if !ok || refusal.answer.SeverityUnlocalized != "ERROR" {
		return errors.Is(err, errConflict)
	}
	switch answer := refusal.answer; answer.Code {
	case internalError:
		return strings.HasPrefix(answer.Message, "tuple concurrently") // Internal errors are never translated.
	case uniqueViolation:
		return answer.SchemaName == "pg_catalog"
	default:
		return answer.Code == deadlock
	}
}
