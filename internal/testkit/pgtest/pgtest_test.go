package pgtest_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// query leaves its connection open, as a careless test would.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return string(results[len(results)-1].Rows[0][0])
}

func TestDatabasesAreSeparateAndDroppedAtCleanup(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	const tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
	var url string
	t.Run("user", func(t *testing.T) {
		url = pgtest.Database(t)
		query(t, url, "CREATE TABLE mine (); "+tables)
		if got := query(t, pgtest.Database(t), tables); got != "0" {
			t.Errorf("a new database has %s tables", got)
		}
	})
	_, err := pgx.Connect(t.Context(), url)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != "3D000" {
		t.Errorf("connect after cleanup: got %v, want no such database", err)
	}
}

func TestTemplateIsPreparedOnceAndCopiedInParallel(t *testing.T) {
	t.Parallel()
	name := t.TempDir() // Differs on every run of go test -count.
	var calls atomic.Int32
	prepare := func(url string) error {
		calls.Add(1)
		query(t, url, "CREATE TABLE seen AS SELECT 1 AS n; SELECT 1")
		return nil
	}
	for i := range 6 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			url := pgtest.DatabaseFrom(t, name, prepare)
			if got := query(t, url, "INSERT INTO seen VALUES (2); SELECT count(*) FROM seen"); got != "2" {
				t.Errorf("got %s rows, want the template's and our own", got)
			}
			if n := calls.Load(); n != 1 {
				t.Errorf("prepared %d times", n)
			}
		})
	}
}

// fatalRecorder stands in for a test that is expected to fail.
type fatalRecorder struct {
	testing.TB
	message chan string
}

func (r fatalRecorder) Fatalf(format string, args ...any) {
	r.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func fatalOf(t *testing.T, use func(testing.TB)) string {
	pgtest.SkipIfShort(t)
	r := fatalRecorder{TB: t, message: make(chan string)}
	go func() {
		defer close(r.message)
		use(r)
	}()
	return <-r.message
}

func TestFailedTemplateFailsEveryUser(t *testing.T) {
	t.Parallel()
	for _, prepare := range []func(string) error{
		func(string) error { return errors.New("bad migration") },
		func(string) error { return nil },
	} {
		got := fatalOf(t, func(t testing.TB) { pgtest.DatabaseFrom(t, "broken", prepare) })
		if !strings.Contains(got, "bad migration") {
			t.Errorf("got failure %q, want the error of the first prepare", got)
		}
	}
}

func TestMissingPostgresFailsTheTest(t *testing.T) {
	t.Setenv("SETPOINT_POSTGRES_BIN", t.TempDir())
	got := fatalOf(t, func(t testing.TB) { pgtest.Server(t, nil) })
	if !strings.Contains(got, "SETPOINT_POSTGRES_BIN") {
		t.Errorf("got failure %q, want one that names the variable", got)
	}
}

func TestPrivateServerIsItsOwnClusterAndStopsAtCleanup(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	const identifier = "SELECT system_identifier FROM pg_control_system()"
	var done <-chan struct{}
	t.Run("user", func(t *testing.T) {
		server := pgtest.Server(t, map[string]string{"work_mem": "7MB"})
		done = server.Done()
		url := server.URL("postgres")
		if got := query(t, url, "SHOW work_mem"); got != "7MB" {
			t.Errorf("work_mem = %s", got)
		}
		if query(t, url, identifier) == query(t, pgtest.Database(t), identifier) {
			t.Error("it has the shared server's system identifier")
		}
		if query(t, url, identifier) == query(t, pgtest.Server(t, nil).URL("postgres"), identifier) {
			t.Error("two private servers have the same system identifier")
		}
	})
	select {
	case <-done:
	default:
		t.Error("still running after cleanup")
	}
}

func TestMainRemovesTheSharedServer(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	const child = "PGTEST_CHILD"
	if os.Getenv(child) != "" {
		fmt.Printf("data in <%s>\n", query(t, pgtest.Database(t), "SHOW data_directory"))
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	match := regexp.MustCompile(`data in <(.+)>`).FindSubmatch(out)
	if err != nil || match == nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(string(match[1])); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("stat %s: got %v, want it gone", match[1], err)
	}
}
