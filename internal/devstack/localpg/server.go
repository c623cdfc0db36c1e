package localpg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	// ErrDirInUse means that another Server has the same Dir.
	ErrDirInUse = errors.New("the folder is in use")
	// ErrPortInUse means that something else listens on the port.
	ErrPortInUse = errors.New("the port is in use")
	// ErrNotInstalled means that no suitable Postgres was found or fetched.
	ErrNotInstalled = errors.New("no suitable Postgres is installed")
)

const (
	loopback = "127.0.0.1"

	// stopTimeout is generous because a fast shutdown writes a checkpoint.
	stopTimeout = time.Minute
)

// Config describes a server. Only Dir is required.
type Config struct {
	// Dir keeps the cluster, its password and its log between runs. It is
	// created on first use.
	Dir string
	// Port is the TCP port. Zero picks a free one.
	Port int
	// Settings are passed as postgres -c name=value. Those that say where the
	// server listens and who may log in are refused.
	Settings map[string]string
	// Offline forbids a download. A build that was fetched earlier is still used.
	Offline bool
	// Log receives progress, and may be nil. Postgres itself logs to LogFile.
	Log *slog.Logger
}

// Server is a running Postgres. It is safe for concurrent use.
type Server struct {
	cluster *cluster
	process *process
	port    int

	stop sync.Once
	done chan struct{}
	err  error // Set before done is closed.
}

// Start returns once the server accepts connections. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	return start(ctx, cfg, machineHost())
}

// host is what Start learns from the machine, so that tests can describe another.
type host struct {
	source   source
	accounts []string // The accounts that root may run Postgres as, in order of preference.
}

func machineHost() host {
	return host{source: machineSource(), accounts: []string{"postgres", "nobody", "daemon"}}
}

func start(ctx context.Context, cfg Config, h host) (*Server, error) {
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	c, err := openCluster(ctx, cfg, h)
	if err != nil {
		return nil, fmt.Errorf("start Postgres in %s: %w", cfg.Dir, err)
	}
	p, port, err := c.serve(ctx, cfg, freePort)
	if err != nil {
		c.close()
		return nil, fmt.Errorf("start Postgres in %s: %w", cfg.Dir, err)
	}
	cfg.Log.Debug("Postgres is ready", "dir", c.dir, "port", port, "bin", c.bin, "as", c.identity.name)
	s := &Server{cluster: c, process: p, port: port, done: make(chan struct{})}
	go s.watch()
	return s, nil
}

func (cfg Config) validate() error {
	if cfg.Dir == "" {
		return errors.New("no folder given; name one to keep the data in")
	}
	if cfg.Port < 0 || cfg.Port > 65535 {
		return fmt.Errorf("port %d is out of range; use 1 to 65535, or 0 for a free one", cfg.Port)
	}
	return checkSettings(cfg.Settings)
}

// watch frees Dir before it closes done, so that a restart may follow at once.
func (s *Server) watch() {
	<-s.process.done
	if err := s.process.err; err != nil {
		s.err = fmt.Errorf("the Postgres in %s ended: %w; see %s", s.cluster.dir, err, s.LogFile())
	}
	s.cluster.close()
	close(s.done)
}

// URL returns the address of a database, with the superuser's login in it.
func (s *Server) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, s.Password()),
		Host:     net.JoinHostPort(loopback, strconv.Itoa(s.port)),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.port }

// Password returns the password of the superuser, postgres.
func (s *Server) Password() string { return s.cluster.password }

// LogFile returns the path of the file that Postgres logs to.
func (s *Server) LogFile() string { return s.cluster.path(logFile) }

// BinDir returns the folder of the server's programs, such as psql and pg_dump.
func (s *Server) BinDir() string { return s.cluster.bin }

// PID returns the process ID of the postmaster.
func (s *Server) PID() int { return s.process.pid() }

// Done is closed when the server has exited, for any reason. Stop says which.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop ends all sessions, shuts the server down and waits for it. It returns
// an error if the server did not exit cleanly, now or earlier. Further calls
// return the same result.
func (s *Server) Stop() error {
	s.stop.Do(func() {
		s.process.signal(syscall.SIGINT)
		select {
		case <-s.process.done:
		case <-time.After(stopTimeout):
			s.process.abort()
		}
	})
	<-s.done
	return s.err
}
