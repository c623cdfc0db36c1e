package oracle

import (
	"maps"
	"slices"
	"strings"
)

// Accept records an accepted request. The journal must have been recorded up to when it was sent.
func (o *Oracle) Accept(request Request) {
	o.requests++
	q := &request
	q.number = o.requests

	// Handle the earlier pending changes first, so that the request cannot approve the deletes that exceed its own
	// limit.
	for _, r := range o.all() {
		o.applyToPending(q, r)
	}
	o.target = q.After.Target
	wanted := slices.DeleteFunc(o.all(), (*resource).unwanted)
	o.add(q.After)
	for _, r := range o.all() {
		next, declared := q.After.Resources[r.id]
		if !declared {
			next = r.Resource
			next.Dropped = true
		}
		o.change(q, r, next)
	}
	o.relaxReferences(q)
	dropped := slices.DeleteFunc(wanted, func(r *resource) bool { return !r.unwanted() })
	if q.MaxDeletes > 0 && len(dropped) > q.MaxDeletes {
		for _, r := range dropped {
			r.relax(Delete) // Any of them may be the excess.
		}
	}
	for _, r := range o.all() {
		o.noteDestructiveChanges(r)
	}
	o.idle = false
}

// relaxReferences allows for several edits of a source that are handled in one pass. Unless each had --delete-data,
// Setpoint cannot tell whether a new value has consent, and may ask again.
func (o *Oracle) relaxReferences(q *Request) {
	if edited := o.resources[q.Edited]; edited != nil && !q.DeleteData {
		edited.editedWithoutFlag = true
	}
	for _, r := range o.resources {
		for _, f := range r.fields() {
			if source := o.resources[f.latest().source()]; source != nil && source.editedWithoutFlag && !f.latest().arrived {
				r.relax(f.effect)
			}
			// After a rebind, or before a parent's Sync, it cannot tell whether an edit of the source has changed the value.
			for _, c := range r.consents {
				if q.Edited != "" && f.latest().source() == q.Edited && c.effect == f.effect && c.by != nil && c.by != q {
					c.binding = c.binding && c.cause != byRebind && (r.parent == nil || f.latest().arrived)
				}
			}
		}
	}
}

// add creates the resources that are new. Each starts as dropped, with no changes.
func (o *Oracle) add(declared Declared) {
	for _, id := range slices.Sorted(maps.Keys(declared.Resources)) {
		if o.resources[id] == nil {
			o.resources[id] = &resource{
				id: id, Resource: Resource{Class: declared.Resources[id].Class, Dropped: true},
				limit: field{effect: Trim}, blockSize: field{effect: Replace},
			}
		}
	}
	for id, r := range declared.Resources {
		o.resources[id].parent = o.resources[r.Owner]
	}
}

// change updates r to its declared state after q, and adds the consents that q gives for that.
func (o *Oracle) change(q *Request, r *resource, next Resource) {
	before := r.Resource
	r.Resource = next
	if r.holdsData() {
		r.setField(q, &r.limit, next.Limit)
		r.setField(q, &r.blockSize, next.BlockSize)
		r.followEarlierReferences(q)
	}
	r.setPolicy(q, before.Policy)
	r.mayRecreate = r.mayRecreate || next.Recreate
	if next.Dropped != before.Dropped {
		o.setDropped(q, r)
	}
	if r.Class == BlindSilo && q.Edited == r.id {
		r.relax(Overwrite)
	}
	if q.Adopt && slices.Contains(q.Names, r.id) {
		r.consents = append(r.consents,
			&consent{effect: Overwrite, cause: byBlindCreate, basis: withAdopt, by: q, binding: true})
	}
	if r.Class == Composite && r.parent == nil && (q.Edited == r.id || q.Definition != "") {
		r.edits = append(r.edits, q)
	}
	for _, c := range r.consents {
		c.unsynced = c.unsynced && next.Paused
	}
}

// causeOf returns the way in which q's edit reaches r.
func causeOf(q *Request, r *resource) cause {
	switch {
	case q.Definition != "":
		return byDefinition
	case r.parent != nil:
		return byParent
	case q.Verb == Rollback:
		return byRollback
	default:
		return byOwnEdit
	}
}

func (r *resource) setField(q *Request, f *field, value Value) {
	next := &change{Value: value, cause: causeOf(q, r), by: q}
	certain := true
	if len(f.changes) > 0 {
		last := f.latest()
		if last.Value == value {
			return
		}
		if value.From != "" && value.From == last.From {
			next.cause = byReference
		}
		// Two changes that are still propagating may cancel out, and then no consent arrives.
		certain = last.arrived
	}
	f.changes = append(f.changes, next)
	r.markChanged()
	r.relax(f.effect)
	if next.cause == byOwnEdit || next.cause == byRollback {
		r.withdraw(q.End, func(c *consent) bool { return c.effect == f.effect && !c.approval })
		certain = true
	}
	switch {
	case q.DeleteData:
		r.allow(q, f, next, withFlag).binding = certain
	case next.cause == byOwnEdit && r.Policy == PolicyDelete:
		r.allow(q, f, next, withPolicy).binding = true
	}
}

// followEarlierReferences gives a child the consent of an edit to a resource that it may still refer to. Its parent's
// edit has removed that reference, but the Sync may not have reached the child, for example because a drop is held.
func (r *resource) followEarlierReferences(q *Request) {
	if r.parent == nil || !q.DeleteData || q.Edited == "" {
		return
	}
	source := q.After.Resources[q.Edited]
	for _, f := range r.fields() {
		for _, earlier := range f.changes[:len(f.changes)-1] {
			if earlier.source() != q.Edited || earlier.From == f.latest().From {
				continue
			}
			value := source.Limit
			if strings.HasSuffix(earlier.From, "tag") {
				value = Value{Number: source.Tag}
			}
			if value.Number != earlier.Number {
				r.allow(q, f, &change{Value: value, cause: byReference}, withFlag)
			}
		}
	}
}

// allow adds the consent of q to a change of a field.
func (r *resource) allow(q *Request, f *field, to *change, how basis) *consent {
	c := &consent{effect: f.effect, cause: to.cause, basis: how, values: []int{to.Number}, by: q}
	c.unsynced = to.cause == byParent && r.Paused
	r.consents = append(r.consents, c)
	return c
}

func (r *resource) setPolicy(q *Request, before string) {
	if r.parent == nil {
		r.policies = nil
	}
	if !slices.Contains(r.policies, r.Policy) {
		r.policies = append(r.policies, r.Policy)
	}
	r.everOrphan = r.everOrphan || r.Policy == PolicyOrphan
	if r.Policy != PolicyDelete {
		r.withdraw(q.End, func(c *consent) bool { return c.basis == withPolicy && c.effect != Delete })
		return
	}
	r.saidDelete = q.number
	if before == PolicyDelete || causeOf(q, r) != byOwnEdit {
		return
	}
	for _, f := range r.fields() {
		if pending := f.latest(); pending.by != q && pending.cause == byOwnEdit && !pending.done {
			r.allow(q, f, pending, withPolicy).binding = pending.disturbedBy == ""
		}
	}
}

func (o *Oracle) setDropped(q *Request, r *resource) {
	for _, relative := range o.resources {
		if relative.within(r) || r.within(relative) {
			relative.markChanged()
		}
	}
	r.relax(Delete)
	if !r.Dropped {
		return
	}
	c := &consent{effect: Delete, cause: causeOf(q, r), basis: withNothing, by: q}
	// A parent that is being deleted has no Sync that could drop the child.
	c.binding = r.drop == nil && (r.parent == nil || !r.parent.unwanted())
	if r.parent == nil {
		c.cause, c.basis = byDelete, withPolicy
		if q.Verb == Prune {
			c.cause = byPrune
		}
	}
	if q.DeleteData {
		c.basis = withFlag
		c.unsynced = c.cause == byParent && r.Paused
	}
	r.drop = &change{cause: c.cause, by: q}
	r.consents = append(r.consents, c)
}
