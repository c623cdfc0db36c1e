package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// ReplacedError reports that the database no longer holds, or may not hold, the latest state of the store that a
// replica was meant to serve.
type ReplacedError struct {
	message string
	// rewoundFrom is the revision that the store had before it went back to an earlier one, if it did.
	rewoundFrom int64
}

func (e *ReplacedError) Error() string { return e.message }

func notRestored() error {
	return &ReplacedError{message: "the database was loaded from a backup and has not been restored, " +
		"so it may be older than the external resources that it manages; run `setpoint restore` on it"}
}

func rewound(from, to int64) error {
	return &ReplacedError{rewoundFrom: from, message: fmt.Sprintf("the store has gone back from revision %d to %d, "+
		"as after a recovery to a point in time or a failover that lost commits; run `setpoint restore` on it", from, to)}
}

// servable is an SQL condition on the store's row. It is false if the row was loaded from a dump or needs a restore.
const servable = `coalesce(home = (SELECT id FROM home), false)`

const identityColumns = `epoch, revision, seal_key, ` + servable + `, pg_is_in_recovery()`

// storeIdentity holds the columns of the store's row that decide whether this process may use the store.
type storeIdentity struct {
	// known is a revision that had been committed before the row was read.
	known int64

	epoch             string
	revision          int64
	sealKey           string
	servable, standby bool
}

// beforeRead returns a storeIdentity to scan into. It must be called before the row is read.
func (s *Store) beforeRead() *storeIdentity { return &storeIdentity{known: s.feed.latest()} }

// columns returns the scan targets for identityColumns, followed by more.
func (identity *storeIdentity) columns(more ...any) []any {
	return append([]any{
		&identity.epoch, &identity.revision, &identity.sealKey, &identity.servable, &identity.standby,
	}, more...)
}

// read runs a query whose first columns are identityColumns, checks the store's identity, and returns the revision.
func (s *Store) read(ctx context.Context, sql string, args []any, more ...any) (int64, error) {
	identity := s.beforeRead()
	if err := s.reads.QueryRow(ctx, sql, args...).Scan(identity.columns(more...)...); err != nil {
		return 0, pg.Unavailable(err)
	}
	return identity.revision, pg.Unavailable(s.checkIdentity(identity))
}

// checkIdentity returns an error unless the store is still the one that was opened. The error is permanent, because
// this process's caches and cursors belong to the store that it opened.
func (s *Store) checkIdentity(identity *storeIdentity) error {
	switch {
	case !identity.servable && !s.restoring:
		s.invalidate(notRestored())
	case identity.epoch != s.epoch:
		s.invalidate(&ReplacedError{
			message: "the database holds another store than at start, as after `setpoint restore`; start again",
		})
	case identity.revision < identity.known && identity.standby:
		return errors.New("the database is a standby that lags behind")
	case identity.revision < identity.known:
		s.invalidate(rewound(identity.known, identity.revision))
	case !s.keys.Has(identity.sealKey):
		s.invalidate(lacksKey(identity.sealKey))
	}
	return context.Cause(s.usable)
}

// Guard keeps the replica registered, monitors the database's clock and ends stalled writes. It returns nil when ctx
// ends, or otherwise the reason why the replica must stop.
func (s *Store) Guard(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.usable, cancel)()
	var watching sync.WaitGroup
	watching.Go(func() { s.Monitor.Run(ctx) })
	watching.Go(func() { loop.Repeat(ctx, s.log, "look for stalled writes", stallCheckInterval, s.endStalls) })
	s.keepRegistered(ctx)
	watching.Wait()
	return s.requireRestoreIfRewound(ctx, context.Cause(s.usable))
}

// requireRestoreIfRewound marks the store as needing a restore if cause says that it has gone back to an earlier
// revision, because the next replica to start may be unable to detect that. It returns cause, joined with any error
// of its own.
func (s *Store) requireRestoreIfRewound(ctx context.Context, cause error) error {
	replaced, ok := errors.AsType[*ReplacedError](cause)
	if !ok || replaced.rewoundFrom == 0 {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	_, err := s.reads.Exec(ctx, `UPDATE store SET home = NULL WHERE epoch = $1 AND revision < $2`,
		s.epoch, replaced.rewoundFrom)
	return errors.Join(cause, err)
}

// Restored reports whether a database holds a store that needs no restore. It writes nothing.
func Restored(ctx context.Context, url string) (restored bool, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close(ctx) }()
	err = conn.QueryRow(ctx, `SELECT `+servable+` FROM store`).Scan(&restored)
	return restored, err
}

// explainPartialDump replaces the errors of a partly loaded dump with one that says what to do.
func explainPartialDump(err error) error {
	const undefinedTable, notPopulated = "42P01", "55000"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, pgx.ErrNoRows) || refused && (refusal.Code == undefinedTable || refusal.Code == notPopulated) {
		return errors.New("a dump has been loaded into the database only in part; " +
			"load all of it, then run `setpoint restore`")
	}
	return err
}
