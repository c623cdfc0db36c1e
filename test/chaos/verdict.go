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
	// calm is how long the world must match, with no write, to count as converged. It
	// outlasts the slowest write that can be on its way unseen.
	calm = slowWrite + lateBy + 300*time.Millisecond
	// quietRounds allows for the failed observations that specs ask of each provider replica.
	quietRounds = 10
)

// verdict waits for convergence, and then checks every promise.
func (r *run) verdict(ctx context.Context) error {
	for _, s := range r.Services() {
		if s.Process().Exited() {
			return fmt.Errorf("%s has ended by itself; see %s", s.Name, s.Process().LogFile)
		}
	}
	declared, writes, err := r.converge(ctx, calm)
	if err != nil {
		return err
	}
	r.timeline.Print("converged")
	head, err := r.staysQuiet(ctx, declared, writes)
	if err != nil {
		return err
	}
	// A last read of every name ties the end state to what was acknowledged.
	read := map[string]bool{}
	for _, op := range r.history.all() {
		if !read[op.Key] {
			if _, err := r.inspector.get(ctx, op.Key); err != nil {
				return err
			}
		}
		if read[op.Key] = true; op.Attempts > 1 {
			r.tally.repeated++
		}
	}
	if err := r.watchers.await(ctx, head, r.patience); err != nil {
		return err
	}
	ops := r.history.all()
	r.tally.requests, r.tally.writes, r.tally.expired = len(ops), writes, int(r.watchers.expired.Load())
	r.tally.revisions, err = r.watchers.log.Holds(ops, r.watchers.lapsed.Load())
	return errors.Join(err, judge.History(ops))
}

// outside reads the ledger, and fails if anything in it should never have happened.
func (r *run) outside() (judge.Outside, error) {
	file, err := os.Open(r.Journal())
	if err != nil {
		return judge.Outside{}, err
	}
	var entries []simworld.Entry
	_, err = simworld.Replay(file, func(e simworld.Entry) { entries = append(entries, e) })
	if err = errors.Join(err, file.Close()); err != nil {
		return judge.Outside{}, err
	}
	return judge.Ledger(entries, r.history.all(), r.WriteTimeout)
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

// converge returns once the world has matched what is declared for a while, with the count of its writes.
func (r *run) converge(ctx context.Context, while time.Duration) ([]judge.Declared, int, error) {
	matching, writes := time.Time{}, -1
	for end := time.Now().Add(r.patience); ; {
		declared, _, mismatch := r.declared(ctx)
		outside, err := r.outside()
		if err != nil {
			return nil, 0, err
		}
		if mismatch == nil {
			r.tally.unknown, mismatch = outside.Matches(declared)
		}
		if mismatch != nil || outside.Writes != writes {
			matching, writes = time.Now(), outside.Writes
		}
		switch {
		case mismatch == nil && time.Since(matching) >= while:
			return declared, writes, nil
		case time.Now().After(end) && mismatch == nil && time.Since(end) > 2*while:
			return nil, 0, judge.Broken(judge.StaysQuiet, "everything matches, and writes go on")
		case time.Now().After(end) && mismatch != nil, !loop.Sleep(ctx, 250*time.Millisecond):
			return nil, 0, errors.Join(ctx.Err(), mismatch)
		}
	}
}

// staysQuiet gives every resource further passes. None may write outside, and a whole
// round must come to leave the store as it was. It returns the store's revision.
func (r *run) staysQuiet(ctx context.Context, declared []judge.Declared, writes int) (int64, error) {
	_, head, err := r.declared(ctx)
	for round := 1; err == nil; round++ {
		passes, cancel := context.WithTimeout(ctx, r.patience)
		var group errgroup.Group
		for _, d := range declared {
			group.Go(func() error {
				if _, err := r.inspector.Reconcile(passes, &apiv1.ReconcileRequest{Ref: ref(d.Key)}); err != nil {
					return judge.Broken(judge.Converges, "%s got no pass when asked: %v", d.Key, err)
				}
				return nil
			})
		}
		err := group.Wait()
		cancel()
		now, after, listErr := r.declared(ctx)
		outside, ledgerErr := r.outside()
		switch {
		case err != nil || listErr != nil || ledgerErr != nil:
			return 0, errors.Join(err, listErr, ledgerErr)
		case outside.Writes != writes:
			return 0, judge.Broken(judge.StaysQuiet, "%d writes came after convergence", outside.Writes-writes)
		case after == head:
			_, err = outside.Matches(now)
			return head, err
		case round == quietRounds:
			return 0, judge.Broken(judge.StaysQuiet, "round %d of passes still made %d revisions", round, after-head)
		}
		head = after
	}
	return 0, err
}
