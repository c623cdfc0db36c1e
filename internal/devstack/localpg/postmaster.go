package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	pidFile = "postmaster.pid"
	// pidFileStatusLine is the index of the line that pg_ctl waits on.
	pidFileStatusLine = 7

	portAttempts = 5
)

// serve starts the postmaster on cfg.Port, or else on a port from pick.
func (c *cluster) serve(ctx context.Context, cfg Config, pick func() (int, error)) (*process, int, error) {
	if cfg.Port != 0 {
		p, err := c.serveOn(ctx, cfg.Port, cfg.Settings)
		return p, cfg.Port, err
	}
	// Postgres cannot inherit a listener, so a free port may be gone when it binds.
	for attempt := 1; ; attempt++ {
		port, err := pick()
		if err != nil {
			return nil, 0, fmt.Errorf("pick a port: %w", err)
		}
		p, err := c.serveOn(ctx, port, cfg.Settings)
		if !errors.Is(err, ErrPortInUse) || attempt == portAttempts {
			return p, port, err
		}
	}
}

func freePort() (int, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func (c *cluster) serveOn(ctx context.Context, port int, settings map[string]string) (*process, error) {
	if err := c.removeStalePIDFile(); err != nil {
		return nil, err
	}
	args := append([]string{"-D", c.path(dataDir)}, settingArgs(settings, port)...)
	// SIGQUIT is the one shutdown that takes a bounded time.
	p, output, err := c.run("postgres", args, syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	if err := writePrivate(c.path(childLockFile), strconv.Itoa(p.pid())); err != nil {
		p.abort()
		return nil, err
	}
	for !c.ready(p.pid()) {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			p.abort()
			return nil, fmt.Errorf("wait until it accepts connections: %w; see %s", context.Cause(ctx), output.path)
		case <-p.done:
			if text := output.text(); strings.Contains(text, "could not bind") && strings.Contains(text, " in use") {
				return nil, fmt.Errorf("listen on %s:%d: %w; stop what listens there or choose another port",
					loopback, port, ErrPortInUse)
			}
			return nil, fmt.Errorf("postgres ended with %s; %s", p.cmd.ProcessState, output.excerpt())
		}
	}
	return p, nil
}

// ready checks the PID file instead of the port, on which another process may be listening.
func (c *cluster) ready(pid int) bool {
	text, err := os.ReadFile(c.path(dataDir, pidFile))
	if err != nil {
		return false
	}
	lines := strings.Split(string(text), "\n")
	return len(lines) > pidFileStatusLine &&
		lines[0] == strconv.Itoa(pid) &&
		strings.TrimSpace(lines[pidFileStatusLine]) == "ready"
}

// removeStalePIDFile removes what a killed postmaster of ours left behind.
// Postgres would refuse to start while that ID belongs to a zombie or has been
// reused, but our lock proves that the server is gone. It proves nothing about
// a server that somebody started by hand, so that one's file stays.
func (c *cluster) removeStalePIDFile() error {
	text, err := os.ReadFile(c.path(dataDir, pidFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	ours, err := os.ReadFile(c.path(childLockFile))
	if err != nil {
		return err
	}
	if pid, _, _ := strings.Cut(string(text), "\n"); pid != "" && pid != strings.TrimSpace(string(ours)) {
		return nil
	}
	return os.Remove(c.path(dataDir, pidFile))
}
