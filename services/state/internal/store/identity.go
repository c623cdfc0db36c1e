package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// ReplacedError says that the database no longer holds, or may not hold, the latest
// state of the store that a replica was to serve.
type ReplacedError struct {
	message string
	// rewoundFrom is the revision that the store once had, if it has gone back.
	rewoundFrom int64
}

func (e *ReplacedError) Error() string { return e.message }

func notRestored() error {
	return &ReplacedError{message: "the database was loaded from a backup and has not been restored, so it may be older than the things that it manages; run `setpoint restore` on it"}
}

func rewound(from, to int64) error {
	return &ReplacedError{rewoundFrom: from, message: fmt.Sprintf("the store has gone back from revision %d to %d, "+
		"as after a recovery to a point in time or a failover that lost commits; run `setpoint restore` on it", from, to)}
}

// atHome is true of the store's row unless it came out of a dump, or awaits a restore.
const atHome = `coalesce(home = (SELECT id FROM home), false)`

const identityColumns = `epoch, revision, seal_key, ` + atHome + `, pg_is_in_recovery()`

// storeIdentity is what the store's row says about whether this process may use it.
type storeIdentity struct {
	// known is a revision that had been committed before the row was read.
	known int64

	epoch           string
	revision        int64
	sealKey         string
	atHome, standby bool
}

// beforeRead returns a storeIdentity to be scanned into.
func (s *Store) beforeRead() *storeIdentity { return &storeIdentity{known: s.feed.latest()} }

// columns returns what to scan identityColumns into, and any that follow them.
func (st *storeIdentity) columns(more ...any) []any {
	return append([]any{&st.epoch, &st.revision, &st.sealKey, &st.atHome, &st.standby}, more...)
}

// read runs a statement that starts with identityColumns, and returns the revision.
func (s *Store) read(ctx context.Context, sql string, args []any, more ...any) (int64, error) {
	st := s.beforeRead()
	if err := s.reads.QueryRow(ctx, sql, args...).Scan(st.columns(more...)...); err != nil {
		return 0, pg.Unavailable(err)
	}
	return st.revision, pg.Unavailable(s.judge(st))
}

// judge returns an error unless the store is still the one that was opened. Once it
// is not, that stands: the caches and the cursors of this process are of the other one.
func (s *Store) judge(st *storeIdentity) error {
	switch {
	case !st.atHome && !s.restoring:
		s.lose(notRestored())
	case st.epoch != s.epoch:
		s.lose(&ReplacedError{message: "the database holds another store than at start, as after `setpoint restore`; start again"})
	case st.revision < st.known && st.standby:
		return errors.New("the database is a standby that lags behind")
	case st.revision < st.known:
		s.lose(rewound(st.known, st.revision))
	case !s.keys.Has(st.sealKey):
		s.lose(lacksKey(st.sealKey))
	}
	return context.Cause(s.kept)
}

// Guard keeps a replica on the list of those that run, and follows the database's clock. It returns nil when ctx ends,
// or else the reason why the replica must stop.
func (s *Store) Guard(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.kept, cancel)()
	var watching sync.WaitGroup
	watching.Go(func() { s.Monitor.Run(ctx) })
	s.attend(ctx)
	watching.Wait()
	return s.disown(ctx, context.Cause(s.kept))
}

// disown leaves word of a store that has gone back, since the next replica to start
// may have no way to tell. It returns cause, with any failure of its own.
func (s *Store) disown(ctx context.Context, cause error) error {
	replaced, ok := errors.AsType[*ReplacedError](cause)
	if !ok || replaced.rewoundFrom == 0 {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	_, err := s.reads.Exec(ctx, `UPDATE store SET home = NULL WHERE epoch = $1 AND revision < $2`, s.epoch, replaced.rewoundFrom)
	return errors.Join(cause, err)
}

// Restored reports whether a database holds a store that needs no restore. It writes nothing.
func Restored(ctx context.Context, url string) (restored bool, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close(ctx) }()
	err = conn.QueryRow(ctx, `SELECT `+atHome+` FROM store`).Scan(&restored)
	return restored, err
}

// explainLoad words the errors of a database that holds only part of a dump.
func explainLoad(err error) error {
	const undefinedTable, notPopulated = "42P01", "55000"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, pgx.ErrNoRows) || refused && (refusal.Code == undefinedTable || refusal.Code == notPopulated) {
		return errors.New("a dump has been loaded into the database only in part; load all of it, then run `setpoint restore`")
	}
	return err
}
