package provider

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	maxClients     = 256
	clientIdleTime = 5 * time.Minute
	connectTimeout = 15 * time.Second
)

// clients is a cache with one client for each config that is in use.
type clients struct {
	connect func(ctx context.Context, config string) (Client, error)
	log     *slog.Logger
	// lifetime is the context of connection attempts, which several calls may share.
	lifetime context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	mu       sync.Mutex
	byConfig map[string]*connection
}

// connection is a client, or the attempt to get one.
type connection struct {
	config string
	// ready is closed once client and target, or err, are set.
	ready  chan struct{}
	client Client
	target string
	err    error

	// retiring is closed when the client stops taking new users, which ends its watches.
	retiring chan struct{}

	// Guarded by clients.mu.
	users    int
	watchers int // The users that are watches, which never finish by themselves.
	lastUsed time.Time
	retired  bool
}

func clientOf[C Client](conn *connection) C {
	client, _ := conn.client.(C) // Definition ties Connect and the kinds to one C.
	return client
}

func newClients(connect func(context.Context, string) (Client, error), log *slog.Logger) *clients {
	c := &clients{connect: connect, log: log, byConfig: map[string]*connection{}}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c
}

// read calls f with the config's client, and once more with a new client if the
// old one finds that its target has changed.
func (c *clients) read(ctx context.Context, config string, f func(*connection) error) error {
	err := c.use(ctx, config, f)
	if errors.Is(err, ErrTargetChanged) {
		err = c.use(ctx, config, f)
	}
	return err
}

// write calls f at most once, only with a client of the given target, and only before ctx ends.
func (c *clients) write(ctx context.Context, config, target string, f func(*connection) error) error {
	started := false
	attempt := func(conn *connection) error {
		if conn.target != target {
			return fmt.Errorf("%w: it is %q, and %q was observed; nothing was written", ErrTargetChanged, conn.target, target)
		}
		// Check the clock too, because a context's timer may fire late.
		if deadline, _ := ctx.Deadline(); ctx.Err() != nil || !time.Now().Before(deadline) {
			return Retry(errTooLate)
		}
		started = true
		return f(conn)
	}
	err := c.use(ctx, config, attempt)
	if !started && errors.Is(err, ErrTargetChanged) {
		// If another replica made the observation, it may be this client that is out of date.
		err = c.use(ctx, config, attempt)
	}
	return err
}

func (c *clients) use(ctx context.Context, config string, f func(*connection) error) error {
	conn, err := c.acquire(config)
	if err != nil {
		return err
	}
	defer c.release(conn)
	select {
	case <-conn.ready:
	case <-ctx.Done():
		return Retry(fmt.Errorf("connect to the target: %w", ctx.Err()))
	}
	if conn.err != nil {
		return ConnectFailed(beforeWrite(conn.err))
	}
	err = recovering(func() error { return f(conn) })
	if errors.Is(err, ErrTargetChanged) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.retire(conn)
	}
	return err
}

func (c *clients) acquire(config string) (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.byConfig[config]
	if conn == nil {
		if len(c.byConfig) >= maxClients && !c.evict() {
			return nil, Retry(fmt.Errorf("connect to the target: the provider is busy with its limit of %d "+
				"ProviderConfigs at once", maxClients))
		}
		// The connection attempt counts as a user, so that the client is closed even if it finishes last.
		conn = &connection{config: config, ready: make(chan struct{}), retiring: make(chan struct{}), users: 1}
		c.byConfig[config] = conn
		c.tasks.Go(func() { c.dial(conn) })
	}
	conn.users++
	return conn, nil
}

func (c *clients) dial(conn *connection) {
	ctx, cancel := context.WithTimeout(c.lifetime, connectTimeout)
	defer cancel()
	conn.err = recovering(func() error {
		client, err := c.connect(ctx, conn.config)
		if err != nil {
			return err
		}
		conn.client = client
		conn.target = validText(client.Target())
		if conn.target == "" {
			return errors.New("connect to the target: the provider's client does not say which target it reached")
		}
		return nil
	})
	if conn.err != nil {
		c.mu.Lock()
		c.retire(conn)
		c.mu.Unlock()
	}
	close(conn.ready)
	c.release(conn)
}

func (c *clients) release(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn.users--
	conn.lastUsed = time.Now()
	c.closeIfUnused(conn)
}

// watching counts a user of conn as a watch, until the returned function is called.
func (c *clients) watching(conn *connection) func() {
	add := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		conn.watchers += n
	}
	add(1)
	return func() { add(-1) }
}

// evict retires the client that has been idle the longest, if any is idle. A watch does not count as use, because
// hints only save time, and the config that needs a client has real work to do.
func (c *clients) evict() bool {
	var oldest *connection
	for _, conn := range c.byConfig {
		if conn.users == conn.watchers && (oldest == nil || conn.lastUsed.Before(oldest.lastUsed)) {
			oldest = conn
		}
	}
	if oldest != nil {
		c.retire(oldest)
	}
	return oldest != nil
}

// retire stops a client from taking new users. The caller must hold mu.
func (c *clients) retire(conn *connection) {
	if !conn.retired {
		conn.retired = true
		close(conn.retiring)
		delete(c.byConfig, conn.config)
		c.closeIfUnused(conn)
	}
}

func (c *clients) closeIfUnused(conn *connection) {
	if !conn.retired || conn.users > 0 || conn.client == nil {
		return
	}
	c.tasks.Go(func() {
		if recovering(func() error { conn.client.Close(); return nil }) != nil {
			// The panic's value is not logged, because it could contain a secret.
			c.log.Error("a client panicked while it was closed", "target", conn.target)
		}
	})
}

func (c *clients) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.byConfig {
		if conn.users == 0 && time.Since(conn.lastUsed) >= clientIdleTime {
			c.retire(conn)
		}
	}
}

// close closes every client. No call may be in progress.
func (c *clients) close() {
	c.cancel()
	c.mu.Lock()
	for _, conn := range c.byConfig {
		c.retire(conn)
	}
	c.mu.Unlock()
	c.tasks.Wait()
}
