package oracle

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Status is what Setpoint reports about a resource.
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

// Check returns an error if something still has to happen before a quiet point. Nothing may be paused or frozen.
func (o *Oracle) Check(s Snapshot) error {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if o.resources[id] == nil {
			return fmt.Errorf("%w: %s is listed, but nothing declares it", ErrNotDone, id)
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

// blocked reports whether the composite that r belongs to is correctly left unchanged. That is so when its Sync would
// drop a child without consent. It is also so when its delete has only the children's policies as consent, and their
// definition has changed since.
func (o *Oracle) blocked(s Snapshot, r *resource) bool {
	return o.anyWithin(r.root(), func(child *resource) bool {
		status := s[child.id]
		if c := child.bindingConsent(Delete); child.redefined && status.Unconfirmed && (c == nil || c.basis != withFlag) {
			return true
		}
		return status.Held == Delete && !status.Deleting && child.unwanted() && child.bindingConsent(Delete) == nil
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
		return fmt.Errorf("%w: it is gone, but its external resource remains", ErrNotDone)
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

// checkLingering allows a resource that should be gone to remain only while a delete is correctly held.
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

// checkHold checks that the step which r needs, if any, is held and has no binding consent.
func (r *resource) checkHold(status Status, needed Effect) error {
	switch c := r.bindingConsent(needed); {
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

// Quiet records a quiet point: Check has passed, and a further pass over each resource changed nothing. Every edit has
// then propagated, and any consent for which no write was needed has expired.
func (o *Oracle) Quiet(s Snapshot, now time.Time) {
	all := o.all()
	blocked := map[*resource]bool{}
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
		r.overMaxDeletes = status.Deleting
		for _, c := range r.consents {
			c.binding = c.binding && !c.mayShareSync(r.root()) && (c.approval || !blocked[r])
		}
		if !blocked[r] && (!listed || !r.unwanted()) {
			r.keepLatest(listed, stored, now)
		}
		r.held = status.Held
		r.changed = false
		r.destroyed = false
		r.editedWithoutFlag = false
		o.noteDestructiveChanges(r)
	}
	for _, r := range all {
		if !blocked[r] {
			r.edits = nil
		}
		if _, listed := s[r.root().id]; !listed {
			delete(o.resources, r.id)
		}
	}
	o.idle = true
}

// keepLatest forgets all but the latest change that was requested for r.
func (r *resource) keepLatest(listed bool, stored *external, now time.Time) {
	r.drop = nil
	r.policies = []string{r.Policy}
	r.mayRecreate = r.Recreate
	r.withdraw(now, func(c *consent) bool { return c.effect == Delete || !listed })
	for _, f := range r.fields() {
		latest := f.latest()
		f.changes = []*change{latest}
		latest.arrived = true
		latest.mayBeHeld = false
		matches := stored != nil && latest.Number == map[Effect]int{Trim: stored.Limit, Replace: stored.BlockSize}[f.effect]
		if matches {
			latest.done, latest.disturbedBy = true, ""
		}
		r.withdraw(now, func(c *consent) bool {
			return c.effect == f.effect && (matches || !slices.Contains(c.values, latest.Number))
		})
	}
}

// noteShared marks the changes that Setpoint cannot attribute to a single request.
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
