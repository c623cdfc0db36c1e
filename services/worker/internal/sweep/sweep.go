// Package sweep checks for drift, either across a slice of a kind or where a provider's hints point. It only reads.
// A resource gets a pass only if its observation differs from the one that its last pass saw.
package sweep

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
	"github.com/setpoint/setpoint/services/worker/internal/ratelimit"
)

const (
	// slowTargetWait is how long a sweep waits for a target. The check of a slower target continues in the
	// background, so a target that hangs delays no other and occupies no slot.
	slowTargetWait = time.Second
	callTimeout    = 30 * time.Second
	// maxClaimAge is how long one claim may keep starting new rounds of its slice.
	maxClaimAge = 2 * time.Second
	// callChecks is the most resources that one call observes, because they share its deadline.
	callChecks = 500
)

// Sweeper runs sweeps and follows hints.
type Sweeper struct {
	State      workerv1.WorkServiceClient
	Providers  *providers.Pool
	RateLimits *ratelimit.Limiter
	Log        *slog.Logger
	Meter      *meter.Meter
	Window     *Window

	checks sync.WaitGroup
	// running maps the checkKey of each check in progress to its start time.
	running sync.Map
}

// checkKey identifies one target's part of a page.
type checkKey struct {
	slice, page string
	scope       providers.Scope
}

// Run checks a slice for as long as live returns true. Checks that continue in the background end with ctx.
//
// If the slice is due again by the time a round ends, Run checks it again. Releasing the claim would skip that
// round, and claiming again costs as much as a hundred checks.
func (s *Sweeper) Run(ctx context.Context, id string, turns *workerv1.Sweep, live func() bool) error {
	began := time.Now()
	interval := turns.GetInterval().AsDuration()
	next := turns.GetNextTurn().AsDuration()
	for {
		err := s.round(ctx, id, live)
		held := time.Since(began)
		if err != nil || interval <= 0 || held < next || held > maxClaimAge {
			return err
		}
		// Rounds that were missed meanwhile are skipped.
		next += (held - next).Truncate(interval) + interval
	}
}

func (s *Sweeper) round(ctx context.Context, id string, live func() bool) error {
	for token := ""; live() && ctx.Err() == nil; {
		reading, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := s.State.ReadSlice(reading, &workerv1.ReadSliceRequest{Id: id, PageToken: token})
		cancel()
		if err != nil {
			return fmt.Errorf("read %s: %w", id, err)
		}
		s.checkPage(ctx, id, token, page)
		token = page.GetNextPageToken()
		if token == "" {
			return ctx.Err()
		}
	}
	return fmt.Errorf("sweep %s: it was interrupted", id)
}

// Oldest returns how long the oldest check has been running. A check that continues after its sweep has ended does
// not show in the sweep lag.
func (s *Sweeper) Oldest() (age time.Duration) {
	for _, value := range s.running.Range {
		began, _ := value.(time.Time)
		age = max(age, time.Since(began))
	}
	return age
}

// Wait returns when the last check has ended.
func (s *Sweeper) Wait() { s.checks.Wait() }

func (s *Sweeper) checkPage(ctx context.Context, id, token string, page *workerv1.ReadSliceResponse) {
	groups := byScope(page.GetResources())
	ended := make(chan struct{}, len(groups))
	started := 0
	for scope, members := range groups {
		key := checkKey{id, token, scope}
		if _, stuck := s.running.LoadOrStore(key, time.Now()); stuck {
			continue
		}
		started++
		s.checks.Go(func() {
			for part := range slices.Chunk(members, callChecks) {
				done := s.Window.Enter(ctx, scope, len(part))
				err := s.check(ctx, part)
				done()
				if err != nil {
					s.Log.DebugContext(ctx, "a check for drift did not finish", "slice", id, "error", err)
					break
				}
			}
			s.running.Delete(key)
			ended <- struct{}{}
		})
	}
	var timeout <-chan time.Time
	// Pages with a single target are not timed out, and so follow each other at that target's pace. The exception is
	// the last page, unless it is under a rate limit.
	lastPage := page.GetNextPageToken() == ""
	if len(groups) > 1 || len(groups) == 1 && lastPage && page.GetResources()[0].GetRoute().GetRateLimit() == nil {
		timeout = time.After(slowTargetWait)
	}
	for range started {
		select {
		case <-ended:
		case <-timeout:
			return
		}
	}
}

func byScope(resources []*workerv1.Managed) map[providers.Scope][]*workerv1.Managed {
	groups := map[providers.Scope][]*workerv1.Managed{}
	var scope providers.Scope
	for i, m := range resources {
		if m.GetRoute() == nil && i > 0 {
			m.Route = resources[i-1].GetRoute()
		} else {
			scope = providers.ScopeOf(m.GetRoute())
		}
		groups[scope] = append(groups[scope], m)
	}
	return groups
}
