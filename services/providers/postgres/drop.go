package postgres

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// DROP takes a name, and a dropped object cannot be asked for its oid. The functions here use locks to make sure that
// the name still belongs to the object that was observed.

// lockPoll is how often dropDatabase looks at the queue for a lock.
const lockPoll = 2 * time.Millisecond

// dropCheck returns an error if the object with this oid must not be dropped.
type dropCheck func(ctx context.Context, conn *session, oid uint32) error

// drop removes the role, schema or extension that was observed, unless something depends on it. The check may be nil.
func drop[Spec, State any](
	ctx context.Context, conn *session, c catalog[State], m *provider.Mutation[Spec], check dropCheck,
) error {
	objectType := strings.ToUpper(c.noun)
	statement := "DROP " + objectType + " " + identifier(m.ExternalName)
	if c.local {
		statement += " RESTRICT"
	}
	return conn.transact(ctx, func() error {
		// The comment locks the object. It is dropped with it, or rolled back.
		if err := conn.comment(ctx, stampStatement(objectType, m.ExternalName, m.UID)); err != nil {
			return err
		}
		o, err := requireObserved(ctx, conn, c, m)
		if err != nil {
			return err
		}
		lockedFirst, err := conn.holdsLock(ctx, o.oid)
		if err != nil {
			return err
		}
		if check != nil {
			if err := check(ctx, conn, o.oid); err != nil {
				return err
			}
		}
		if err := conn.exec(ctx, statement); err != nil || lockedFirst {
			return err
		}
		// The host refused the comment, so the checks are repeated under the lock that DROP itself has taken.
		if err := checkLocked(ctx, conn, c, o.oid); err != nil || check == nil {
			return err
		}
		return conn.readCommitted(ctx, func(other *session) error { return check(ctx, other, o.oid) })
	})
}

// checkLocked makes sure that a statement which took a name has locked the object with this oid.
func checkLocked[State any](ctx context.Context, conn *session, c catalog[State], oid uint32) error {
	locked, err := conn.holdsLock(ctx, oid)
	if err == nil && !locked {
		return c.errNameReused()
	}
	return err
}

// dropDatabase removes the database that was observed. DROP DATABASE cannot run in a transaction. So a second
// session locks the database, which keeps its name from changing, until the DROP is next in line for that lock.
func (s *server) dropDatabase(ctx context.Context, conn *session, m *databaseMutation) error {
	var pid int32
	const prepare = `SELECT pg_backend_pid(), set_config('lock_timeout', $1, false)`
	if err := conn.QueryRow(ctx, prepare, lockTimeout).Scan(&pid, nil); err != nil {
		return asRefusal(err)
	}
	defer func() { _, _ = conn.Exec(ctx, "RESET lock_timeout") }() // It fails only if the connection is broken.

	// Two drops that took both of their sessions from one pool could wait for each other.
	guard, err := s.session(ctx, s.roleWrites)
	if err != nil {
		return err
	}
	unlock := func() {
		_, _ = guard.Exec(ctx, "ROLLBACK") // If this fails, the pool closes the connection, which unlocks too.
		guard.release()
	}
	if exists, err := lockDatabase(ctx, guard, m); err != nil || !exists {
		unlock()
		return uncommitted(err)
	}
	dropped := make(chan error, 1)
	go func() { dropped <- conn.exec(ctx, "DROP DATABASE IF EXISTS "+identifier(m.ExternalName)) }()
	for !guard.aloneBlocks(ctx, pid) {
		select {
		case err := <-dropped: // Someone else was ahead of it until its lock_timeout.
			unlock()
			return err
		case <-time.After(lockPoll):
		}
	}
	unlock()
	return <-dropped
}

// lockDatabase opens a transaction that locks the database that was observed. The caller must roll it back.
func lockDatabase(ctx context.Context, conn *session, m *databaseMutation) (exists bool, _ error) {
	// The session is borrowed from the roles' pool, so it must not wait for long.
	const begin = "BEGIN; SET LOCAL lock_timeout = '" + idleTimeout + "'; " +
		"SET LOCAL idle_in_transaction_session_timeout = '" + idleTimeout + "'"
	if err := conn.exec(ctx, begin); err != nil {
		return false, err
	}
	if err := conn.comment(ctx, stampStatement("DATABASE", m.ExternalName, m.UID)); err != nil {
		return false, err
	}
	o, err := findObserved(ctx, conn, databases(), m)
	if o == nil {
		return false, err
	}
	if locked, err := conn.holdsLock(ctx, o.oid); err != nil || locked {
		return true, err
	}
	// The host refused the comment. A rename locks the database too.
	rename := "ALTER DATABASE " + identifier(m.ExternalName) + " RENAME TO " + identifier(rand.Text())
	if err := conn.exec(ctx, rename); err != nil {
		return true, err
	}
	return true, checkLocked(ctx, conn, databases(), o.oid)
}

// aloneBlocks reports whether the session with this pid waits for a lock, and for no other session than s.
func (s *session) aloneBlocks(ctx context.Context, pid int32) bool {
	const query = `SELECT pg_blocking_pids($1) = ARRAY[pg_backend_pid()]`
	var alone bool
	return s.QueryRow(ctx, query, pid).Scan(&alone) == nil && alone
}
