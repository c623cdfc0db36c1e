package monitor

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// failureMemory is how long a server error is reported as a problem. It spans several renewals of the replica's
// lease, each of which is a write that would fail again.
const failureMemory = 10 * time.Second

// serverFailures remembers the latest server problem that any of a replica's connections has encountered.
type serverFailures struct {
	mu     sync.Mutex
	latest problem.Problem
	// failed is when that problem was seen, and answered is when the server was last known to be up.
	failed, answered time.Time
}

// watch makes the connections that are created from config report their errors to r.
func (r *serverFailures) watch(config *pgconn.Config) {
	keepOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, e *pgconn.PgError) bool {
		// A read-only session is closed, because it would stay read-only after the setting is lifted, and would stay
		// on a standby after a failover.
		return r.note(e).Cause != problem.ReadOnly && keepOpen(conn, e)
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		const crashShutdown = "57P02"
		if notice.Code == crashShutdown {
			r.noteCrash()
		}
	}
}

// noteCrash handles the notice that every session gets when one of the server's processes dies. Only that process's
// own session, if it has one, is told why.
func (r *serverFailures) noteCrash() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.active() {
		r.latest = problem.Problem{Cause: problem.StoreCrashed, Message: "the store's Postgres crashed; its log says why, " +
			"and a common cause is that the disk of pg_wal is full"}
	}
	r.failed = time.Now()
}

func (r *serverFailures) active() bool {
	return !r.failed.IsZero() && r.answered.Sub(r.failed) < failureMemory
}

func (r *serverFailures) note(err error) problem.Problem {
	p, ok := pg.Diagnose(err)
	if ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.latest = p
		r.failed = time.Now()
	}
	return p
}

func (r *serverFailures) noteAnswer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = time.Now()
}

// current returns the latest problem, until the server has been up for a while without it. A problem that took the
// server down, such as a full WAL disk, is therefore reported for the whole outage.
func (r *serverFailures) current() (problem.Problem, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest, r.active()
}

// probeDisk makes the server write a small temporary file, which reveals a full disk before one of the store's
// writes fails. It needs no privilege, writes no WAL, and works on a standby.
func (m *Monitor) probeDisk(ctx context.Context) {
	var b pgx.Batch
	b.Queue(`SELECT set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true)`)
	b.Queue(`SELECT count(*) FROM generate_series(1, 10000)`)
	_ = m.pool.SendBatch(ctx, &b).Close() // The connection reports any error to m.
}

// Problems returns the database problems that this replica knows of, even while the database is unreachable.
func (m *Monitor) Problems(ctx context.Context) (all []problem.Problem) {
	m.probeDisk(ctx)
	if p, ok := m.failures.current(); ok {
		all = append(all, p)
	}
	return append(all, m.clock.problems()...)
}

// Explain adds the last known cause to an error that says only that the database is unavailable.
func (m *Monitor) Explain(err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Reason != fault.Unavailable || !strings.HasPrefix(f.Message, pg.UnavailablePrefix) {
		return err
	}
	if p, ok := m.failures.current(); ok {
		return fault.New(fault.Unavailable, "%s\nthe last known cause: %s", f.Message, p.Message)
	}
	return err
}
