package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
)

// refusalMemory is how long a refusal counts as a problem. It spans several renewals of the
// replica's lease, each of which is a write.
const refusalMemory = replicaLease

// diagnose returns the problem of the server that an error shows, if it shows one.
func diagnose(err error) (problem.Problem, bool) {
	const diskFull, outOfMemory, tooManyConnections, readOnly = "53100", "53200", "53300", "25006"
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return problem.Problem{}, false
	}
	found := func(cause problem.Cause, what, wayOut string) (problem.Problem, bool) {
		return problem.Problem{Cause: cause, Message: fmt.Sprintf("%s: %s (SQLSTATE %s); %s", what, e.Message, e.Code, wayOut)}, true
	}
	switch {
	// Postgres gives an exceeded quota no code of its own.
	case e.Code == diskFull, strings.HasSuffix(e.Message, "Disk quota exceeded"):
		return found(problem.DiskFull, "the store's disk is full", "give Postgres more space")
	case e.Code == readOnly:
		return found(problem.ReadOnly, "the store is read-only",
			"check that --database-url leads to the primary, and that its host has not stopped writes for lack of space")
	case e.Code == outOfMemory:
		return found(problem.StoreExhausted, "the store is out of memory", "give Postgres more")
	case e.Code == tooManyConnections:
		return found(problem.StoreExhausted, "the store has no connection left", "raise its limit, or close others")
	default:
		return problem.Problem{}, false
	}
}

// refusals remembers the latest problem that any of a replica's connections has met.
type refusals struct {
	mu     sync.Mutex
	latest problem.Problem
	// refused is when it was met, and answered when the server was last known to be up.
	refused, answered time.Time
}

// watch has the connections of a config report to r.
func (r *refusals) watch(config *pgconn.Config) {
	keepOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, e *pgconn.PgError) bool {
		// A session stays read-only after the setting is lifted, and on a standby after a failover.
		return r.note(e).Cause != problem.ReadOnly && keepOpen(conn, e)
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		const crashShutdown = "57P02"
		if notice.Code == crashShutdown {
			r.noteCrash()
		}
	}
}

// noteCrash is for the word that all sessions get when one of the server's processes dies. Only
// that process's own session, if it has one, hears why.
func (r *refusals) noteCrash() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.lasts() {
		r.latest = problem.Problem{Cause: problem.StoreCrashed, Message: "the store's Postgres crashed; its log says why, " +
			"and a common cause is that the disk of pg_wal is full"}
	}
	r.refused = time.Now()
}

func (r *refusals) lasts() bool {
	return !r.refused.IsZero() && r.answered.Sub(r.refused) < refusalMemory
}

func (r *refusals) note(err error) problem.Problem {
	p, ok := diagnose(err)
	if ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.latest, r.refused = p, time.Now()
	}
	return p
}

func (r *refusals) noteAnswer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = time.Now()
}

// current returns the problem until the server has been up for a while without it. So one that
// brought the server down, as a full disk under its WAL does, lasts as long as the outage.
func (r *refusals) current() (problem.Problem, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest, r.lasts()
}

// probeDisk has the server write a small temporary file, which shows a full disk before a write
// of the store has met it. That takes no privilege and no WAL, and works on a standby.
func (s *Store) probeDisk(ctx context.Context) {
	var b pgx.Batch
	b.Queue(`SELECT set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true)`)
	b.Queue(`SELECT count(*) FROM generate_series(1, 10000)`)
	_ = s.reads.SendBatch(ctx, &b).Close() // Its connection has noted what matters.
}

// Problems returns what this replica knows to be wrong with the database, even while that is away.
func (s *Store) Problems(ctx context.Context) (all []problem.Problem) {
	s.probeDisk(ctx)
	if p, ok := s.refusals.current(); ok {
		all = append(all, p)
	}
	return append(all, s.clock.problems()...)
}

// unavailablePrefix starts the message of a failure that has no known cause.
const unavailablePrefix = "the store is unavailable: "

// unavailable turns a failure of the database into one that callers may retry.
func unavailable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if p, ok := diagnose(err); ok {
		return fault.New(fault.Unavailable, "%s", p.Message)
	}
	return fault.New(fault.Unavailable, "%s%v", unavailablePrefix, err)
}

// Explain adds to an error that says that the database is away what went wrong with it before.
func (s *Store) Explain(err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Reason != fault.Unavailable || !strings.HasPrefix(f.Message, unavailablePrefix) {
		return err
	}
	if p, ok := s.refusals.current(); ok {
		return fault.New(fault.Unavailable, "%s\nthe last known cause: %s", f.Message, p.Message)
	}
	return err
}
