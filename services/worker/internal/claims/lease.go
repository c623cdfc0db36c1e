// Package claims is a worker's side of the state service: its lease, and the
// claims that it holds under that lease.
package claims

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

const beatsPerLease = 5

// Lease is a worker's standing with the store.
type Lease struct {
	client   workerv1.WorkServiceClient
	log      *slog.Logger
	worker   string
	duration time.Duration

	mu sync.Mutex
	// until is when the lease ends at the earliest, by this machine's clock.
	until time.Time
	// term rises after each lapse, since claims from before it may have passed on.
	term    int
	tokens  map[string]bool
	renewed chan struct{}
}

// NewLease returns a lease that Run has yet to take.
func NewLease(client workerv1.WorkServiceClient, duration time.Duration, log *slog.Logger) *Lease {
	return &Lease{client: client, log: log, worker: workerID(), duration: duration, tokens: map[string]bool{}, renewed: make(chan struct{})}
}

// workerID is new for each start, and tells people where the worker runs.
func workerID() string {
	host, _ := os.Hostname() // The rest is an id by itself.
	return strings.TrimPrefix(strings.ToValidUTF8(host, "")+"-"+strings.ToLower(rand.Text()[:10]), "-")
}

// Lapses returns how often the lease has run out.
func (l *Lease) Lapses() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.term - 1
	}
	return l.term
}

// Run renews the lease until ctx ends, and then gives it up.
func (l *Lease) Run(ctx context.Context) {
	loop.Repeat(ctx, l.log, "renew the lease", l.duration/beatsPerLease, l.renew)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this fails, the lease runs out instead.
	_, _ = l.client.Heartbeat(ctx, &workerv1.HeartbeatRequest{Worker: l.worker, Lease: durationpb.New(0)})
}

func (l *Lease) renew(ctx context.Context) error {
	l.mu.Lock()
	tokens := slices.Collect(maps.Keys(l.tokens))
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, l.duration/2)
	defer cancel()
	sent := time.Now()
	if _, err := l.client.Heartbeat(ctx, &workerv1.HeartbeatRequest{Worker: l.worker, Lease: durationpb.New(l.duration), Tokens: tokens}); err != nil {
		return fmt.Errorf("send a heartbeat: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.until) {
		l.term++
	}
	close(l.renewed)
	l.until, l.renewed = sent.Add(l.duration), make(chan struct{})
	return nil
}

// state returns the present term, or 0 while the lease does not hold.
func (l *Lease) state() (term int, renewed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		term = l.term
	}
	return term, l.renewed
}

// Ready returns nil while the lease holds.
func (l *Lease) Ready() error {
	if term, _ := l.state(); term == 0 {
		return errors.New("the worker has no lease from the state service")
	}
	return nil
}

// Await waits until the lease holds, and reports false if ctx ends first.
func (l *Lease) Await(ctx context.Context) bool {
	for {
		term, renewed := l.state()
		if term != 0 {
			return true
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return false
		}
	}
}

func (l *Lease) list(token string, held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokens[token] = true; !held {
		delete(l.tokens, token)
	}
}
