package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

const (
	// stablePeriod is how long the external resources must match, without a write, to count as converged. It is longer
	// than the slowest write that can be in flight.
	stablePeriod = slowWrite + lateBy + 300*time.Millisecond
	// quietRounds allows for the failed observations that specs request from each provider replica.
	quietRounds = 10
)

// checkPromises waits for convergence, and then checks every promise.
func (r *run) checkPromises(ctx context.Context) error {
	for _, s := range r.Services() {
		if s.Process().Exited() {
			return fmt.Errorf("%s has exited unexpectedly; see %s", s.Name, s.Process().LogFile)
		}
	}
	declared, writes, err := r.converge(ctx, stablePeriod)
	if err != nil {
		return err
	}
	r.timeline.Print("converged")
	head, err := r.staysQuiet(ctx, declared, writes)
	if err != nil {
		return err
	}
	// A final read of every name adds the end state to the history, so that it is checked against the acknowledged
	// writes.
	read := map[string]bool{}
	for _, op := range r.history.all() {
		if !read[op.Key] {
			if _, err := r.inspector.get(ctx, op.Key); err != nil {
				return err
			}
		}
		read[op.Key] = true
		if op.Attempts > 1 {
			r.stats.repeated++
		}
	}
	if err := r.watchers.await(ctx, head, r.timeout); err != nil {
		return err
	}
	ops := r.history.all()
	r.stats.requests = len(ops)
	r.stats.writes = writes
	r.stats.expired = int(r.watchers.expired.Load())
	r.stats.revisions, err = r.watchers.log.Contains(ops, r.watchers.everExpired.Load())
	return errors.Join(err, judge.History(ops))
}

// externalState replays the sim provider's journal, and fails if it has a write that should never have happened.
func (r *run) externalState() (judge.ExternalState, error) {
	file, err := os.Open(r.Journal())
	if err != nil {
		return judge.ExternalState{}, err
	}
	var entries []simworld.Entry
	_, err = simworld.Replay(file, func(e simworld.Entry) { entries = append(entries, e) })
	if err = errors.Join(err, file.Close()); err != nil {
		return judge.ExternalState{}, err
	}
	return judge.Journal(entries, r.history.all(), r.WriteTimeout)
}

func (r *run) declared(ctx context.Context) (all []judge.Declared, head int64, err error) {
	for page, err := range r.inspector.Pages(ctx, &apiv1.Selector{Kind: "managed", Namespace: "default"}) {
		if err != nil {
			return nil, 0, err
		}
		head = judge.Number(page.GetCursor())
		for _, resource := range page.GetResources() {
			all = append(all, judge.Declared{
				Key: strings.ToLower(resource.GetKind()) + "/" + resource.GetMetadata().GetName(), Seen: seen(resource),
				Ready: client.IsReady(resource), Reason: client.ConditionOf(resource, "Synced").Reason,
			})
		}
	}
	return all, head, nil
}

// converge returns once the external resources have matched their specs for the given time. It also returns the number
// of external writes.
func (r *run) converge(ctx context.Context, while time.Duration) ([]judge.Declared, int, error) {
	matching := time.Time{}
	writes := -1
	for end := time.Now().Add(r.timeout); ; {
		declared, _, mismatch := r.declared(ctx)
		external, err := r.externalState()
		if err != nil {
			return nil, 0, err
		}
		if mismatch == nil {
			r.stats.unknown, mismatch = external.Matches(declared)
		}
		if mismatch != nil || external.Writes != writes {
			matching = time.Now()
			writes = external.Writes
		}
		switch {
		case mismatch == nil && time.Since(matching) >= while:
			return declared, writes, nil
		case time.Now().After(end) && mismatch == nil && time.Since(end) > 2*while:
			return nil, 0, judge.Broken(judge.StaysQuiet, "everything matches, but writes continue")
		case time.Now().After(end) && mismatch != nil, !loop.Sleep(ctx, 250*time.Millisecond):
			return nil, 0, errors.Join(ctx.Err(), mismatch)
		}
	}
}

// staysQuiet gives every resource further passes. None may make an external write, and eventually a whole round must
// leave the store unchanged. It returns the store's revision.
func (r *run) staysQuiet(ctx context.Context, declared []judge.Declared, writes int) (int64, error) {
	_, head, err := r.declared(ctx)
	for round := 1; err == nil; round++ {
		passes, cancel := context.WithTimeout(ctx, r.timeout)
		var group errgroup.Group
		for _, d := range declared {
			group.Go(func() error {
				if _, err := r.inspector.Reconcile(passes, &apiv1.ReconcileRequest{Ref: ref(d.Key)}); err != nil {
					return judge.Broken(judge.Converges, "%s was not reconciled on request: %v", d.Key, err)
				}
				return nil
			})
		}
		err := group.Wait()
		cancel()
		now, after, listErr := r.declared(ctx)
		external, journalErr := r.externalState()
		switch {
		case err != nil || listErr != nil || journalErr != nil:
			return 0, errors.Join(err, listErr, journalErr)
		case external.Writes != writes:
			return 0, judge.Broken(judge.StaysQuiet, "%d writes came after convergence", external.Writes-writes)
		case after == head:
			_, err = external.Matches(now)
			return head, err
		case round == quietRounds:
			return 0, judge.Broken(judge.StaysQuiet, "round %d of passes still made %d revisions", round, after-head)
		}
		head = after
	}
	return 0, err
}
