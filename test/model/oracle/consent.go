package oracle

import (
	"slices"
	"time"
)

// cause is what led to a step.
type cause string

const (
	byDelete     cause = "a delete"
	byPrune      cause = "a prune"
	byOwnEdit    cause = "its own edit"
	byRollback   cause = "a rollback"
	byParent     cause = "a parent's edit"
	byDefinition cause = "a definition's edit"
	byReference  cause = "a changed reference"
	byDrift      cause = "drift"
	byRebind     cause = "a rebind"
	// These two are causes only of holds.
	byMaxDeletes  cause = "--max-deletes"
	byBlindCreate cause = "a create that cannot look"
	// byHold is the cause of a consent that was given after the step was held.
	byHold cause = "a hold"
)

// basis is the form that a consent took.
type basis string

const (
	withFlag    basis = "--delete-data"
	withPolicy  basis = "deletionPolicy: Delete"
	withApprove basis = "approve"
	withAdopt   basis = "--adopt"
	// withNothing is enough to delete what is not protected.
	withNothing basis = "no consent"
)

// consent allows one effect on a resource. A consent to a delete also covers each descendant once.
type consent struct {
	effect Effect
	cause  cause
	basis  basis
	// values has the values that the field may be set to, for a trim or a replacement.
	values []int
	// by is the request that caused the step. It is nil in an approval.
	by *Request
	// approval says that the consent is for a step exactly as it was held.
	approval bool
	// unsynced says that it was given to a parent which has been paused ever since.
	unsynced bool
	// until is when the consent ended, or zero.
	until time.Time
	// binding says that the consent is certainly in force, so Setpoint must act on it.
	binding bool
	usedOn  []*resource
}

// covers reports whether c allows an effect on r, for a pass that observed r at the given time.
func (c *consent) covers(r *resource, effect Effect, value int, at time.Time) bool {
	switch {
	case c.effect != effect, slices.Contains(c.usedOn, r), !c.until.IsZero() && c.until.Before(at):
		return false
	case effect == Overwrite:
		return true
	case effect != Delete:
		return slices.Contains(c.values, value)
	case c.limited() && c.by.deletes >= c.by.MaxDeletes:
		return false
	case !r.holdsData():
		return true
	case c.basis == withPolicy:
		return r.saidDelete >= c.by.number && slices.Contains(r.policies, PolicyDelete)
	default:
		return c.basis != withNothing && slices.ContainsFunc(r.policies, func(p string) bool { return p != PolicyOrphan })
	}
}

// limited says that its deletes count against --max-deletes.
func (c *consent) limited() bool { return c.effect == Delete && c.by != nil && c.by.MaxDeletes > 0 }

// consentsOver returns the consents of r and, for a delete, those of its ancestors. Each resource's oldest come first.
func (r *resource) consentsOver(effect Effect) []*consent {
	if effect != Delete {
		return r.consents
	}
	var all []*consent
	for _, a := range r.selfAndAncestors() {
		all = append(all, a.consents...)
	}
	return all
}

// use marks a consent that covers a write as used, and returns it. It returns nil if there is none.
func (r *resource) use(effect Effect, value int, at time.Time) *consent {
	var chosen *consent
	for _, c := range r.consentsOver(effect) {
		if c.covers(r, effect, value, at) && (chosen == nil || chosen.limited() && !c.limited()) {
			chosen = c
		}
	}
	if chosen == nil {
		return nil
	}
	chosen.usedOn = append(chosen.usedOn, r)
	if chosen.limited() {
		chosen.by.deletes++
	}
	if effect != Delete {
		r.relax(effect)
	}
	return chosen
}

// bindingConsent returns a binding consent to an effect on r, or nil. With one, Setpoint has no reason to hold the
// step.
func (r *resource) bindingConsent(effect Effect) *consent {
	for _, c := range r.consentsOver(effect) {
		if c.effect == effect && c.binding && !c.mayShareSync(r.root()) && (effect != Delete || c.certainlyDeletes(r)) {
			return c
		}
	}
	return nil
}

func (c *consent) certainlyDeletes(r *resource) bool {
	switch {
	case slices.Contains(c.usedOn, r):
		return false
	case r.Class == Unprotected:
		return true
	case c.basis == withPolicy:
		return slices.Equal(r.policies, []string{PolicyDelete})
	default:
		return c.basis != withNothing
	}
}

// mayShareSync reports whether another edit may have been handled in the same Sync as the one that gave c. Setpoint
// may then ask for consent again.
func (c *consent) mayShareSync(root *resource) bool {
	if !slices.Contains(root.edits, c.by) {
		return false
	}
	return slices.ContainsFunc(root.edits, func(other *Request) bool {
		switch {
		case other == c.by:
			return false
		case c.effect == Delete:
			return true
		case c.by.Edited == root.id && other.Edited == root.id && other.number < c.by.number:
			return false // The flag covers all that the parent's next Sync changes.
		default:
			return !other.DeleteData
		}
	})
}
