package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/libs/provider"
)

const closeTimeout = time.Second

// slots bounds a number of connections, whichever databases they lead to.
type slots chan struct{}

// errNoDatabase means that the target's primary has confirmed that a database does not exist.
var errNoDatabase = errors.New("the database does not exist")

// openDatabase connects to a database for one piece of work. No connection is kept: an
// idle one would stop anyone from dropping, renaming or copying the database.
func (s *server) openDatabase(ctx context.Context, limit slots, database string) (*session, error) {
	select {
	case limit <- struct{}{}:
	case <-ctx.Done():
		return nil, provider.Retry(fmt.Errorf("wait for a free connection: %w", ctx.Err()))
	}
	settings := s.reads.Config().ConnConfig // It is a copy.
	settings.Database = database
	settings.RuntimeParams["lock_timeout"] = lockTimeout
	settings.RuntimeParams["idle_session_timeout"] = idleTimeout
	settings.RuntimeParams["idle_in_transaction_session_timeout"] = idleTimeout
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		<-limit
		refusal := provider.Retry(fmt.Errorf("connect to it: %w", withStableMessage(err)))
		// Any other error may concern this database alone.
		_, unreachable := errors.AsType[*net.OpError](err)
		if unreachable && ctx.Err() == nil || hasCode(err, invalidPassword) {
			refusal = provider.ConnectFailed(refusal)
		}
		return nil, refusal
	}
	opened := &session{Conn: conn, server: s, release: func() {
		closeAndWait(ctx, conn.PgConn())
		<-limit
	}}
	if err := opened.identify(ctx); err != nil {
		opened.release()
		return nil, err
	}
	return s.verified(opened)
}

// readCommitted runs f in a second session in the same database, which does not see what the open transaction
// of s has written. The session s must come from openDatabase.
func (s *session) readCommitted(ctx context.Context, f func(*session) error) error {
	other, err := s.server.openDatabase(ctx, s.server.insideReads, s.database)
	if err != nil {
		return err
	}
	defer other.release()
	return f(other)
}

// closeAndWait closes a connection and waits for the server to close its end. Until then
// the session counts against the server's limits, and as a user of its database.
func closeAndWait(ctx context.Context, conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	raw, err := conn.Hijack()
	if err != nil {
		_ = conn.Close(ctx) // The connection is broken, so there is nothing to wait for.
		return
	}
	defer func() { _ = raw.Conn.Close() }()
	terminate, _ := new(pgproto3.Terminate).Encode(nil) // It has no content that could fail.
	if raw.Conn.SetDeadline(time.Now().Add(closeTimeout)) == nil {
		if _, err := raw.Conn.Write(terminate); err == nil {
			_, _ = io.Copy(io.Discard, raw.Conn)
		}
	}
}

// absentDatabases returns why each of the names leads to no database. It asks in
// the maintenance database, since a refused connection does not say which server refused.
func (s *server) absentDatabases(ctx context.Context, names []string) (map[string]error, error) {
	absent := map[string]error{}
	return absent, s.read(ctx, func(ctx context.Context, conn *session) error {
		found, err := databases().read(ctx, conn, names)
		for _, name := range names {
			switch invalid := checkName(name); {
			case found[name] != nil:
			case invalid != nil:
				absent[name] = invalid
			case conn.standby:
				absent[name] = errStandby()
			default:
				absent[name] = provider.Retry(errNoDatabase)
			}
		}
		return err
	})
}

// reading is the result of reading one database.
type reading[T any] struct {
	value T
	err   error
}

// readInside calls read once in each of the databases. One that cannot be read, or
// does not exist, fails only its own reading.
func readInside[T any](
	ctx context.Context, s *server, names []string,
	read func(ctx context.Context, conn *session, database string) (T, error),
) (map[string]reading[T], error) {
	absent, err := s.absentDatabases(ctx, names)
	if err != nil {
		return nil, err
	}
	one := func(name string) (value T, err error) {
		if absent[name] != nil {
			return value, absent[name]
		}
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		conn, err := s.openDatabase(ctx, s.insideReads, name)
		if err != nil {
			return value, err
		}
		defer conn.release()
		return read(ctx, conn, name)
	}

	var (
		mu       sync.Mutex
		readings = make(map[string]reading[T], len(names))
		group    errgroup.Group
	)
	group.SetLimit(cap(s.insideReads))
	for _, name := range names {
		group.Go(func() error {
			value, err := one(name)
			if errors.Is(err, provider.ErrTargetChanged) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			readings[name] = reading[T]{value, failedTo(fmt.Sprintf("read database %q", name), err)}
			return nil
		})
	}
	return readings, group.Wait()
}

// writeInside runs f in a database.
func (s *server) writeInside(ctx context.Context, database string, f func(*session) error) error {
	absent, err := s.absentDatabases(ctx, []string{database})
	if err != nil {
		return err
	}
	if absent[database] != nil {
		return absent[database]
	}
	return writeOn(ctx, func() (*session, error) { return s.openDatabase(ctx, s.insideWrites, database) }, f)
}

// writeLocal is write for a named object in a database.
func (s *server) writeLocal(ctx context.Context, database, action, name string, f func(*session) error) error {
	err := checkName(name)
	if err == nil {
		err = s.writeInside(ctx, database, f)
	}
	return failedTo(fmt.Sprintf("%s %q in database %q", action, name, database), err)
}

// ignoreMissingDatabase turns the error of a delete whose database has gone into success.
func ignoreMissingDatabase(err error) error {
	if errors.Is(err, errNoDatabase) {
		return nil
	}
	return err
}
