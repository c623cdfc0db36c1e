// Package store keeps resources, their change log and the work queue in Postgres. It knows no particular kind.
//
// Writes are serial. Each batch of writes locks the store's single counter row, runs its operations in order against
// an overlay in memory, and sends the result as set-based SQL. An operation therefore sees everything that was
// committed before it, on any replica, and can check rules that span resources without further locks.
//
// Start reading at Store.Do, in writer.go. Three mechanisms keep the lock from being held for long. Slow computations
// run without it (rehearsal.go), the next batch may run while Postgres stores the current one (prepare.go), and a
// replica that stalls loses it (stalls.go).
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/pgtls"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store/consumers"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
	"github.com/setpoint/setpoint/services/state/internal/store/monitor"
	"github.com/setpoint/setpoint/services/state/internal/store/ratelimit"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
	"github.com/setpoint/setpoint/services/state/internal/store/stats"
)

// Record is a resource with everything that the server keeps about it. A record that a Store or a Tx returns is
// shared, so modify only a Clone of it.
type Record = storev1.Record

const (
	applicationName = "setpoint-state"
	connectTimeout  = 5 * time.Second
	readConns       = 8
	leaseConns      = 2
)

// Options configure a Store.
type Options struct {
	// URL is the address of a database that has been migrated.
	URL string
	// Builtins has the kinds that are compiled in.
	Builtins *catalog.Catalog
	// Keys must include every key that is in use. A new store uses the newest.
	Keys *seal.Ring
	// Replica is the name under which the replica is shown to people. It is empty for a one-off command.
	Replica string
	// Published is a version that is known to have been committed, or "".
	Published string
	// ChangeRetention is how long the change log is kept.
	ChangeRetention time.Duration
	// Restoring allows opening a store that needs a restore.
	Restoring bool

	Log    *slog.Logger
	Tracer trace.Tracer
	// Metrics is optional.
	Metrics metrics.Registry
}

// Store is one replica's access to the database. Writes complete only while Run is running.
type Store struct {
	// These read what is committed, outside any Tx.
	Search     search.Index
	Logs       logs.Logs
	Stats      *stats.Stats
	RateLimits ratelimit.Limits
	Consumers  consumers.Consumers
	Monitor    *monitor.Monitor

	log    *slog.Logger
	tracer trace.Tracer
	meter  meter
	epoch  string
	keys   *seal.Ring

	id, replica     string
	restoring       bool
	changeRetention time.Duration
	// usable is cancelled, with the cause, once this process must no longer use the database.
	usable     context.Context
	invalidate context.CancelCauseFunc

	writerConfig *pgx.ConnConfig
	reads        *pgxpool.Pool
	// Leases have their own connections, so that heavy traffic cannot make one expire. endStalls uses them too.
	leases *pgxpool.Pool

	queue         *queue
	feed          *feed
	catalog       atomic.Pointer[versionedCatalog]
	announcements chan []Announcement
	running       atomic.Pointer[runningBatch]
}

// Open connects to the database.
func Open(ctx context.Context, options Options) (*Store, error) {
	config, err := pgxpool.ParseConfig(options.URL)
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	pgtls.FollowCAs(&config.ConnConfig.Config, options.URL)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.ConnConfig.RuntimeParams["application_name"] = applicationName
	// Every connection must report to the monitor, so it is created before the config is copied.
	mon := monitor.New(&config.ConnConfig.Config, options.Log)
	s := &Store{
		Monitor: mon,
		log:     options.Log, tracer: options.Tracer, writerConfig: writerConfig(config.ConnConfig),
		queue: newQueue(), announcements: make(chan []Announcement, 1024),
		keys: options.Keys, id: uuid.NewString(), replica: options.Replica, restoring: options.Restoring,
		changeRetention: options.ChangeRetention,
	}
	s.catalog.Store(&versionedCatalog{options.Builtins, -1})
	s.usable, s.invalidate = context.WithCancelCause(context.Background())

	reads, leases := config.Copy(), config.Copy()
	reads.MaxConns = readConns
	leases.MaxConns = leaseConns
	setOnConnect(leases.ConnConfig, nil)
	setOnConnect(reads.ConnConfig, map[string]string{
		// A plan that was cached while the tables were empty is slow once they are not.
		"plan_cache_mode": "force_custom_plan",
		// Pages are read in index order. With stale statistics, a bitmap scan would read and sort all the remaining rows
		// for each page.
		"enable_bitmapscan": "off",
	})
	if s.reads, err = pgxpool.NewWithConfig(ctx, reads); err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	if s.leases, err = pgxpool.NewWithConfig(ctx, leases); err != nil {
		s.reads.Close()
		return nil, fmt.Errorf("open the store: %w", err)
	}
	s.Monitor.Use(s.reads)
	s.Search = search.New(s.reads)
	s.Logs = logs.New(s.reads)
	s.RateLimits = ratelimit.New(s.reads)
	s.Consumers = consumers.New(s.reads)
	s.Stats = stats.New(s.reads, s.Head)
	if err := s.start(ctx, options.Published); err != nil {
		s.Close()
		return nil, fmt.Errorf("open the store: %w", err)
	}
	if options.Metrics.Registry == nil {
		options.Metrics = metrics.New()
	}
	s.meter = newMeter(options.Metrics)
	return s, nil
}

func writerConfig(base *pgx.ConnConfig) *pgx.ConnConfig {
	config := base.Copy()
	setOnConnect(config, map[string]string{
		// Every statement of the writer is a set of index lookups. These settings pin that plan, whatever the
		// statistics say about tables that grow by the second.
		//
		// A plain join could still scan a whole index, if its table was empty or had one value when it was analysed.
		// So joins are written as `LATERAL (… OFFSET 0)` or `= ANY(ARRAY[x])`, with BETWEEN for a second column.
		// Those forms can only start from the statement's own rows.
		"plan_cache_mode":   "force_generic_plan",
		"enable_seqscan":    "off",
		"enable_bitmapscan": "off",
		"enable_hashjoin":   "off",
		"enable_mergejoin":  "off",
		"enable_material":   "off",
		// A replica that stalls while it holds the lock must not stop the others.
		"idle_in_transaction_session_timeout": stallLimit.String(),
	})
	return config
}

// setOnConnect gives each connection the settings that all of them need, and its own. They are not sent as startup
// parameters, which a pooler would refuse.
func setOnConnect(config *pgx.ConnConfig, own map[string]string) {
	settings := map[string]string{
		"jit": "off",
		// By default the kernel writes the pages of bulk traffic in bursts, and commits wait behind them.
		"backend_flush_after": "256kB",
	}
	maps.Copy(settings, own)
	encoded, _ := json.Marshal(settings) // A map of strings always encodes.
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		const set = `SELECT set_config(key, value, false) FROM json_each_text($1)`
		_, err := conn.ExecParams(ctx, set, [][]byte{encoded}, nil, nil, nil).Close()
		return err
	}
}

func (s *Store) start(ctx context.Context, published string) error {
	err := pgx.BeginFunc(ctx, s.reads, func(tx pgx.Tx) error { return s.checkAndRegister(ctx, tx, published) })
	if err != nil {
		return s.requireRestoreIfRewound(ctx, err)
	}
	_, err = s.FreshKinds(ctx)
	return err
}

// checkAndRegister checks that this process may use the store, and registers the replica. If the check fails, it
// writes nothing.
func (s *Store) checkAndRegister(ctx context.Context, tx pgx.Tx, published string) error {
	var identity storeIdentity
	var earlier []string
	const query = `SELECT ` + identityColumns + `, earlier_seal_keys FROM store FOR UPDATE`
	if err := tx.QueryRow(ctx, query).Scan(identity.columns(&earlier)...); err != nil {
		return explainPartialDump(err)
	}
	s.epoch = identity.epoch
	s.feed = newFeed(identity.revision)
	identity.known, _ = s.ParseVersion(published) // A version from another epoch counts as zero.
	unused := identity.sealKey == ""
	if unused {
		identity.sealKey = s.keys.Newest()
	}
	if err := s.checkIdentity(&identity); err != nil {
		return err
	}
	for _, id := range earlier {
		if !s.keys.Has(id) {
			return fmt.Errorf("%w; it can be dropped once `setpoint rotate-key` has finished", lacksKey(id))
		}
	}
	var b pgx.Batch
	if unused {
		b.Queue(`UPDATE store SET seal_key = $1`, identity.sealKey)
	}
	if s.replica != "" {
		b.Queue(register, s.registration()...)
	}
	return tx.SendBatch(ctx, &b).Close()
}

// Close frees the connections. Call it after Run has returned.
func (s *Store) Close() {
	s.reads.Close()
	s.leases.Close()
}

// Ping reports whether the database answers, and this replica's writes are not stuck.
func (s *Store) Ping(ctx context.Context) error {
	return pg.Unavailable(cmp.Or(s.checkWriter(), s.reads.Ping(ctx)))
}

// Version formats a revision or a serial as an opaque version, cursor or token.
func (s *Store) Version(n int64) string { return s.epoch + "-" + strconv.FormatInt(n, 10) }

// ParseVersion is the inverse of Version. A version from another store or epoch fails with CursorExpired.
func (s *Store) ParseVersion(version string) (int64, error) {
	epoch, digits, _ := strings.Cut(version, "-")
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil || n < 0:
		return 0, fault.New(fault.Invalid, "%q is not a cursor that this API returned", version)
	case epoch != s.epoch:
		return 0, fault.New(fault.CursorExpired, "the cursor is from another store, or from before a restore; list again")
	default:
		return n, nil
	}
}
