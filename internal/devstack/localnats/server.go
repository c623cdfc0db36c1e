// Package localnats runs a NATS server with JetStream inside this process, for
// setpoint dev and tests.
//
// The server listens on 127.0.0.1 only, installs no signal handlers and never
// ends the process. Streams with file storage survive a restart on the same
// folder, and two servers never share one.
package localnats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

var (
	// ErrDirInUse means that another Server has the same Dir.
	ErrDirInUse = errors.New("the folder is in use")
	// ErrPortInUse means that something else listens on the port.
	ErrPortInUse = errors.New("the port is in use")
)

const (
	loopback     = "127.0.0.1"
	pollInterval = 10 * time.Millisecond
)

// Config describes a server. Only Dir is required.
type Config struct {
	// Dir keeps the streams between runs. It is created on first use.
	Dir string
	// Port is the TCP port. Zero picks a free one.
	Port int
	// Token, if set, is required of every client.
	Token string
	// Secure, if set, may add TLS and accounts to the server's options.
	Secure func(*server.Options)
	// Log receives the server's messages, its notices at debug level. It may be nil.
	Log *slog.Logger
}

// Server is a running NATS server. It is safe for concurrent use.
type Server struct {
	nats  *server.Server
	lock  *flock.Flock
	port  int
	token string
	stop  sync.Once
}

// Start returns once the server accepts connections. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	if cfg.Dir == "" {
		return nil, errors.New("start NATS: no folder given; name one to keep the streams in")
	}
	if cfg.Port < 0 || cfg.Port > 65535 {
		return nil, fmt.Errorf("start NATS: port %d is out of range; use 1 to 65535, or 0 for a free one", cfg.Port)
	}
	s, err := start(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("start NATS in %s: %w", cfg.Dir, err)
	}
	return s, nil
}

func start(ctx context.Context, cfg Config) (*Server, error) {
	lock, err := lockDir(ctx, cfg.Dir)
	if err != nil {
		return nil, err
	}
	options := &server.Options{
		Host:                   loopback,
		Port:                   cfg.Port,
		Authorization:          cfg.Token,
		JetStream:              true,
		StoreDir:               cfg.Dir,
		NoSigs:                 true,
		DisableJetStreamBanner: true,
	}
	if cfg.Port == 0 {
		options.Port = server.RANDOM_PORT // To NATS, zero means 4222.
	}
	if cfg.Secure != nil {
		cfg.Secure(options)
	}
	nats, err := server.NewServer(options)
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	log := newLogger(cfg.Log)
	nats.SetLogger(log, false, false)
	s := &Server{nats: nats, lock: lock, token: cfg.Token}
	nats.Start()
	if err := s.awaitReady(ctx, cfg.Port, log.fatal); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) awaitReady(ctx context.Context, port int, fatal <-chan string) error {
	for ctx.Err() == nil {
		if s.nats.ReadyForConnections(pollInterval) {
			s.port = s.nats.Addr().(*net.TCPAddr).Port
			return nil
		}
		select {
		case message := <-fatal:
			if strings.Contains(message, syscall.EADDRINUSE.Error()) {
				return fmt.Errorf("listen on %s:%d: %w; stop what listens there or choose another port",
					loopback, port, ErrPortInUse)
			}
			return errors.New(message)
		default:
		}
	}
	return context.Cause(ctx)
}

// URL returns an address for nats.Connect, with the token in it if there is one.
func (s *Server) URL() string {
	u := url.URL{Scheme: "nats", Host: net.JoinHostPort(loopback, strconv.Itoa(s.port))}
	if s.token != "" {
		u.User = url.User(s.token)
	}
	// nats.Connect takes a comma for the end of one URL in a list.
	return strings.ReplaceAll(u.String(), ",", "%2C")
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.port }

// Stop disconnects all clients, flushes the streams and waits for the server
// to end. Further calls do nothing.
func (s *Server) Stop() {
	s.stop.Do(func() {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
		_ = s.lock.Close()
	})
}
