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

// refusalMemory is how long a refusal counts as a problem. It spans several renewals of the
// replica's lease, each of which is a write.
const refusalMemory = 10 * time.Second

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
	p, ok := pg.Diagnose(err)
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
func (m *Monitor) probeDisk(ctx context.Context) {
	var b pgx.Batch
	b.Queue(`SELECT set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true)`)
	b.Queue(`SELECT count(*) FROM generate_series(1, 10000)`)
	_ = m.pool.SendBatch(ctx, &b).Close() // Its connection has noted what matters.
}

// Problems returns what this replica knows to be wrong with the database, even while that is away.
func (m *Monitor) Problems(ctx context.Context) (all []problem.Problem) {
	m.probeDisk(ctx)
	if p, ok := m.refusals.current(); ok {
		all = append(all, p)
	}
	return append(all, m.clock.problems()...)
}

// Explain adds to an error that says that the database is away what went wrong with it before.
func (m *Monitor) Explain(err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Reason != fault.Unavailable || !strings.HasPrefix(f.Message, pg.UnavailablePrefix) {
		return err
	}
	if p, ok := m.refusals.current(); ok {
		return fault.New(fault.Unavailable, "%s\nthe last known cause: %s", f.Message, p.Message)
	}
	return err
}
