package sweep

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/loop"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

const (
	// hintPause lets a burst of hints be merged, and slows down two writers that react to each other.
	hintPause = 50 * time.Millisecond
	// hintCheckIn is how soon an idle stream learns that its ProviderConfig has changed.
	hintCheckIn = time.Second
	// maxHints limits the hints that wait while others are checked. Beyond it, every resource is checked instead.
	maxHints = 5000
)

// ErrOutdated reports that a stream of hints is no longer wanted, because its config or its claim has changed.
var ErrOutdated = errors.New("the stream of hints is out of date")

// Follow checks the resources that a target's hints name, for as long as the claim on that stream is valid. It
// reports whether it received any hints, and why it ended.
func (s *Sweeper) Follow(ctx context.Context, claim *workerv1.Claim) (heard bool, err error) {
	var listening sync.WaitGroup
	defer listening.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	box := &inbox{filled: make(chan struct{}, 1)}
	listening.Go(func() { cancel(s.Providers.Watch(ctx, providers.ScopeOf(claim.GetHints()), box.add)) })

	for loop.Sleep(ctx, hintPause) {
		select {
		case <-box.filled:
			heard = true
		case <-time.After(hintCheckIn):
		case <-ctx.Done():
		}
		if err := s.checkHinted(ctx, claim, box); err != nil && ctx.Err() == nil {
			return heard, err
		}
	}
	return heard, context.Cause(ctx)
}

func (s *Sweeper) checkHinted(ctx context.Context, claim *workerv1.Claim, box *inbox) error {
	request := &workerv1.ReadHintedRequest{Id: claim.GetId(), Token: claim.GetToken(), Heard: box.take()}
	reading, cancel := context.WithTimeout(ctx, callTimeout)
	response, err := s.State.ReadHinted(reading, request)
	cancel()
	if err != nil {
		return fmt.Errorf("look up hints: %w", err)
	}
	if response.GetOutdated() {
		return ErrOutdated
	}
	if later := response.GetLater(); len(later) > 0 {
		box.add(&providerv1.WatchResponse{Target: request.GetHeard().GetTarget(), Hints: later})
	}
	for _, members := range byScope(response.GetResources()) {
		if err := s.check(ctx, members); err != nil {
			return err
		}
	}
	return nil
}

// inbox merges the hints that arrive while others are being checked.
type inbox struct {
	filled chan struct{}

	mu         sync.Mutex
	target     string
	everything bool
	hints      map[[2]string]*providerv1.Hint
}

func (b *inbox) add(heard *providerv1.WatchResponse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.hints == nil {
		b.hints = map[[2]string]*providerv1.Hint{}
	}
	for _, hint := range heard.GetHints() {
		b.hints[[2]string{hint.GetKind(), hint.GetIdentity()}] = hint
	}
	b.target = heard.GetTarget()
	b.everything = b.everything || heard.GetEverything() || len(b.hints) > maxHints
	if b.everything {
		b.hints = nil
	}
	select {
	case b.filled <- struct{}{}:
	default:
	}
}

func (b *inbox) take() *providerv1.WatchResponse {
	b.mu.Lock()
	defer b.mu.Unlock()
	heard := &providerv1.WatchResponse{Target: b.target, Everything: b.everything}
	for _, hint := range b.hints {
		heard.Hints = append(heard.Hints, hint)
	}
	b.hints = nil
	b.everything = false
	return heard
}
