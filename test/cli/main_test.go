// Package cli_test runs the built binary, and the Go client, against a real
// `setpoint dev`. Each test works in a namespace and with Widget names of its
// own, since they share the server.
package cli_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

const patience = 2 * time.Minute

// shared is set up once by TestMain and only read afterwards.
var shared struct {
	binary string
	dev    *dev
}

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: these tests need the built binary")
		return
	}
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if shared.binary, err = testbin.Path("cmd/setpoint", "setpoint"); err != nil {
		return 0, err
	}
	if shared.dev, err = startDev(); err != nil {
		return 0, err
	}
	code = m.Run()
	if code != 0 {
		fmt.Fprintln(os.Stderr, "The server's log ends with:\n"+shared.dev.log())
	}
	return code, shared.dev.stop()
}

// dev is a running `setpoint dev` with a home of its own.
type dev struct {
	root, home    string
	server, token string
	// postgres is the URL of the playground's superuser, and nats that of its NATS.
	postgres, nats string
	process        *os.Process
	exited         chan error
}

func startDev(flags ...string) (*dev, error) {
	root, err := os.MkdirTemp("", "setpoint-cli-")
	if err != nil {
		return nil, err
	}
	d := &dev{root: root, home: filepath.Join(root, "home"), exited: make(chan error, 1)}
	log, err := os.Create(filepath.Join(root, "log"))
	// Under root, Postgres runs as another user, who must be able to pass through.
	if err = errors.Join(err, os.Mkdir(d.home, 0o700), os.Chmod(root, 0o711)); err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	data := filepath.Join(root, "data")
	cmd := exec.CommandContext(context.Background(), shared.binary,
		append([]string{"dev", "--data-dir", data, "--listen", "127.0.0.1:0", "--poll", "1s"}, flags...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.home}, log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d.process = cmd.Process
	go func() { d.exited <- cmd.Wait() }()

	if !eventually(func() bool { return d.readEnv(data) || len(d.exited) > 0 }) || d.server == "" {
		return nil, errors.Join(errors.New("setpoint dev did not start:\n"+d.log()), d.stop())
	}
	return d, nil
}

// readEnv sources the file, as people do.
func (d *dev) readEnv(data string) bool {
	path := filepath.Join(data, "env")
	if _, err := os.Stat(path); err != nil {
		return false
	}
	const script = `. "$0" && printf %s "$SETPOINT_SERVER $SETPOINT_TOKEN $PLAYGROUND_POSTGRES_URL $PLAYGROUND_NATS_URL"`
	out, err := exec.CommandContext(context.Background(), "sh", "-c", script, path).Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &d.server, &d.token, &d.postgres, &d.nats)
	}
	return err == nil
}

func (d *dev) log() string {
	const tail = 8000
	text, _ := os.ReadFile(filepath.Join(d.root, "log"))
	return string(text[max(len(text)-tail, 0):])
}

func (d *dev) stop() error {
	_ = d.process.Signal(syscall.SIGTERM) // It may have exited already.
	defer time.AfterFunc(patience, func() { _ = d.process.Kill() }).Stop()
	err := <-d.exited
	if err != nil {
		err = fmt.Errorf("stop setpoint dev: %w\n%s", err, d.log())
	}
	return errors.Join(err, os.RemoveAll(d.root))
}

// eventually polls for what sends no signal, and reports whether it came about.
func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
