// Package pgtest gives tests a real Postgres.
//
// Every test gets a database of its own on one server that its package shares,
// or a whole server if it needs one. Roles belong to a server, so a test that
// creates them on the shared one must give them names of its own. Everything
// here is safe with t.Parallel.
//
// A missing Postgres fails the test. Only go test -short, which make test-quick
// uses, skips it. Tests download nothing unless SETPOINT_POSTGRES_MIRROR names
// a source, but they do use a build that setpoint dev has already fetched.
//
// A package that calls Database or DatabaseFrom needs:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/platform/scram"
)

// timeout bounds one start or one statement on a busy machine.
const timeout = 2 * time.Minute

// shared is the package's server, started by the first test that needs it.
var shared struct {
	sync.Mutex
	dir    string
	server *localpg.Server
	err    error // A failed start is not repeated for every test.
}

// Main runs the tests, then stops and removes the shared server if one was
// started. It returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	if err := removeShared(); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest: remove the shared server:", err)
		return max(code, 1)
	}
	return code
}

// Server starts a private server, and stops it at cleanup. The test may stop or
// kill it sooner. Until the test ends, no other server of this package has the
// same system identifier. Settings override the defaults of fastSettings.
func Server(t testing.TB, settings map[string]string) *localpg.Server {
	t.Helper()
	SkipIfShort(t)
	slot, release := takeSlot()
	t.Cleanup(release)
	server, err := start(t.TempDir(), slot, settings)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Logf("pgtest: %v", err)
		}
	})
	return server
}

// SkipIfShort skips the test under go test -short. Server, Database and DatabaseFrom
// call it, so only a test that starts Postgres in another way needs to.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a Postgres server")
	}
}

// fastSettings trade durability across a power cut for speed.
func fastSettings() map[string]string {
	return map[string]string{"fsync": "off", "full_page_writes": "off"}
}

// start runs a server in a subfolder of dir, on a copy of a slot's empty cluster.
func start(dir string, slot int, settings map[string]string) (*localpg.Server, error) {
	config := localpg.Config{
		Dir:      filepath.Join(dir, "postgres"),
		Settings: fastSettings(),
		Offline:  os.Getenv("SETPOINT_POSTGRES_MIRROR") == "",
	}
	maps.Copy(config.Settings, settings)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// Under root, Postgres runs as another user, who must be able to pass through.
	if err := os.Chmod(dir, 0o711); err != nil {
		return nil, err
	}
	if err := copyEmptyCluster(ctx, slot, config); err != nil {
		return nil, err
	}
	return localpg.Start(ctx, config)
}

func sharedServer(t testing.TB) *localpg.Server {
	t.Helper()
	SkipIfShort(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil && shared.err == nil {
		shared.dir, shared.err = os.MkdirTemp("", "pgtest-")
		if shared.err == nil {
			slot, _ := takeSlot() // The shared server keeps it until the process ends.
			// Parallel tests each bring a pool of connections.
			shared.server, shared.err = start(shared.dir, slot, map[string]string{"max_connections": "500"})
		}
	}
	if shared.err != nil {
		t.Fatalf("pgtest: %v", shared.err)
	}
	return shared.server
}

func removeShared() error {
	shared.Lock()
	defer shared.Unlock()
	var err error
	if shared.server != nil {
		err = shared.server.Stop()
	}
	return errors.Join(err, os.RemoveAll(shared.dir))
}

// fewIterations makes a login cheap. With the server's default, each takes 25 ms under the race detector.
const fewIterations = 1

// QuickPassword returns the clause of CREATE ROLE that sets a password, for a role that logs in often.
func QuickPassword(t testing.TB, password string) string {
	t.Helper()
	verifier, err := scram.New(password, fewIterations)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	return "PASSWORD '" + verifier + "'"
}
