package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	connectionsPerPool = 2
	readTimeout        = 30 * time.Second
	// readIdleTime keeps a connection from one poll to the next, which leaveIAMRoles relies on.
	readIdleTime = 10 * time.Minute
)

// server is the client of one ProviderConfig.
type server struct {
	config config
	target string
	// login is the role that the provider acts as.
	login   string
	version int
	// Each type of work has its own pool, so that slow database writes delay neither roles nor observations.
	reads, roleWrites, databaseWrites *pgxpool.Pool
	// Connections to other databases are not kept, only counted.
	insideReads, insideWrites slots
	logins                    *loginChecker
	roleCreates               *writeQueue[struct{}, *roleCreate]
	accessWrites              *writeQueue[accessCatalog, *accessWrite]
}

func connect(ctx context.Context, c config) (_ *server, err error) {
	s := &server{config: c, insideReads: make(slots, connectionsPerPool), insideWrites: make(slots, connectionsPerPool)}
	defer func() {
		if err != nil {
			s.Close()
			err = fmt.Errorf("connect to %s as %q: %w", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Username, err)
		}
	}()
	settings, err := c.poolConfig()
	if err != nil {
		return nil, err
	}
	s.logins = newLoginChecker(settings.ConnConfig.Config)
	s.roleCreates = newWriteQueue[struct{}](s.createRoles)
	s.accessWrites = newWriteQueue[accessCatalog](s.writeAccesses)
	settings.MaxConns = connectionsPerPool
	// Every use starts with a query of its own, which finds a dead connection too.
	settings.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	for _, pool := range []**pgxpool.Pool{&s.reads, &s.roleWrites, &s.databaseWrites} {
		own := settings.Copy()
		if pool == &s.reads {
			own.MaxConnIdleTime = readIdleTime
		}
		if *pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), own); err != nil {
			return nil, err
		}
	}

	first, err := openSession(ctx, s.reads)
	if err != nil {
		return nil, err
	}
	defer first.release()
	if first.inTemplate {
		return nil, errors.New("its database is a template, which cannot be copied while the provider is connected; " +
			"name another in the ProviderConfig")
	}
	s.target = first.target
	s.login = first.login
	s.version = first.version
	return s, nil
}

// Target is the server's system identifier, which its standbys share.
func (s *server) Target() string { return s.target }

// Close closes the connections.
func (s *server) Close() {
	var closing sync.WaitGroup
	for _, pool := range []*pgxpool.Pool{s.reads, s.roleWrites, s.databaseWrites} {
		if pool != nil {
			closing.Go(pool.Close)
		}
	}
	closing.Wait()
}

// session returns a connection that is known to lead to the target. The caller
// releases it.
func (s *server) session(ctx context.Context, pool *pgxpool.Pool) (*session, error) {
	conn, err := openSession(ctx, pool)
	if err != nil {
		return nil, err
	}
	return s.verified(conn)
}

// verified passes on a session that leads to the target, and releases any other.
func (s *server) verified(conn *session) (*session, error) {
	if conn.target != s.target {
		conn.release()
		return nil, provider.ErrTargetChanged
	}
	return conn, nil
}

// read runs f in the maintenance database.
func (s *server) read(ctx context.Context, f func(context.Context, *session) error) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	conn, err := s.session(ctx, s.reads)
	if err != nil {
		return err
	}
	defer conn.release()
	return f(ctx, conn)
}

// write runs f in the maintenance database, and puts the action and the object in
// front of any error.
func (s *server) write(ctx context.Context, pool *pgxpool.Pool, action, name string, f func(*session) error) error {
	err := checkName(name)
	if err == nil {
		err = s.writeWith(ctx, pool, f)
	}
	return failedTo(fmt.Sprintf("%s %q", action, name), err)
}

// writeWith is writeOn for the sessions of a pool.
func (s *server) writeWith(ctx context.Context, pool *pgxpool.Pool, f func(*session) error) error {
	return writeOn(ctx, func() (*session, error) { return s.session(ctx, pool) }, f)
}

// writeOn runs f on a primary, and again with a new session if it conflicted with another writer.
func writeOn(ctx context.Context, open func() (*session, error), f func(*session) error) error {
	return retryOnConflict(ctx, func() error {
		conn, err := open()
		if err != nil {
			return err
		}
		defer conn.release()
		if conn.standby {
			return errStandby()
		}
		return f(conn)
	})
}

func errStandby() error {
	return provider.Retry(errors.New("the server is a standby, which takes no writes and may lack what its primary " +
		"has; point the ProviderConfig at the primary"))
}
