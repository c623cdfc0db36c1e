// Package pool keeps one process for each configuration that is in use. A process starts when it is first needed, stops
// when it has been idle, and is replaced when it asks to be. Calls that still use the old process may finish.
package pool

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// failurePause is how long the error of a failed start is returned without another attempt, so that a wrong password
// does not start a process for each resource.
const failurePause = 2 * time.Second

// Process is what a pool keeps.
type Process interface {
	// NeedsReplacement reports whether the process should get no new users.
	NeedsReplacement() bool
	Close()
}

// Pool is safe for concurrent use.
type Pool[P Process] struct {
	idle  time.Duration
	limit int
	// lifetime cancels the starts that are in progress. They do not use a caller's context, since callers share them.
	lifetime context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	mu    sync.Mutex
	byKey map[string]*entry[P]
}

type entry[P Process] struct {
	key string
	// ready is closed once process or err is set.
	ready   chan struct{}
	process P
	err     error

	// Guarded by the pool's mu.
	started  bool
	retired  bool
	users    int
	lastUsed time.Time
	timer    *time.Timer
}

// New returns a pool of at most limit processes.
func New[P Process](idle time.Duration, limit int) *Pool[P] {
	p := &Pool[P]{idle: idle, limit: limit, byKey: map[string]*entry[P]{}}
	p.lifetime, p.cancel = context.WithCancel(context.Background())
	return p
}

// Get returns the process for a key, and keeps it running until release is called. If ctx ends first, the start
// continues, so that the next caller can use the process.
func (p *Pool[P]) Get(
	ctx context.Context, key string, start func(context.Context) (P, error),
) (process P, release func(), err error) {
	e, err := p.acquire(key, start)
	if err != nil {
		return process, nil, err
	}
	select {
	case <-e.ready:
		err = e.err
	case <-ctx.Done():
		err = fmt.Errorf("wait for the plugin to start: %w", ctx.Err())
	}
	if err != nil {
		p.release(e)
		return process, nil, err
	}
	return e.process, func() { p.release(e) }, nil
}

func (p *Pool[P]) acquire(key string, start func(context.Context) (P, error)) (*entry[P], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.byKey[key]; e != nil && e.started && e.process.NeedsReplacement() {
		p.retire(e)
	}
	e := p.byKey[key]
	if e == nil {
		if len(p.byKey) >= p.limit && !p.evict() {
			return nil,
				fmt.Errorf("all %d plugin processes that the adapter may run are busy with other configurations", p.limit)
		}
		// The start counts as a user, so that the process is closed even if all callers have given up before it is ready.
		e = &entry[P]{key: key, ready: make(chan struct{}), users: 1}
		p.byKey[key] = e
		p.tasks.Go(func() { p.start(e, start) })
	}
	e.users++
	return e, nil
}

func (p *Pool[P]) start(e *entry[P], start func(context.Context) (P, error)) {
	e.process, e.err = start(p.lifetime)
	p.mu.Lock()
	e.started = e.err == nil
	p.mu.Unlock()
	close(e.ready)
	if e.err != nil {
		select {
		case <-time.After(failurePause):
		case <-p.lifetime.Done():
		}
		p.mu.Lock()
		p.retire(e)
		p.mu.Unlock()
	}
	p.release(e)
}

func (p *Pool[P]) release(e *entry[P]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.users--
	e.lastUsed = time.Now()
	switch {
	case e.users > 0:
	case e.retired:
		p.stop(e)
	case e.timer != nil:
		e.timer.Reset(p.idle)
	default:
		e.timer = time.AfterFunc(p.idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if e.users == 0 && time.Since(e.lastUsed) >= p.idle {
				p.retire(e)
			}
		})
	}
}

// evict retires the process that has been idle for longest, if one is idle.
func (p *Pool[P]) evict() bool {
	var oldest *entry[P]
	for _, e := range p.byKey {
		if e.users == 0 && (oldest == nil || e.lastUsed.Before(oldest.lastUsed)) {
			oldest = e
		}
	}
	if oldest != nil {
		p.retire(oldest)
	}
	return oldest != nil
}

// retire removes a process from the pool, and stops it once it has no users. The caller must hold mu.
func (p *Pool[P]) retire(e *entry[P]) {
	if e.retired {
		return
	}
	delete(p.byKey, e.key)
	e.retired = true
	if e.users == 0 {
		p.stop(e)
	}
}

func (p *Pool[P]) stop(e *entry[P]) {
	if e.timer != nil {
		e.timer.Stop()
	}
	if e.started {
		p.tasks.Go(e.process.Close)
	}
}

// Close stops every process. No caller may hold one.
func (p *Pool[P]) Close() {
	p.cancel()
	p.mu.Lock()
	for _, e := range p.byKey {
		p.retire(e)
	}
	p.mu.Unlock()
	p.tasks.Wait()
}
