package localpg

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestServerIsPrivateAndKeepsItsData(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{
		"PGDATA": "/nowhere", "PGPORT": "nonsense", "PGDATESTYLE": "German", "LC_ALL": "xx_XX.nonsense",
	} {
		t.Setenv(name, value)
	}
	cfg := Config{Dir: "it's a/relative folder", Settings: map[string]string{"cluster_name": "two words"}}
	s := mustStart(t, cfg)
	t.Setenv("PGPORT", "") // Our own client reads it too.
	url := s.URL("postgres")

	for setting, want := range map[string]string{
		"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "server_encoding": "UTF8",
		"DateStyle": "ISO, MDY", "cluster_name": "two words", "fsync": "on",
	} {
		wantQuery(t, url, "SHOW "+setting, want)
	}
	wantQuery(t, url, "SELECT string_agg(DISTINCT auth_method, ',') FROM pg_hba_file_rules", "scram-sha-256")
	_, err := pgconn.Connect(t.Context(), strings.Replace(url, s.Password(), "wrong", 1))
	wantError(t, err, "password authentication failed")
	info, err := os.Stat(filepath.Join(cfg.Dir, passwordFile))
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("password file: got %v, %v; want mode 0600", info, err)
	}
	must(t, exec.Command(filepath.Join(s.BinDir(), "psql"), url, "-c", "CREATE TABLE kept AS SELECT 7").Run())

	must(t, s.Stop()) // With sessions still open.
	must(t, s.Stop())
	<-s.Done()
	if log, err := os.ReadFile(s.LogFile()); !strings.Contains(string(log), "fast shutdown") {
		t.Errorf("no fast shutdown in the log: %v\n%s", err, log)
	}

	cfg.Port = s.Port()
	mustStart(t, cfg)
	wantQuery(t, url, "TABLE kept", "7")
}

// The cases share a cluster, which also shows that no failure harms it.
func TestFailedStartLeavesTheClusterUsable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := mustStart(t, fast(dir))
	wantQuery(t, first.URL("postgres"), "CREATE TABLE kept AS SELECT 7; TABLE kept", "7")
	must(t, first.Stop())
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback)})
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	taken := listener.Addr().(*net.TCPAddr).Port

	t.Run("port in use", func(t *testing.T) {
		if _, err := Start(t.Context(), Config{Dir: dir, Port: taken}); !errors.Is(err, ErrPortInUse) {
			t.Errorf("got %v, want %v", err, ErrPortInUse)
		}
	})
	t.Run("lost race for a free port", func(t *testing.T) {
		c, err := openCluster(t.Context(), fast(dir), machineHost())
		must(t, err)
		defer c.close()
		picks := 0
		p, port, err := c.serve(t.Context(), fast(dir), func() (int, error) {
			picks++
			if picks == 1 {
				return taken, nil
			}
			return freePort()
		})
		must(t, err)
		p.abort()
		if port == taken {
			t.Errorf("claims port %d, which is taken", port)
		}
	})
	t.Run("unknown setting", func(t *testing.T) {
		_, err := Start(t.Context(), Config{Dir: dir, Settings: map[string]string{"no_such": "1"}})
		wantError(t, err, `unrecognized configuration parameter "no_such"`, logFile)
	})
	t.Run("lost password", func(t *testing.T) {
		path := filepath.Join(dir, passwordFile)
		must(t, os.Rename(path, path+".away"))
		_, err := Start(t.Context(), fast(dir))
		must(t, os.Rename(path+".away", path))
		wantError(t, err, "restore the file")
	})
	t.Run("server started by hand", func(t *testing.T) {
		c, err := openCluster(t.Context(), fast(dir), machineHost())
		must(t, err)
		port, err := freePort()
		must(t, err)
		cmd := exec.Command(filepath.Join(c.bin, "postgres"),
			append([]string{"-D", c.path(dataDir)}, settingArgs(nil, port)...)...)
		isolate(cmd)
		p, err := spawn(cmd, c.identity, syscall.SIGQUIT)
		c.close()
		must(t, err)
		defer p.abort()
		eventually(t, "it is ready", func() bool { return c.ready(p.pid()) })

		_, err = Start(t.Context(), fast(dir))
		wantError(t, err, "another postmaster (PID "+strconv.Itoa(p.pid()))
	})

	wantQuery(t, mustStart(t, fast(dir)).URL("postgres"), "TABLE kept", "7")
}

func TestOneOfTwoStartsAtOnceIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	a := startOwner(t, order{Dir: dir})
	b := startOwner(t, order{Dir: dir})
	winner := a.report(t)
	loser := b.report(t)
	if winner.Err != "" {
		winner, loser = loser, winner
	}
	wantError(t, errors.New(loser.Err), dir, "in use by a running server")
	wantQuery(t, winner.URL, "SELECT 1", "1")
}

func TestCancelledFirstStartCanBeRepeated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := Start(ctx, fast(dir))
		result <- err
	}()
	awaitInitdb(t, dir)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want %v", err, context.Canceled)
	}
	s := mustStart(t, fast(dir))

	// And a crash is reported.
	must(t, syscall.Kill(s.PID(), syscall.SIGKILL))
	<-s.Done()
	wantError(t, s.Stop(), "killed", s.LogFile())
}

func TestRefusesWhatItMustNotOverwrite(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, file, text, want string }{
		{"another major version", "data/PG_VERSION", "99\n", "the existing cluster needs version 99"},
		{"an old version", "data/PG_VERSION", "9.6\n", `version "9.6"`},
		{"somebody's files", "data/notes.txt", "mine", "is not a Postgres cluster"},
		{"a file in the way", "data", "mine", "not a directory"},
		{"a bare data directory", "PG_VERSION", "15\n", "data directory of another Postgres"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, filepath.Join(dir, tc.file), tc.text)
			_, err := Start(t.Context(), fast(dir))
			wantError(t, err, tc.want)
			if got, err := os.ReadFile(filepath.Join(dir, tc.file)); string(got) != tc.text {
				t.Errorf("%s now holds %q, %v", tc.file, got, err)
			}
		})
	}
}

func TestRefusesABadConfig(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for want, cfg := range map[string]Config{
		"no folder given":   {},
		"out of range":      {Dir: dir, Port: 70000},
		"cannot be changed": {Dir: dir, Settings: map[string]string{"Listen-Addresses": "localhost"}},
		"not a name":        {Dir: dir, Settings: map[string]string{"port=1": ""}},
	} {
		_, err := Start(t.Context(), cfg)
		wantError(t, err, want)
	}
}
