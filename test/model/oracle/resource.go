package oracle

import (
	"slices"
	"strings"
	"time"
)

// resource is what the oracle knows of one.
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
	// edits, at the top of a family, has the edits of it and of definitions that may not have
	// reached every child.
	edits []*Request
	// editedPlainly says that it has been edited without --delete-data since the last quiet point.
	editedPlainly bool
	// pastLimit says that its delete had been accepted when it was held at the last quiet point.
	pastLimit bool
	// redefined says that a definition was edited after it was deleted, and may say to keep its children.
	redefined bool
	// stirred says that what is asked of it, or what it is outside, has changed since the last
	// quiet point. Held is the step that was held then, and destroyed says that one has been taken since.
	stirred   bool
	held      Effect
	destroyed bool
}

// field is one whose change can destroy data.
type field struct {
	effect Effect
	// changes has those that may be in force. The last is the latest.
	changes []*change
}

// change is one thing that a request asked of a resource.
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

// lineage returns r and then its ancestors.
func (r *resource) lineage() []*resource {
	if r.parent == nil {
		return []*resource{r}
	}
	return append([]*resource{r}, r.parent.lineage()...)
}

func (r *resource) root() *resource {
	lineage := r.lineage()
	return lineage[len(lineage)-1]
}

func (r *resource) within(ancestor *resource) bool { return slices.Contains(r.lineage(), ancestor) }

// unwanted says that it or an ancestor is dropped.
func (r *resource) unwanted() bool {
	return slices.ContainsFunc(r.lineage(), func(a *resource) bool { return a.Dropped })
}

// stir notes that the step which was held may be another by now.
func (r *resource) stir() {
	r.stirred = true
	for _, c := range r.consents {
		c.due = c.due && !c.approval
	}
}

// disturb notes that its external resource was changed or exchanged behind Setpoint's back.
func (r *resource) disturb(by cause) {
	r.stir()
	for _, f := range r.fields() {
		f.latest().disturbedBy = by
		r.doubt(f.effect)
	}
}

// doubt makes the consents to an effect no longer due.
func (r *resource) doubt(effect Effect) {
	for _, c := range r.consents {
		c.due = c.due && c.effect != effect
	}
}

// withdraw ends the consents that match.
func (r *resource) withdraw(at time.Time, matches func(*consent) bool) {
	for _, c := range r.consents {
		if c.until.IsZero() && matches(c) {
			c.until, c.due = at, false
		}
	}
}

// mixedEdits says that edits of different resources or definitions may be on their way to r's family.
func (r *resource) mixedEdits() bool {
	edits := r.root().edits
	return slices.ContainsFunc(edits, func(q *Request) bool { return q.Definition != edits[0].Definition })
}

// source returns the ID of the resource that gives the value, or "" for a literal.
func (v Value) source() string {
	id, _, _ := strings.Cut(v.From, ":")
	return id
}
