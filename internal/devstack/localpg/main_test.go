package localpg

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// ownerVariable turns the test binary into a process that owns a server.
const ownerVariable = "LOCALPG_TEST_OWNER"

// closedMirror keeps every test from the real download host.
const closedMirror = "http://127.0.0.1:0"

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) != "" {
		os.Exit(runOwner())
	}
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: these tests need Postgres")
		return
	}
	if err := os.Setenv(mirrorVariable, closedMirror); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// order tells an owner process what to start.
type order struct {
	Dir      string
	Accounts []string // Replaces the usual ones.
	Mirror   string   // If set, no Postgres counts as installed.
}

// report is an owner's first line of output.
type report struct {
	Err, URL, Identity, Bin string
	Port, PID               int
}

// runOwner starts a server and stops it when its input ends. Like setpoint
// dev, it survives Ctrl-C.
func runOwner() int {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		<-interrupts
		fmt.Println("interrupted")
	}()
	var o order
	if err := json.Unmarshal([]byte(os.Getenv(ownerVariable)), &o); err != nil {
		panic(err)
	}
	h := machineHost()
	if o.Accounts != nil {
		h.accounts = o.Accounts
	}
	if o.Mirror != "" {
		h.source = source{mirror: o.Mirror}
	}
	out := json.NewEncoder(os.Stdout)
	s, err := start(context.Background(), fast(o.Dir), h)
	if err != nil {
		_ = out.Encode(report{Err: err.Error()})
		return 1
	}
	_ = out.Encode(report{
		URL: s.URL("postgres"), Identity: s.cluster.identity.name, Bin: s.BinDir(), Port: s.Port(), PID: s.PID(),
	})
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := s.Stop(); err != nil {
		panic(err)
	}
	return 0
}

// owner is a running owner process, which leads a process group.
type owner struct {
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

func startOwner(t *testing.T, o order, adjust ...func(*exec.Cmd)) *owner {
	t.Helper()
	text, err := json.Marshal(o)
	must(t, err)
	cmd := exec.Command(self(t))
	cmd.Env = append(os.Environ(), ownerVariable+"="+string(text), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = os.Stderr
	for _, f := range adjust {
		f(cmd)
	}
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	p := &owner{cmd: cmd, input: input, output: bufio.NewReader(output)}
	t.Cleanup(func() { _ = p.stop() })
	return p
}

func (o *owner) report(t *testing.T) report {
	t.Helper()
	line, err := o.output.ReadBytes('\n')
	must(t, err)
	var r report
	must(t, json.Unmarshal(line, &r))
	return r
}

func (o *owner) ready(t *testing.T) report {
	t.Helper()
	r := o.report(t)
	if r.Err != "" {
		t.Fatal(r.Err)
	}
	return r
}

func (o *owner) stop() error {
	_ = o.input.Close()
	return o.cmd.Wait()
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return path
}

func fast(dir string) Config {
	return Config{Dir: dir, Settings: map[string]string{"fsync": "off"}}
}

func mustStart(t *testing.T, cfg Config) *Server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // The server must outlive it.
	s, err := Start(ctx, cfg)
	must(t, err)
	t.Cleanup(func() { _ = s.Stop() })
	return s
}

func connect(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func wantQuery(t *testing.T, url, sql, want string) {
	t.Helper()
	results, err := connect(t, url).Exec(t.Context(), sql).ReadAll()
	must(t, err)
	if got := string(results[len(results)-1].Rows[0][0]); got != want {
		t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls for a state that another process does not signal.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// copyProgram has cp do the writing. A parallel test's fork could inherit a
// descriptor of ours, and a file that is open for writing cannot be run.
func copyProgram(t *testing.T, from, to string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	must(t, exec.Command("cp", from, to).Run())
	must(t, os.Chmod(to, 0o755))
}

// openDir returns a folder that every user can enter, unlike t.TempDir.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "localpg-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func installedBin(t *testing.T) string {
	t.Helper()
	bin, err := machineSource().find(t.Context(), anyMajor, Config{Offline: true})
	must(t, err)
	return bin
}
