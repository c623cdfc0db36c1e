package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
)

// ErrUnreadable reports that a stored row cannot be decoded, or that a new row could not be decoded once stored.
var ErrUnreadable = errors.New("a stored row cannot be read")

// Unreadable wraps the error of a codec in ErrUnreadable.
func Unreadable(err error) error { return fmt.Errorf("%w: %w", ErrUnreadable, err) }

// Diagnose returns the problem with the database server that err indicates, if any.
func Diagnose(err error) (problem.Problem, bool) {
	const diskFull, outOfMemory, tooManyConnections, readOnly = "53100", "53200", "53300", "25006"
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return problem.Problem{}, false
	}
	found := func(cause problem.Cause, summary, remedy string) (problem.Problem, bool) {
		message := fmt.Sprintf("%s: %s (SQLSTATE %s); %s", summary, e.Message, e.Code, remedy)
		return problem.Problem{Cause: cause, Message: message}, true
	}
	switch {
	// Postgres has no error code for an exceeded quota.
	case e.Code == diskFull, strings.HasSuffix(e.Message, "Disk quota exceeded"):
		return found(problem.DiskFull, "the store's disk is full", "give Postgres more space")
	case e.Code == readOnly:
		return found(problem.ReadOnly, "the store is read-only",
			"check that --database-url leads to the primary, and that its host has not stopped writes for lack of space")
	case e.Code == outOfMemory:
		return found(problem.StoreExhausted, "the store is out of memory", "give Postgres more memory")
	case e.Code == tooManyConnections:
		return found(problem.StoreExhausted, "the store has no connection left", "raise its limit, or close others")
	default:
		return problem.Problem{}, false
	}
}

// UnavailablePrefix starts the message of a failure that has no known cause.
const UnavailablePrefix = "the store is unavailable: "

// Unavailable turns a failure of the database into one that callers may retry.
func Unavailable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if p, ok := Diagnose(err); ok {
		return fault.New(fault.Unavailable, "%s", p.Message)
	}
	return fault.New(fault.Unavailable, "%s%v", UnavailablePrefix, err)
}
