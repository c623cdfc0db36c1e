// Package claims is a worker's client of the state service. It keeps the worker's lease, and takes, marks and
// reports claims under that lease. A claim never counts as live after the lease has lapsed.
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

// Lease is a worker's lease in the store. The worker's claims are valid only while the lease is.
type Lease struct {
	client   workerv1.WorkServiceClient
	log      *slog.Logger
	worker   string
	duration time.Duration

	mu sync.Mutex
	// until is the earliest time at which the lease may expire, by this machine's clock.
	until time.Time
	// term increases after each lapse, because earlier claims may have been given to another worker.
	term    int
	tokens  map[string]bool
	renewed chan struct{}
}

// NewLease returns a lease that is not valid until Run has acquired it.
func NewLease(client workerv1.WorkServiceClient, duration time.Duration, log *slog.Logger) *Lease {
	return &Lease{
		client: client, log: log, worker: workerID(), duration: duration,
		tokens: map[string]bool{}, renewed: make(chan struct{}),
	}
}

// workerID returns an id that is new for each start, and that tells people where the worker runs.
func workerID() string {
	host, _ := os.Hostname() // The random part is unique without it.
	return strings.TrimPrefix(strings.ToValidUTF8(host, "")+"-"+strings.ToLower(rand.Text()[:10]), "-")
}

// Lapses returns how many times the lease has expired.
func (l *Lease) Lapses() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.term - 1
	}
	return l.term
}

// Run renews the lease until ctx ends, and then releases it.
func (l *Lease) Run(ctx context.Context) {
	loop.Repeat(ctx, l.log, "renew the lease", l.duration/beatsPerLease, l.renew)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this fails, the lease expires on its own.
	_, _ = l.client.Heartbeat(ctx, &workerv1.HeartbeatRequest{Worker: l.worker, Lease: durationpb.New(0)})
}

func (l *Lease) renew(ctx context.Context) error {
	l.mu.Lock()
	tokens := slices.Collect(maps.Keys(l.tokens))
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, l.duration/2)
	defer cancel()
	sent := time.Now()
	request := &workerv1.HeartbeatRequest{Worker: l.worker, Lease: durationpb.New(l.duration), Tokens: tokens}
	if _, err := l.client.Heartbeat(ctx, request); err != nil {
		return fmt.Errorf("send a heartbeat: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.until) {
		l.term++
	}
	close(l.renewed)
	l.until = sent.Add(l.duration)
	l.renewed = make(chan struct{})
	return nil
}

// state returns the current term, or 0 while the lease is not valid, and a channel that is closed at the next
// renewal.
func (l *Lease) state() (term int, renewed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		term = l.term
	}
	return term, l.renewed
}

// Ready returns nil while the lease is valid.
func (l *Lease) Ready() error {
	if term, _ := l.state(); term == 0 {
		return errors.New("the worker has no lease from the state service")
	}
	return nil
}

// Await waits until the lease is valid. It returns false if ctx ends first.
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

// track adds a claim's token to the heartbeats.
func (l *Lease) track(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tokens[token] = true
}

// untrack removes a claim's token from the heartbeats, which releases the claim.
func (l *Lease) untrack(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tokens, token)
}
