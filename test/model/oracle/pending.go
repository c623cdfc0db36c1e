package oracle

import (
	"slices"
)

// applyToPending applies a request to the changes that were already pending when it was made.
func (o *Oracle) applyToPending(q *Request, r *resource) {
	named := slices.ContainsFunc(r.selfAndAncestors(), func(a *resource) bool { return slices.Contains(q.Names, a.id) })
	// The approval of a drop is for the parent as it was. After an edit, Setpoint may ask again.
	dropEdited := r.parent != nil && r.unwanted() && (q.Edited == r.root().id || q.Definition != "")
	if dropEdited {
		for _, c := range r.consents {
			c.binding = c.binding && !c.approval
		}
	}
	switch {
	case q.Verb == Rebind:
		if named {
			r.rebind(q)
		}
	case q.Verb == Remove:
	case q.DeleteData && q.Definition != "":
		o.approvePending(q, r, func(c *change) bool { return c.by.Definition == q.Definition && !c.done })
	case q.DeleteData && named:
		o.approvePending(q, r, func(*change) bool { return true })
	case q.Edited == r.root().id:
		for _, c := range r.consents {
			if c.unsynced && c.effect == Delete {
				c.basis = withNothing
			}
		}
		r.withdraw(q.End, func(c *consent) bool { return c.unsynced && c.effect != Delete })
	}
	r.changed = r.changed || dropEdited
	// Its limit applies to all that the next Sync drops.
	if q.MaxDeletes > 0 && (named || q.Definition != "") && r.held != Delete && r.parent != nil {
		r.relax(Delete)
	}
	r.redefined = r.redefined || q.Definition != "" && r.Class == Composite && r.unwanted()
	if q.After.Target != o.target {
		r.relax(Overwrite)
	}
}

// approvePending applies --delete-data to steps that may be held, and to those that the next Sync may cause.
func (o *Oracle) approvePending(q *Request, r *resource, applies func(*change) bool) {
	for _, f := range r.fields() {
		for _, c := range f.changes {
			if applies(c) && !c.arrived && (c.cause == byParent || c.cause == byDefinition) {
				r.allow(q, f, c, withFlag)
			}
		}
		if c := r.approval(f.effect, withFlag, applies); len(c.values) > 0 {
			// A definition approves only what it caused, and drift may have added to that.
			c.binding = c.binding && o.idle && r.held == f.effect &&
				(q.Definition == "" || f.latest().disturbedBy == "" && !f.latest().shared) && q.mustApprove(f.latest())
			r.consents = append(r.consents, c)
		}
	}
	if r.drop != nil && applies(r.drop) {
		c := r.approval(Delete, withFlag, applies)
		c.binding = c.binding && o.idle && r.held == Delete && !r.overMaxDeletes &&
			(q.Definition == "" || !r.drop.shared) && q.mustApprove(r.drop)
		r.consents = append(r.consents, c)
	}
}

// mustApprove reports whether the --delete-data of q has to approve a held change. A request that edits a resource
// approves only what earlier edits of that resource alone have caused.
func (q *Request) mustApprove(c *change) bool {
	if q.Edited == "" || q.Definition != "" {
		return true
	}
	return c.by.Edited == q.Edited && c.by.Definition == "" && c.cause != byReference && c.disturbedBy == "" && !c.shared
}

// approval returns a consent to whichever step with an effect may be held now.
func (r *resource) approval(effect Effect, how basis, applies func(*change) bool) *consent {
	approval := &consent{effect: effect, cause: byHold, basis: how, approval: true, binding: !r.changed}
	if f := r.fieldOf(effect); f != nil {
		for _, c := range f.changes {
			if c.mayBeHeld && applies(c) {
				approval.values = append(approval.values, c.Number)
			}
		}
		approval.binding = approval.binding && len(r.limit.changes) == 1 && len(r.blockSize.changes) == 1
	}
	return approval
}

// rebind withdraws the consents that were given for the former target. Those that are still propagating to a child, or
// through a reference, can survive it.
func (r *resource) rebind(q *Request) {
	r.disturb(byRebind)
	r.relax(Overwrite)
	for _, a := range r.selfAndAncestors() {
		a.relax(Delete)
	}
	r.withdraw(q.End, func(c *consent) bool {
		own := c.cause == byOwnEdit || c.cause == byRollback || c.cause == byRebind
		return c.effect != Delete && (own || c.approval)
	})
	if !q.DeleteData {
		r.withdraw(q.End, func(c *consent) bool { return c.approval && c.basis == withApprove })
		for _, c := range r.consents {
			if c.effect == Delete && r.parent == nil && !c.approval {
				c.basis = withPolicy
			}
		}
		return
	}
	for _, f := range r.fields() {
		for _, pending := range f.changes {
			c := r.allow(q, f, pending, withFlag)
			c.cause = byRebind
			c.unsynced = false
			c.binding = len(f.changes) == 1
		}
	}
}

// noteDestructiveChanges marks the changes that a pass over r could find destructive now.
func (o *Oracle) noteDestructiveChanges(r *resource) {
	stored := o.world[address{o.target, r.id}]
	if !r.holdsData() || r.Paused {
		return
	}
	for _, c := range r.limit.changes {
		c.mayBeHeld = c.mayBeHeld || stored != nil && c.Number < stored.Items
	}
	for _, c := range r.blockSize.changes {
		// While several changes are propagating, the silo may be created with any one of them.
		c.mayBeHeld = c.mayBeHeld || len(r.blockSize.changes) > 1 || stored != nil && c.Number != stored.BlockSize
	}
}

// Shown is a held step as someone saw it.
type Shown struct {
	resource *resource
	approval *consent
}

// Show records that a step was listed as held. The journal must have been recorded up to the time of that response.
func (o *Oracle) Show(id string, effect Effect) Shown {
	r := o.resources[id]
	if r == nil {
		return Shown{}
	}
	return Shown{r, r.approval(effect, withApprove, func(*change) bool { return true })}
}

// Approve records that the approval of a step was accepted. There must be no quiet point between Show and Approve.
func (o *Oracle) Approve(step Shown) {
	o.idle = false
	if r := step.resource; r != nil {
		approval := *step.approval
		approval.binding = approval.binding && !r.changed
		r.consents = append(r.consents, &approval)
	}
}
