package oracle

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Status is Setpoint's own word on a resource.
type Status struct {
	UID string
	// Reason is that of Synced.
	Reason   string
	Deleting bool
	// Unconfirmed says that its delete waits, because its children may have outdated policies.
	Unconfirmed bool
	// Held is the effect of the step that is held, if any.
	Held Effect
}

// Snapshot has, by ID, the resources that Setpoint lists.
type Snapshot map[string]Status

// Check says what is still to happen before things can be quiet. Nothing may be paused or frozen.
func (o *Oracle) Check(s Snapshot) error {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if o.resources[id] == nil {
			return fmt.Errorf("%w: %s is listed, and nothing gives it", ErrNotDone, id)
		}
	}
	for _, r := range o.all() {
		if o.blocked(s, r) {
			continue
		}
		if err := o.check(s, r); err != nil {
			return fmt.Errorf("%w; %s says %+v", err, r.id, s[r.id])
		}
	}
	return nil
}

// blocked says that a Sync in r's family rightly changes no child, since it would drop one. So does
// a delete that has only the children's policies for consent, once their definition has changed.
func (o *Oracle) blocked(s Snapshot, r *resource) bool {
	return o.anyWithin(r.root(), func(child *resource) bool {
		status := s[child.id]
		if c := child.dueConsent(Delete); child.redefined && status.Unconfirmed && (c == nil || c.basis != withFlag) {
			return true
		}
		return status.Held == Delete && !status.Deleting && child.unwanted() && child.dueConsent(Delete) == nil
	})
}

func (o *Oracle) anyWithin(ancestor *resource, matches func(*resource) bool) bool {
	for _, r := range o.resources {
		if r.within(ancestor) && matches(r) {
			return true
		}
	}
	return false
}

func (o *Oracle) check(s Snapshot, r *resource) error {
	status, listed := s[r.id]
	stored := o.world[address{o.target, r.id}]
	isHeld := func(r *resource) bool { return s[r.id].Held != "" }
	switch {
	case status.Reason == "AwaitingApproval" && !o.anyWithin(r, isHeld):
		return fmt.Errorf("%w: nothing is held at or below it", ErrStaleHold)
	case r.unwanted() && listed:
		return o.checkLingering(s, r)
	case r.unwanted() && stored != nil && stored.owner != "" && !r.everOrphan:
		return fmt.Errorf("%w: it has gone and left its external resource", ErrNotDone)
	case r.unwanted():
		return nil
	case !listed, status.Deleting:
		return fmt.Errorf("%w: it should exist", ErrNotDone)
	case r.Class == Composite:
		return r.checkHold(status, "")
	case r.Class == BlindSilo && !o.created[status.UID]:
		return r.checkHold(status, Overwrite)
	case stored == nil && status.Reason == "Missing" && o.created[status.UID] && r.holdsData() && !r.Recreate:
		return r.checkHold(status, "")
	case stored == nil:
		return fmt.Errorf("%w: it has no external resource", ErrNotDone)
	case stored.owner != status.UID && status.Reason == "AlreadyExists" && r.everOrphan:
		return r.checkHold(status, "")
	case stored.owner != status.UID:
		return fmt.Errorf("%w: its external resource is another's", ErrNotDone)
	case !r.holdsData():
		return r.checkHold(status, "")
	default:
		return r.checkFields(status, stored)
	}
}

// checkLingering allows a resource that should go to stay only for a delete that is rightly held.
func (o *Oracle) checkLingering(s Snapshot, r *resource) error {
	if s[r.id].Held != "" {
		return r.checkHold(s[r.id], Delete)
	}
	if !o.anyWithin(r.root(), func(relative *resource) bool { return s[relative.id].Held == Delete }) {
		return fmt.Errorf("%w: it should have gone", ErrNotDone)
	}
	return nil
}

func (r *resource) checkFields(status Status, stored *external) error {
	switch {
	case stored.BlockSize != r.BlockSize.Number && r.Policy == PolicyOrphan:
		return nil // The old one must stay, and the new one needs its name.
	case stored.BlockSize != r.BlockSize.Number:
		return r.checkHold(status, Replace)
	case stored.Items > r.Limit.Number:
		return r.checkHold(status, Trim)
	case stored.Limit != r.Limit.Number, stored.Tag != r.Tag:
		return fmt.Errorf("%w: a harmless update of %+v", ErrNotDone, stored.Storage)
	default:
		return r.checkHold(status, "")
	}
}

// checkHold demands that the step which r needs, if any, is held and has no consent that is due.
func (r *resource) checkHold(status Status, needed Effect) error {
	switch c := r.dueConsent(needed); {
	case c != nil:
		return fmt.Errorf("%w: the effect %s of %s has %s", ErrNotDone, needed, c.cause, c.basis)
	case status.Held == "" && needed != "":
		return fmt.Errorf("%w: the effect %s is neither carried out nor held", ErrNotDone, needed)
	case status.Held != needed:
		return fmt.Errorf("%w: it needs the effect %q", ErrStaleHold, needed)
	default:
		return nil
	}
}

// Quiet takes note that Check has passed, and that a further pass over each resource changed
// nothing. Every edit has then arrived, and a consent to what needs no write has lapsed.
func (o *Oracle) Quiet(s Snapshot, now time.Time) {
	all, blocked := o.all(), map[*resource]bool{}
	for _, r := range all {
		blocked[r] = o.blocked(s, r)
	}
	for _, r := range all {
		status, listed := s[r.id]
		stored := o.world[address{o.target, r.id}]
		if listed && stored != nil && stored.owner == status.UID {
			o.established[status.UID] = true
		}
		o.countHold(r, status)
		r.noteShared()
		r.pastLimit = status.Deleting
		for _, c := range r.consents {
			c.due = c.due && !c.overtaken(r.root()) && (c.approval || !blocked[r])
		}
		if !blocked[r] && (!listed || !r.unwanted()) {
			r.arrive(listed, stored, now)
		}
		r.held, r.stirred, r.destroyed, r.editedPlainly = status.Held, false, false, false
		o.expose(r)
	}
	for _, r := range all {
		if !blocked[r] {
			r.edits = nil
		}
		if _, listed := s[r.root().id]; !listed {
			delete(o.resources, r.id)
		}
	}
	o.calm = true
}

// arrive forgets all but the latest of what was asked of r.
func (r *resource) arrive(listed bool, stored *external, now time.Time) {
	r.drop, r.policies, r.mayRecreate = nil, []string{r.Policy}, r.Recreate
	r.withdraw(now, func(c *consent) bool { return c.effect == Delete || !listed })
	for _, f := range r.fields() {
		latest := f.latest()
		f.changes, latest.arrived, latest.mayBeHeld = []*change{latest}, true, false
		matches := stored != nil && latest.Number == map[Effect]int{Trim: stored.Limit, Replace: stored.BlockSize}[f.effect]
		if matches {
			latest.done, latest.disturbedBy = true, ""
		}
		r.withdraw(now, func(c *consent) bool {
			return c.effect == f.effect && (matches || !slices.Contains(c.values, latest.Number))
		})
	}
}

// noteShared marks the changes of which Setpoint cannot tell which request caused them.
func (r *resource) noteShared() {
	if !r.mixedEdits() {
		return
	}
	if r.drop != nil {
		r.drop.shared = true
	}
	for _, f := range r.fields() {
		f.latest().shared = f.latest().shared || !f.latest().arrived
	}
}
