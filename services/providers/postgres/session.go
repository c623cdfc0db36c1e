package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/libs/provider"
)

// timeoutMargin is how much earlier the server's timeout expires than ours, so that a slow statement ends with an
// error from the server and not with an unknown outcome.
const timeoutMargin = 250 * time.Millisecond

// session is one connection, with what it said about itself when it was opened or
// taken from its pool. A pool may have reconnected to another server since its last use.
type session struct {
	*pgx.Conn
	// release gives the connection back to its pool, or closes it.
	release func()
	// server is set only for a session from openDatabase, which belongs to none of the pools.
	server                  *server
	target                  string
	login, sessionLogin     string
	database, databaseOwner string
	databaseComment         string
	databaseOID             uint32
	version                 int
	standby, inTemplate     bool
}

func (s *session) identify(ctx context.Context) error {
	const query = `
		SELECT 'postgres:' || system_identifier, current_user, session_user, datname, pg_get_userbyid(datdba), oid,
		       current_setting('server_version_num')::int, pg_is_in_recovery(), datistemplate,
		       coalesce((SELECT description FROM pg_shdescription WHERE objoid = d.oid AND classoid = d.tableoid), ''),
		       set_config('statement_timeout', $1, false)
		FROM pg_control_system(), pg_database d WHERE datname = current_database()`
	err := s.QueryRow(ctx, query, timeLeft(ctx)).Scan(
		&s.target, &s.login, &s.sessionLogin, &s.database, &s.databaseOwner, &s.databaseOID,
		&s.version, &s.standby, &s.inTemplate, &s.databaseComment, nil)
	return failedTo("identify the server", asRefusal(err))
}

// openSession takes a connection from pool. Its errors are refusals.
func openSession(ctx context.Context, pool *pgxpool.Pool) (*session, error) {
	for attempt := 0; ; attempt++ {
		conn, err := pool.Acquire(ctx)
		if _, dialed := errors.AsType[*pgconn.ConnectError](err); dialed {
			return nil, provider.ConnectFailed(asRefusal(err))
		} else if err != nil {
			return nil, asRefusal(err)
		}
		s := &session{Conn: conn.Conn(), release: conn.Release}
		if err = s.identify(ctx); err == nil {
			return s, nil
		}
		// After a restart of the server, every connection in the pool is dead.
		dead := s.IsClosed()
		s.release()
		if !dead || attempt == connectionsPerPool || ctx.Err() != nil {
			return nil, err
		}
	}
}

// timeLeft returns the statement_timeout that ends a statement before ctx does.
// The server then gives up a write on time even if the provider has been killed.
func timeLeft(ctx context.Context) string {
	left := readTimeout
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline) - timeoutMargin
	}
	// The setting stays on the pooled connection, so it must leave time for the next user's first query.
	return strconv.FormatInt(max(left, timeoutMargin).Milliseconds(), 10)
}

// exec runs a statement that writes, within the time that is left.
func (s *session) exec(ctx context.Context, statement string) error {
	if _, err := s.Exec(ctx, "SET statement_timeout = "+timeLeft(ctx)); err != nil {
		return asRefusal(err)
	}
	_, err := s.Exec(ctx, statement)
	return classifyWriteError(err)
}

// execAll runs statements until one fails.
func (s *session) execAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := s.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// execPipelined is execAll in one round trip, for the open transaction. Each statement is still a message of its own,
// so the server's log shows no other beside one that fails.
func (s *session) execPipelined(ctx context.Context, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	var pipeline pgconn.Batch
	for _, statement := range slices.Concat([]string{"SET statement_timeout = " + timeLeft(ctx)}, statements) {
		pipeline.ExecParams(statement, nil, nil, nil, nil)
	}
	return classifyWriteError(s.PgConn().ExecBatch(ctx, &pipeline).Close())
}

// transact runs f in a transaction. Nothing is written unless COMMIT is sent, so
// only that can leave the outcome unknown.
func (s *session) transact(ctx context.Context, f func() error) error {
	if _, err := s.Exec(ctx, "BEGIN"); err != nil {
		return asRefusal(err)
	}
	if err := f(); err != nil {
		// If this fails too, the pool closes the connection, which has the same effect.
		_, _ = s.Exec(ctx, "ROLLBACK")
		return uncommitted(err)
	}
	return s.exec(ctx, "COMMIT")
}

// holdsLock reports whether the open transaction has locked the role, database, schema or extension with this oid.
func (s *session) holdsLock(ctx context.Context, oid uint32) (held bool, _ error) {
	const query = `
		SELECT EXISTS (
			SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'object' AND objid = $1 AND granted)`
	err := s.QueryRow(ctx, query, oid).Scan(&held)
	return held, asRefusal(err)
}
