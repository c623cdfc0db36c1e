package oracle

import (
	"slices"
	"strings"
	"time"
)

// resource is what the oracle knows about one resource.
type resource struct {
	Resource
	id     string
	parent *resource

	limit, blockSize field
	// drop is the latest change that dropped it, while that may be in force.
	drop *change
	// policies has each deletion policy that its stored spec may have.
	policies []string
	// saidDelete is the number of the last request after which its policy was Delete.
	saidDelete              int
	mayRecreate, everOrphan bool

	consents []*consent
	// edits is set on a top-level composite. It has the edits of that composite, and of definitions, that may not have
	// reached every child yet.
	edits []*Request
	// editedWithoutFlag says that it has been edited without --delete-data since the last quiet point.
	editedWithoutFlag bool
	// overMaxDeletes says that at the last quiet point its delete had been accepted, but was held.
	overMaxDeletes bool
	// redefined says that a definition was edited after it was deleted, and may say to keep its children.
	redefined bool
	// changed says that its spec or its external resource has changed since the last quiet point. held is the step
	// that was held at that point, and destroyed says that a destructive step has been taken since.
	changed   bool
	held      Effect
	destroyed bool
}

// field is a field whose change can destroy data.
type field struct {
	effect Effect
	// changes has the changes that may be in force, oldest first.
	changes []*change
}

// change is one modification that a request made to a resource.
type change struct {
	Value
	cause cause
	by    *Request
	// arrived says that it is certainly in the stored spec, and done that it was carried out.
	arrived, done bool
	// disturbedBy is drift or a rebind that came after it.
	disturbedBy cause
	// shared says that edits of several resources may have reached it in one Sync.
	shared bool
	// mayBeHeld says that a pass could have found it destructive.
	mayBeHeld bool
}

func (f *field) latest() *change { return f.changes[len(f.changes)-1] }

func (r *resource) fields() []*field {
	if !r.holdsData() {
		return nil
	}
	return []*field{&r.limit, &r.blockSize}
}

func (r *resource) holdsData() bool { return r.Class == Silo || r.Class == BlindSilo }

// fieldOf returns the field that an effect is about, if any.
func (r *resource) fieldOf(effect Effect) *field {
	for _, f := range r.fields() {
		if f.effect == effect {
			return f
		}
	}
	return nil
}

// selfAndAncestors returns r and then its ancestors.
func (r *resource) selfAndAncestors() []*resource {
	if r.parent == nil {
		return []*resource{r}
	}
	return append([]*resource{r}, r.parent.selfAndAncestors()...)
}

func (r *resource) root() *resource {
	selfAndAncestors := r.selfAndAncestors()
	return selfAndAncestors[len(selfAndAncestors)-1]
}

func (r *resource) within(ancestor *resource) bool {
	return slices.Contains(r.selfAndAncestors(), ancestor)
}

// unwanted says that it or an ancestor is dropped.
func (r *resource) unwanted() bool {
	return slices.ContainsFunc(r.selfAndAncestors(), func(a *resource) bool { return a.Dropped })
}

// markChanged records that the held step may have changed, so approvals of it are no longer binding.
func (r *resource) markChanged() {
	r.changed = true
	for _, c := range r.consents {
		c.binding = c.binding && !c.approval
	}
}

// disturb records that the external resource was changed or replaced outside Setpoint.
func (r *resource) disturb(by cause) {
	r.markChanged()
	for _, f := range r.fields() {
		f.latest().disturbedBy = by
		r.relax(f.effect)
	}
}

// relax makes the consents to an effect no longer binding. They still allow the write.
func (r *resource) relax(effect Effect) {
	for _, c := range r.consents {
		c.binding = c.binding && c.effect != effect
	}
}

// withdraw ends the consents that match.
func (r *resource) withdraw(at time.Time, matches func(*consent) bool) {
	for _, c := range r.consents {
		if c.until.IsZero() && matches(c) {
			c.until, c.binding = at, false
		}
	}
}

// mixedEdits reports whether edits of different resources or definitions may be propagating to r's composite.
func (r *resource) mixedEdits() bool {
	edits := r.root().edits
	return slices.ContainsFunc(edits, func(q *Request) bool { return q.Definition != edits[0].Definition })
}

// source returns the ID of the resource that gives the value, or "" for a literal.
func (v Value) source() string {
	id, _, _ := strings.Cut(v.From, ":")
	return id
}
