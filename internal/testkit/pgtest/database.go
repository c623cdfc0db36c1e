package pgtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
)

// emptyTemplate accepts no connections, so nothing can change it or hold it up.
const emptyTemplate = "template0"

var (
	databaseCount atomic.Int64

	templatesMu sync.Mutex
	templates   = map[string]*template{}
)

// template is a database that is prepared once and then only copied.
type template struct {
	once     sync.Once
	database string
	err      error
}

// Database returns the superuser's URL for a new, empty database on the shared
// server. It is dropped at cleanup, even if connections are still open.
func Database(t testing.TB) string {
	t.Helper()
	return clone(t, sharedServer(t), emptyTemplate)
}

// DatabaseFrom is like Database, but returns a copy of the template called
// name. The first call with that name builds the template by calling prepare
// with its URL; if that fails, so does every test that asks for it.
func DatabaseFrom(t testing.TB, name string, prepare func(url string) error) string {
	t.Helper()
	server := sharedServer(t)
	tmpl := templateNamed(name)
	tmpl.once.Do(func() {
		tmpl.err = errors.New("prepare did not return") // This remains if prepare calls t.Fatal.
		tmpl.database, tmpl.err = buildTemplate(server, prepare)
	})
	if tmpl.err != nil {
		t.Fatalf("pgtest: prepare template %q: %v", name, tmpl.err)
	}
	return clone(t, server, tmpl.database)
}

func templateNamed(name string) *template {
	templatesMu.Lock()
	defer templatesMu.Unlock()
	if templates[name] == nil {
		templates[name] = &template{}
	}
	return templates[name]
}

func buildTemplate(server *localpg.Server, prepare func(url string) error) (string, error) {
	database, err := create(server, emptyTemplate)
	if err != nil {
		return "", err
	}
	if err := prepare(server.URL(database)); err != nil {
		return "", err
	}
	// Postgres copies no database that has a session, and prepare may leave some.
	return database, execute(server,
		"ALTER DATABASE "+database+" ALLOW_CONNECTIONS false",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+database+"'")
}

func clone(t testing.TB, server *localpg.Server, template string) string {
	t.Helper()
	database, err := create(server, template)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE IF EXISTS "+database+" WITH (FORCE)"); err != nil {
			t.Errorf("pgtest: %v", err)
		}
	})
	return server.URL(database)
}

func create(server *localpg.Server, template string) (string, error) {
	database := fmt.Sprintf("test_%d", databaseCount.Add(1))
	return database, execute(server, "CREATE DATABASE "+database+" TEMPLATE "+template)
}

// execute runs each statement in a transaction of its own.
func execute(server *localpg.Server, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := pgconn.Connect(ctx, server.URL("postgres"))
	if err != nil {
		return fmt.Errorf("%w; see %s", err, server.LogFile())
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}
