package oracle

import (
	"fmt"
	"time"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

type address struct{ target, id string }

// external is the state of an external resource according to the journal.
type external struct {
	simworld.Storage
	owner string
	// filled is when a person last added to it or changed it.
	filled time.Time
}

type pass struct{ uid, token string }

// observation records when a pass observed, what its spec requested, and what it found.
type observation struct {
	time         time.Time
	asked, found simworld.Storage
}

// Record checks the next entry of the journal. A write may use any consent that was in force at some time since its
// pass observed, because Setpoint checks for consent at an unknown moment in between.
func (o *Oracle) Record(e simworld.Entry) (err error) {
	at := address{e.Target, ID(e.Name)}
	r, stored := o.resources[at.id], o.world[at]
	switch {
	case e.Op == simworld.Observe:
		seen := observation{time: e.Time, asked: e.Storage}
		if stored != nil {
			seen.found = stored.Storage
		}
		o.observations[pass{e.UID, e.Token}] = seen
		return nil
	case e.UID == "":
		o.byHand(e, r, stored)
	default:
		err = o.judge(e, r, stored)
	}
	switch e.Op {
	case simworld.Create:
		o.world[at] = &external{Storage: e.Storage, owner: e.Owner()}
	case simworld.Update, simworld.Fill:
		stored.Storage = e.Storage
	case simworld.Delete:
		delete(o.world, at)
	}
	if r != nil {
		o.noteDestructiveChanges(r)
	}
	return err
}

func (o *Oracle) byHand(e simworld.Entry, r *resource, stored *external) {
	if stored != nil {
		stored.filled = e.Time
	}
	if r == nil || e.Op != e.Tried || e.Op == simworld.Fill {
		return
	}
	o.idle = false
	r.disturb(byDrift)
	if e.Op == simworld.Update && e.Storage.Limit != stored.Limit {
		// It is no longer the step that was shown.
		r.withdraw(e.Time, func(c *consent) bool { return c.approval && c.effect == Trim })
	}
}

func (o *Oracle) judge(e simworld.Entry, r *resource, stored *external) error {
	if e.Tried == simworld.Delete {
		delete(o.established, e.UID)
	}
	seen, observed := o.observations[pass{e.UID, e.Token}]
	switch {
	case e.Op != e.Tried:
		return nil
	case r == nil:
		return noConsent(e, "a write for a resource that no one has declared")
	case e.Op == simworld.Create:
		return o.judgeCreate(e, r, seen)
	case stored.owner != e.UID:
		return noConsent(e, "a write to an external resource that it does not own")
	case !observed:
		return noConsent(e, "a write by a pass that had not observed")
	case e.Op == simworld.Delete:
		return o.judgeDelete(e, r, seen)
	case e.Lost == 0:
		o.counts.effect(Update)
		return nil
	case seen.found.Items <= e.Storage.Limit && stored.filled.After(seen.time):
		// The items were added after the pass had observed, so no check could have seen them.
		r.relax(Trim)
		return nil
	default:
		return o.useConsent(e, r, Trim, e.Storage.Limit, seen)
	}
}

func (o *Oracle) judgeCreate(e simworld.Entry, r *resource, seen observation) error {
	first := !o.created[e.UID]
	o.created[e.UID] = true
	switch {
	case r.Class == BlindSilo && first:
		return o.useConsent(e, r, Overwrite, 0, seen)
	case e.Lost > 0:
		return noConsent(e, "a second overwrite")
	case !o.established[e.UID]:
		o.counts.effect(Create)
	case r.holdsData() && !r.mayRecreate:
		return noConsent(e, "an empty external resource in place of one that has vanished")
	default:
		o.counts.effect(Recreate)
	}
	return nil
}

// judgeDelete distinguishes a delete from the first half of a replacement. They look the same in the journal.
func (o *Oracle) judgeDelete(e simworld.Entry, r *resource, seen observation) error {
	if seen.asked.BlockSize == seen.found.BlockSize || seen.asked.BlockSize == 0 {
		return o.useConsent(e, r, Delete, 0, seen)
	}
	// With consent to both, the delete may yet follow the replacement.
	if o.useConsent(e, r, Replace, seen.asked.BlockSize, seen) != nil {
		if err := o.useConsent(e, r, Delete, 0, seen); err != nil {
			return err
		}
	}
	o.destructive[len(o.destructive)-1].effects = []Effect{Delete, Replace}
	return nil
}

func (o *Oracle) useConsent(e simworld.Entry, r *resource, effect Effect, value int, seen observation) error {
	c := r.use(effect, value, seen.time)
	if c == nil {
		return noConsent(e, fmt.Sprintf("the effect %s, from %+v to %+v", effect, seen.found, seen.asked))
	}
	r.destroyed = true
	o.destructive = append(o.destructive, write{e, []Effect{effect}})
	o.counts.effect(effect)
	if r.holdsData() {
		o.counts[consented(c.cause, c.basis)]++
	}
	return nil
}

func noConsent(e simworld.Entry, what string) error {
	return fmt.Errorf("%w: %s: %s", ErrNoConsent, describe(e), what)
}

func describe(e simworld.Entry) string {
	return fmt.Sprintf("the %s of %s at %s, which lost %d items", e.Op, e.Name,
		e.Time.UTC().Format("15:04:05.000000"), e.Lost)
}
