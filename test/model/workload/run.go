// Package workload makes random requests on resources that hold data, changes their external resources by hand, and
// has an oracle check what Setpoint does.
//
// A Run has a namespace, two KindDefinitions and targets of its own, so many can share one Setpoint.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/model/oracle"
)

// Env is an installation with the providers sim and compose, and the simulated external system that sim writes to.
type Env struct {
	Client *client.Client
	World  simworld.Doer
	// Journal is the file in which that system records every call.
	Journal string
	// Retry, if set, repeats a call until it is answered.
	Retry func(ctx context.Context, attempt func(context.Context) error) error
	// Timeout is how long it may take to reach a quiet point. Latency is how long a write takes.
	Timeout, Latency time.Duration
	// Log is told each step.
	Log func(format string, args ...any)
}

// Run is one seed's sequence. It is for one goroutine.
type Run struct {
	Env
	seed   uint64
	random *rand.Rand
	oracle *oracle.Oracle

	namespace string
	// rebinds counts the targets that have been left behind, and serial gives numbers that never recur.
	rebinds, serial int
	documents       []*document
	// focus is what most steps of an episode are about.
	focus  *document
	frozen bool
	// last is what Setpoint said at the last quiet point.
	last oracle.Snapshot
	// vanished has, by ID, the external resources that can be restored.
	vanished map[string]simworld.Resource
	// read is how many bytes of the journal the oracle has been given. writes counts Setpoint's writes in them.
	read   int64
	writes int
}

// Start declares the first resources, and returns once they exist.
func Start(ctx context.Context, env Env, seed uint64) (*Run, error) {
	r := &Run{
		Env: env, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), oracle: oracle.New(),
		namespace: fmt.Sprint("seed-", seed), vanished: map[string]simworld.Resource{},
	}
	if err := r.pointAtTarget(ctx); err != nil {
		return r, err
	}
	for _, role := range []role{ownSource, sharedSource, rackDefinition, depotDefinition} {
		if err := r.create(ctx, role); err != nil {
			return r, err
		}
	}
	return r, r.take(ctx, (*Run).replenish, (*Run).Settle, (*Run).fill)
}

// Episode takes a few overlapping steps, and then waits for a quiet point.
func (r *Run) Episode(ctx context.Context, number int) error {
	// Timing affects how many random numbers an episode draws. A new generator keeps that from affecting the next
	// episode.
	r.random = rand.New(rand.NewPCG(r.seed, uint64(number)+1))
	r.Log("episode %d", number)
	r.focus = nil
	steps := []step{(*Run).restore, (*Run).fill}
	if r.chance(35) {
		steps = append(steps, oneOf(r, (*Run).approve, (*Run).approve, (*Run).applyAgain, (*Run).undoHeld))
	}
	if r.chance(45) {
		steps = append(steps, oneOf(r, (*Run).pause, (*Run).pause, (*Run).freeze))
	}
	if r.chance(60) {
		steps = append(steps, targetedSteps()[(r.seed+uint64(number))%uint64(len(targetedSteps()))])
	}
	for range oneOf(r, 0, 1, 1, 2, 2, 3, 4, 6) {
		steps = append(steps, (*Run).Step)
		if r.chance(25) {
			steps = append(steps, (*Run).drain)
		}
	}
	if r.chance(10) {
		steps = append(steps, (*Run).rebind)
	}
	return r.take(ctx, append(steps, (*Run).replenish, (*Run).Settle)...)
}

type step func(*Run, context.Context) error

func (r *Run) take(ctx context.Context, steps ...step) error {
	for _, take := range steps {
		if err := take(r, ctx); err != nil {
			return err
		}
	}
	return nil
}

// Step makes one random request or change by hand, and waits for nothing to follow.
func (r *Run) Step(ctx context.Context) error {
	switch {
	case r.focus == nil || r.chance(15):
		r.focus = r.pick(anyDocument)
	case r.chance(35):
		r.focus = r.pick(r.focus.interactsWith)
	}
	roll := r.random.IntN(100)
	for _, choice := range []struct {
		percent int
		take    step
	}{
		{40, (*Run).edit}, {10, (*Run).rollBack}, {5, (*Run).undo}, {4, (*Run).applyAgain}, {6, (*Run).approve},
		{5, (*Run).delete}, {5, (*Run).prune}, {3, (*Run).move}, {2, (*Run).replenish},
		{2, (*Run).pause}, {2, (*Run).resume}, {1, (*Run).freeze}, {2, (*Run).unfreeze},
		{7, (*Run).drift}, {3, (*Run).vanish},
	} {
		roll -= choice.percent
		if roll < 0 {
			return choice.take(r, ctx)
		}
	}
	return r.fill(ctx)
}

// ApproveAll approves whatever is held, and waits for that to happen.
func (r *Run) ApproveAll(ctx context.Context) error {
	if err := r.approveSome(ctx, 100); err != nil {
		return err
	}
	return r.Settle(ctx)
}

// Audit judges the rest of the journal, and checks the audit log against all of it.
func (r *Run) Audit(ctx context.Context) error {
	if err := r.readJournal(); err != nil {
		return err
	}
	var log []oracle.AuditEntry
	request := &apiv1.ListAuditRequest{Ref: &apiv1.ResourceRef{Namespace: r.namespace}}
	for more := true; more; {
		page, err := call(ctx, r, r.Client.ListAudit, request)
		if err != nil {
			return err
		}
		for _, e := range page.GetEntries() {
			log = append(log, oracle.AuditEntry{UID: e.GetResource().GetUid(), Action: e.GetAction(), Actor: e.GetActor()})
		}
		request.Cursor = page.GetCursor()
		more = page.GetMore()
	}
	return r.oracle.Audited(log)
}

// Counts says what the run has reached.
func (r *Run) Counts() oracle.Counts { return r.oracle.Counts() }

func (r *Run) chance(percent int) bool { return r.random.IntN(100) < percent }

func oneOf[T any](r *Run, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *Run) next() int {
	r.serial++
	return r.serial
}
