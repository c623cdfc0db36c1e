package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/testkit/link"
	"github.com/setpoint/setpoint/internal/testkit/wait"
)

// No fault here loses what the kernel has been given, so fsync would only cost time.
func postgresSettings() map[string]string {
	return map[string]string{
		"fsync": "off", "shared_buffers": "32MB", "wal_retrieve_retry_interval": "100ms", "wal_keep_size": "256MB",
	}
}

// MakeTemplate makes a stopped, empty server in dir, for every cluster to copy.
func MakeTemplate(ctx context.Context, dir string) error {
	server, err := localpg.Start(ctx, localpg.Config{Dir: dir, Settings: postgresSettings()})
	if err != nil {
		return err
	}
	return server.Stop()
}

// Postgres is the store's server, with an optional synchronous standby. Hold its lock to stop or start either.
type Postgres struct {
	sync.Mutex
	primary atomic.Pointer[localpg.Server]
	config  localpg.Config

	standby       *localpg.Server
	standbyConfig localpg.Config
	replication   *link.Link
}

func (p *Postgres) start(ctx context.Context, template, dir string, withStandby bool) (err error) {
	p.config = localpg.Config{Dir: filepath.Join(dir, "postgres"), Settings: postgresSettings()}
	p.standbyConfig = localpg.Config{Dir: filepath.Join(dir, "standby"), Settings: postgresSettings()}
	if withStandby {
		p.config.Settings["synchronous_standby_names"] = "*"
	}
	if err := copyTree(ctx, template, p.config.Dir); err != nil {
		return err
	}
	if err := p.Start(ctx); err != nil || !withStandby {
		return err
	}
	if p.replication, err = link.Open(ctx, p.address, false); err != nil {
		return err
	}
	p.standbyConfig.Settings["primary_conninfo"] = p.URL(p.replication.Address())
	if err := copyTree(ctx, template, p.standbyConfig.Dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.standbyConfig.Dir, "data", "standby.signal"), nil, 0o666); err != nil {
		return err
	}
	if err := os.Chmod(filepath.Join(p.standbyConfig.Dir, "data", "standby.signal"), 0o666); err != nil {
		return err
	}
	p.standby, err = localpg.Start(ctx, p.standbyConfig)
	return err
}

func copyTree(ctx context.Context, from, to string) error {
	if out, err := exec.CommandContext(ctx, "cp", "-pR", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, out)
	}
	return nil
}

func (p *Postgres) address() []string {
	select {
	case <-p.primary.Load().Done():
		return nil
	default:
		return []string{fmt.Sprint("127.0.0.1:", p.primary.Load().Port())}
	}
}

// URL returns the store's URL with the given host and port.
func (p *Postgres) URL(address string) string {
	primary := p.primary.Load()
	return strings.Replace(primary.URL("postgres"), fmt.Sprint("127.0.0.1:", primary.Port()), address, 1)
}

// Start starts the primary, which recovers if it has to.
func (p *Postgres) Start(ctx context.Context) error {
	server, err := localpg.Start(ctx, p.config)
	if err == nil {
		p.primary.Store(server)
	}
	return err
}

// Crash is an immediate shutdown of the primary.
func (p *Postgres) Crash() error {
	err := syscall.Kill(p.primary.Load().PID(), syscall.SIGQUIT)
	<-p.primary.Load().Done()
	return err
}

// Connect opens a direct session, which no link fault affects.
func (p *Postgres) Connect(ctx context.Context) (*pgconn.PgConn, error) {
	return pgconn.Connect(ctx, p.primary.Load().URL("postgres"))
}

// Query returns the first value that a statement gives.
func (p *Postgres) Query(ctx context.Context, sql string) (string, error) {
	conn, err := p.Connect(ctx)
	if err != nil {
		return "", err
	}
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err = errors.Join(err, conn.Close(ctx)); err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// Failover crashes the primary and promotes its standby. It reports false if there is none left.
func (p *Postgres) Failover(ctx context.Context, pause time.Duration) (bool, error) {
	if p.standby == nil {
		return false, nil
	}
	// Like any failover manager, promote only a standby that is in sync.
	err := wait.Poll(ctx, wait.Timeout, func() error {
		state, err := p.Query(ctx, "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'")
		if err != nil {
			return wait.Stop(err)
		}
		if state != "sync" {
			return fmt.Errorf("the standby's sync_state is %q, want sync", state)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	if err := p.Crash(); err != nil {
		return false, err
	}
	loop.Sleep(ctx, pause)
	standby := &Postgres{}
	standby.primary.Store(p.standby)
	if promoted, err := standby.Query(ctx, "SELECT pg_promote()"); promoted != "t" {
		return false, fmt.Errorf("promote the standby: %w", err)
	}
	p.primary.Store(p.standby)
	p.config, p.standby = p.standbyConfig, nil
	return true, nil
}

// stop ends the servers.
func (p *Postgres) stop() {
	for _, server := range []*localpg.Server{p.primary.Load(), p.standby} {
		if server != nil {
			_ = server.Stop() // One that was crashed says so.
		}
	}
	if p.replication != nil {
		p.replication.Close()
	}
}
